#pragma once

// Winograd convolution for kernels that extend along one axis: 1-D, k x 1 or 1 x k. Eight multiplications compute 9 - k
// outputs, instead of 18 multiplications for three taps, 20 for five and 14 for seven.

#include <algorithm>

#include "onnxhl/kernels/conv/conv_kernel.hpp"
#include "onnxhl/kernels/conv/winograd/winograd_guard.hpp"
#include "onnxhl/kernels/elementwise/accumulate.hpp"
#include "onnxhl/kernels/gemm/gemm.hpp"

namespace onnxhl::kernels {

/// The finite interpolation points. The eighth point is infinity.
inline constexpr float winograd_1d_points[] = {0, 1, -1, 2, -2, 0.5F, -0.5F};

/// A tile of `output_count` outputs, `pixel_index_stride` pixels and `stride` elements apart. Only the first
/// `stored_count` are stored.
struct WinogradTile1d {
  float* first;
  Index stride;
  Index pixel_index_stride;
  Index output_count;
  Index stored_count;
  Index channel_count;
  Epilogue<float> epilogue;
};

}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/conv/winograd/winograd_conv_1d.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::kernels {

class WinogradConv1d final : public ConvKernel<float> {
 public:
  /// Returns true if the method applies to `shape`, and its channels and pixels amortise the transforms and the larger
  /// weights.
  static bool is_profitable(const WindowGeometry& shape) {
    const WindowAxis& line = shape.window[find_line_axis(shape)];
    if (shape.group_count != 1 || line.kernel < 3 || line.kernel > 7 || line.dilation != 1) return false;
    for (const WindowAxis& axis : shape.window) {
      if (axis.stride != 1 || (&axis != &line && (axis.kernel != 1 || axis.output != axis.input))) return false;
    }
    return std::min(shape.input_channel_count, shape.output_channel_count) >= 32 && line.output >= 12 &&
           shape.multiply_extents(&WindowAxis::output) >= 48;
  }

  WinogradConv1d(const WindowGeometry& shape, int thread_count)
      : ConvKernel(shape),
        line_(shape.window[find_line_axis(shape)]),
        tile_output_count_(point_count + 1 - line_.kernel),
        inner_pixel_count_(shape.multiply_extents(&WindowAxis::output, find_line_axis(shape) + 1)),
        line_tile_count_(divide_up(line_.output, tile_output_count_)),
        gemm_(shape.input_channel_count, shape.output_channel_count),
        tile_shape_{1, tile_output_count_, 1, line_.kernel, 1, shape.input_channel_count},
        zeros_(static_cast<std::size_t>(shape.input_channel_count), 0.0F) {
    Traits& traits = mutable_traits();
    const Index tile_count = shape.multiply_extents(&WindowAxis::output) / line_.output * line_tile_count_;
    traits.row_granularity = find_line_axis(shape) == 0 ? tile_output_count_ : 1;
    const Index unit_count = divide_up(shape.row_count(), traits.row_granularity);
    unit_tile_count_ = tile_count / unit_count;
    const Index band_count = std::min(unit_count, divide_up(tile_count, block_tile_count));
    traits.band_row_count = divide_up(unit_count, band_count) * traits.row_granularity;
    if (shape.batch_size * band_count < 4 * Index{thread_count})
      traits.partition_count = std::min<Index>(thread_count, gemm_.panel_count());
    traits.row_cycles = point_count * gemm_.estimate_cycles(tile_count) / shape.row_count() + 1;
    traits.scratch_bytes = get_guard_offset() * Index{sizeof(float)} + WinogradGuard::get_scratch_bytes(tile_shape_);
  }

  Index packed_element_count() const override { return point_count * gemm_.packed_element_count(); }

  /// Packs the weights in the order of use, which is [panel, point].
  void pack(float* packed, const float* weights, const ThreadPool& threads) const override {
    const Index depth = gemm_.depth();
    threads.parallel_for(gemm_.panel_count(), packed_element_count(), [&](Index begin, Index end, int) {
      Buffer taps(line_.kernel * depth * max_panel_width * Index{sizeof(float)});
      for (Index panel = begin; panel < end; ++panel) {
        const Index first = gemm_.get_panel_column(panel);
        const Index width = gemm_.get_panel_column(panel + 1) - first;
        pack_filters(taps.data<float>(), width, weights + first * depth * line_.kernel,
                     std::min(width, gemm_.column_count() - first), depth, line_.kernel);
        const Index panel_size = depth * width;
        for (Index point = 0; point < point_count; ++point) {
          for (Index tap = 0; tap < line_.kernel; ++tap) {
            accumulate<float>({.destination = packed + point_count * first * depth + point * panel_size,
                               .source = taps.data<float>() + tap * panel_size,
                               .width = panel_size,
                               .overwrite = tap == 0,
                               .factor = compute_filter_factor(point, tap)});
          }
        }
      }
    });
  }

  void run_rows(const RowTask& task) const override {
    const Index row_granularity = traits().row_granularity;
    const Index end = divide_up(task.rows.end, row_granularity) * unit_tile_count_;
    auto* inputs = reinterpret_cast<float*>(task.scratch);
    float* products = inputs + point_count * input_stride();
    for (Index first = task.rows.begin / row_granularity * unit_tile_count_; first < end; first += block_tile_count) {
      const IndexRange tiles{first, std::min(first + block_tile_count, end)};
      Position positions[block_tile_count];
      for (Index i = 0; i < tiles.size(); ++i) {
        const Index tile = first + i;
        positions[i] = {tile / inner_pixel_count_ / line_tile_count_,
                        tile / inner_pixel_count_ % line_tile_count_ * tile_output_count_, tile % inner_pixel_count_};
        load_tile(task, positions[i], inputs + i * gemm_.depth());
      }
      const Index panel_count = gemm_.panel_count();
      for (Index panel = panel_count * task.partition_index / traits().partition_count;
           panel < panel_count * (task.partition_index + 1) / traits().partition_count; ++panel) {
        const Index column = gemm_.get_panel_column(panel);
        const Index width = gemm_.get_panel_column(panel + 1) - column;
        const Gemm<float> panel_gemm(gemm_.depth(), width);
        for (Index point = 0; point < point_count; ++point) {
          panel_gemm.multiply({.a = inputs + point * input_stride(),
                               .a_stride = gemm_.depth(),
                               .row_count = tiles.size(),
                               .segment_length = gemm_.depth(),
                               .c = products + point * product_stride(),
                               .c_stride = width},
                              packed() + (point_count * column + point * width) * gemm_.depth(), 0,
                              panel_gemm.panel_count());
        }
        const IndexRange channels{column, std::min(column + width, gemm_.column_count())};
        for (Index i = 0; i < tiles.size(); ++i) store_tile(task, positions[i], channels, products + i * width);
      }
    }
  }

 private:
  static constexpr Index point_count = 8;
  static constexpr Index block_tile_count = Gemm<float>::base_block_row_count;
  static constexpr Index max_panel_width = 64;

  /// The position of a tile's first output, with the image viewed as [line, offset along the line, inner pixel].
  struct Position {
    Index line;
    Index offset;
    Index inner;
  };

  static std::size_t find_line_axis(const WindowGeometry& shape) {
    std::size_t axis = 0;
    while (axis + 1 < shape.window.size() && shape.window[axis].kernel == 1) ++axis;
    return axis;
  }

  /// Returns the stride between points. One cache line of padding keeps the points of a tile in different cache sets.
  Index input_stride() const { return block_tile_count * gemm_.depth() + 16; }
  static Index product_stride() { return block_tile_count * max_panel_width + 16; }
  Index get_guard_offset() const { return point_count * (input_stride() + product_stride()); }

  /// Returns the coefficient of `tap` in the filter polynomial at `point`, scaled for Lagrange interpolation.
  float compute_filter_factor(Index point, Index tap) const {
    if (point + 1 == point_count) return tap + 1 == line_.kernel ? 1 : 0;
    double factor = 1;
    for (Index i = 0; i < tap; ++i) factor *= winograd_1d_points[point];
    for (Index other = 0; other + 1 < point_count; ++other) {
      if (other != point) factor /= winograd_1d_points[point] - winograd_1d_points[other];
    }
    return static_cast<float>(factor);
  }

  /// Returns the channels of input pixel `index` of the tile at `position`, or zeros in the padding.
  const float* get_input_pixel(const RowTask& task, const Position& position, Index index) const {
    const Index x = line_.get_input_start(position.offset) + index;
    if (x < 0 || x >= line_.input) return zeros_.data();
    return task.input.at<float>(0) +
           ((position.line * line_.input + x) * inner_pixel_count_ + position.inner) * shape().input_pixel_stride;
  }

  void load_tile(const RowTask& task, const Position& position, float* destination) const {
    const float* pixels[point_count];
    for (Index i = 0; i < point_count; ++i) pixels[i] = get_input_pixel(task, position, i);
    simd::dispatch(
        [&](auto target) { transform_line_input(target, pixels, gemm_.depth(), destination, input_stride()); });
  }

  void store_tile(const RowTask& task, const Position& position, IndexRange channels, const float* products) const {
    const Index pixel = (position.line * line_.output + position.offset) * inner_pixel_count_ + position.inner;
    const WinogradTile1d tile{
        .first = task.output.at<float>(0) + pixel * shape().output_pixel_stride + channels.begin,
        .stride = inner_pixel_count_ * shape().output_pixel_stride,
        .pixel_index_stride = inner_pixel_count_,
        .output_count = tile_output_count_,
        .stored_count = std::min(tile_output_count_, line_.output - position.offset),
        .channel_count = channels.size(),
        .epilogue = epilogue().offset_by(shape().get_first_pixel_index(task.image, 0) + pixel, channels.begin)};
    const auto get_pixel = [&](Index /*tile_index*/, Index /*row*/, Index column) {
      return get_input_pixel(task, position, column);
    };
    WinogradGuard guard(tile_shape_, unpacked_weights() + channels.begin * tile_shape_.depth(), get_pixel,
                        reinterpret_cast<float*>(task.scratch) + get_guard_offset());
    simd::dispatch([&](auto target) { transform_line_output(target, tile, products, product_stride(), guard); });
  }

  WindowAxis line_;
  /// The number of outputs of a full tile.
  Index tile_output_count_;
  Index inner_pixel_count_;
  /// The number of tiles along a line.
  Index line_tile_count_;
  Index unit_tile_count_ = 0;
  Gemm<float> gemm_;
  GuardedTileShape tile_shape_;
  SmallVector<float, 1> zeros_;
};

}  // namespace onnxhl::kernels
