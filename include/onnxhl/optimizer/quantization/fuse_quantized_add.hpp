#pragma once

// Fuses DequantizeLinear [-> Add or Sub] [-> Relu or Clip] -> QuantizeLinear into one 8-bit node.
// It rounds as those nodes do, so its results are identical to theirs.

#include <limits>
#include <vector>

#include "onnxhl/optimizer/pattern_matcher.hpp"
#include "onnxhl/optimizer/quantization/quantized_node.hpp"

namespace onnxhl::passes {

/// Without an Add or a Sub, the second operand of the fused node repeats the first, with a scale of zero.
[[gnu::cold]] inline DeclineReason try_fuse_quantized_add(GraphEditor& editor, const Match& match) {
  Node& node = match.root();
  const Node* sum = match.get_node("sum");
  const Node* first = sum != nullptr ? editor.get_producer(sum->inputs[0]) : match.get_node("operand");
  const Node* second = sum != nullptr ? editor.get_producer(sum->inputs[1]) : first;
  const std::optional<Quantization> a = match_dequantize(editor, first);
  const std::optional<Quantization> b = match_dequantize(editor, second);
  const std::optional<Quantization> result = match_quantize(editor, &node);
  if (!a || !b || !result) return unsupported_quantization_reason;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  Attributes attributes{{"low", -infinity}, {"high", infinity}};
  if (const Node* clamp = match.get_node("clamp")) {
    const Attributes bounds = match_uniform_activation(editor, *clamp);
    if (bounds.empty()) return "min and max of the Clip must be finite float32 constants";
    for (auto& [name, bound] : attributes) bound = bounds.at(name);
  }
  const float signed_b_scale = sum != nullptr && sum->op_type == "Sub" ? -b->scale : b->scale;
  attributes["scales"] = std::vector{a->scale, sum != nullptr ? signed_b_scale : 0.0F, result->scale};
  attributes["unsigned_zero_points"] =
      std::vector{a->unsigned_zero_point, b->unsigned_zero_point, result->unsigned_zero_point};
  attributes["dtypes"] =
      std::vector{static_cast<Index>(a->dtype), static_cast<Index>(b->dtype), static_cast<Index>(result->dtype)};
  editor.set_input(node, 0, first->inputs[0]);
  editor.set_input(node, 1, second->inputs[0]);
  editor.set_input(node, quantize_input::zero_point, "");
  if (sum != nullptr) node.name = sum->name;
  node.op_type = "QuantizedAdd";
  node.domain = internal_domain;
  node.attributes = std::move(attributes);
  return std::nullopt;
}

[[gnu::cold]] inline void fuse_quantized_add(GraphEditor& editor) {
  using namespace pattern;
  const Pattern operand = op("DequantizeLinear").allow_outside_uses();
  const Pattern sum = one_of({op("Add Sub", {operand, operand}).capture("sum"), operand.capture("operand")});
  const Pattern result = op("QuantizeLinear", {optional(op("Relu Clip", {sum}).capture("clamp"))});
  apply_fusion(editor, "QuantizedAdd", result, try_fuse_quantized_add);
}

}  // namespace onnxhl::passes
