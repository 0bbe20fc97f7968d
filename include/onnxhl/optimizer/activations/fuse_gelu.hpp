#pragma once

// Fuses a decomposed float32 Gelu: (1 + Erf(argument)) * x / 2, or the same with Tanh. Exporters order and group the
// terms of the argument and of x / 2 in many ways, so those are compared as polynomials in x.

#include "onnxhl/optimizer/activations/polynomial_reader.hpp"
#include "onnxhl/optimizer/pattern_matcher.hpp"

namespace onnxhl::passes {

/// Returns true if `match` computes Gelu of the variable of `reader`.
[[gnu::cold]] inline bool is_gelu(PolynomialReader& reader, const Match& match) {
  const Node& curve = *match.get_node("curve");
  const Polynomial argument =
      curve.op_type == "Erf" ? Polynomial{0, 0.70710678} : Polynomial{0, 0.79788456, 0, 0.79788456 * 0.044715};
  if (!are_close(reader.read_value(curve.inputs[0]), argument)) return false;
  std::optional<Polynomial> factor = reader.read_value(match.get_value("factor"));
  if (match.get_node("outer_product") != nullptr)
    factor = multiply_polynomials(factor, reader.read_value(match.get_value("outer_factor")));
  // The 1 and the 1 / 2 must be exact: they decide whether the result saturates to 0 and to x.
  return reader.read_value(match.get_value("one")) == Polynomial{1} && factor == Polynomial{0, 0.5};
}

[[gnu::cold]] inline DeclineReason try_fuse_gelu(GraphEditor& editor, const Match& match) {
  const Node& curve = *match.get_node("curve");
  for (const std::string& x : find_variable_candidates(editor, curve.inputs[0])) {
    PolynomialReader reader(editor, x);
    if (!is_gelu(reader, match)) continue;
    Node* fused = &editor.add_node({.op_type = "Gelu",
                                    .inputs = {x},
                                    .outputs = {""},
                                    .attributes = {{"approximate", curve.op_type == "Erf" ? "none" : "tanh"}},
                                    .opset = 20});
    // The constants may raise the rank of the result.
    if (reader.max_rank() > 0) {
      editor.set_output(*fused, 0, editor.make_unique_name(match.root().outputs[0]));
      fused = &editor.add_node({.op_type = "Expand", .inputs = fused->outputs, .outputs = {""}, .opset = 13});
      editor.set_constant(*fused, 1, Tensor::copy_from_range(Dims(reader.max_rank(), 1)));
    }
    editor.fuse_consumer(*fused, match.root());
    return std::nullopt;
  }
  return text("the arithmetic around {} must have the float32 coefficients of Gelu", curve.op_type);
}

[[gnu::cold]] inline void fuse_gelu(GraphEditor& editor) {
  using namespace pattern;
  const Pattern product = op("Mul", {op("Add", {op("Erf Tanh").capture("curve"), any("one")}), any("factor")});
  const Pattern result = optional(op("Mul", {product, any("outer_factor")}).capture("outer_product"));
  if (editor.has_builtin_op("Gelu") && editor.has_builtin_op("Expand"))
    apply_fusion(editor, "Gelu", result, try_fuse_gelu);
}

}  // namespace onnxhl::passes
