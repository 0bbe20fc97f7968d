#pragma once

// Fuses the QuantizeLinear that follows a scaled ConvInteger or MatMulInteger into that node.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

#include "onnxhl/optimizer/pattern_matcher.hpp"
#include "onnxhl/optimizer/quantization/quantized_node.hpp"

namespace onnxhl::passes {

/// Returns true if integer sums times `scales` are often exact, and so can be ties after a division. That takes scales
/// with few significant bits, such as 1 or 0.75. Calibrated ones use nearly all 24.
[[gnu::cold]] inline bool are_exact_scales(const std::vector<float>& scales) {
  const auto fits_in_bits = [](int bit_count) {
    return [bit_count](float scale) {
      return std::countr_zero(std::bit_cast<std::uint32_t>(scale)) >= std::numeric_limits<float>::digits - bit_count;
    };
  };
  const auto is_short = [&](float scale) { return scale != 0 && fits_in_bits(4)(scale); };
  return std::ranges::all_of(scales, fits_in_bits(12)) || std::ranges::any_of(scales, is_short);
}

[[gnu::cold]] inline DeclineReason try_fuse_quantize(GraphEditor& editor, const Match& match) {
  Node* node = match.get_node("gemm");
  const Tensor* sum_scales = editor.get_constant(*node, integer_gemm_input::scale);
  if (!is_scaled_integer_gemm(editor, node) || sum_scales == nullptr || sum_scales->dtype() != DType::float32)
    return "the scale of the integer sums must be a float32 constant";
  const std::optional<Quantization> result = match_quantize(editor, &match.root());
  if (!result) return unsupported_quantization_reason;
  // The other activations commute with a positive factor.
  if (get_attribute_or<std::string>(*node, "activation", "") == "hard_swish")
    return "HardSwish does not commute with the division by y_scale";
  std::vector<float> scales(sum_scales->data<float>(), sum_scales->data<float>() + sum_scales->size());
  auto bias = get_attribute_or<std::vector<float>>(*node, "bias", {});
  const bool must_be_exact = are_exact_scales(scales);
  const auto divide_by_output_scale = [&](std::vector<float>& values) {
    for (float& value : values) {
      const float quotient = value / result->scale;
      if (!is_finite(quotient) || (must_be_exact && static_cast<double>(quotient) * result->scale != value))
        return false;
      value = quotient;
    }
    return true;
  };
  if (!divide_by_output_scale(scales) || !divide_by_output_scale(bias))
    return text("dividing the scales and the bias by y_scale ({}) would overflow or round an exact value",
                result->scale);
  editor.set_constant(*node, integer_gemm_input::scale, Tensor::copy_from_range(scales));
  node->attributes["bias"] = bias;
  for (const char* bound : {"low", "high"})
    node->attributes[bound] = get_attribute_or(*node, bound, 0.0F) / result->scale;
  node->attributes["to"] = static_cast<Index>(result->dtype);
  node->attributes["unsigned_zero_point"] = result->unsigned_zero_point;
  editor.fuse_consumer(*node, match.root());
  return std::nullopt;
}

[[gnu::cold]] inline void fuse_quantize(GraphEditor& editor) {
  using namespace pattern;
  const Pattern gemm = op("ConvInteger MatMulInteger", {}, internal_domain).capture("gemm");
  apply_fusion(editor, "Requantize", op("QuantizeLinear", {gemm}), try_fuse_quantize);
}

}  // namespace onnxhl::passes
