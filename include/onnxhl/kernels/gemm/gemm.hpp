#pragma once

// Matrix products C = epilogue(A B). B is packed into panels that are a few vectors wide, and A is read in place. float
// is compiled for every instruction set; double and unsigned integers only for the baseline.

#include <algorithm>

#include "onnxhl/core/buffer.hpp"
#include "onnxhl/core/threading/thread_pool.hpp"
#include "onnxhl/kernels/gemm/gemm_blocked.hpp"

namespace onnxhl::kernels {

template <class T>
struct PanelLoop {
  PanelKernel<T> run = nullptr;
  Index tile_row_count = 1;
  /// If set, multiplies a single row of one segment by `panel_interleave_count` panels. The second panel starts at the
  /// `prefetch_data` of the first.
  PanelKernel<T> run_row = nullptr;
};

/// The number of panels that a single row multiplies at once. One narrow panel has too few accumulators to hide the FMA
/// latency.
inline constexpr Index panel_interleave_count = 4;

/// Selects the operands of a product that are prefetched, because they are unlikely to be in the L2 cache.
struct PrefetchedOperands {
  bool a = false;
  bool c = false;
  bool residual = false;
};

/// The vector width of an instruction set, and its panel widths in vectors.
struct TileLimits {
  Index lane_count;
  Index preferred_vector_count;
  Index max_vector_count;
};

}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/gemm/gemm.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::kernels {

/// Packs and multiplies a matrix B of `depth` rows and `column_count` columns. It stores the layout, and no data.
template <class T>
class Gemm {
 public:
  /// The row count of a block of A, which is a multiple of the height of every tile.
  static constexpr Index base_block_row_count = 48;

  Gemm() = default;
  /// `use_narrow_panels` is faster if A has few rows and B is streamed from memory.
  [[gnu::noinline]] Gemm(Index depth, Index column_count, bool use_narrow_panels = false)
      : depth_(depth), column_count_(column_count) {
    simd::dispatch<std::same_as<T, float>>([&](auto target) {
      constexpr TileLimits limits = get_tile_limits<T>(decltype(target){});
      const Index preferred_vector_count = use_narrow_panels ? 2 : limits.preferred_vector_count;
      const Index vector_count = divide_up(column_count, limits.lane_count);
      lane_count_ = limits.lane_count;
      panel_count_ = std::max(vector_count / preferred_vector_count, divide_up(vector_count, limits.max_vector_count));
      if (panel_count_ == 0) return;
      panel_vector_count_ = vector_count / panel_count_;
      wide_panel_count_ = vector_count % panel_count_;
      loops_[0] = choose_panel_loop<T>(target, panel_vector_count_);
      loops_[1] = choose_panel_loop<T>(target, panel_vector_count_ + 1);
    });
    packed_element_count_ = multiply_checked(depth, get_panel_column(panel_count_));
    block_row_count_ = base_block_row_count * std::clamp<Index>(256 / std::max<Index>(depth, 1), 1, 4);
  }

  /// If the columns would leave half a vector empty, selects a kernel that processes two elements of a segment at a
  /// time, provided that this is faster. The packed B must then be passed to `interleave_row_pairs`.
  void try_enable_pairing(Index segment_length) {
    const Index half_vector_count = divide_up(2 * column_count_, lane_count_);
    // Summing the lane pairs takes several instructions for each row of a tile, which is unprofitable for a small
    // depth.
    if (panel_count_ != 1 || segment_length < 4 || depth_ < 4 + 20 * (half_vector_count - 1) || is_long_sum<T>(depth_))
      return;
    const PanelLoop<T> loop = simd::dispatch<std::same_as<T, float>>(
        [&](auto target) { return choose_paired_panel_loop<T>(target, half_vector_count); });
    if (loop.run == nullptr) return;
    loops_[0] = loop;
    paired_row_count_ = segment_length % 2 == 0 ? 2 : segment_length;
  }

  /// Returns the number of consecutive rows of B within which rows are paired, or 0. The packed layout depends on it.
  Index paired_row_count() const { return paired_row_count_; }

  /// Rearranges `packed` for `try_enable_pairing`. An unpaired row at the end of a segment stores half its value in
  /// both lanes, because multiplying by a zero in one lane would turn an infinity into NaN.
  [[gnu::noinline]] void interleave_row_pairs(T* packed) const {
    if (paired_row_count_ == 0) return;
    const Buffer copy(packed_element_count_ * Index{sizeof(T)});
    std::copy_n(packed, packed_element_count_, copy.data<T>());
    const Index width = get_panel_column(1);
    for (Index k = 0; k < depth_; ++k) {
      const T* even = copy.data<T>() + k * width;
      const bool is_unpaired = (k + 1) % paired_row_count_ == 0;
      if (!is_unpaired) ++k;
      for (Index n = 0; n < width - lane_count_ / 2; ++n) {
        *packed++ = is_unpaired ? even[n] / 2 : even[n];
        *packed++ = is_unpaired ? even[n] / 2 : even[width + n];
      }
    }
  }

  Index depth() const { return depth_; }
  Index column_count() const { return column_count_; }
  Index panel_count() const { return panel_count_; }
  /// Returns the first column of `panel`, or the padded width of B if `panel` equals `panel_count()`.
  Index get_panel_column(Index panel) const {
    return (panel * panel_vector_count_ + std::min(panel, wide_panel_count_)) * lane_count_;
  }
  /// Returns the element count of a packed B.
  Index packed_element_count() const { return packed_element_count_; }

  /// Packs the panels [first, last) of the B whose element (k, n) is `b[k * row_stride + n * column_stride]`.
  [[gnu::noinline]] void pack(T* packed, const T* b, Index row_stride, Index column_stride, Index first,
                              Index last) const {
    for (Index panel = first; panel < last; ++panel) {
      const Index width = get_panel_column(panel + 1) - get_panel_column(panel);
      const Index used_column_count = std::min(width, column_count_ - get_panel_column(panel));
      T* destination = packed + get_panel_column(panel) * depth_;
      const T* source = b + get_panel_column(panel) * column_stride;
      for (Index k = 0; k < depth_; ++k, destination += width, source += row_stride) {
        if (column_stride == 1) {
          std::copy_n(source, used_column_count, destination);
        } else {
#pragma GCC unroll 4
          for (Index n = 0; n < used_column_count; ++n) destination[n] = source[n * column_stride];
        }
        if (used_column_count < width) std::fill(destination + used_column_count, destination + width, T{0});
      }
    }
  }

  void pack(T* packed, const T* b, Index row_stride, Index column_stride, const ThreadPool& threads) const {
    threads.parallel_for(panel_count_, depth_ * panel_vector_count_ * lane_count_, [&](Index first, Index last, int) {
      pack(packed, b, row_stride, column_stride, first, last);
    });
  }

  /// Multiplies all rows of `arguments` by the panels [`first`, `last`) on the calling thread. The rows should fit in
  /// the cache.
  void multiply(const GemmArguments<T>& arguments, const T* packed, Index first, Index last) const {
    for (Index panel = first; panel < last; ++panel) {
      const Index column = get_panel_column(panel);
      const Index next = get_panel_column(panel + 1);
      const PanelLoop<T>& loop = loops_[panel < wide_panel_count_ ? 1 : 0];
      const bool is_interleaved = arguments.row_count == 1 && arguments.segment_count == 1 && loop.run_row != nullptr &&
                                  panel >= wide_panel_count_ && panel + panel_interleave_count <= last;
      run_panel_kernel(
          is_interleaved ? loop.run_row : loop.run, arguments,
          {packed + column * depth_, column, column_count_ - column, packed + next * depth_, next - column},
          next - column, is_interleaved ? panel_interleave_count : 1);
      if (is_interleaved) panel += panel_interleave_count - 1;
    }
  }

  /// Multiplies all rows by `panel`, which has the width of the last panel. The depth must not exceed
  /// max_float_sum_length.
  void multiply(const GemmArguments<T>& arguments, const Panel<T>& panel) const { loops_[0].run(arguments, panel); }

  /// Multiplies `block` by the panels [`first`, `last`), and prefetches the `prefetched` operands of the next block.
  [[gnu::noinline]] void multiply(GemmArguments<T> block, const T* packed, Index first, Index last,
                                  PrefetchedOperands prefetched) const {
    if (!prefetched.a && !prefetched.c && !prefetched.residual) return multiply(block, packed, first, last);
    const Index row_count = block.row_count;
    const Index column = get_panel_column(first);
    const Index width = std::min(get_panel_column(last), column_count_) - column;
    const Epilogue<T> next = block.epilogue.offset_by(row_count, column);
    Prefetcher prefetcher(block.prefetcher);
    if (prefetched.a && block.row_offsets == nullptr)
      prefetcher.add(block.row(row_count), row_count, depth_, block.a_stride);
    if (prefetched.c) prefetcher.add(block.c + row_count * block.c_stride + column, row_count, width, block.c_stride);
    if (prefetched.residual && next.residual != nullptr && block.epilogue.residual != block.c)
      prefetcher.add(next.residual, row_count, width, next.residual_stride);
    block.prefetcher = prefetcher.distribute_over(estimate_tile_count(row_count) * (last - first) / panel_count_);
    multiply(block, packed, first, last);
  }

  /// Computes the whole product on the calling thread, in blocks of rows.
  [[gnu::noinline]] void multiply(const GemmArguments<T>& arguments, const T* packed) const {
    for (Index row = 0; row < arguments.row_count; row += block_row_count())
      multiply(arguments.slice_rows(row, block_row_count()), packed, 0, panel_count_);
  }

  /// Computes the whole product on `threads`. The summation order of each element is independent of the thread count.
  [[gnu::noinline]] void multiply(const GemmArguments<T>& arguments, const T* packed, const ThreadPool& threads) const {
    if (panel_count_ == 0) return;
    // The threads partition the larger of A and B, since each of them reads all of the other. Partitioning rows also
    // keeps each thread's results in its own cache for the next layer.
    constexpr Index unit_row_count = 12;
    const Index unit_count = divide_up(arguments.row_count, unit_row_count);
    const bool splits_rows = unit_count >= 2 * Index{threads.size()} && 2 * arguments.row_count >= column_count_;
    const Index group_count =
        splits_rows || threads.size() == 1 ? 1 : std::min<Index>(panel_count_, 4 * Index{threads.size()});
    // Each row range reads all of its panels, so the ranges are as long as possible.
    const Index range_count =
        std::min(unit_count, std::max(divide_up(threads.size(), group_count),
                                      arguments.row_count / block_row_count_ / threads.size() * threads.size()));
    const bool needs_prefetch =
        exceeds_l2_cache(arguments.row_count * (depth_ + column_count_) * Index{sizeof(T)} / threads.size());
    threads.parallel_for(
        group_count * range_count, estimate_cycles(arguments.row_count) / std::max<Index>(group_count * range_count, 1),
        [&](Index begin, Index end, int) {
          for (Index item = begin; item < end; ++item) {
            const Index group = item / range_count;
            const Index last =
                std::min(unit_count * (item % range_count + 1) / range_count * unit_row_count, arguments.row_count);
            for (Index row = unit_count * (item % range_count) / range_count * unit_row_count; row < last;) {
              const Index count = last - row < block_row_count_ * 3 / 2 ? last - row : block_row_count_;
              multiply(arguments.slice_rows(row, count), packed, panel_count_ * group / group_count,
                       panel_count_ * (group + 1) / group_count, {needs_prefetch, needs_prefetch, needs_prefetch});
              row += count;
            }
          }
        });
  }

  /// Estimates the CPU cycles for `row_count` rows.
  Index estimate_cycles(Index row_count) const {
    return (std::max<Index>(row_count, 4) * (depth_ + 8) * get_panel_column(panel_count_)) / (2 * lane_count_);
  }

  Index tile_row_count() const { return loops_[wide_panel_count_ > 0 ? 1 : 0].tile_row_count; }
  /// Estimates the number of register tiles for `row_count` rows.
  Index estimate_tile_count(Index row_count) const {
    return divide_up(row_count, loops_[0].tile_row_count) * panel_count_;
  }

  /// Returns the number of rows of A that stay in the cache while they are multiplied by every panel.
  Index block_row_count() const { return block_row_count_; }

 private:
  Index depth_ = 0;
  Index column_count_ = 0;
  Index lane_count_ = 1;
  Index panel_count_ = 0;
  /// Each panel is `panel_vector_count_` vectors wide, except that the first `wide_panel_count_` have one more.
  Index panel_vector_count_ = 0;
  Index wide_panel_count_ = 0;
  Index packed_element_count_ = 0;
  Index block_row_count_ = base_block_row_count;
  Index paired_row_count_ = 0;
  PanelLoop<T> loops_[2] = {};
};

}  // namespace onnxhl::kernels
