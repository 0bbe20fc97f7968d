#pragma once

#include <algorithm>

#include "onnxhl/core/threading/thread_pool.hpp"
#include "onnxhl/kernels/indexing/copy_blocks.hpp"
#include "onnxhl/kernels/resample/sample_grid.hpp"
#include "onnxhl/simd/primitives/byte_shuffle.hpp"

namespace onnxhl::kernels {

/// Copies to each destination pixel of a grid the source pixel that its taps select.
class NearestSampler {
 public:
  [[gnu::noinline]] NearestSampler(const Tensor& destination, const Tensor& source, const Dims& axes,
                                   SampleGrid::TapGenerator generate_taps)
      : grid_(destination, source, axes, generate_taps),
        pixel_bytes_(grid_.channel_count * get_element_bytes(destination.dtype())),
        copies_repeated_rows_(destination.dtype() != DType::string &&
                              grid_.columns.destination_stride == pixel_bytes_ && pixel_bytes_ < 64),
        copy_loop_(choose_block_copy_loop<IndexedSide::source>(destination.dtype(), pixel_bytes_)) {
    for (Index& first : grid_.columns.taps.first) first *= grid_.columns.source_stride;
    const SampledAxis& columns = grid_.columns;
    const Index row_bytes = columns.extent() * pixel_bytes_;
    constexpr Index max_row_bytes = 32 << 10;
    if (destination.dtype() == DType::string || columns.destination_stride != pixel_bytes_ ||
        columns.source_stride <= 0 || row_bytes > max_row_bytes || grid_.total_row_count() < 16) {
      return;
    }
    // A vector must hold at least two pixels.
    shuffles_ = simd::select_byte_shuffles(std::min(row_bytes, source_row_bytes()));
    if (shuffles_ != nullptr && (shuffles_->bytes < 2 * pixel_bytes_ || !try_plan_shuffles())) shuffles_ = nullptr;
  }

  [[gnu::noinline]] void operator()(std::byte* destination, const std::byte* source, const ThreadPool& threads) const {
    const Index row_cost = grid_.columns.extent() * pixel_bytes_ / 16 + 4;
    threads.parallel_for(grid_.total_row_count(), row_cost, [&](Index begin, Index end, int) {
      grid_.for_each_row_range(destination, source, begin, end,
                               [&](std::byte* destination_image, const std::byte* source_image, Index first,
                                   Index last) { sample_rows(destination_image, source_image, first, last); });
    });
  }

 private:
  void sample_rows(std::byte* destination, const std::byte* source, Index first, Index last) const {
    const Index* source_rows = grid_.rows.taps.first.data();
    const Index destination_row_stride = grid_.rows.destination_stride;
    const Index source_row_stride = grid_.rows.source_stride;
    if (shuffles_ != nullptr) {
      shuffles_->shuffle_rows(
          destination + first * destination_row_stride, destination_row_stride, source, source_row_stride,
          source_rows + first, last - first,
          {grid_.columns.extent() * pixel_bytes_, masks_.data<std::uint8_t>(), window_offsets_.data()});
      return;
    }
    const SampledAxis& columns = grid_.columns;
    const IndexedBlocks pixels{columns.taps.first.data(), columns.extent(), pixel_bytes_, columns.destination_stride};
    for (Index row = first; row < last; ++row) {
      std::byte* destination_row = destination + row * destination_row_stride;
      if (copies_repeated_rows_ && row > first && source_rows[row] == source_rows[row - 1]) {
        copy_bytes(destination_row, destination_row - destination_row_stride, pixels.count * pixel_bytes_);
      } else {
        copy_loop_(destination_row, source + source_rows[row] * source_row_stride, pixels);
      }
    }
  }

  Index source_row_bytes() const {
    return (grid_.columns.source_extent - 1) * grid_.columns.source_stride + pixel_bytes_;
  }

  /// Plans a row of small pixels as byte shuffles. Returns false unless each destination vector reads from a single
  /// source vector.
  [[gnu::noinline]] bool try_plan_shuffles() {
    const Index vector_bytes = shuffles_->bytes;
    const Index pixel_bytes = pixel_bytes_;
    const Index destination_row_bytes = grid_.columns.extent() * pixel_bytes;
    const Index* offsets = grid_.columns.taps.first.data();
    masks_.reserve(destination_row_bytes + vector_bytes);
    auto* mask = masks_.data<std::uint8_t>();
    for (Index row_offset = 0; row_offset < destination_row_bytes; row_offset += vector_bytes) {
      const Index start = std::min(row_offset, destination_row_bytes - vector_bytes);
      Index pixel = start / pixel_bytes;
      Index byte = start % pixel_bytes;
      const Index window_offset = std::min(offsets[pixel], source_row_bytes() - vector_bytes);
      window_offsets_.push_back(window_offset);
      for (Index i = 0; i < vector_bytes; ++i) {
        const Index window_index = offsets[pixel] + byte - window_offset;
        if (window_index < 0 || window_index >= vector_bytes) return false;
        *mask++ = static_cast<std::uint8_t>(window_index);
        if (++byte == pixel_bytes) {
          byte = 0;
          ++pixel;
        }
      }
    }
    return true;
  }

  /// The column taps of the grid contain byte offsets.
  SampleGrid grid_;
  Index pixel_bytes_;
  /// Whether copying the previous destination row is faster than gathering the same pixels again.
  bool copies_repeated_rows_;
  BlockCopyLoop copy_loop_;
  const simd::ByteShuffles* shuffles_ = nullptr;
  Buffer masks_;
  Dims window_offsets_;
};

}  // namespace onnxhl::kernels
