#pragma once

#include <bit>
#include <cstring>
#include <string>

#include "onnxhl/core/dtype.hpp"
#include "onnxhl/core/shape.hpp"
#include "onnxhl/kernels/copy/copy_bytes.hpp"

namespace onnxhl::kernels {

/// Rows of `count` contiguous blocks of `bytes` each. The blocks are stored at `offsets` on one side of a copy, and
/// `stride_bytes` apart on the other. All offsets and strides are in bytes.
struct IndexedBlocks {
  const Index* offsets = nullptr;
  Index count = 0;
  Index bytes = 0;
  Index stride_bytes = bytes;
  Index row_count = 1;
  Index destination_row_stride = 0;
  Index source_row_stride = 0;
};

using BlockCopyLoop = void (*)(std::byte* destination, const std::byte* source, const IndexedBlocks& blocks);

/// The side of a copy that the offsets apply to.
enum class IndexedSide : std::uint8_t { source, destination };

namespace detail {

template <std::size_t Size>
void copy_fixed_size(std::byte* destination, const std::byte* source, Index /*bytes*/) {
  std::memcpy(destination, source, Size);
}

/// Copies `bytes`, which must be in [Size, 2 * Size], as two fixed-size copies that may overlap.
template <std::size_t Size>
void copy_head_and_tail(std::byte* destination, const std::byte* source, Index bytes) {
  std::memcpy(destination, source, Size);
  std::memcpy(destination + bytes - Size, source + bytes - Size, Size);
}

[[gnu::noinline]] inline void copy_string_run(std::byte* destination, const std::byte* source, Index bytes) {
  for (Index i = 0; i < bytes; i += get_element_bytes(DType::string)) {
    *reinterpret_cast<std::string*>(destination + i) = *reinterpret_cast<const std::string*>(source + i);
  }
}

template <IndexedSide Side, auto CopyBlock>
void copy_blocks(std::byte* destination, const std::byte* source, const IndexedBlocks& blocks) {
  const IndexedBlocks local_blocks = blocks;
  for (Index row = 0; row < local_blocks.row_count; ++row) {
    std::byte* destination_row = destination + row * local_blocks.destination_row_stride;
    const std::byte* source_row = source + row * local_blocks.source_row_stride;
#pragma GCC unroll 2
    for (Index i = 0; i < local_blocks.count; ++i) {
      if constexpr (Side == IndexedSide::source) {
        CopyBlock(destination_row + i * local_blocks.stride_bytes, source_row + local_blocks.offsets[i],
                  local_blocks.bytes);
      } else {
        CopyBlock(destination_row + local_blocks.offsets[i], source_row + i * local_blocks.stride_bytes,
                  local_blocks.bytes);
      }
    }
  }
}

template <IndexedSide Side>
void copy_long_blocks(std::byte* destination, const std::byte* source, const IndexedBlocks& blocks) {
  const IndexedBlocks local_blocks = blocks;
  Index row = 0;
  Index i = -1;
  copy_runs_by_index(local_blocks.row_count * local_blocks.count, local_blocks.bytes, [&](Index /*run_index*/) {
    if (++i == local_blocks.count) {
      i = 0;
      ++row;
    }
    const Index destination_offset =
        Side == IndexedSide::destination ? local_blocks.offsets[i] : i * local_blocks.stride_bytes;
    const Index source_offset = Side == IndexedSide::source ? local_blocks.offsets[i] : i * local_blocks.stride_bytes;
    return simd::CopyRun{destination + row * local_blocks.destination_row_stride + destination_offset,
                         source + row * local_blocks.source_row_stride + source_offset};
  });
}

}  // namespace detail

/// Copies `bytes` bytes of contiguous elements.
inline void copy_run(DType dtype, std::byte* destination, const std::byte* source, Index bytes) {
  if (bytes > 0) (dtype == DType::string ? detail::copy_string_run : copy_bytes)(destination, source, bytes);
}

/// Sets `bytes` bytes of contiguous elements to zero, or to the empty string.
inline void zero_fill_run(DType dtype, std::byte* destination, Index bytes) {
  if (dtype != DType::string) {
    std::memset(destination, 0, static_cast<std::size_t>(bytes));
    return;
  }
  for (Index i = 0; i < bytes; i += get_element_bytes(dtype)) reinterpret_cast<std::string*>(destination + i)->clear();
}

/// Returns the loop for blocks of `bytes` bytes of `dtype`. It copies the blocks in order.
template <IndexedSide Side>
[[gnu::noinline]] BlockCopyLoop choose_block_copy_loop(DType dtype, Index bytes) {
  using namespace detail;
  if (dtype == DType::string) return copy_blocks<Side, copy_string_run>;
  if (bytes == 1) return copy_blocks<Side, copy_fixed_size<1>>;
  if (bytes == 4) return copy_blocks<Side, copy_fixed_size<4>>;
  if (bytes == 8) return copy_blocks<Side, copy_fixed_size<8>>;
  if (bytes == 0 || bytes > 64) return copy_long_blocks<Side>;
  static constexpr BlockCopyLoop loops_by_size[] = {
      copy_blocks<Side, copy_head_and_tail<2>>,  copy_blocks<Side, copy_head_and_tail<2>>,
      copy_blocks<Side, copy_head_and_tail<4>>,  copy_blocks<Side, copy_head_and_tail<8>>,
      copy_blocks<Side, copy_head_and_tail<16>>, copy_blocks<Side, copy_head_and_tail<32>>};
  return loops_by_size[std::bit_width(static_cast<std::size_t>(bytes - 1)) - 1];
}

}  // namespace onnxhl::kernels
