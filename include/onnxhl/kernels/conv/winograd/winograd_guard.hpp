#pragma once

// Winograd's transforms mix all inputs of a tile, so the rounding error of an output is proportional to the largest
// values in the tile, and not to those in its own window. The guard finds the outputs for which that matters, and
// computes their tile by the definition of convolution. It has three stages, each less frequent than the one before:
//
// 1. The output transform also sums the magnitudes of what it combines. An output that is not far smaller than this
//    tile magnitude is accurate, since the terms of a sum are together at least as large as the sum.
// 2. A smaller output is still accurate if its terms are large and happen to cancel. A few terms usually prove that.
// 3. Otherwise, or if the tile magnitude is not finite, the tile is recomputed as a matrix product.

#include <algorithm>
#include <cmath>

#include "onnxhl/core/support/function.hpp"
#include "onnxhl/kernels/gemm/gemm.hpp"
#include "onnxhl/kernels/window/window.hpp"

namespace onnxhl::kernels {

/// The outputs of one tile and the convolution that produces them. A 1-D tile has one row.
struct GuardedTileShape {
  Index row_count;
  Index column_count;
  Index kernel_row_count;
  Index kernel_column_count;
  Index stride;
  Index input_channel_count;

  Index output_count() const { return row_count * column_count; }
  Index tap_count() const { return kernel_row_count * kernel_column_count; }
  Index depth() const { return tap_count() * input_channel_count; }
};

/// Stages 2 and 3, for a range of filters on one worker.
class WinogradGuard {
 public:
  /// Stage 1 accepts an output if the tile magnitude is at most this multiple of its absolute value.
  static constexpr float max_output_ratio = 0x1p15F;
  /// Stage 2 accepts an output if the tile magnitude is at most this multiple of the absolute sum of its terms.
  static constexpr float max_term_ratio = 0x1p9F;
  static constexpr Index max_output_count = 16;
  static constexpr Index max_lane_count = 16;

  /// Returns the channels of the input pixel at `row` and `column` of tile `tile_index`, or zeros in the padding.
  using GetPixel = FunctionRef<const float*(Index tile_index, Index row, Index column)>;

  static Index get_scratch_bytes(const GuardedTileShape& shape) {
    return multiply_checked(shape.depth(), max_output_count * Index{sizeof(float)});
  }

  /// `filters` has ONNX's layout. `get_pixel` and `shape` must outlive the guard.
  WinogradGuard(const GuardedTileShape& shape, const float* filters, GetPixel get_pixel, float* scratch)
      : shape_(&shape), filters_(filters), get_pixel_(get_pixel), packed_windows_(scratch) {}

  /// Stage 2: returns true if the terms of the output are large enough. It returns false without a search if the tile
  /// was already recomputed for other filters.
  [[gnu::noinline]] bool has_large_terms(Index tile_index, Index output_index, Index filter_index,
                                         float tile_magnitude) const {
    if (tile_index == packed_tile_index_) return false;
    const Index tap_count = shape_->tap_count();
    const float* filter = filters_ + filter_index * shape_->depth();
    float term_sum = 0;
    // The search starts at the centre tap, which is rarely in the padding.
    for (Index i = 0, tap = tap_count / 2; i < tap_count; ++i, tap = tap + 1 < tap_count ? tap + 1 : 0) {
      const float* pixel = get_tap_pixel(tile_index, output_index, tap);
      for (Index first = 0; first < shape_->input_channel_count; first += terms_per_test) {
        for (Index channel = first; channel < std::min(first + terms_per_test, shape_->input_channel_count); ++channel)
          term_sum += std::abs(pixel[channel] * filter[channel * tap_count + tap]);
        if (term_sum * max_term_ratio >= tile_magnitude) return true;
      }
    }
    return false;
  }

  /// Stage 3. Writes the sums of `filter_range` to `sums`, whose layout is [output, lane_count].
  [[gnu::noinline]] void recompute_tile(Index tile_index, IndexRange filter_range, float* sums, Index lane_count) {
    const Index depth = shape_->depth();
    const Index output_count = shape_->output_count();
    // The filters are the rows of the product, so they need no second packed copy.
    const Gemm<float> gemm(depth, output_count);
    if (std::exchange(packed_tile_index_, tile_index) != tile_index) pack_windows(gemm, tile_index);
    float products[max_lane_count][max_output_count];
    gemm.multiply({.a = filters_ + filter_range.begin * depth,
                   .a_stride = depth,
                   .row_count = filter_range.size(),
                   .segment_length = depth,
                   .c = &products[0][0],
                   .c_stride = max_output_count},
                  packed_windows_, 0, gemm.panel_count());
    for (Index lane = 0; lane < filter_range.size(); ++lane) {
      for (Index output = 0; output < output_count; ++output) sums[output * lane_count + lane] = products[lane][output];
    }
  }

 private:
  static constexpr Index max_tap_count = 9;
  /// This many terms usually suffice, so the branch of the first test is predictable.
  static constexpr Index terms_per_test = 8;

  const float* get_tap_pixel(Index tile_index, Index output_index, Index tap) const {
    const GuardedTileShape& shape = *shape_;
    return get_pixel_(tile_index, output_index / shape.column_count * shape.stride + tap / shape.kernel_column_count,
                      output_index % shape.column_count * shape.stride + tap % shape.kernel_column_count);
  }

  /// Packs the window of each output as one column of `gemm`'s right operand. Padding columns repeat the last one.
  void pack_windows(const Gemm<float>& gemm, Index tile_index) const {
    float* destination = packed_windows_;
    for (Index panel = 0; panel < gemm.panel_count(); ++panel) {
      const float* pixels[max_tap_count * max_output_count];
      Index pixel_count = 0;
      for (Index tap = 0; tap < shape_->tap_count(); ++tap) {
        for (Index column = gemm.get_panel_column(panel); column < gemm.get_panel_column(panel + 1); ++column)
          pixels[pixel_count++] = get_tap_pixel(tile_index, std::min(column, gemm.column_count() - 1), tap);
      }
      for (Index channel = 0; channel < shape_->input_channel_count; ++channel) {
#pragma GCC unroll 4
        for (Index i = 0; i < pixel_count; ++i) *destination++ = pixels[i][channel];
      }
    }
  }

  const GuardedTileShape* shape_;
  const float* filters_;
  GetPixel get_pixel_;
  float* packed_windows_;
  Index packed_tile_index_ = -1;
};

}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/conv/winograd/winograd_guard.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
