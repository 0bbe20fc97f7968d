#pragma once

// The arithmetic of separable resampling: weighted sums of lines, and of adjacent pixels within a line.

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "onnxhl/core/dtype.hpp"
#include "onnxhl/simd/dispatch/light_targets.hpp"
#include "onnxhl/simd/primitives/copy_runs.hpp"

namespace onnxhl::kernels {

/// One term of a row that is a weighted sum of lines.
struct WeightedLine {
  const std::byte* start;
  double weight;
  float float_weight;
  /// These are set in the first line of a row. `count` is the row's line count, and `prefetch_offset` is the byte
  /// offset to the next row's lines, or 0 to disable prefetching.
  Index count;
  Index prefetch_offset;
};

/// A line that consists of `count` contiguous runs of `length` elements. The strides between runs are in bytes.
struct LineRuns {
  Index count;
  Index length;
  Index destination_stride;
  Index source_stride;
};

/// The taps of a line's pixels.
struct LineFilter {
  Index pixel_count;
  Index channel_count;
  Index width;
  /// The element offset of each pixel's first tap.
  const Index* first;
  const double* weights;
  /// The float32 weights. With one channel they are grouped by vectors of pixels: [pixel / lanes][tap][pixel % lanes].
  const float* grouped_weights;
  /// If not null, the offset of each pixel's first tap from that of the first pixel in its group.
  const std::int32_t* nearby_offsets;
};

/// Packed lines, each of which is followed by `line_padding_count` padding elements. Strides are in bytes.
struct LineRows {
  std::byte* destination;
  Index destination_row_stride;
  const std::byte* source;
  Index source_row_stride;
  Index count;

  [[gnu::always_inline]] void advance() {
    if (--count == 0) return;
    destination += destination_row_stride;
    source += source_row_stride;
  }
};
inline constexpr Index line_padding_count = 16;

/// Computes `row_count` rows at `destination`. `lines` contains the consecutive line lists of those rows.
using LineBlendLoop = void (*)(std::byte* destination, Index destination_row_stride, Index row_count,
                               const WeightedLine* lines, const LineRuns& runs);
using LineConvolutionLoop = void (*)(LineRows rows, const LineFilter& filter);

/// The loops for one vector width. A loop is null if it would not be faster than the general one.
struct LineLoops {
  Index lane_count = 1;
  /// These blends convert from the dtype to the real type, within the real type, and back to the dtype.
  LineBlendLoop load = nullptr;
  LineBlendLoop blend_real = nullptr;
  LineBlendLoop store = nullptr;
  LineConvolutionLoop convolve_pixels = nullptr;
  /// These two loops support up to four channels.
  LineConvolutionLoop convolve_short_pixels = nullptr;
  LineConvolutionLoop convolve_linear_short_pixels = nullptr;
  /// These three loops support one channel.
  LineConvolutionLoop convolve_plane = nullptr;
  LineConvolutionLoop convolve_nearby = nullptr;
  LineConvolutionLoop convolve_linear_nearby = nullptr;
};

/// The loops that resample one dtype, through a real type that represents all its values.
struct ResampleTraits {
  /// A dtype with the size of the real type.
  DType real_dtype = DType::undefined;
  /// Returns the widest loops with at most `max_lane_count` lanes. All three blends are set.
  LineLoops (*choose_loops)(Index max_lane_count) = nullptr;
  /// If `real_dtype` is float32, this returns the same loops in float64, for filters that are too long for float32.
  LineLoops (*float64_loops)(Index max_lane_count) = nullptr;
};

/// Converts `value` to T. For an integer T it rounds to nearest, ties to even, and saturates, and NaN becomes the
/// minimum.
template <class T, std::floating_point Real>
T round_saturate(Real value) {
  if constexpr (std::integral<T>) {
    using Range = std::numeric_limits<T>;
    if (!(value > static_cast<Real>(Range::min()))) return Range::min();
    if (value >= static_cast<Real>(Range::max())) return Range::max();
    return value < Real{0x1p63} ? static_cast<T>(std::llrint(value)) : static_cast<T>(value);
  } else {
    return static_cast<T>(value);
  }
}

namespace detail {

/// Returns the sum of `get_weight(k) * get_value(k)` for k in [0, count). For 64-bit integers the weights are applied
/// to differences from the first value, because their sum is not exactly 1.
template <class Real, class Weight, class Value>
[[gnu::always_inline]] inline Real compute_weighted_sum(Index count, const Weight& get_weight, const Value& get_value) {
  constexpr bool uses_differences = std::same_as<Real, long double>;
  const Real origin = uses_differences ? get_value(0) : 0;
  Real sum = 0;
  for (Index k = uses_differences ? 1 : 0; k < count; ++k)
    sum += static_cast<Real>(get_weight(k)) * (get_value(k) - origin);
  return origin + sum;
}

template <class To, class From, class Real>
void blend_elements(std::byte* destination, Index destination_row_stride, Index row_count, const WeightedLine* lines,
                    const LineRuns& runs) {
  for (Index row = 0; row < row_count; ++row, lines += lines->count) {
    for (Index run = 0; run < runs.count; ++run) {
      auto* output = reinterpret_cast<To*>(destination + row * destination_row_stride + run * runs.destination_stride);
      const Index offset = run * runs.source_stride;
      for (Index i = 0; i < runs.length; ++i) {
        output[i] = round_saturate<To>(compute_weighted_sum<Real>(
            lines->count, [&](Index k) { return lines[k].weight; },
            [&](Index k) { return static_cast<Real>(reinterpret_cast<const From*>(lines[k].start + offset)[i]); }));
      }
    }
  }
}

template <class Real>
void convolve_elements(LineRows rows, const LineFilter& filter) {
  for (; rows.count > 0; rows.advance()) {
    auto* output = reinterpret_cast<Real*>(rows.destination);
    for (Index pixel = 0; pixel < filter.pixel_count; ++pixel) {
      const double* weights = filter.weights + pixel * filter.width;
      const Real* source = reinterpret_cast<const Real*>(rows.source) + filter.first[pixel];
      for (Index c = 0; c < filter.channel_count; ++c) {
        *output++ = compute_weighted_sum<Real>(
            filter.width, [&](Index k) { return weights[k]; },
            [&](Index k) { return source[k * filter.channel_count + c]; });
      }
    }
  }
}

}  // namespace detail
}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/resample/blend_lines.inl"
#include "onnxhl/simd/dispatch/each_light_target.inl"

namespace onnxhl::kernels {

namespace detail {

template <class T, class Real>
LineLoops choose_line_loops([[maybe_unused]] Index max_lane_count) {
  LineLoops loops;
  if constexpr (!std::same_as<Real, float>) {
    loops.convolve_pixels = convolve_elements<Real>;
  } else if (max_lane_count >= simd::light::baseline::lanes) {
    loops = simd::light::dispatch(max_lane_count, [](auto output) { return get_float_line_loops<T>(output); });
  }
  if (loops.load == nullptr) loops.load = blend_elements<Real, T, Real>;
  if (loops.blend_real == nullptr) loops.blend_real = blend_elements<Real, Real, Real>;
  if (loops.store == nullptr) loops.store = blend_elements<T, Real, Real>;
  return loops;
}

}  // namespace detail

template <ElementOf<types::numbers> T>
ResampleTraits make_resample_traits() {
  if constexpr (sizeof(T) <= 2 || std::same_as<T, float>) {
    return {DType::float32, detail::choose_line_loops<T, float>, detail::choose_line_loops<T, double>};
  } else {
    using Real = std::conditional_t<std::integral<T> && sizeof(T) == 8, long double, double>;
    return {sizeof(Real) > sizeof(double) ? DType::complex128 : DType::float64, detail::choose_line_loops<T, Real>};
  }
}

}  // namespace onnxhl::kernels
