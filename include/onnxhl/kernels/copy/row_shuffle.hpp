#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "onnxhl/core/threading/thread_pool.hpp"
#include "onnxhl/simd/primitives/byte_shuffle.hpp"

namespace onnxhl::kernels {

/// Fills consecutive short rows, such as pixels, in which each column has its own strided source. This implements
/// interleaving, splitting, reordering and reversing. It is planned without addresses, and never allocates.
class RowShuffle {
 public:
  static constexpr Index max_row_bytes = 64;

  /// Returns true if `row_count` is large enough and `row_bytes` is small enough to amortise the planning cost.
  static bool is_supported(Index row_count, Index row_bytes) {
    return row_bytes <= max_row_bytes && row_count >= 384 &&
           simd::select_byte_shuffles(simd::max_shuffle_bytes) != nullptr;
  }

  /// Appends `bytes` bytes to the row. For row r they are read at byte `offset + r * row_stride` of `source`.
  [[gnu::noinline]] void append(std::size_t source, Index offset, Index bytes, Index row_stride) {
    for (Index i = 0; i < bytes; ++i) columns_[row_bytes_++] = {source, offset + i, row_stride};
  }

  /// Plans the shuffles for calls of about `row_count` rows. Returns false if the source bytes are too scattered.
  [[gnu::noinline]] bool try_prepare(Index row_count) {
    // Each call copies about two vectors of bytes with scalar code, so small calls use narrow vectors.
    constexpr Index min_vector_bytes = 16;
    loops_ = simd::select_byte_shuffles(std::max(row_count * row_bytes_ / 16, min_vector_bytes));
    if (try_plan_vectors()) return true;
    if (loops_->bytes == min_vector_bytes) return false;
    loops_ = simd::select_byte_shuffles(min_vector_bytes);
    return try_plan_vectors();
  }

  /// Fills the rows [begin, end). `destination` points to row 0.
  [[gnu::noinline]] void operator()(std::byte* destination, const std::byte* const* sources, Index begin,
                                    Index end) const {
    // Each vector of a period makes one pass over the source of a band, which should therefore fit in the L1 cache.
    const Index band_length = std::max<Index>((16 << 10) / std::abs(vectors_[0].windows[0].start.stride), 16);
    const Index first = divide_up(begin + head_row_count_, period_row_count_);
    const Index last = std::max((end - tail_row_count_) / period_row_count_, first);
    for (Index start = first; start < last; start += band_length) {
      // The last vector of a period overlaps the next period, which must therefore be written after it.
      for (Index v = vector_count_; v-- > 0;) {
        loops_->merge_windows[vectors_[v].count - 1](destination + v * loops_->bytes, period_row_count_ * row_bytes_,
                                                     sources, vectors_[v].windows, start,
                                                     std::min(start + band_length, last));
      }
    }
    copy_scalar(destination, sources, begin, std::min(first * period_row_count_, end));
    copy_scalar(destination, sources, last * period_row_count_, end);
  }

  /// Fills the first `bytes` of `destination` in parallel.
  void fill(std::byte* destination, const std::byte* const* sources, Index bytes, const ThreadPool& threads) const {
    threads.parallel_for(bytes / row_bytes_, row_bytes_ / 8 + 1,
                         [&](Index begin, Index end, int) { (*this)(destination, sources, begin, end); });
  }

 private:
  static constexpr Index max_vector_count = max_row_bytes / 16;
  static constexpr Index max_window_count = 4;

  struct VectorPlan {
    simd::ShuffleWindow windows[max_window_count];
    Index count;
  };

  [[gnu::noinline]] bool try_plan_vectors() {
    const Index vector_bytes = loops_->bytes;
    period_row_count_ = std::max<Index>(vector_bytes / row_bytes_, 1);
    vector_count_ = divide_up(period_row_count_ * row_bytes_, vector_bytes);
    head_row_count_ = 0;
    tail_row_count_ = divide_up(vector_bytes - 1, row_bytes_);
    Index row = 0;
    Index column = 0;
    for (Index v = 0; v < vector_count_; ++v) {
      simd::StridedBytes bytes[simd::max_shuffle_bytes];
      Index count = 0;
      for (; count < vector_bytes && row < period_row_count_; ++count) {
        bytes[count] = columns_[column];
        bytes[count].offset += row * bytes[count].stride;
        if (++column < row_bytes_) continue;
        column = 0;
        ++row;
      }
      if (!try_assign_windows(bytes, count, vectors_[v])) return false;
    }
    return true;
  }

  /// Assigns each of the `count` `bytes` to a source window of `vector`, and zeroes its stride. Returns false if that
  /// needs more than `max_window_count` windows, or if a stride is already zero.
  bool try_assign_windows(simd::StridedBytes* bytes, Index count, VectorPlan& vector) {
    const Index vector_bytes = loops_->bytes;
    vector.count = 0;
    for (Index remaining_count = count; remaining_count > 0; ++vector.count) {
      simd::StridedBytes first_byte{};
      for (Index i = 0; i < count; ++i) {
        if (bytes[i].stride != 0 && (first_byte.stride == 0 || bytes[i].offset < first_byte.offset))
          first_byte = bytes[i];
      }
      if (vector.count == max_window_count || first_byte.stride == 0) return false;
      Index& margin = first_byte.stride < 0 ? head_row_count_ : tail_row_count_;
      margin = std::max(margin, divide_up(vector_bytes - 1, std::abs(first_byte.stride)));
      simd::ShuffleWindow& window = vector.windows[vector.count];
      window.start = {first_byte.source, first_byte.offset, first_byte.stride * period_row_count_};
      std::memset(window.mask, simd::unused_byte_index, sizeof window.mask);
      for (Index i = 0; i < count; ++i) {
        const Index window_index = bytes[i].offset - first_byte.offset;
        if (bytes[i].source != first_byte.source || bytes[i].stride != first_byte.stride ||
            window_index >= vector_bytes)
          continue;
        window.mask[i] = static_cast<std::uint8_t>(window_index);
        bytes[i].stride = 0;
        --remaining_count;
      }
    }
    return true;
  }

  [[gnu::noinline]] void copy_scalar(std::byte* destination, const std::byte* const* sources, Index begin,
                                     Index end) const {
    for (Index i = 0; i < row_bytes_; ++i) {
      const simd::StridedBytes column = columns_[i];
      const std::byte* column_data = sources[column.source] + column.offset;
      for (Index row = begin; row < end; ++row) destination[row * row_bytes_ + i] = column_data[row * column.stride];
    }
  }

  simd::StridedBytes columns_[max_row_bytes];
  VectorPlan vectors_[max_vector_count];
  const simd::ByteShuffles* loops_ = nullptr;
  Index row_bytes_ = 0;
  /// The number of rows that one pass over `vectors_` writes, which is called a period.
  Index period_row_count_ = 0;
  Index vector_count_ = 0;
  /// The numbers of rows at the start and at the end whose vectors could access memory outside the source or the
  /// destination.
  Index head_row_count_ = 0;
  Index tail_row_count_ = 0;
};

}  // namespace onnxhl::kernels
