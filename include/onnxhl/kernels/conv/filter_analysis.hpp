#pragma once

// Classifies convolution filters. Graphs rely on exact results from filters that were designed by hand, such as
// masks, counts and derivatives, so an optimisation that changes rounding applies only to learned ones.

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "onnxhl/core/shape.hpp"

namespace onnxhl::kernels {

namespace detail {

/// Returns true if every weight is an integer multiple of `unit`, within the relative error `tolerance`.
inline bool are_multiples_of(std::span<const float> weights, double unit, double tolerance) {
  return std::ranges::all_of(weights, [&](float weight) {
    const double multiple = static_cast<double>(weight) / unit;
    return std::abs(multiple - std::rint(multiple)) <= tolerance * std::abs(multiple);
  });
}

}  // namespace detail

/// Returns true if the `count` weights of `filter` are finite, not all zero, and either integers, symmetric about the
/// centre, or small integer multiples of one value: under 1024 times a power of two, where sums of integers are exact,
/// or at most 8 times the smallest nonzero weight.
[[gnu::noinline]] inline bool is_hand_designed(const float* filter, Index count) {
  constexpr int max_significant_bits = 10;
  constexpr float max_multiple = 8.5F;
  const std::span weights(filter, static_cast<std::size_t>(count));
  const bool is_symmetric = std::equal(weights.begin(), weights.end(), weights.rbegin());
  if (is_symmetric || detail::are_multiples_of(weights, 1, 0)) {
    return std::ranges::any_of(weights, [](float weight) { return std::isnormal(weight); }) &&
           std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); });
  }
  float min_magnitude = 0;
  float max_magnitude = 0;
  for (const float weight : weights) {
    if (weight == 0) continue;
    max_magnitude = std::max(max_magnitude, std::abs(weight));
    min_magnitude = min_magnitude == 0 ? max_magnitude : std::min(min_magnitude, std::abs(weight));
    // Learned weights end the loop after a few elements.
    if (max_magnitude > min_magnitude * (1 << max_significant_bits)) return false;
  }
  if (!std::isnormal(max_magnitude)) return false;
  const double power_of_two = std::ldexp(1.0, std::ilogb(max_magnitude) + 1 - max_significant_bits);
  return detail::are_multiples_of(weights, power_of_two, 0) ||
         (max_magnitude < max_multiple * min_magnitude && detail::are_multiples_of(weights, min_magnitude, 0x1p-22));
}

/// Returns true if `filter` has a nonzero weight, and all of its nonzero weights have the same sign.
inline bool has_one_sign(const float* filter, Index count) {
  return std::any_of(filter, filter + count, [](float weight) { return weight > 0; }) !=
         std::any_of(filter, filter + count, [](float weight) { return weight < 0; });
}

/// Returns true if `filter`, of shape [channel_count, tap_count], has a nonzero weight and sums to zero over the
/// channels at every tap, as a difference of channels does.
inline bool has_zero_channel_sums(const float* filter, Index channel_count, Index tap_count) {
  // The tolerance covers weights that were rounded to 16 bits after their mean was subtracted.
  constexpr double tolerance = 0x1p-10;
  double total_magnitude = 0;
  for (Index tap = 0; tap < tap_count; ++tap) {
    double sum = 0;
    double magnitude = 0;
    for (Index channel = 0; channel < channel_count; ++channel) {
      sum += filter[channel * tap_count + tap];
      magnitude += std::abs(filter[channel * tap_count + tap]);
    }
    if (std::abs(sum) > tolerance * magnitude) return false;
    total_magnitude += magnitude;
  }
  return total_magnitude > 0;
}

/// Returns true if two input channels of `weights`, of shape [filter_count, channel_count, tap_count], have equal or
/// opposite nonzero weights in every filter. A fill value in both channels then cancels before the guard measures it.
inline bool has_duplicate_channels(const float* weights, Index filter_count, Index channel_count, Index tap_count) {
  // A channel's checksum is linear in its weights, so equal or opposite channels have checksums of equal magnitude.
  std::vector<double> checksums(static_cast<std::size_t>(channel_count));
  std::vector<double> coefficients(static_cast<std::size_t>(tap_count));
  double angle = 0;
  for (Index filter_index = 0; filter_index < filter_count; ++filter_index) {
    for (double& coefficient : coefficients) coefficient = std::sin(++angle);
    for (double& checksum : checksums) {
      for (const double coefficient : coefficients) checksum += coefficient * *weights++;
    }
  }
  std::erase_if(checksums, [](double checksum) { return !std::isnormal(checksum); });
  for (double& checksum : checksums) checksum = std::abs(checksum);
  std::ranges::sort(checksums);
  return std::ranges::adjacent_find(checksums) != checksums.end();
}

/// Returns true if all filters of `weights`, of shape [filter_count, channel_count, tap_count], appear to be learned.
[[gnu::noinline]] inline bool are_learned_filters(const float* weights, Index filter_count, Index channel_count,
                                                  Index tap_count) {
  const Index count = channel_count * tap_count;
  for (const float* filter = weights; filter != weights + filter_count * count; filter += count) {
    if (has_one_sign(filter, count) || is_hand_designed(filter, count) ||
        has_zero_channel_sums(filter, channel_count, tap_count)) {
      return false;
    }
  }
  return !has_duplicate_channels(weights, filter_count, channel_count, tap_count);
}

}  // namespace onnxhl::kernels
