// The register-tile kernels of quantised products and convolutions.

inline constexpr Index sum_lane_count = lanes<std::int32_t>;
inline constexpr bool has_wide_tiles = vector_register_count == 32 && word_factor_count == 4;
inline constexpr int narrow_tile_row_count = vector_register_count == 32 ? 8 : 4;

/// Returns the initial sums of the vector of columns at `column`: the zero-point correction plus the bias.
[[gnu::always_inline]] inline Sums load_initial_sums(const kernels::IntegerRows& rows,
                                                     const kernels::IntegerColumnBlock& column_block, Index column) {
  if (column_block.column_sums == nullptr) return Sums(0);
  const Sums sums = Sums(-rows.unsigned_zero_point) * load(column_block.column_sums + column);
  if (column_block.bias == nullptr) return sums;
  return sums + load_up_to(column_block.bias + column, std::min(sum_lane_count, column_block.column_count - column));
}

/// Adds the products of the word at byte `k` of each row of `a` and `b` to `sums`. If `Depthwise`, each lane holds one
/// channel, as an int16 pair whose second element is zero.
template <bool Depthwise, int Rows, int Vectors>
[[gnu::always_inline]] inline void multiply_step(Sums (&sums)[Rows][Vectors], const std::uint8_t* const (&a)[Rows],
                                                 Index k, const std::int32_t* b) {
  Sums weights[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) weights[v] = load(b + v * sum_lane_count);
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    const Sums broadcast = Depthwise ? Sums(0) : broadcast_word(a[r] + k);
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      sums[r][v] = Depthwise ? multiply_add_pairs(load_bytes(a[r] + k + v * sum_lane_count), weights[v], sums[r][v])
                             : multiply_add_words(broadcast, weights[v], sums[r][v]);
    }
  }
}

/// Multiplies the rows [`row`, `end`) by the panel at `column`.
template <int Rows, int Vectors, bool Depthwise>
[[gnu::noinline]] void multiply_tiles(kernels::AccumulatorBlock& block, const kernels::IntegerRows& rows,
                                      const kernels::IntegerColumnBlock& column_block, Index column, Index row,
                                      Index end) {
  constexpr Index width = Vectors * sum_lane_count;
  constexpr Index block_column_count = kernels::AccumulatorBlock::column_count;
  const Index column_word_count = column_block.segment_count * column_block.segment_word_count;
  const Index segment_bytes = Depthwise ? 4 : 4 * column_block.segment_word_count;
  // Wide tiles are limited by memory bandwidth, so each prefetches a part of the next column block.
  constexpr bool prefetches = width == block_column_count && Rows > 1;
  const Index prefetch_stride = column_block.next_column_count * 4 / (kernels::AccumulatorBlock::row_count / Rows);
  const auto* prefetch_address = reinterpret_cast<const std::byte*>(
      column_block.words + (column_block.next_column_count > 0 ? block_column_count * column_word_count : 0));
  Sums initial_sums[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v)
    initial_sums[v] = load_initial_sums(rows, column_block, column + v * sum_lane_count);
  for (; row < end; row += Rows) {
    const std::uint8_t* a[Rows];
    Sums sums[Rows][Vectors];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      a[r] = rows.row(row + r) + (Depthwise ? column : 0);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[r][v] = initial_sums[v];
    }
    const std::int32_t* b = column_block.words + column * column_word_count;
    for (Index segment = 0; segment < column_block.segment_count; ++segment) {
      Index k = rows.segment_offsets[segment];
      for (const Index last = k + segment_bytes; k < last; k += 4, b += width) {
        if constexpr (prefetches) prefetch_l2(std::exchange(prefetch_address, prefetch_address + prefetch_stride));
        multiply_step<Depthwise>(sums, a, k, b);
      }
    }
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v)
        store(block.sums + (row + r) * block_column_count + column + v * sum_lane_count, sums[r][v]);
    }
  }
}

inline void add_shifts(kernels::AccumulatorBlock& block, Index row_count,
                       const kernels::IntegerColumnBlock& column_block) {
  constexpr Index stride = kernels::AccumulatorBlock::column_count;
  const std::int32_t* row_sums = column_block.row_sums->sums;
  for (Index column = 0; column < column_block.column_count; column += sum_lane_count) {
    const Sums shifts = load(column_block.shifts + column);
#pragma GCC unroll 4
    for (Index offset = 0; offset < row_count * stride; offset += stride)
      store(block.sums + offset + column, load(block.sums + offset + column) + Sums(row_sums[offset]) * shifts);
  }
}

template <bool Depthwise>
inline constexpr int panel_vector_count = has_wide_tiles && !Depthwise ? 4 : 2;

template <bool Depthwise>
void multiply_column_block(kernels::AccumulatorBlock& block, const kernels::IntegerRows& rows,
                           const kernels::IntegerColumnBlock& column_block) {
  constexpr int max_vector_count = panel_vector_count<Depthwise>;
  constexpr int tile_height = max_vector_count == 4 || (isa == Isa::avx2 && !Depthwise) ? 6 : narrow_tile_row_count;
  // One or two remaining rows are faster to compute individually than in a tile.
  const Index tiled_row_count =
      !Depthwise && rows.count % tile_height <= 2 ? rows.count - rows.count % tile_height : rows.count;
  for (Index column = 0, width = 0; column < column_block.column_count; column += width) {
    width = kernels::get_panel_width(column_block.column_count - column, sum_lane_count, max_vector_count);
    if (width == max_vector_count * sum_lane_count) {
      multiply_tiles<tile_height, max_vector_count, Depthwise>(block, rows, column_block, column, 0, tiled_row_count);
      if constexpr (!Depthwise) {
        if (tiled_row_count < rows.count)
          multiply_tiles<1, max_vector_count, false>(block, rows, column_block, column, tiled_row_count, rows.count);
      }
    } else if (width == sum_lane_count) {
      multiply_tiles<narrow_tile_row_count, 1, Depthwise>(block, rows, column_block, column, 0, rows.count);
    } else {
      multiply_tiles<narrow_tile_row_count, 2, Depthwise>(block, rows, column_block, column, 0, rows.count);
    }
  }
  if constexpr (word_factor_count == 4 && !Depthwise) {
    if (column_block.row_sums != nullptr) add_shifts(block, rows.count, column_block);
  }
}

inline kernels::IntegerGemmLoops get_integer_gemm_loops(Target /*target*/, bool is_depthwise) {
  if (is_depthwise) return {multiply_column_block<true>, sum_lane_count, panel_vector_count<true>, 2};
  return {multiply_column_block<false>, sum_lane_count, panel_vector_count<false>, word_factor_count};
}
