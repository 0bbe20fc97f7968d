#pragma once

// Classifies the weights of a Conv, so that passes keep exact arithmetic exact and still optimise trained networks.

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "onnxhl/core/tensor.hpp"
#include "onnxhl/kernels/conv/filter_analysis.hpp"

namespace onnxhl::passes {

/// Returns the elements of the contiguous float32 `tensor`.
inline std::span<const float> get_floats(const Tensor& tensor) {
  return {tensor.data<float>(), static_cast<std::size_t>(tensor.size())};
}

/// Returns the filter at `index` along axis 0 of the contiguous float32 `weights`.
inline std::span<const float> get_filter(const Tensor& weights, Index index) {
  const Index weight_count = multiply_dims(weights.shape(), 1);
  return {weights.data<float>() + index * weight_count, static_cast<std::size_t>(weight_count)};
}

inline bool are_all_zero(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return value == 0; });
}

/// Returns true if a filter of `weights` is not all zero, and holds only integers or at least four equal weights.
/// Training produces neither.
[[gnu::cold]] inline bool has_integer_or_box_filter(const Tensor& weights) {
  constexpr std::size_t min_box_size = 4;
  for (Index index = 0; index < weights.shape()[0]; ++index) {
    const std::span<const float> filter = get_filter(weights, index);
    const bool is_integer = std::ranges::all_of(filter, [](float weight) { return std::trunc(weight) == weight; });
    const bool is_box = filter.size() >= min_box_size && std::isnormal(filter[0]) &&
                        std::ranges::all_of(filter, [&](float weight) { return weight == filter[0]; });
    if (is_box || (is_integer && !are_all_zero(filter))) return true;
  }
  return false;
}

/// Returns true if any filter of `weights` may be hand-designed. A few short filters of a trained layer with quantised
/// or 16-bit weights are so by chance: use is_hand_designed_layer where a false positive slows such layers.
[[gnu::cold]] inline bool has_hand_designed_filter(const Tensor& weights) {
  for (Index index = 0; index < weights.shape()[0]; ++index) {
    const std::span<const float> filter = get_filter(weights, index);
    if (kernels::is_hand_designed(filter.data(), std::ssize(filter))) return true;
  }
  return has_integer_or_box_filter(weights);
}

/// Returns true if `values` have at most `max_count` distinct magnitudes.
[[gnu::cold]] inline bool has_few_magnitudes(std::span<const float> values, std::size_t max_count) {
  std::vector<float> magnitudes;
  return std::ranges::all_of(values, [&](float value) {
    if (!std::ranges::contains(magnitudes, std::abs(value))) magnitudes.push_back(std::abs(value));
    return magnitudes.size() <= max_count;
  });
}

/// Returns true if `weights` have an integer or box filter, or few distinct magnitudes and mostly hand-designed
/// filters.
[[gnu::cold]] inline bool is_hand_designed_layer(const Tensor& weights) {
  constexpr Index max_sample_count = 16;
  constexpr std::size_t max_magnitude_count = 32;
  const Index filter_count = weights.shape()[0];
  Index sample_count = 0;
  Index match_count = 0;
  for (Index index = 0; index < filter_count && sample_count < max_sample_count; ++index) {
    const std::span<const float> filter = get_filter(weights, index);
    if (are_all_zero(filter)) continue;
    ++sample_count;
    if (kernels::is_hand_designed(filter.data(), std::ssize(filter))) ++match_count;
  }
  return has_integer_or_box_filter(weights) || (match_count > 0 && 2 * match_count >= sample_count &&
                                                has_few_magnitudes(get_floats(weights), max_magnitude_count));
}

}  // namespace onnxhl::passes
