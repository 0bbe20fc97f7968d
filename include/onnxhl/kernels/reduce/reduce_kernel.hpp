#pragma once

#include <algorithm>
#include <numeric>

#include "onnxhl/core/buffer.hpp"
#include "onnxhl/core/tensor.hpp"
#include "onnxhl/core/threading/thread_pool.hpp"

namespace onnxhl::kernels {

/// The inner loops of one kind of reduction on one dtype.
struct ReduceLoops {
  /// Reduces each of `count` adjacent rows of `length` elements to one element.
  void (*reduce_rows)(void* output, const void* input, Index count, Index length) = nullptr;
  /// Reduces `length` rows, `stride` elements apart, to one row of `width` elements.
  void (*reduce_columns)(void* output, const void* input, Index length, Index stride, Index width) = nullptr;
  /// Reduces each of `count` adjacent blocks of `length` short rows to one row of `width` elements.
  void (*reduce_blocks)(void* output, const void* input, Index count, Index length, Index width) = nullptr;
};

struct Reducer {
  ReduceLoops elements;
  /// These loops combine partial results.
  ReduceLoops partials;
};

/// A planned reduction over any axes of a tensor that is contiguous in some axis order. The results have the same
/// order. Long axes are reduced as a tree, which bounds rounding errors and is the same for any number of threads.
class ReduceKernel {
 public:
  /// `output_shape` is the shape of `input` with extent 1 for each reduced axis.
  [[gnu::noinline]] ReduceKernel(const Tensor& input, const Shape& output_shape, const Reducer& reducer)
      : reducer_(reducer), element_bytes_(get_element_bytes(input.dtype())) {
    if (input.size() == 0) {
      passes_.push_back({.outer = multiply_dims(output_shape), .length = 0});
      return;
    }
    // Adjacent axes are merged so that kept and reduced axes alternate. The odd indices are the reduced axes.
    Shape merged_shape{1};
    for (const Index axis : get_memory_order(input.shape(), input.strides())) {
      if (input.shape()[axis] == 1) continue;
      if ((output_shape[axis] == 1) != (merged_shape.size() % 2 == 0)) merged_shape.push_back(1);
      merged_shape.back() *= input.shape()[axis];
    }
    if (merged_shape.size() == 1) merged_shape = {1, 1, input.size()};
    do {
      add_pass(merged_shape);
    } while (merged_shape[find_longest_reduced_axis(merged_shape)] > 1);
  }

  Index scratch_bytes() const { return partial_bytes_[0] + partial_bytes_[1]; }

  [[gnu::noinline]] void operator()(void* output, const void* input, void* scratch, const ThreadPool& threads) const {
    const auto* source = static_cast<const std::byte*>(input);
    for (std::size_t k = 0; k < passes_.size(); ++k) {
      std::byte* partials = static_cast<std::byte*>(scratch) + (k % 2 == 0 ? 0 : partial_bytes_[0]);
      std::byte* destination = k + 1 == passes_.size() ? static_cast<std::byte*>(output) : partials;
      run_pass(passes_[k], k == 0 ? reducer_.elements : reducer_.partials, destination, source, threads);
      source = destination;
    }
  }

 private:
  /// One pass reduces [outer, length, inner] to [outer, chunk_count, inner].
  struct Pass {
    Index outer = 1;
    Index length = 1;
    Index inner = 1;
    Index chunk_length = 1;
    Index chunk_count = 1;
  };
  static constexpr Index tile_width = 2048;
  static constexpr Index max_short_row_width = 16;

  static std::size_t find_longest_reduced_axis(const Shape& merged_shape) {
    std::size_t longest_axis = 1;
    for (std::size_t axis = 3; axis < merged_shape.size(); axis += 2)
      longest_axis = merged_shape[axis] > merged_shape[longest_axis] ? axis : longest_axis;
    return longest_axis;
  }

  void add_pass(Shape& merged_shape) {
    if (!passes_.empty()) {
      Index& bytes = partial_bytes_[(passes_.size() - 1) % 2];
      bytes = std::max(bytes, round_up(multiply_dims(merged_shape) * element_bytes_, buffer_alignment));
    }
    const std::size_t axis = find_longest_reduced_axis(merged_shape);
    Pass pass{.outer = multiply_dims(merged_shape, 0, axis),
              .length = merged_shape[axis],
              .inner = multiply_dims(merged_shape, axis + 1)};
    // Several rows that are narrower than a vector are reduced as one wider row.
    const bool is_narrow = pass.inner > 1 && pass.inner < 16 && pass.length >= 64;
    const Index interleave_count = is_narrow ? std::gcd(pass.length, Index{16}) : 1;
    pass.length /= interleave_count;
    pass.inner *= interleave_count;
    pass.chunk_length = std::min<Index>(pass.length, pass.inner == 1 ? 4096 : 64);
    pass.chunk_count = divide_up(pass.length, pass.chunk_length);
    merged_shape[axis] = pass.chunk_count * interleave_count;
    passes_.push_back(pass);
  }

  void run_pass(const Pass& pass, const ReduceLoops& loops, std::byte* destination, const std::byte* source,
                const ThreadPool& threads) const {
    const Index element_bytes = element_bytes_;
    if (pass.inner <= max_short_row_width && pass.chunk_count == 1) {
      threads.parallel_for(pass.outer, pass.length * pass.inner / 4 + 4, [&](Index begin, Index end, int) {
        std::byte* destination_block = destination + begin * pass.inner * element_bytes;
        const std::byte* source_block = source + begin * pass.length * pass.inner * element_bytes;
        if (pass.inner == 1) {
          loops.reduce_rows(destination_block, source_block, end - begin, pass.length);
        } else {
          loops.reduce_blocks(destination_block, source_block, end - begin, pass.length, pass.inner);
        }
      });
      return;
    }
    const Index tile_count = divide_up(pass.inner, tile_width);
    const Index cost = pass.chunk_length * std::min(pass.inner, tile_width) / 4 + 10;
    threads.parallel_for(pass.outer * pass.chunk_count * tile_count, cost, [&](Index begin, Index end, int) {
      Index column = begin % tile_count * tile_width;
      Index chunk = begin / tile_count % pass.chunk_count;
      for (Index outer = begin / tile_count / pass.chunk_count; begin < end; ++begin) {
        std::byte* destination_block =
            destination + ((outer * pass.chunk_count + chunk) * pass.inner + column) * element_bytes;
        const std::byte* source_block =
            source + ((outer * pass.length + chunk * pass.chunk_length) * pass.inner + column) * element_bytes;
        const Index length = std::min(pass.chunk_length, pass.length - chunk * pass.chunk_length);
        if (pass.inner == 1) {
          loops.reduce_rows(destination_block, source_block, 1, length);
        } else {
          loops.reduce_columns(destination_block, source_block, length, pass.inner,
                               std::min(tile_width, pass.inner - column));
        }
        if ((column += tile_width) < pass.inner) continue;
        column = 0;
        if (++chunk < pass.chunk_count) continue;
        chunk = 0;
        ++outer;
      }
    });
  }

  Reducer reducer_;
  Index element_bytes_;
  SmallVector<Pass, 2> passes_;
  Index partial_bytes_[2] = {};
};

}  // namespace onnxhl::kernels
