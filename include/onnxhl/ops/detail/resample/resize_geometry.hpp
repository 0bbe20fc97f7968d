#pragma once

// Computes extents, source coordinates and filter taps from Resize's options.

#include <algorithm>
#include <cmath>

#include "onnxhl/kernels/resample/sample_grid.hpp"
#include "onnxhl/kernels/resample/tap_table.hpp"
#include "onnxhl/ops/detail/resample/resize_options.hpp"

namespace onnxhl::ops::detail {

using DoubleVector = SmallVector<double, 8>;

/// Resize's operands, with one entry for each of `axes`.
struct ResizeRequest {
  Dims axes;
  Dims sizes;
  DoubleVector scales;
  DoubleVector roi;
};

struct ResizedAxis {
  Index input_extent = 1;
  Index extent = 1;
  /// The scale is stored as a fraction, so that a scale derived from `sizes` is exact.
  double numerator = 1;
  double denominator = 1;
  double roi_start = 0;
  double roi_end = 1;
  /// The `valid_count` output indices from `valid_begin` on map to coordinates inside the input.
  Index valid_begin = 0;
  Index valid_count = 0;

  double scale() const { return numerator / denominator; }
  bool is_resized() const {
    return extent != input_extent || numerator != denominator || roi_start != 0 || roi_end != 1;
  }

  /// Returns the input coordinate of `output_index`. If `use_float32` is true, the division by the scale is rounded to
  /// float32.
  [[gnu::noinline]] double get_source_coordinate(Index output_index, CoordinateMode mode, bool use_float32) const {
    const auto x = static_cast<double>(output_index);
    const auto last_input = static_cast<double>(input_extent - 1);
    const auto last_output = static_cast<double>(extent - 1);
    const auto unscale = [&](double value) {
      constexpr double max_float32_coordinate = 1 << 22;
      const double quotient = value * denominator / numerator;
      return use_float32 && quotient < max_float32_coordinate ? static_cast<float>(quotient) : quotient;
    };
    switch (mode) {
      case CoordinateMode::half_pixel_symmetric:
        return (last_input + 1 - unscale(last_output + 1)) / 2 + unscale(x + 0.5) - 0.5;
      case CoordinateMode::align_corners:
        return extent > 1 ? x * last_input / last_output : 0;
      case CoordinateMode::asymmetric:
        return unscale(x);
      case CoordinateMode::tf_half_pixel_for_nn:
        return unscale(x + 0.5);
      case CoordinateMode::tf_crop_and_resize:
        return extent > 1 ? (roi_start * (last_output - x) + roi_end * x) * last_input / last_output
                          : (roi_start + roi_end) * last_input / 2;
      default:
        return mode == CoordinateMode::pytorch_half_pixel && extent == 1 ? 0 : unscale(x + 0.5) - 0.5;
    }
  }
};

using ResizedAxes = SmallVector<ResizedAxis, 6>;

inline Index to_checked_extent(double extent) {
  if (!(extent <= static_cast<double>(max_element_count)))
    fail(ErrorKind::limit, "the output extent {} is too large: the maximum is {}", extent, Index{max_element_count});
  return static_cast<Index>(extent);
}

/// Sets the scale of all `requested` axes to the minimum or the maximum of their scales, as `policy` specifies.
inline void keep_aspect_ratio(ResizedAxes& axes, const Dims& requested, AspectPolicy policy) {
  ResizedAxis reference = axes[requested[0]];
  for (const Index axis : requested) {
    if ((axes[axis].scale() < reference.scale()) == (policy == AspectPolicy::not_larger)) reference = axes[axis];
  }
  for (const Index index : requested) {
    ResizedAxis& axis = axes[index];
    axis.numerator = reference.numerator;
    axis.denominator = reference.denominator;
    axis.extent = to_checked_extent(static_cast<double>(axis.input_extent) * axis.numerator / axis.denominator + 0.5);
  }
}

[[gnu::noinline]] inline ResizedAxes resolve_resized_axes(const Shape& input, const ResizeRequest& request,
                                                          AspectPolicy policy) {
  const std::size_t axis_count = request.axes.size();
  require(request.sizes.empty() || request.scales.empty(),
          "sizes and scales are both given, but exactly one of them is expected");
  const std::size_t value_count = request.sizes.size() + request.scales.size();
  require(value_count == axis_count, "sizes or scales must have {} values, one for each resized axis, but has {}",
          axis_count, value_count);
  require(request.roi.empty() || request.roi.size() == 2 * axis_count, "roi must have {} values, but has {}",
          2 * axis_count, request.roi.size());
  for (const double bound : request.roi)
    require(std::abs(bound) < 1e30, "roi contains {}, but its magnitudes must be below 1e30", bound);
  ResizedAxes axes;
  for (const Index extent : input) axes.push_back({.input_extent = extent, .extent = extent});
  for (std::size_t i = 0; i < axis_count; ++i) {
    ResizedAxis& axis = axes[request.axes[i]];
    if (request.sizes.empty()) {
      axis.numerator = request.scales[i];
      require(axis.numerator > 0 && axis.numerator < 1e30, "scales contains {}, but must be positive and finite",
              axis.numerator);
      const double exact = static_cast<double>(axis.input_extent) * axis.numerator;
      constexpr double max_float32_integer = 1 << 24;
      axis.extent = to_checked_extent(exact < max_float32_integer ? static_cast<float>(exact) : exact);
    } else {
      axis.extent = check_size(request.sizes[i]);
      require(axis.extent >= 0, "sizes is {}, but must not be negative", request.sizes);
      axis.numerator = static_cast<double>(axis.extent);
      axis.denominator = static_cast<double>(std::max<Index>(axis.input_extent, 1));
    }
    if (request.roi.empty()) continue;
    axis.roi_start = request.roi[i];
    axis.roi_end = request.roi[axis_count + i];
  }
  if (policy != AspectPolicy::stretch && !request.sizes.empty()) keep_aspect_ratio(axes, request.axes, policy);
  return axes;
}

inline Index find_nearest_index(double x, NearestMode mode, double scale) {
  if (mode == NearestMode::by_direction) mode = scale < 1 ? NearestMode::ceil : NearestMode::floor;
  if (mode == NearestMode::round_prefer_floor) return -kernels::floor_to_index(0.5 - x);
  if (mode == NearestMode::ceil) return -kernels::floor_to_index(-x);
  return kernels::floor_to_index(mode == NearestMode::floor ? x : x + 0.5);
}

inline double compute_filter_weight(double distance, const ResizeOptions& options) {
  const double x = std::abs(distance);
  if (options.mode == ResizeMode::linear) return std::max(1 - x, 0.0);
  const double a = options.cubic_coefficient;
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

/// Sets `axis.valid_begin` and `axis.valid_count`. Only tf_crop_and_resize maps output indices outside the input.
[[gnu::noinline]] inline void find_valid_range(ResizedAxis& axis, CoordinateMode mode) {
  axis.valid_count = axis.extent;
  if (mode != CoordinateMode::tf_crop_and_resize || !axis.is_resized()) return;
  const auto is_outside = [&](Index output_index) {
    const double x = axis.get_source_coordinate(output_index, mode, false);
    return !(x >= 0 && x <= static_cast<double>(axis.input_extent - 1));
  };
  while (axis.valid_begin < axis.extent && is_outside(axis.valid_begin)) ++axis.valid_begin;
  axis.valid_count = 0;
  while (axis.valid_begin + axis.valid_count < axis.extent && !is_outside(axis.valid_begin + axis.valid_count))
    ++axis.valid_count;
}

/// Computes `taps` for the output indices in the valid range of `axis`.
[[gnu::noinline]] inline void compute_resize_taps(kernels::Taps& taps, const ResizedAxis& axis,
                                                  const ResizeOptions& options) {
  const bool is_nearest = options.mode == ResizeMode::nearest;
  const double scale = axis.scale();
  const double filter_scale = options.antialias ? std::min(scale, 1.0) : 1;
  const Index radius = -kernels::floor_to_index((options.mode == ResizeMode::cubic ? -2 : -1) / filter_scale);
  const Index width = taps.width = is_nearest ? 1 : std::min(2 * radius, axis.input_extent);
  taps.first.resize(static_cast<std::size_t>(axis.valid_count));
  taps.weights.clear();
  if (!is_nearest) taps.weights.resize(static_cast<std::size_t>(multiply_checked(axis.valid_count, width)));
  for (Index i = 0; i < axis.valid_count; ++i) {
    const double x =
        axis.get_source_coordinate(axis.valid_begin + i, options.coordinates, is_nearest && axis.denominator == 1);
    const Index first_tap =
        is_nearest ? find_nearest_index(x, options.nearest, scale) : kernels::floor_to_index(x) - radius + 1;
    const Index first = taps.first[i] = std::clamp<Index>(first_tap, 0, axis.input_extent - width);
    if (is_nearest) continue;
    double* weights = taps.weights.data() + i * width;
    double weight_sum = 0;
    for (Index tap = first_tap; tap < first_tap + 2 * radius; ++tap) {
      const Index clamped_tap = std::clamp<Index>(tap, 0, axis.input_extent - 1);
      if (options.exclude_outside && clamped_tap != tap) continue;
      const double weight = compute_filter_weight((static_cast<double>(tap) - x) * filter_scale, options);
      weights[clamped_tap - first] += weight;
      weight_sum += weight;
    }
    if (weight_sum == 0 || (filter_scale == 1 && !options.exclude_outside)) continue;
    for (Index k = 0; k < width; ++k) weights[k] /= weight_sum;
  }
}

}  // namespace onnxhl::ops::detail
