#pragma once

// Fuses the float32 LayerNormalization over the last axis that exporters decompose before opset 17.

#include "onnxhl/optimizer/pattern_matcher.hpp"

namespace onnxhl::passes {

/// Returns true if the ReduceMean `node` reduces axis -1 alone, and keeps it.
[[gnu::cold]] inline bool is_mean_of_last_axis(const GraphEditor& editor, const Node& node) {
  if (get_attribute_or<Index>(node, "keepdims", 1) == 0) return false;
  if (!has_input(node, 1)) return get_attribute_or(node, "axes", std::vector<Index>()) == std::vector<Index>{-1};
  const Tensor* axes = editor.get_constant(node, 1);
  return axes != nullptr && axes->dtype() == DType::int64 && axes->size() == 1 && *axes->data<Index>() == -1;
}

[[gnu::cold]] inline DeclineReason try_fuse_layer_norm(GraphEditor& editor, const Match& match) {
  if (!is_mean_of_last_axis(editor, *match.get_node("mean")) ||
      !is_mean_of_last_axis(editor, *match.get_node("variance")))
    return "both ReduceMean nodes must have axes [-1] and keepdims 1";
  const Tensor* epsilon = match.get_float_constant("epsilon", 0);
  // The fused kernel multiplies by a rounded reciprocal. Without an epsilon, the pattern's Div may be exact.
  if (epsilon == nullptr || *epsilon->data<float>() <= 0) return "epsilon must be a positive float32 scalar";
  const Tensor* scale = match.get_float_constant("scale", 1);
  const Tensor* bias = match.get_float_constant("bias", 1);
  if (scale == nullptr || bias == nullptr || scale->size() != bias->size())
    return "scale and bias must be float32 vectors of one length";
  Node& fused = editor.add_node({.op_type = "LayerNormalization",
                                 .inputs = {match.get_value("x"), match.get_value("scale"), match.get_value("bias")},
                                 .outputs = {""},
                                 .attributes = {{"epsilon", *epsilon->data<float>()}},
                                 .domain = std::string(internal_domain),
                                 .opset = 1});
  editor.fuse_consumer(fused, match.root());
  return std::nullopt;
}

[[gnu::cold]] inline void fuse_layer_norm(GraphEditor& editor) {
  using namespace pattern;
  const Pattern mean = op("ReduceMean", {any("x")}).capture("mean").allow_outside_uses();
  const Pattern deviation = op("Sub", {any("x"), mean}).capture("deviation").allow_outside_uses();
  const Pattern variance = op("ReduceMean", {op("Pow", {deviation, scalar(2)})}).capture("variance");
  const Pattern normalized = op("Div", {deviation, op("Sqrt", {op("Add", {variance, constant("epsilon")})})});
  const Pattern result = op("Add", {op("Mul", {normalized, constant("scale")}), constant("bias")});
  apply_fusion(editor, "LayerNormalization", result, try_fuse_layer_norm);
}

}  // namespace onnxhl::passes
