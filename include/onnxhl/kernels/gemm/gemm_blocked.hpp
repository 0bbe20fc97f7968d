#pragma once

// Matrix products whose inner axis is too long for one float32 accumulator.

#include <algorithm>

#include "onnxhl/core/threading/stop_scope.hpp"
#include "onnxhl/kernels/gemm/gemm_operands.hpp"
#include "onnxhl/kernels/reduce/long_sum.hpp"

namespace onnxhl::kernels {

namespace detail {

inline constexpr Index multiply_adds_per_cycle = 8;

/// Calls `visit` with each block of the inner axis of `arguments`, and the index of the block's first term.
inline void for_each_depth_block(const GemmArguments<float>& arguments,
                                 FunctionRef<void(const GemmArguments<float>&, Index)> visit) {
  const Index segments_per_block = std::max<Index>(sum_block_length / arguments.segment_length, 1);
  GemmArguments<float> block = arguments;
  for (Index segment = 0; segment < arguments.segment_count; segment += segments_per_block) {
    block.segment_count = std::min(segments_per_block, arguments.segment_count - segment);
    if (arguments.segment_offsets != nullptr) block.segment_offsets = arguments.segment_offsets + segment;
    for (Index offset = 0; offset < arguments.segment_length; offset += sum_block_length) {
      block.a = arguments.a + offset;
      block.segment_length = std::min(sum_block_length, arguments.segment_length - offset);
      visit(block, segment * arguments.segment_length + offset);
      block.prefetcher = nullptr;
    }
  }
}

[[gnu::noinline]] inline void multiply_in_blocks(PanelKernel<float> kernel, const GemmArguments<float>& arguments,
                                                 const Panel<float>& panel, Index panel_width, Index panel_count) {
  namespace base = simd::baseline;
  constexpr Index max_row_count = 24;
  constexpr Index max_panel_width = 64;
  const Index width = panel_width * panel_count;
  const Index column_count = std::min(width, panel.column_count);
  for (Index row = 0; row < arguments.row_count; row += max_row_count) {
    float sums[max_row_count * max_panel_width];
    double totals[max_row_count * max_panel_width];
    const GemmArguments<float> rows = arguments.slice_rows(row, max_row_count);
    GemmArguments<float> partial = rows;
    partial.c = sums;
    partial.c_stride = width;
    partial.epilogue = {};
    std::fill_n(totals, rows.row_count * width, 0.0);
    for_each_depth_block(partial, [&](const GemmArguments<float>& block, Index first_term) {
      poll_stop(rows.row_count * width * sum_block_length / multiply_adds_per_cycle);
      const Index offset = first_term * panel_width;
      kernel(block, {panel.data + offset, 0, width, panel.prefetch_data + offset, panel.prefetch_width});
      for (Index i = 0; i < rows.row_count * width; ++i) totals[i] += sums[i];
    });
    const Epilogue<float> epilogue = rows.epilogue.offset_by(0, panel.column);
    for (Index i = 0; i < rows.row_count; ++i) {
      for (Index n = 0; n < column_count; ++n)
        sums[n] = static_cast<float>(totals[i * width + n] + (epilogue.bias != nullptr ? epilogue.bias[n] : 0));
      for (Index n = 0; n < column_count; n += base::lanes<float>) {
        const Index lane_count = std::min(base::lanes<float>, column_count - n);
        const base::Vec<float> values = base::load_up_to(sums + n, lane_count);
        base::apply_epilogue_partial(&values, 1, lane_count, epilogue, i, n,
                                     rows.c + i * rows.c_stride + panel.column + n, 0);
      }
    }
  }
}

}  // namespace detail

/// Runs `kernel`, in blocks of the inner axis if that is long. The kernel multiplies by `panel_count` panels of
/// `panel_width` columns each, and by more than one only if `arguments` has one row.
template <class T>
void run_panel_kernel(PanelKernel<T> kernel, const GemmArguments<T>& arguments, const Panel<T>& panel,
                      Index panel_width, Index panel_count = 1) {
  const Index depth = arguments.segment_length * arguments.segment_count;
  if constexpr (std::same_as<T, float>) {
    if (is_long_sum<T>(depth)) [[unlikely]]
      return detail::multiply_in_blocks(kernel, arguments, panel, panel_width, panel_count);
  }
  poll_stop(arguments.row_count * depth * panel_width * panel_count / detail::multiply_adds_per_cycle);
  kernel(arguments, panel);
}

}  // namespace onnxhl::kernels
