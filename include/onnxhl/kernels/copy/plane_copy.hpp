#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <string>

#include "onnxhl/core/dtype.hpp"
#include "onnxhl/core/shape.hpp"
#include "onnxhl/kernels/copy/copy_bytes.hpp"
#include "onnxhl/kernels/copy/row_shuffle.hpp"
#include "onnxhl/simd/primitives/vector128.hpp"

namespace onnxhl::kernels {

/// The two innermost loops of a strided copy. Strides are in bytes.
struct Plane {
  Index row_count = 1;
  Index column_count = 1;
  Index destination_row_stride = 0;
  Index destination_column_stride = 0;
  Index source_row_stride = 0;
  Index source_column_stride = 0;

  Plane transpose_axes() const {
    return {column_count,         row_count,        destination_column_stride, destination_row_stride,
            source_column_stride, source_row_stride};
  }
};

using PlaneCopyLoop = void (*)(std::byte* destination, const std::byte* source, const Plane& plane);

namespace detail {

/// Copies rows of Size to 2 * Size contiguous bytes, each as two fixed-size copies that may overlap.
template <std::size_t Size>
void copy_short_rows(std::byte* destination, const std::byte* source, const Plane& plane) {
  const Plane p = plane;
  const Index tail_offset = p.column_count * p.destination_column_stride - static_cast<Index>(Size);
  for (Index row = 0; row < p.row_count;
       ++row, destination += p.destination_row_stride, source += p.source_row_stride) {
    std::memcpy(destination, source, Size);
    std::memcpy(destination + tail_offset, source + tail_offset, Size);
  }
}

}  // namespace detail

/// Copies a `plane` whose rows are contiguous in both `source` and `destination`.
[[gnu::noinline]] inline void copy_rows(std::byte* destination, const std::byte* source, const Plane& plane) {
  const Index bytes = plane.column_count * plane.destination_column_stride;
  if (bytes > 64) {
    const Plane p = plane;
    copy_runs_by_index(p.row_count, bytes, [&](Index row) {
      return simd::CopyRun{destination + row * p.destination_row_stride, source + row * p.source_row_stride};
    });
    return;
  }
  using detail::copy_short_rows;
  static constexpr PlaneCopyLoop loops_by_size[] = {copy_short_rows<1>, copy_short_rows<2>,  copy_short_rows<4>,
                                                    copy_short_rows<8>, copy_short_rows<16>, copy_short_rows<32>,
                                                    copy_short_rows<32>};
  if (bytes > 0) loops_by_size[std::bit_width(static_cast<std::size_t>(bytes)) - 1](destination, source, plane);
}

namespace detail {

/// Copies element by element, in tiles, so that a transposition uses complete cache lines on both sides.
template <std::size_t Size>
void copy_elements(std::byte* destination, const std::byte* source, const Plane& plane) {
  const Plane p = plane;
  constexpr Index tile_size = 64;
  for (Index first = 0; first < p.column_count; first += tile_size) {
    const Index count = std::min(tile_size, p.column_count - first);
    for (Index row = 0; row < p.row_count; ++row) {
      std::byte* destination_row = destination + row * p.destination_row_stride + first * p.destination_column_stride;
      const std::byte* source_row = source + row * p.source_row_stride + first * p.source_column_stride;
#pragma GCC unroll 4
      for (Index i = 0; i < count; ++i)
        std::memcpy(destination_row + i * p.destination_column_stride, source_row + i * p.source_column_stride, Size);
    }
  }
}

/// Copies every second 4-byte element of `source` into contiguous rows of at least four elements.
inline void copy_even_elements(std::byte* destination, const std::byte* source, const Plane& plane) {
  const Plane p = plane;
  for (Index row = 0; row < p.row_count;
       ++row, destination += p.destination_row_stride, source += p.source_row_stride) {
    for (Index next = 0; next < p.column_count; next += 4) {
      const Index i = std::min(next, p.column_count - 4);
      simd::store128(destination + 4 * i, simd::load_even_words(source + 8 * i));
    }
  }
}

template <class Word>
std::uint64_t broadcast_to_word(const std::byte* element) {
  Word word = 0;
  std::memcpy(&word, element, sizeof word);
  return word * (~std::uint64_t{0} / static_cast<Word>(~Word{0}));
}

/// Returns a 64-bit word filled with copies of `element`. `element_bytes` must be 1, 2, 4 or 8.
inline std::uint64_t broadcast_element(const std::byte* element, Index element_bytes) {
  if (element_bytes > 2)
    return element_bytes == 4 ? broadcast_to_word<std::uint32_t>(element) : broadcast_to_word<std::uint64_t>(element);
  return element_bytes == 1 ? broadcast_to_word<std::uint8_t>(element) : broadcast_to_word<std::uint16_t>(element);
}

/// Fills contiguous rows of at least 16 bytes, each with copies of one source element.
inline void fill_rows(std::byte* destination, const std::byte* source, const Plane& plane) {
  const Plane p = plane;
  const Index bytes = p.column_count * p.destination_column_stride;
  for (Index row = 0; row < p.row_count; ++row, destination += p.destination_row_stride) {
    const std::byte* element = source + row * p.source_row_stride;
    const std::uint64_t word = broadcast_element(element, p.destination_column_stride);
    constexpr Index min_memset_bytes = 512;
    if (bytes >= min_memset_bytes && word == broadcast_element(element, 1)) {
      std::memset(destination, static_cast<int>(*element), static_cast<std::size_t>(bytes));
      continue;
    }
    const simd::Vec128<std::uint64_t> pattern(word);
    for (Index i = 0; i + 32 <= bytes; i += 32) {
      simd::store128(destination + i, pattern);
      simd::store128(destination + i + 16, pattern);
    }
    simd::store128(destination + std::max<Index>(bytes - 32, 0), pattern);
    simd::store128(destination + bytes - 16, pattern);
  }
}

/// Transposes a `plane` whose rows are contiguous in `destination` and whose columns are contiguous in `source`. Both
/// must contain at least one vector of Words.
template <class Word>
void copy_transposed(std::byte* destination, const std::byte* source, const Plane& plane) {
  const Plane p = plane;
  constexpr Index element_bytes = sizeof(Word);
  constexpr Index lane_count = 16 / element_bytes;
  constexpr Index tile_size = 64;
  for (Index tile_row = 0; tile_row < p.row_count; tile_row += tile_size) {
    for (Index tile_column = 0; tile_column < p.column_count; tile_column += tile_size) {
      for (Index r = tile_row; r < std::min(tile_row + tile_size, p.row_count); r += lane_count) {
        // The last block of a row or column overlaps the previous one.
        const Index row = std::min(r, p.row_count - lane_count);
        for (Index c = tile_column; c < std::min(tile_column + tile_size, p.column_count); c += lane_count) {
          const Index column = std::min(c, p.column_count - lane_count);
          const std::byte* source_block = source + column * p.source_column_stride + row * element_bytes;
          std::byte* destination_block = destination + row * p.destination_row_stride + column * element_bytes;
          simd::Vec128<Word> block[16 / sizeof(Word)];
#pragma GCC unroll 16
          for (Index i = 0; i < lane_count; ++i)
            block[i] = simd::load128<Word>(source_block + i * p.source_column_stride);
          simd::transpose(block);
#pragma GCC unroll 16
          for (Index i = 0; i < lane_count; ++i)
            simd::store128(destination_block + i * p.destination_row_stride, block[i]);
        }
      }
    }
  }
}

inline void copy_strings(std::byte* destination, const std::byte* source, const Plane& plane) {
  for (Index row = 0; row < plane.row_count; ++row) {
    for (Index i = 0; i < plane.column_count; ++i) {
      *reinterpret_cast<std::string*>(destination + row * plane.destination_row_stride +
                                      i * plane.destination_column_stride) =
          *reinterpret_cast<const std::string*>(source + row * plane.source_row_stride +
                                                i * plane.source_column_stride);
    }
  }
}

/// Returns the loop that copies `plane`. All dtypes of the same size share a loop.
[[gnu::noinline]] inline PlaneCopyLoop choose_plane_loop(DType dtype, const Plane& plane) {
  if (dtype == DType::string) return copy_strings;
  const Index element_bytes = get_element_bytes(dtype);
  const int log2_bytes = std::countr_zero(static_cast<std::size_t>(element_bytes));
  if (plane.destination_column_stride == element_bytes && plane.source_column_stride == element_bytes) return copy_rows;
  if (plane.destination_column_stride == element_bytes && element_bytes <= 8 &&
      plane.column_count * element_bytes >= 16) {
    if (plane.source_column_stride == 0) return fill_rows;
    if (element_bytes == 4 && plane.source_column_stride == 8) return copy_even_elements;
    static constexpr PlaneCopyLoop transpose_loops[] = {copy_transposed<std::uint8_t>, copy_transposed<std::uint16_t>,
                                                        copy_transposed<std::uint32_t>, copy_transposed<std::uint64_t>};
    if (plane.source_row_stride == element_bytes && plane.row_count * element_bytes >= 16)
      return transpose_loops[log2_bytes];
  }
  static constexpr PlaneCopyLoop element_loops[] = {copy_elements<1>, copy_elements<2>, copy_elements<4>,
                                                    copy_elements<8>, copy_elements<16>};
  return element_loops[log2_bytes];
}

}  // namespace detail

/// A planned copy of a plane, or of any subplane with fewer rows or columns.
class PlaneCopy {
 public:
  PlaneCopy() = default;
  [[gnu::noinline]] PlaneCopy(DType dtype, const Plane& plane)
      : plane_(plane), dtype_(dtype), loop_(detail::choose_plane_loop(dtype, plane)) {
    const Index element_bytes = get_element_bytes(dtype);
    const Index row_bytes = plane.column_count * element_bytes;
    const bool has_contiguous_rows =
        plane.destination_column_stride == element_bytes && plane.source_column_stride == element_bytes;
    const bool is_transposition = plane.destination_column_stride == element_bytes &&
                                  plane.source_row_stride == element_bytes && plane.row_count * element_bytes >= 16;
    if (element_bytes > 4 || (has_contiguous_rows && row_bytes >= 8) || (is_transposition && row_bytes >= 16)) return;
    const Plane single_row{.row_count = plane.column_count,
                           .destination_row_stride = plane.destination_column_stride,
                           .destination_column_stride = element_bytes,
                           .source_row_stride = plane.source_column_stride};
    if (try_plan_shuffle(plane, 1)) {
      shuffle_mode_ = ShuffleMode::rows;
    } else if (try_plan_shuffle(plane.transpose_axes(), 1)) {
      shuffle_mode_ = ShuffleMode::columns;
    } else if (plane.column_count >= 96 && try_plan_shuffle(single_row, plane.row_count)) {
      shuffle_mode_ = ShuffleMode::each_row;
    }
  }

  const Plane& plane() const { return plane_; }

  void operator()(std::byte* destination, const std::byte* source) const {
    shuffle_mode_ == ShuffleMode::none ? loop_(destination, source, plane_)
                                       : (*this)(destination, source, plane_.row_count, plane_.column_count);
  }

  [[gnu::noinline]] void operator()(std::byte* destination, const std::byte* source, Index row_count,
                                    Index column_count) const {
    if (shuffle_mode_ == ShuffleMode::rows && column_count == plane_.column_count) {
      (*shuffle_)(destination, &source, 0, row_count);
    } else if (shuffle_mode_ == ShuffleMode::columns && row_count == plane_.row_count) {
      (*shuffle_)(destination, &source, 0, column_count);
    } else if (shuffle_mode_ == ShuffleMode::each_row) {
      for (Index row = 0; row < row_count; ++row) {
        const std::byte* source_row = source + row * plane_.source_row_stride;
        (*shuffle_)(destination + row * plane_.destination_row_stride, &source_row, 0, column_count);
      }
    } else {
      Plane subplane = plane_;
      subplane.row_count = row_count;
      subplane.column_count = column_count;
      // The planned loop may require at least one vector of rows and of columns.
      const bool can_reuse_loop = (row_count >= 16 || row_count == plane_.row_count) &&
                                  (column_count >= 16 || column_count == plane_.column_count);
      (can_reuse_loop ? loop_ : detail::choose_plane_loop(dtype_, subplane))(destination, source, subplane);
    }
  }

 private:
  /// The units that the RowShuffle treats as its rows: the plane's rows, its columns, or the elements of each row.
  enum class ShuffleMode : std::uint8_t { none, rows, columns, each_row };

  /// Plans `plane` as a RowShuffle. Returns false unless the destination is a contiguous run of many short rows, and
  /// each vector reads from few source windows.
  [[gnu::noinline]] bool try_plan_shuffle(const Plane& plane, Index repeat_count) {
    const Index element_bytes = get_element_bytes(dtype_);
    if (plane.destination_column_stride != element_bytes ||
        plane.destination_row_stride != plane.column_count * element_bytes ||
        !RowShuffle::is_supported(plane.row_count * repeat_count, plane.destination_row_stride)) {
      return false;
    }
    RowShuffle shuffle;
    for (Index i = 0; i < plane.column_count; ++i)
      shuffle.append(0, i * plane.source_column_stride, element_bytes, plane.source_row_stride);
    if (!shuffle.try_prepare(plane.row_count)) return false;
    shuffle_ = std::make_shared<RowShuffle>(shuffle);
    return true;
  }

  Plane plane_;
  DType dtype_ = DType::undefined;
  ShuffleMode shuffle_mode_ = ShuffleMode::none;
  PlaneCopyLoop loop_ = nullptr;
  std::shared_ptr<RowShuffle> shuffle_;
};

}  // namespace onnxhl::kernels
