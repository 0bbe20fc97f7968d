#pragma once

#include <algorithm>

#include "onnxhl/core/threading/thread_pool.hpp"
#include "onnxhl/kernels/reduce/long_sum.hpp"
#include "onnxhl/kernels/reduce/reduce_loops.hpp"

namespace onnxhl::kernels {

/// The maximum number of columns in one call of compute_softmax_columns.
inline constexpr Index softmax_tile_width = 256;

/// The softmax loops of one instruction set. Each computes LogSoftmax if `is_log_softmax` is true, and may run in
/// place.
template <class T>
struct SoftmaxLoops {
  void (*compute_rows)(T* output, const T* input, Index count, Index length, bool is_log_softmax);
  void (*compute_columns)(T* output, const T* input, Index length, Index stride, Index width, bool is_log_softmax);
};

}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/reduce/softmax.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::kernels {

inline constexpr Index max_gathered_line_length = 24;

/// Computes the softmax of the short lines [first_line, last_line), whose stride `inner_count` is less than a vector.
/// The lines are gathered into columns, so that all lanes are used.
template <class T>
void compute_softmax_gathered(const SoftmaxLoops<T>& loops, T* output, const T* input, Index first_line,
                              Index last_line, Index length, Index inner_count, bool is_log_softmax) {
  constexpr Index tile_width = 128;
  T columns[max_gathered_line_length][tile_width];
  Index line_offsets[tile_width];
  Index origin = first_line / inner_count * length * inner_count;
  for (Index column = first_line % inner_count; first_line < last_line; first_line += tile_width) {
    const Index width = std::min(tile_width, last_line - first_line);
    for (Index i = 0; i < width; ++i) {
      line_offsets[i] = origin + column;
      if (++column < inner_count) continue;
      column = 0;
      origin += length * inner_count;
    }
    for (Index k = 0; k < length; ++k) {
#pragma GCC unroll 4
      for (Index i = 0; i < width; ++i) columns[k][i] = input[line_offsets[i] + k * inner_count];
    }
    loops.compute_columns(&columns[0][0], &columns[0][0], length, tile_width, width, is_log_softmax);
    for (Index k = 0; k < length; ++k) {
#pragma GCC unroll 4
      for (Index i = 0; i < width; ++i) output[line_offsets[i] + k * inner_count] = columns[k][i];
    }
  }
}

/// Computes Softmax or LogSoftmax along the middle axis of [outer_count, length, inner_count]. `output` may equal
/// `input`.
template <std::floating_point T>
[[gnu::noinline]] void compute_softmax(T* output, const T* input, Index outer_count, Index length, Index inner_count,
                                       bool is_log_softmax, const ThreadPool& threads) {
  const SoftmaxLoops<T> loops =
      simd::dispatch<std::same_as<T, float>>([](auto target) { return get_softmax_loops<T>(target); });
  if (inner_count < 8 && length <= (inner_count == 1 ? max_gathered_line_length / 2 : max_gathered_line_length)) {
    threads.parallel_for(outer_count * inner_count, 2 * length + 4, [&](Index begin, Index end, int) {
      compute_softmax_gathered(loops, output, input, begin, end, length, inner_count, is_log_softmax);
    });
    return;
  }
  if (inner_count > 1) {
    const Index tile_count = divide_up(inner_count, softmax_tile_width);
    threads.parallel_for(outer_count * tile_count, 2 * length * std::min(inner_count, softmax_tile_width),
                         [&](Index begin, Index end, int) {
                           for (Index tile_index = begin; tile_index < end; ++tile_index) {
                             const Index column = tile_index % tile_count * softmax_tile_width;
                             const Index start = tile_index / tile_count * length * inner_count + column;
                             loops.compute_columns(output + start, input + start, length, inner_count,
                                                   std::min(softmax_tile_width, inner_count - column), is_log_softmax);
                           }
                         });
    return;
  }
  threads.parallel_for(outer_count, 2 * length + 4, [&](Index begin, Index end, int) {
    loops.compute_rows(output + begin * length, input + begin * length, end - begin, length, is_log_softmax);
  });
}

}  // namespace onnxhl::kernels
