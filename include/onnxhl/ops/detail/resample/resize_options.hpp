#pragma once

#include <cstdint>
#include <vector>

#include "onnxhl/core/array.hpp"

namespace onnxhl::ops {

enum class ResizeMode : std::uint8_t { nearest, linear, cubic };

/// The mapping from output indices to input coordinates: ONNX's coordinate_transformation_mode.
enum class CoordinateMode : std::uint8_t {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  tf_half_pixel_for_nn,
  tf_crop_and_resize,
};

// g++ reports these scoped enumerators as shadowing ops::floor and ops::ceil.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
enum class NearestMode : std::uint8_t {
  round_prefer_floor,
  round_prefer_ceil,
  floor,
  ceil,
  /// The behaviour before opset 11: floor on an upsampled axis, and ceil on a downsampled one.
  by_direction,
};
#pragma GCC diagnostic pop

/// The interpretation of `sizes`: ONNX's keep_aspect_ratio_policy.
enum class AspectPolicy : std::uint8_t { stretch, not_larger, not_smaller };

/// Set either `sizes` or `scales`, with one value for each of `axes`.
struct ResizeOptions {
  Ints sizes = {};
  std::vector<float> scales = {};
  ResizeMode mode = ResizeMode::nearest;
  CoordinateMode coordinates = CoordinateMode::half_pixel;
  NearestMode nearest = NearestMode::round_prefer_floor;
  /// If true, linear and cubic filters are widened on a downsampled axis.
  bool antialias = false;
  /// If true, taps outside the input are dropped instead of clamped to its edge.
  bool exclude_outside = false;
  float cubic_coefficient = -0.75F;
  /// An empty list means all axes.
  Ints axes = {};
  AspectPolicy aspect = AspectPolicy::stretch;
  /// For tf_crop_and_resize: the start on each axis and then the end on each, from 0 to 1.
  std::vector<double> roi = {};
  /// For tf_crop_and_resize: the output value for coordinates outside the input.
  float extrapolation_value = 0;
};

}  // namespace onnxhl::ops
