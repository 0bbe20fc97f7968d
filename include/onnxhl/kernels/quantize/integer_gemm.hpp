#pragma once

// Products of 8-bit operands, exact in int32. A holds unsigned values, and B is packed with its zero points subtracted:
//   (A - zero_point) B = A B - zero_point * (the column sums of B).
// VNNI multiplies four bytes per word, and other CPUs two int16. A column of B that does not fit in int8 is packed with
// a shift subtracted, and shift * (the row sums of A) is added to the result.

#include <algorithm>
#include <bit>

#include "onnxhl/kernels/quantize/requantize.hpp"
#include "onnxhl/simd/primitives/integer_dot.hpp"

namespace onnxhl::kernels {

/// At most AccumulatorBlock::row_count rows of A, each made of segments. Offsets are in bytes.
struct IntegerRows {
  const std::uint8_t* data = nullptr;
  const Index* offsets = nullptr;
  Index count = 0;
  const Index* segment_offsets = nullptr;
  std::uint8_t unsigned_zero_point = 0;
  /// If set, the zero point of each row minus `unsigned_zero_point`.
  const std::int32_t* row_zero_points = nullptr;

  /// Returns the address of row `i`. Indices past the end repeat the last row, to fill a partial tile.
  const std::uint8_t* row(Index i) const { return data + offsets[std::min(i, count - 1)]; }
};

/// At most AccumulatorBlock::column_count columns of B, in panels whose vector counts are powers of two.
struct IntegerColumnBlock {
  const std::int32_t* words = nullptr;
  Index column_count = 0;
  Index segment_count = 0;
  Index segment_word_count = 0;
  const std::int32_t* column_sums = nullptr;
  /// The bias of each column, or null.
  const std::int32_t* bias = nullptr;
  /// If `row_sums` is set, its first column holds the row sums of A, and `shifts` holds the shift of each column.
  const std::int32_t* shifts = nullptr;
  const AccumulatorBlock* row_sums = nullptr;
  /// The column count of the block that follows in memory, or 0 if it should not be prefetched.
  Index next_column_count = 0;
};

/// The integer GEMM kernel of one instruction set, and its packing parameters.
struct IntegerGemmLoops {
  void (*multiply)(AccumulatorBlock&, const IntegerRows&, const IntegerColumnBlock&);
  Index lane_count;
  Index panel_vector_count;
  Index word_factor_count;
};

/// Returns the width of the next panel when `column_count` columns remain.
constexpr Index get_panel_width(Index column_count, Index lane_count, Index max_vector_count) {
  const auto vector_count = static_cast<std::size_t>(std::min(divide_up(column_count, lane_count), max_vector_count));
  return static_cast<Index>(std::bit_floor(vector_count)) * lane_count;
}

}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/quantize/integer_gemm.inl"
#include "onnxhl/simd/dispatch/each_dot_target.inl"

namespace onnxhl::kernels {

/// Packs and multiplies a matrix B of `segment_count * segment_length` rows. It stores the layout, and no data.
class IntegerGemm {
 public:
  /// The maximum number of bytes that are read past the end of a segment.
  static constexpr Index max_overread_bytes = 64;

  /// If `is_depthwise`, column n of the result depends only on element n of each segment, and `segment_length` is 1.
  [[gnu::noinline]] IntegerGemm(Index segment_count, Index segment_length, Index column_count,
                                bool is_depthwise = false)
      : loops_(simd::dispatch_dot([&](auto target) { return get_integer_gemm_loops(target, is_depthwise); })),
        segment_count_(segment_count),
        segment_length_(segment_length),
        column_count_(column_count),
        is_depthwise_(is_depthwise),
        segment_word_count_(divide_up(segment_length, loops_.word_factor_count)),
        column_word_count_(multiply_checked(segment_count, segment_word_count_)),
        padded_column_count_(round_up(column_count, loops_.lane_count)) {}

  /// Returns the size of an element of A.
  Index element_bytes() const { return is_depthwise_ ? 1 : 4 / loops_.word_factor_count; }
  bool has_segment_overread() const {
    return is_depthwise_ ? column_count_ < padded_column_count_ : segment_length_ % loops_.word_factor_count != 0;
  }
  /// Returns the word count of a packed B: the column blocks, a panel of ones, the column sums, the shifts, and a
  /// vector that flags whether any column is shifted.
  Index packed_element_count() const {
    return check_size(multiply_checked(column_word_count_, padded_column_count_ + get_ones_panel_width()) +
                      2 * padded_column_count_ + loops_.lane_count);
  }

  /// Returns the parameters that determine the packed layout.
  Dims get_packing_parameters() const {
    return {segment_count_, segment_length_, column_count_, is_depthwise_ ? 1 : 0};
  }

  /// Packs `b`, which holds B minus its zero points in column-major order.
  [[gnu::noinline]] void pack(std::int32_t* packed, const std::int16_t* b) const {
    std::fill_n(packed, packed_element_count(), 0);
    const Index depth = segment_count_ * segment_length_;
    const auto trailer = get_trailer(packed);
    for (Index first = 0, width = 0; first < column_count_; first += width) {
      width = get_panel_width(column_count_ - first, loops_.lane_count, loops_.panel_vector_count);
      for (Index column = first; column < std::min(first + width, column_count_); ++column, b += depth) {
        const ColumnStatistics statistics = compute_statistics(b, depth);
        std::int32_t* destination = packed + first * column_word_count_ + column - first;
        trailer.column_sums[column] = statistics.sum;
        if (has_byte_factors()) {
          trailer.shifts[column] = statistics.high > 127 ? statistics.high - 127 : std::min(statistics.low + 128, 0);
          *trailer.is_shifted |= trailer.shifts[column];
          pack_column<std::int8_t>(destination, width, b, trailer.shifts[column]);
        } else {
          pack_column<std::int16_t>(destination, width, b, 0);
        }
      }
    }
    for (Index word = 0; *trailer.is_shifted != 0 && word < column_word_count_; ++word) {
      const Index factor_count = std::min<Index>(segment_length_ - word % segment_word_count_ * 4, 4);
      trailer.ones[word * loops_.lane_count] = 0x01010101 >> (32 - 8 * factor_count);
    }
  }

  /// Calls `body(block, first, last)` for each of `block_count` blocks of `row_count` rows, and each column range that
  /// fits in the L2 cache. `product_count` is the number of products that one call computes.
  [[gnu::noinline]] void parallel_for_blocks(const ThreadPool& threads, Index block_count, Index row_count,
                                             Index product_count,
                                             FunctionRef<void(Index block, Index first, Index last)> body) const {
    constexpr Index max_cached_word_count = 96 << 10;
    const Index column_block_count = divide_up(column_count_, AccumulatorBlock::column_count);
    const Index thread_partition_count = threads.size() > 1 ? divide_up(8 * Index{threads.size()}, block_count) : 1;
    const Index partition_count =
        std::max(divide_up(column_word_count_ * padded_column_count_, max_cached_word_count), thread_partition_count);
    const Index width =
        divide_up(column_block_count, std::min(partition_count, column_block_count)) * AccumulatorBlock::column_count;
    const Index cycles = product_count * row_count * (std::min(width, padded_column_count_) / loops_.lane_count) *
                         (column_word_count_ / 2 + 3);
    threads.parallel_for(divide_up(column_count_, width) * block_count, cycles, [&](Index begin, Index end, int) {
      for (Index item = begin; item < end; ++item) {
        const Index first = item / block_count * width;
        body(item % block_count, first, std::min(first + width, column_count_));
      }
    });
  }

  /// Multiplies `rows` by the columns [`first`, `last`) from `parallel_for_blocks`. The first row and column 0 of B are
  /// written at `row` and `column` of `output`.
  [[gnu::noinline]] void multiply(IntegerRows rows, const std::int32_t* packed, Index first, Index last,
                                  const IntegerGemmOutput& output, Index row, Index column = 0) const {
    constexpr Index min_prefetched_word_count = 32 << 10;
    const auto trailer = get_trailer(packed);
    const AccumulatorStoreLoop store_block = choose_accumulator_store_loop(output.dtype);
    const std::uint8_t* const data = rows.data;
    AccumulatorBlock block;
    AccumulatorBlock row_sums;
    IntegerColumnBlock column_block{.words = trailer.ones,
                                    .column_count = 1,
                                    .segment_count = segment_count_,
                                    .segment_word_count = segment_word_count_};
    if (*trailer.is_shifted != 0) {
      loops_.multiply(row_sums, rows, column_block);
      column_block.row_sums = &row_sums;
    }
    for (Index block_start = first; block_start < last; block_start += AccumulatorBlock::column_count) {
      column_block.words = packed + block_start * column_word_count_;
      column_block.column_count = std::min(AccumulatorBlock::column_count, last - block_start);
      column_block.column_sums = trailer.column_sums + block_start;
      column_block.shifts = trailer.shifts + block_start;
      if (output.rescaling.bias != nullptr) column_block.bias = output.rescaling.bias + column + block_start;
      if (column_word_count_ * column_count_ > min_prefetched_word_count)
        column_block.next_column_count =
            std::min(AccumulatorBlock::column_count, column_count_ - block_start - column_block.column_count);
      if (is_depthwise_) rows.data = data + block_start;
      poll_stop(rows.count * column_block.column_count * column_word_count_ / 8);
      loops_.multiply(block, rows, column_block);
      if (rows.row_zero_points != nullptr) subtract_row_zero_points(block, rows, column_block);
      store_block(block, rows.count, column_block.column_count, output, row, column + block_start);
    }
  }

 private:
  template <class Word>
  struct Trailer {
    Word* ones;
    Word* column_sums;
    Word* shifts;
    Word* is_shifted;
  };
  struct ColumnStatistics {
    std::int32_t sum;
    std::int32_t low;
    std::int32_t high;
  };

  bool has_byte_factors() const { return loops_.word_factor_count == 4; }
  Index get_ones_panel_width() const { return has_byte_factors() ? loops_.lane_count : 0; }

  template <class Word>
  Trailer<Word> get_trailer(Word* packed) const {
    Word* ones = packed + column_word_count_ * padded_column_count_;
    Word* sums = ones + column_word_count_ * get_ones_panel_width();
    return {ones, sums, sums + padded_column_count_, sums + 2 * padded_column_count_};
  }

  /// Returns the sum of `values`, which wraps around, and their range, extended to contain 0.
  static ColumnStatistics compute_statistics(const std::int16_t* values, Index count) {
    std::uint32_t sum = 0;
    std::int16_t low = 0;
    std::int16_t high = 0;
    const auto accumulate = [&](std::int16_t value) {
      sum += static_cast<std::uint32_t>(value);
      low = std::min(low, value);
      high = std::max(high, value);
    };
    constexpr Index chunk_size = 64;  // a fixed length, which g++ vectorises
    Index i = 0;
    for (; i + chunk_size <= count; i += chunk_size) {
      for (Index k = 0; k < chunk_size; ++k) accumulate(values[i + k]);
    }
    for (; i < count; ++i) accumulate(values[i]);
    return {static_cast<std::int32_t>(sum), low, high};
  }

  /// Packs one column of `values` minus `shift`, with each segment zero-padded to full words.
  template <class Factor>
  void pack_column(std::int32_t* destination, Index stride, const std::int16_t* values, std::int32_t shift) const {
    constexpr Index factor_count = 4 / sizeof(Factor);
    const auto pack_word = [&](Index count) {
      std::uint32_t word = 0;
#pragma GCC unroll 4
      for (Index i = 0; i < count; ++i)
        word |= std::uint32_t{static_cast<std::make_unsigned_t<Factor>>(*values++ - shift)} << (32 / factor_count * i);
      return static_cast<std::int32_t>(word);
    };
    for (Index segment = 0; segment < segment_count_; ++segment) {
      for (Index remaining_count = segment_length_; remaining_count > 0;
           remaining_count -= factor_count, destination += stride)
        *destination = remaining_count >= factor_count ? pack_word(factor_count) : pack_word(remaining_count);
    }
  }

  static void subtract_row_zero_points(AccumulatorBlock& block, const IntegerRows& rows,
                                       const IntegerColumnBlock& column_block) {
    for (Index r = 0; r < rows.count; ++r) {
      const auto subtract = [zero_point = static_cast<std::uint32_t>(rows.row_zero_points[r])](
                                std::int32_t sum, std::int32_t column_sum) {
        return static_cast<std::int32_t>(static_cast<std::uint32_t>(sum) -
                                         zero_point * static_cast<std::uint32_t>(column_sum));
      };
      std::int32_t* sums = block.sums + r * AccumulatorBlock::column_count;
      simd::transform(sums, column_block.column_count, subtract, sums, column_block.column_sums);
    }
  }

  IntegerGemmLoops loops_;
  Index segment_count_;
  Index segment_length_;
  Index column_count_;
  bool is_depthwise_;
  Index segment_word_count_;
  Index column_word_count_;
  Index padded_column_count_;
};

}  // namespace onnxhl::kernels
