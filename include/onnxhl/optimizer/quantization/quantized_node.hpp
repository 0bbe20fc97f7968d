#pragma once

// Queries on QuantizeLinear and DequantizeLinear nodes, and on the fused ConvInteger and MatMulInteger.

#include <cmath>
#include <optional>

#include "onnxhl/optimizer/activations/fuse_activation.hpp"

namespace onnxhl::passes {

/// The input indices of QuantizeLinear and DequantizeLinear.
namespace quantize_input {
inline constexpr std::size_t scale = 1;
inline constexpr std::size_t zero_point = 2;
}  // namespace quantize_input

/// One scale and zero point for a whole 8-bit tensor.
struct Quantization {
  DType dtype;
  float scale;
  /// The zero point minus the lowest value of the dtype.
  Index unsigned_zero_point;

  bool operator==(const Quantization&) const = default;
};

inline bool is_8bit_integer(DType dtype) { return dtype == DType::int8 || dtype == DType::uint8; }

/// Returns element `i` of the int8, uint8 or int32 `tensor`.
inline Index read_integer(const Tensor& tensor, Index i) {
  if (tensor.dtype() == DType::int32) return tensor.data<std::int32_t>()[i];
  return tensor.dtype() == DType::int8 ? Index{tensor.data<std::int8_t>()[i]} : Index{tensor.data<std::uint8_t>()[i]};
}

/// Returns the constant scales of a QuantizeLinear or DequantizeLinear that has no blocks and computes in float32, or
/// null.
[[gnu::cold]] inline const Tensor* get_float_scales(const GraphEditor& editor, const Node& node) {
  const auto is_float = [&](std::string_view name) {
    const auto code = get_attribute_or<Index>(node, name, 0);
    return code == 0 || code == static_cast<Index>(DType::float32);
  };
  const Tensor* scales = editor.get_constant(node, quantize_input::scale);
  const bool is_supported = get_attribute_or<Index>(node, "block_size", 0) == 0 &&
                            is_float(node.op_type == "QuantizeLinear" ? "precision" : "output_dtype");
  return is_supported && scales != nullptr && scales->dtype() == DType::float32 ? scales : nullptr;
}

/// Returns the parameters of `node` if it is an 8-bit `op_type` with one constant scale and zero point. The scale must
/// be within 2^-40 and 2^40, so that nothing overflows or underflows.
[[gnu::cold]] inline std::optional<Quantization> match_quantization(GraphEditor& editor, const Node* node,
                                                                    std::string_view op_type) {
  const Tensor* scales = editor.is_builtin_op(node, op_type) ? get_float_scales(editor, *node) : nullptr;
  if (scales == nullptr || scales->size() != 1) return std::nullopt;
  const float scale = *scales->data<float>();
  const Tensor* zero_point = editor.get_constant(*node, quantize_input::zero_point);
  if (!is_finite(scale) || scale < 0x1p-40F || scale > 0x1p40F) return std::nullopt;
  if (has_input(*node, quantize_input::zero_point) && (zero_point == nullptr || zero_point->size() != 1))
    return std::nullopt;
  DType dtype = editor.get_facts(op_type == "QuantizeLinear" ? node->outputs[0] : node->inputs[0]).dtype;
  if (op_type == "DequantizeLinear" && zero_point != nullptr)
    dtype = dtype == DType::undefined || dtype == zero_point->dtype() ? zero_point->dtype() : DType::undefined;
  if (!is_8bit_integer(dtype)) return std::nullopt;
  return Quantization{dtype, scale,
                      (zero_point != nullptr ? read_integer(*zero_point, 0) : 0) + (dtype == DType::int8 ? 128 : 0)};
}

/// The reason for declining a fusion when match_quantization fails.
inline constexpr const char* unsupported_quantization_reason =
    "each quantised tensor must be int8 or uint8, with one constant zero point and one float32 scale in [2^-40, 2^40]";

inline std::optional<Quantization> match_quantize(GraphEditor& editor, const Node* node) {
  return match_quantization(editor, node, "QuantizeLinear");
}
inline std::optional<Quantization> match_dequantize(GraphEditor& editor, const Node* node) {
  return match_quantization(editor, node, "DequantizeLinear");
}

/// The input indices of the fused ConvInteger and MatMulInteger. `b_zero_point` follows `a_zero_point`.
namespace integer_gemm_input {
inline constexpr std::size_t a_zero_point = 2;
inline constexpr std::size_t scale = 4;
inline constexpr std::size_t integer_bias = 5;
}  // namespace integer_gemm_input

/// Returns true if `node` is a fused ConvInteger or MatMulInteger whose output is float32.
[[gnu::cold]] inline bool is_scaled_integer_gemm(const GraphEditor& editor, const Node* node) {
  return (editor.is_builtin_op(node, "ConvInteger", internal_domain) ||
          editor.is_builtin_op(node, "MatMulInteger", internal_domain)) &&
         !node->attributes.contains("to");
}

/// The number and the axes of the filters of a convolution, or of the columns of a matrix multiplication.
struct OutputChannels {
  Index count;
  std::size_t weight_axis;
  /// The minimum rank of the output, and the channel axis at that rank.
  std::size_t rank;
  std::size_t axis;

  /// Returns `constant` as one value for each output channel, as get_per_channel_values does.
  std::vector<float> get_values(const Tensor* constant) const {
    return get_per_channel_values(constant, rank, axis, count);
  }
};

/// Returns the output channels of `gemm`, if it is a convolution or `weights` is a matrix.
[[gnu::cold]] inline std::optional<OutputChannels> get_output_channels(const Node& gemm, const Tensor* weights,
                                                                       bool is_transposed = false) {
  if (weights == nullptr || weights->size() == 0) return std::nullopt;
  if (gemm.op_type.starts_with("Conv")) {
    if (weights->rank() < 3) return std::nullopt;
    return OutputChannels{weights->shape()[0], 0, weights->rank(), 1};
  }
  if (weights->rank() != 2) return std::nullopt;
  const std::size_t axis = is_transposed || get_attribute_or<Index>(gemm, "transB", 0) != 0 ? 0 : 1;
  const std::size_t rank = gemm.op_type == "Gemm" || get_attribute_or<Index>(gemm, "gemm", 0) != 0 ? 2 : 1;
  return OutputChannels{weights->shape()[axis], axis, rank, rank - 1};
}

}  // namespace onnxhl::passes
