#pragma once

// The multiplication stage of a Winograd convolution: for each point, a product of the tiles and the transformed
// weights.

#include <algorithm>

#include "onnxhl/kernels/conv/conv_kernel.hpp"
#include "onnxhl/kernels/conv/winograd/tile_grid.hpp"
#include "onnxhl/kernels/gemm/gemm.hpp"

namespace onnxhl::kernels {

/// The operands of a block of tiles, each with the layout [point, tile, channel].
struct WinogradBlock {
  const TileOrder* order;
  const float* inputs;
  Index input_tile_stride;
  Index input_stride;
  float* products;
  Index product_stride;
  /// Scratch memory of `blend_element_count()` elements.
  float* blended;
  Prefetcher* prefetcher;
};

/// Packs and multiplies the transformed weights. It stores their layout, and no data.
class WinogradWeights {
 public:
  /// Returns true if the weights are too large for the cache. They are then streamed in chunks for a large block of
  /// tiles. Smaller weights stay in the cache, and use small blocks.
  static bool is_streamed(const WindowGeometry& shape) {
    return shape.input_channel_count * shape.output_channel_count > Index{128} * 128;
  }
  /// Returns true if streamed weights are transformed only vertically, which halves their size, because memory
  /// bandwidth is the bottleneck. The first register tile of each point then blends the three horizontal taps.
  static bool has_blended_panels(const WindowGeometry& shape, const WinogradLoops& loops) {
    return loops.blend != nullptr && is_streamed(shape) && shape.input_channel_count <= max_float_sum_length;
  }

  WinogradWeights(const WindowGeometry& shape, const WinogradLoops& loops)
      : loops_(loops),
        depth_(shape.input_channel_count),
        channel_count_(shape.output_channel_count),
        has_blended_panels_(has_blended_panels(shape, loops)) {
    const bool streams_weights = is_streamed(shape);
    const Index column_count =
        round_up(channel_count_, loops.lane_count * (has_blended_panels_ ? blend_vector_count : 1));
    chunk_channel_count_ = streams_weights ? std::min<Index>(column_count, 64) : column_count;
    chunk_count_ = divide_up(column_count, chunk_channel_count_);
    if (!streams_weights && depth_ % 2 == 0)
      (gemms_[0] = Gemm<float>(depth_, channel_count_)).try_enable_pairing(depth_);
    // Full vectors are faster to store than partial ones.
    if (gemms_[0].paired_row_count() == 0) gemms_[0] = Gemm<float>(depth_, chunk_channel_count_, streams_weights);
    gemms_[1] = chunk_count_ == 1
                    ? gemms_[0]
                    : Gemm<float>(depth_, column_count - (chunk_count_ - 1) * chunk_channel_count_, streams_weights);
  }

  /// Returns the number of output channels that are computed at a time.
  Index chunk_channel_count() const { return chunk_channel_count_; }
  Index chunk_count() const { return chunk_count_; }
  const Gemm<float>& gemm(Index chunk = 0) const { return gemms_[chunk + 1 == chunk_count_ ? 1 : 0]; }
  Index blend_element_count() const {
    return has_blended_panels_ ? depth_ * blend_vector_count * loops_.lane_count : 0;
  }
  Index packed_element_count() const {
    return get_chunk_offset(chunk_count_ - 1) +
           winograd_filter_point_count * get_row_matrix_count() * gemms_[1].packed_element_count();
  }

  void pack(float* packed, const float* weights, const ThreadPool& threads) const {
    static constexpr float identity[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    threads.parallel_for(chunk_count_, packed_element_count() / chunk_count_, [&](Index begin, Index end, int) {
      Buffer taps;
      for (Index chunk = begin; chunk < end; ++chunk) {
        const Gemm<float>& chunk_gemm = gemm(chunk);
        for (Index panel = 0; panel < chunk_gemm.panel_count(); ++panel) {
          const Index width = chunk_gemm.get_panel_column(panel + 1) - chunk_gemm.get_panel_column(panel);
          const Index first = chunk * chunk_channel_count_ + chunk_gemm.get_panel_column(panel);
          taps.reserve(9 * depth_ * width * Index{sizeof(float)});
          pack_filters(taps.data<float>(), width, weights + first * depth_ * 9, std::min(width, channel_count_ - first),
                       depth_, 9);
          for (Index p = 0; p < winograd_filter_point_count; ++p) {
            for (Index q = 0; q < get_row_matrix_count(); ++q) {
              float* destination = packed + get_panel_offset(chunk, p, q, panel);
              loops_.transform_filter(loops_.filter[p], has_blended_panels_ ? identity[q] : loops_.filter[q],
                                      taps.data<float>(), depth_ * width, destination);
              chunk_gemm.interleave_row_pairs(destination);
            }
          }
        }
      }
    });
  }

  void multiply(const float* packed, Index chunk, const WinogradBlock& block) const {
    const Gemm<float>& chunk_gemm = gemm(chunk);
    const auto get_filter_point = [](Index point) { return std::min(point, winograd_filter_point_count - 1); };
    for (Index p = 0; p < loops_.point_count; ++p) {
      if (has_blended_panels_) {
        for (Index panel = 0; panel < chunk_gemm.panel_count(); ++panel)
          multiply_blended_row(packed + get_panel_offset(chunk, p, 0, panel), p, chunk_gemm.get_panel_column(panel),
                               block);
      }
      for (Index q = 0; q < loops_.point_count; ++q) {
        if (!has_blended_panels_) {
          chunk_gemm.multiply(make_gemm_arguments(block, p, q),
                              packed + get_panel_offset(chunk, get_filter_point(p), get_filter_point(q), 0), 0,
                              chunk_gemm.panel_count());
        }
        zero_unused_products(block, p, q);
      }
    }
  }

  /// Returns the number of points by which the products must precede the inputs in memory, in order to overwrite them.
  Index get_product_lead_count() const { return has_blended_panels_ ? winograd_filter_point_count : 1; }

 private:
  /// Returns the number of packed matrices for each row of points.
  Index get_row_matrix_count() const { return has_blended_panels_ ? 3 : winograd_filter_point_count; }
  Index get_chunk_offset(Index chunk) const {
    return chunk * winograd_filter_point_count * get_row_matrix_count() * gemms_[0].packed_element_count();
  }

  /// Returns the offset of a packed panel. Panels are stored in the order of use.
  Index get_panel_offset(Index chunk, Index p, Index q, Index panel) const {
    const Gemm<float>& chunk_gemm = gemm(chunk);
    const Index row = get_chunk_offset(chunk) + p * get_row_matrix_count() * chunk_gemm.packed_element_count();
    if (has_blended_panels_) return row + (panel * get_row_matrix_count() + q) * blend_element_count();
    return row + q * chunk_gemm.packed_element_count() + chunk_gemm.get_panel_column(panel) * depth_;
  }

  /// Returns the arguments of the product at point (`p`, `q`), for the tiles that need that point.
  GemmArguments<float> make_gemm_arguments(const WinogradBlock& block, Index p, Index q) const {
    const IndexRange rows = block.order->get_row_range(p, q);
    const Index point = p * loops_.point_count + q;
    return {.a = block.inputs + point * block.input_stride + rows.begin * block.input_tile_stride,
            .a_stride = block.input_tile_stride,
            .row_count = rows.size(),
            .segment_length = depth_,
            .c = block.products + point * block.product_stride + rows.begin * chunk_channel_count_,
            .c_stride = chunk_channel_count_,
            .prefetcher = block.prefetcher};
  }

  void zero_unused_products(const WinogradBlock& block, Index p, Index q) const {
    const IndexRange rows = block.order->get_row_range(p, q);
    const Index tile_count = block.order->tiles().size();
    if (rows.size() == tile_count) return;
    float* products = block.products + (p * loops_.point_count + q) * block.product_stride;
    std::fill_n(products, rows.begin * chunk_channel_count_, 0.0F);
    std::fill(products + rows.end * chunk_channel_count_, products + tile_count * chunk_channel_count_, 0.0F);
  }

  /// Multiplies one panel for row `p` of the points. Each point prefetches a sixth of the next three tap panels.
  void multiply_blended_row(const float* taps, Index p, Index column, const WinogradBlock& block) const {
    const Index panel_size = blend_element_count();
    const Index width = blend_vector_count * loops_.lane_count;
    for (Index q = 0; q < winograd_filter_point_count; ++q) {
      Panel<float> panel{q == 0 ? taps : taps + 2 * panel_size, column, width,
                         taps + 3 * panel_size + q * panel_size / 2, width / 2};
      if (q == 0 || q + 1 == winograd_filter_point_count) {
        gemms_[0].multiply(make_gemm_arguments(block, p, q), panel);
      } else {
        panel.data = taps;
        loops_.blend(make_gemm_arguments(block, p, q), panel, loops_.filter[q][1], block.blended);
      }
    }
  }

  WinogradLoops loops_;
  Index depth_;
  Index channel_count_;
  bool has_blended_panels_;
  Index chunk_channel_count_ = 0;
  Index chunk_count_ = 0;
  /// The second Gemm is for the last chunk, which may be narrower.
  Gemm<float> gemms_[2];
};

}  // namespace onnxhl::kernels
