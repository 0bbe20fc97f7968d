#pragma once

// Fuses the decompositions of x * clamp(x + 3, 0, 6) / 6 after a Conv into a HardSwish.

#include <cmath>

#include "onnxhl/optimizer/activations/fuse_activation.hpp"
#include "onnxhl/optimizer/conv/weight_analysis.hpp"
#include "onnxhl/optimizer/pattern_matcher.hpp"

namespace onnxhl::passes {

inline bool is_close(double value, double expected) { return std::abs(value - expected) <= 1e-6 * std::abs(expected); }

/// Returns true if the attributes and constants in `match` are those of HardSwish, for an x of rank `rank`.
[[gnu::cold]] inline bool has_hard_swish_constants(const GraphEditor& editor, const Match& match, std::size_t rank) {
  if (const Node* gate = match.get_node("hard_sigmoid"))
    return is_close(get_attribute_or(*gate, "alpha", 0.2F), 1.0F / 6) && get_attribute_or(*gate, "beta", 0.5F) == 0.5F;
  const auto shift = match_affine_arithmetic(editor, match.get_node("shifted"), match.get_value("x"), rank, 1, 1);
  const auto scale = match_affine_arithmetic(editor, match.get_node("scaled"), match.get_value("unscaled"), rank, 1, 1);
  const Node bounds{.attributes = make_clip_attributes(editor, *match.get_node("clip"))};
  return shift && shift->shift[0] == 3 && scale && is_close(scale->scale[0], 1.0F / 6) &&
         get_attribute_or(bounds, "low", 1.0F) == 0 && get_attribute_or(bounds, "high", 0.0F) == 6;
}

[[gnu::cold]] inline DeclineReason try_fuse_hard_swish(GraphEditor& editor, const Match& match) {
  const std::string x = match.get_value("x");
  const Tensor* weights = get_float_weights(editor, match.get_node("x"));
  if (weights == nullptr) return "W and B of the Conv must be float32 constants";
  if (editor.get_consumers(x).size() != 2) return text("'{}' has a consumer outside the pattern", x);
  if (!has_hard_swish_constants(editor, match, weights->rank()))
    return "the constants must be those of x * clamp(x + 3, 0, 6) / 6";
  // HardSwish multiplies by a rounded 1 / 6, whereas the pattern may divide an exact sum.
  if (is_hand_designed_layer(*weights)) return "the Conv has hand-designed weights, so the result may be exact";
  Node& fused = editor.add_node(
      {.op_type = "HardSwish", .inputs = {x}, .outputs = {""}, .name = match.root().name, .opset = latest_opset});
  editor.fuse_consumer(fused, match.root());
  return std::nullopt;
}

[[gnu::cold]] inline void fuse_hard_swish(GraphEditor& editor) {
  using namespace pattern;
  const Pattern x = op("Conv", {}, internal_domain).capture("x").allow_outside_uses();
  const Pattern clip = op("Clip", {op("Add Sub", {x, constant()}).capture("shifted")}).capture("clip");
  const auto scale = [](const Pattern& operand) {
    return op("Mul Div", {one_of({operand}).capture("unscaled"), constant()}).capture("scaled");
  };
  const Pattern result = one_of({op("Mul", {x, op("HardSigmoid", {x}).capture("hard_sigmoid")}),
                                 op("Mul", {x, scale(clip)}), scale(op("Mul", {x, clip}))});
  if (editor.has_builtin_op("HardSwish")) apply_fusion(editor, "HardSwish", result, try_fuse_hard_swish);
}

}  // namespace onnxhl::passes
