#pragma once

// Replaces a Conv, MatMul or Gemm of dequantised 8-bit tensors with an integer operator whose sums are scaled.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "onnxhl/optimizer/quantization/quantized_node.hpp"

namespace onnxhl::passes {

/// Returns the scale for each index along `axis` of the constant that `node` dequantises. The result is empty if the
/// scales vary along another axis.
[[gnu::cold]] inline std::vector<float> get_axis_scales(const GraphEditor& editor, const Node& node, std::size_t axis) {
  const Tensor& values = *editor.get_constant(node, 0);
  const Tensor* scales = get_float_scales(editor, node);
  const Tensor* zero_points = editor.get_constant(node, quantize_input::zero_point);
  if (scales == nullptr) return {};
  if (has_input(node, quantize_input::zero_point)) {
    if (zero_points == nullptr || zero_points->dtype() != values.dtype()) return {};
    if (zero_points->shape() != scales->shape() && (zero_points->size() != 1 || scales->size() != 1)) return {};
  }
  const auto quantization_axis = get_attribute_or<Index>(node, "axis", 1);
  const bool is_on_axis =
      quantization_axis == static_cast<Index>(axis) || quantization_axis == static_cast<Index>(axis - values.rank());
  if (scales->size() != 1 && !is_on_axis) return {};
  const Tensor scale_list = scales->size() == 1 ? scales->reshaped({}) : *scales;
  return get_per_channel_values(&scale_list, 1, 0, values.shape()[axis]);
}

/// Returns the constant that `node` dequantises, or null if `node` is not a DequantizeLinear of a constant.
[[gnu::cold]] inline const Tensor* get_dequantized_constant(const GraphEditor& editor, const Node* node) {
  return editor.is_builtin_op(node, "DequantizeLinear") ? editor.get_constant(*node, 0) : nullptr;
}

/// A bias as the sum of two terms, each of which may be empty. A column uses the integer term if its bias has the same
/// scale as its sums.
struct GemmBias {
  std::vector<float> floats = {};
  std::vector<std::int32_t> integers = {};
};

/// Returns the bias of `gemm`, or std::nullopt if it is not a supported constant. `headroom` is the largest magnitude
/// that can be added to a sum without overflowing int32.
[[gnu::cold]] inline std::optional<GemmBias> read_bias(GraphEditor& editor, const Node& gemm,
                                                       const std::vector<float>& sum_scales, Index headroom) {
  if (!has_input(gemm, conv_input::bias)) return GemmBias{};
  const auto column_count = static_cast<Index>(sum_scales.size());
  const Node* source = editor.get_producer(gemm.inputs[conv_input::bias]);
  const Tensor* values =
      source != nullptr ? get_dequantized_constant(editor, source) : editor.get_constant(gemm, conv_input::bias);
  if (values == nullptr) return std::nullopt;
  if (values->shape() != Shape{column_count} && (gemm.op_type != "Gemm" || values->shape() != Shape{1, column_count}))
    return std::nullopt;
  GemmBias bias{.floats = source != nullptr ? get_axis_scales(editor, *source, values->rank() - 1)
                                            : get_per_channel_values(values, 2, 1, column_count)};
  if (bias.floats.empty()) return std::nullopt;
  if (source == nullptr) return bias;
  if (!is_8bit_integer(values->dtype()) && values->dtype() != DType::int32) return std::nullopt;
  const Tensor* zero_points = editor.get_constant(*source, quantize_input::zero_point);
  bool has_floats = false;
  for (Index i = 0; i < column_count; ++i) {
    const Index quantized_bias =
        read_integer(*values, i) - (zero_points != nullptr ? read_integer(*zero_points, i % zero_points->size()) : 0);
    const auto index = static_cast<std::size_t>(i);
    const bool is_integer_term =
        std::abs(bias.floats[index] - sum_scales[index]) <= 0x1p-22F * std::abs(sum_scales[index]) &&
        std::abs(quantized_bias) <= headroom;
    bias.integers.push_back(is_integer_term ? static_cast<std::int32_t>(quantized_bias) : 0);
    bias.floats[index] *= is_integer_term ? 0 : static_cast<float>(quantized_bias);
    has_floats = has_floats || !is_integer_term;
  }
  if (!has_floats) bias.floats.clear();
  return bias;
}

[[gnu::cold]] inline bool is_unscaled_gemm(const GraphEditor& editor, const Node* node) {
  if (!editor.is_builtin_op(node, "Gemm"))
    return editor.is_builtin_op(node, "Conv") || editor.is_builtin_op(node, "MatMul");
  return get_attribute_or(*node, "alpha", 1.0F) == 1 && get_attribute_or(*node, "beta", 1.0F) == 1 &&
         get_attribute_or<Index>(*node, "transA", 0) == 0;
}

/// Returns true if `node` transposes a matrix, as PyTorch does with the weights of a linear layer.
[[gnu::cold]] inline bool is_matrix_transpose(const GraphEditor& editor, const Node* node) {
  const std::vector<Index> swap{1, 0};
  return editor.is_builtin_op(node, "Transpose") && get_attribute_or(*node, "perm", swap) == swap;
}

[[gnu::cold]] inline void fuse_dequantize(GraphEditor& editor) {
  for (Node* node : editor.get_nodes()) {
    if (!is_unscaled_gemm(editor, node)) continue;
    const Node* x = editor.get_producer(node->inputs[0]);
    const Node* w = editor.get_producer(node->inputs[1]);
    const bool is_transposed = node->op_type == "MatMul" && is_matrix_transpose(editor, w);
    if (is_transposed) w = editor.get_producer(w->inputs[0]);
    const std::optional<Quantization> input = match_dequantize(editor, x);
    const Tensor* weights = get_dequantized_constant(editor, w);
    const std::optional<OutputChannels> columns = get_output_channels(*node, weights, is_transposed);
    if (!input || !columns || !is_8bit_integer(weights->dtype())) continue;
    // The int32 sums must not overflow, because the float sums that they replace do not.
    const Index depth = std::min<Index>(weights->size() / columns->count, Index{1} << 32);
    const Index headroom = std::numeric_limits<std::int32_t>::max() - depth * 255 * 255;
    std::vector<float> scales = get_axis_scales(editor, *w, columns->weight_axis);
    const auto is_in_range = [&](float scale) { return scale == 0 || std::isnormal(scale * input->scale); };
    if (headroom < 0 || scales.empty() || !std::ranges::all_of(scales, is_in_range)) continue;
    for (float& scale : scales) scale *= input->scale;
    const std::optional<GemmBias> bias = read_bias(editor, *node, scales, headroom);
    if (!bias || !std::ranges::all_of(bias->floats, is_finite)) continue;

    if (node->op_type != "Conv")
      node->attributes = {{"gemm", Index{node->op_type == "Gemm" ? 1 : 0}},
                          {"transB", Index{columns->weight_axis == 0 ? 1 : 0}}};
    node->op_type = node->op_type == "Conv" ? "ConvInteger" : "MatMulInteger";
    node->domain = internal_domain;
    for (std::size_t i = 0; i < 2; ++i) {
      const Node& source = i == 0 ? *x : *w;
      editor.set_input(*node, i, source.inputs[0]);
      editor.set_input(*node, integer_gemm_input::a_zero_point + i,
                       has_input(source, quantize_input::zero_point) ? source.inputs[quantize_input::zero_point] : "");
    }
    editor.set_constant(*node, integer_gemm_input::scale, Tensor::copy_from_range(scales));
    if (!bias->integers.empty())
      editor.set_constant(*node, integer_gemm_input::integer_bias, Tensor::copy_from_range(bias->integers));
    if (!bias->floats.empty()) node->attributes["bias"] = bias->floats;
  }
}

}  // namespace onnxhl::passes
