#pragma once

#include "onnxhl/kernels/conv/winograd/winograd_guard.hpp"
#include "onnxhl/kernels/gemm/gemm.hpp"
#include "onnxhl/kernels/window/window.hpp"

namespace onnxhl::kernels {

/// A tile has this many output pixels along each axis.
inline constexpr Index winograd_tile_extent = 4;
/// The number of points of a transformed 3-tap filter along one axis. Input points past the last use the last one.
inline constexpr Index winograd_filter_point_count = 6;
/// The width of a blended panel, in vectors.
inline constexpr int blend_vector_count = 2;

/// Horizontally adjacent tiles, whose points are stored in consecutive rows.
struct TileRun {
  Index tile_count;
  /// The first point of the first tile, followed by the strides between tiles and between points.
  float* points;
  Index tile_stride;
  Index point_stride;
};

struct InputRows {
  /// Each pointer addresses the column `columns.begin`, or zeros for a padding row.
  const float* rows[9];
  /// The columns that are inside the input, relative to the first column of the first tile.
  IndexRange columns;
  Index pixel_stride;
  Index channel_count;
  /// The number of points along each axis that will be multiplied.
  Index used_row_count;
  Index used_column_count;
};

struct OutputRows {
  float* rows[winograd_tile_extent];
  Index row_count;
  /// The number of output columns from the first tile to the right edge of the image.
  Index column_count;
  Index row_pixel_count;
  Index pixel_stride;
  Index channel_count;
  Epilogue<float> epilogue;
};

/// The transforms for one stride and instruction set.
struct WinogradLoops {
  using Taps = float[3];

  /// The number of inputs of a tile along one axis, which is also its number of products.
  Index point_count;
  Index lane_count;
  Index min_channel_count;
  void (*transform_input)(const InputRows&, const TileRun&);
  void (*transform_output)(const OutputRows&, const TileRun&, WinogradGuard&);
  /// The coefficient of each tap, for each of the `winograd_filter_point_count` points.
  const Taps* filter;
  void (*transform_filter)(const Taps& vertical, const Taps& horizontal, const float* taps, Index count,
                           float* destination);
  /// Multiplies by the polynomial whose coefficients are three panels, evaluated at `point`. It is null if
  /// unprofitable.
  void (*blend)(const GemmArguments<float>&, const Panel<float>& first, float point, float* scratch);
};

}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/conv/winograd/transforms.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
