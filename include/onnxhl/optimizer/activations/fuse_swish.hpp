#pragma once

// Fuses x * Sigmoid(x), which is SiLU, and x * Sigmoid(alpha * x), which is QuickGELU, into a Swish.

#include "onnxhl/optimizer/pattern_matcher.hpp"

namespace onnxhl::passes {

[[gnu::cold]] inline DeclineReason try_fuse_swish(GraphEditor& editor, const Match& match) {
  const Tensor* alpha = match.get_float_constant("alpha", 0);
  if (alpha != match.get_constant("alpha"))
    return text("alpha is {}, but must be a float32 scalar", *match.get_constant("alpha"));
  Node& node = match.root();
  node.op_type = "Swish";
  node.opset = latest_opset;
  node.attributes = {{"alpha", alpha != nullptr ? *alpha->data<float>() : 1.0F}};
  editor.set_input(node, 0, match.get_value("x"));
  editor.set_input(node, 1, "");
  node.inputs.resize(1);
  return std::nullopt;
}

[[gnu::cold]] inline void fuse_swish(GraphEditor& editor) {
  using namespace pattern;
  const Pattern argument = optional(op("Mul", {any("x"), constant("alpha")}).allow_outside_uses());
  if (editor.has_builtin_op("Swish"))
    apply_fusion(editor, "Swish", op("Mul", {any("x"), op("Sigmoid", {argument})}), try_fuse_swish);
}

}  // namespace onnxhl::passes
