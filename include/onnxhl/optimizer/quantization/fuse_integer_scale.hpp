#pragma once

// Fuses the Cast and the Mul that dynamic quantisation puts after a ConvInteger or MatMulInteger into that node.

#include "onnxhl/optimizer/pattern_matcher.hpp"
#include "onnxhl/optimizer/quantization/quantized_node.hpp"

namespace onnxhl::passes {

[[gnu::cold]] inline DeclineReason try_fuse_integer_scale(GraphEditor& editor, const Match& match) {
  Node& gemm = *match.get_node("gemm");
  Node& cast = *match.get_node("cast");
  const std::optional<OutputChannels> channels =
      get_output_channels(gemm, editor.get_constant(gemm, conv_input::weights));
  if (!channels) return "the weights must be a nonempty constant, and a matrix for MatMulInteger";
  if (get_attribute_or<Index>(cast, "to", 0) != static_cast<Index>(DType::float32))
    return "the Cast must convert to float32";
  if (channels->get_values(match.get_constant("constant_scale")).empty())
    return "the constant scale must be float32, with one value or one for each output channel";
  if (const Node* product = match.get_node("scale_product")) {
    const std::string y_scale = match.get_value("dynamic_scale");
    const Node* quantize = editor.get_producer(y_scale);
    if (!editor.is_builtin_op(quantize, "DynamicQuantizeLinear") || quantize->outputs[1] != y_scale)
      return text("'{}' must be a constant times the y_scale of a DynamicQuantizeLinear", product->outputs[0]);
  }
  gemm.domain = internal_domain;
  editor.set_input(gemm, integer_gemm_input::scale, match.get_value("scale"));
  editor.fuse_consumer(gemm, cast);
  editor.fuse_consumer(gemm, match.root());
  return std::nullopt;
}

[[gnu::cold]] inline void fuse_integer_scale(GraphEditor& editor) {
  using namespace pattern;
  const Pattern product = op("Mul", {constant("constant_scale"), any("dynamic_scale")}).capture("scale_product");
  const Pattern scale = optional(product.allow_outside_uses()).capture("scale");
  const Pattern cast = op("Cast", {op("ConvInteger MatMulInteger").capture("gemm")}).capture("cast");
  apply_fusion(editor, "IntegerScale", op("Mul", {cast, scale}), try_fuse_integer_scale);
}

}  // namespace onnxhl::passes
