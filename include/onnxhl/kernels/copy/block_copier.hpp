#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <cwchar>
#include <vector>

#include "onnxhl/core/strides.hpp"
#include "onnxhl/kernels/copy/plane_copy.hpp"

namespace onnxhl::kernels {

/// Copies a small strided block of a tensor to a contiguous buffer (a gather), or back from it.
class BlockCopier {
 public:
  /// A gather may write up to this many bytes past the end of the block.
  static constexpr Index slack_bytes = 64;

  BlockCopier() = default;
  /// `block` is the maximum shape. Later calls may copy fewer indices of its first axis.
  [[gnu::noinline]] BlockCopier(DType dtype, const Shape& block, const Strides& strides, bool is_gather)
      : is_gather_(is_gather), has_rows_(block.size() > 1) {
    const Index element_bytes = get_element_bytes(dtype);
    const int log2_bytes = std::countr_zero(static_cast<std::size_t>(element_bytes));
    const bool is_broadcast = is_gather && strides.back() == 0 && element_bytes < 16;
    if (block.size() > 2 || (has_rows_ && block.back() < 8 && !is_broadcast && strides.back() != 1)) {
      constexpr OffsetCopyLoop loops_by_size[] = {copy_by_offsets<1>, copy_by_offsets<2>, copy_by_offsets<4>,
                                                  copy_by_offsets<8>, copy_by_offsets<16>};
      offset_loop_ = loops_by_size[log2_bytes];
      compute_offsets(block, strides);
      return;
    }
    Plane plane{.row_count = has_rows_ ? block.front() : 1,
                .column_count = block.back(),
                .destination_row_stride = block.back() * element_bytes,
                .destination_column_stride = element_bytes,
                .source_row_stride = strides.front() * element_bytes,
                .source_column_stride = strides.back() * element_bytes};
    if (!is_gather) {
      std::swap(plane.destination_row_stride, plane.source_row_stride);
      std::swap(plane.destination_column_stride, plane.source_column_stride);
    }
    constexpr PlaneCopyLoop fill_by_size[] = {fill_broadcast_rows<std::uint8_t>, fill_broadcast_rows<std::uint16_t>,
                                              fill_broadcast_rows<std::uint32_t>, fill_broadcast_rows<std::uint64_t>};
    if (is_broadcast) fill_loop_ = fill_by_size[log2_bytes];
    copy_ = PlaneCopy(dtype, plane);
  }

  /// Copies `outer_count` indices of the block's first axis, which contain `count` elements in total.
  void operator()(std::byte* buffer, std::byte* tensor, Index outer_count, Index count) const {
    if (offset_loop_ != nullptr) {
      offset_loop_(buffer, tensor, offsets_.data(), count, is_gather_);
      return;
    }
    Plane subplane = copy_.plane();
    (has_rows_ ? subplane.row_count : subplane.column_count) = outer_count;
    if (fill_loop_ != nullptr) {
      fill_loop_(buffer, tensor, subplane);
    } else {
      copy_(is_gather_ ? buffer : tensor, is_gather_ ? tensor : buffer, subplane.row_count, subplane.column_count);
    }
  }

 private:
  using OffsetCopyLoop = void (*)(std::byte* buffer, std::byte* tensor, const Index* offsets, Index count,
                                  bool is_gather);

  void compute_offsets(const Shape& block, const Strides& strides) {
    offsets_ = std::vector<Index>(static_cast<std::size_t>(multiply_dims(block)));
    Index* offset = offsets_.data();
    Index filled_count = 1;
    for (std::size_t axis = block.size(); axis-- > 0; filled_count *= block[axis]) {
      for (Index i = filled_count; i < filled_count * block[axis]; ++i)
        offset[i] = offset[i - filled_count] + strides[axis];
    }
  }

  template <Index Size>
  static void copy_by_offsets(std::byte* buffer, std::byte* tensor, const Index* offsets, Index count, bool is_gather) {
    if (is_gather) {
#pragma GCC unroll 4
      for (Index i = 0; i < count; ++i) std::memcpy(buffer + i * Size, tensor + offsets[i] * Size, Size);
    } else {
      for (Index i = 0; i < count; ++i) std::memcpy(tensor + offsets[i] * Size, buffer + i * Size, Size);
    }
  }

  /// Fills each row with copies of one element. Stores may extend into the next row, which then overwrites them.
  template <class Word>
  static void fill_broadcast_rows(std::byte* destination, const std::byte* source, const Plane& plane) {
    const Plane p = plane;
    const Index bytes = p.column_count * p.destination_column_stride;
    for (Index row = 0; row < p.row_count; ++row, destination += bytes, source += p.source_row_stride) {
      Word word;
      std::memcpy(&word, source, sizeof word);
      if (sizeof(Word) == sizeof(wchar_t) && bytes >= 512) {  // The C library uses wider stores.
        std::wmemset(reinterpret_cast<wchar_t*>(destination), static_cast<wchar_t>(word),
                     static_cast<std::size_t>(p.column_count));
        continue;
      }
      const std::uint64_t broadcast_word = detail::broadcast_to_word<Word>(source);
      const std::uint64_t pattern[] = {broadcast_word, broadcast_word};
      std::memcpy(destination, pattern, 16);
      for (Index i = 16; i < bytes; i += 64) {
#pragma GCC unroll 4
        for (Index k = 0; k < 64; k += 16) std::memcpy(destination + i + k, pattern, 16);
      }
    }
  }

  bool is_gather_ = true;
  bool has_rows_ = false;
  PlaneCopy copy_;
  PlaneCopyLoop fill_loop_ = nullptr;
  OffsetCopyLoop offset_loop_ = nullptr;
  std::vector<Index> offsets_;
};

}  // namespace onnxhl::kernels
