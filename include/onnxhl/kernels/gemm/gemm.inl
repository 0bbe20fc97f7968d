// The register-tile kernels of every matrix product and dense convolution.

template <class T>
constexpr kernels::TileLimits get_tile_limits(Target /*target*/) {
  if constexpr (std::same_as<T, float>) {
    return {.lane_count = lanes<T>,
            .preferred_vector_count = vector_register_count == 32 ? 4 : 2,
            .max_vector_count = vector_register_count == 32 ? 4 : 3};
  } else {
    return {.lane_count = lanes<T>, .preferred_vector_count = 2, .max_vector_count = 2};
  }
}

/// Adds the products of element `k` of each row of `a` and `weights` to `sums`. If `IsPaired`, it uses elements `k` and
/// `k + 1`.
template <bool IsPaired, class T, int Rows, int Vectors>
[[gnu::always_inline]] inline void multiply_step(Vec<T> (&sums)[Vectors][Rows], const T* const (&a)[Rows], Index k,
                                                 const Vec<T> (&weights)[Vectors]) {
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    Vec<T> value;
    if constexpr (IsPaired) {
      double pair = 0;
      std::memcpy(&pair, a[r] + k, sizeof pair);
      value = xs::bitwise_cast<T>(Vec<double>(pair));
    } else {
      value = Vec<T>(a[r][k]);
    }
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) sums[v][r] = xs::fma(value, weights[v], sums[v][r]);
  }
}

/// This overload loads the weights from `b`.
template <bool IsPaired, class T, int Rows, int Vectors>
[[gnu::always_inline]] inline void multiply_step(Vec<T> (&sums)[Vectors][Rows], const T* const (&a)[Rows], Index k,
                                                 const T* b) {
  Vec<T> weights[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) weights[v] = load(b + v * lanes<T>);
  multiply_step<IsPaired>(sums, a, k, weights);
}

/// Sets `a` to the addresses of the rows from `row` onwards. Entries at or past `end` repeat the last row.
template <class T, int Rows>
[[gnu::always_inline]] inline void get_row_pointers(const T* (&a)[Rows], const kernels::GemmArguments<T>& arguments,
                                                    Index row, Index end) {
  if (arguments.row_offsets == nullptr) {
    a[0] = arguments.a + row * arguments.a_stride;
#pragma GCC unroll 8
    for (int r = 1; r < Rows; ++r) a[r] = a[r - 1] + (r < end - row ? arguments.a_stride : 0);
  } else if (row + Rows <= end) {
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) a[r] = arguments.a + arguments.row_offsets[row + r];
  } else {
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) a[r] = arguments.a + arguments.row_offsets[std::min(row + r, end - 1)];
  }
}

/// Applies the residual and the activation to `sums`, which already include the bias, and stores them.
template <class T, int Rows, int Vectors>
[[gnu::always_inline]] inline void apply_tile_epilogue(Vec<T> (&sums)[Vectors][Rows],
                                                       const kernels::GemmArguments<T>& arguments,
                                                       const kernels::Panel<T>& panel, Index row, Index end) {
  const Index stride = arguments.c_stride;
  T* output = arguments.c + row * stride + panel.column;
  const Index last_width = std::min(lanes<T>, panel.column_count - (Vectors - 1) * lanes<T>);
  if (row + Rows > end || (!has_native_masks && last_width < lanes<T>)) [[unlikely]] {
    Vec<T> spilled[Rows];  // a copy, so that `sums` never has its address taken and stays in registers
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) spilled[r] = sums[v][r];
      apply_epilogue_partial(spilled, std::min<Index>(Rows, end - row), v + 1 < Vectors ? lanes<T> : last_width,
                             arguments.epilogue, row, panel.column + v * lanes<T>, output + v * lanes<T>, stride);
    }
    return;
  }
  if (const T* residual = arguments.epilogue.residual) {
    residual += row * arguments.epilogue.residual_stride + panel.column;
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r, residual += arguments.epilogue.residual_stride) {
#pragma GCC unroll 4
      for (int v = 0; v + 1 < Vectors; ++v) sums[v][r] += load(residual + v * lanes<T>);
      sums[Vectors - 1][r] += load_masked(residual + (Vectors - 1) * lanes<T>, last_width);
    }
  }
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) apply_activation(sums[v], arguments.epilogue, panel.column + v * lanes<T>);
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r, output += stride) {
#pragma GCC unroll 4
    for (int v = 0; v + 1 < Vectors; ++v) store(output + v * lanes<T>, sums[v][r]);
    store_masked(output + (Vectors - 1) * lanes<T>, sums[Vectors - 1][r], last_width);
  }
}

template <class T>
[[gnu::always_inline]] inline Vec<T> load_bias(const kernels::GemmArguments<T>& arguments, Index column) {
  return arguments.epilogue.bias != nullptr ? load(arguments.epilogue.bias + column) : Vec<T>(0);
}

/// Multiplies the rows [`row`, `end`) in tiles of Rows x Vectors. Each depth iteration prefetches `prefetch_address`
/// and advances it by `prefetch_stride`. Returns the final address.
template <class T, int Rows, int Vectors>
[[gnu::noinline]] const char* multiply_tiles(const kernels::GemmArguments<T>& arguments, const kernels::Panel<T>& panel,
                                             Index row, Index end, const char* prefetch_address,
                                             Index prefetch_stride) {
  const Index length = arguments.segment_length;
  for (; row < end; row += Rows) {
    if (arguments.prefetcher != nullptr) arguments.prefetcher->prefetch_next();
    const T* a[Rows];
    get_row_pointers(a, arguments, row, end);
    Vec<T> sums[Vectors][Rows];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const Vec<T> start = load_bias(arguments, panel.column + v * lanes<T>);
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) sums[v][r] = start;
    }
    const T* b = panel.data;
    for (Index segment = 0; segment < arguments.segment_count; ++segment) {
      Index k = arguments.segment_offsets != nullptr ? arguments.segment_offsets[segment] : 0;
      for (const Index last = k + length; k < last; ++k, b += Vectors * lanes<T>, prefetch_address += prefetch_stride) {
        prefetch_l2(prefetch_address);
        multiply_step<false>(sums, a, k, b);
      }
    }
    apply_tile_epilogue(sums, arguments, panel, row, end);
  }
  return prefetch_address;
}

template <int Vectors>
inline constexpr int max_tile_row_count = std::min(8, (vector_register_count - Vectors - 1) / Vectors);

/// Multiplies all rows by `panel`, with tiles of three heights so that few redundant rows are computed.
template <class T, int Vectors>
void multiply_panel(const kernels::GemmArguments<T>& arguments, const kernels::Panel<T>& panel) {
  constexpr int large_height = max_tile_row_count<Vectors>;
  constexpr bool is_tuned = std::same_as<T, float>;
  constexpr int medium_height = is_tuned ? (2 * large_height + 2) / 3 : large_height;
  constexpr int small_height = is_tuned ? (large_height + 2) / 3 : large_height;
  const Index row_count = arguments.row_count;
  Index remainder = row_count % large_height;
  if (remainder != 0 && remainder + large_height <= 2 * medium_height && row_count > large_height)
    remainder += large_height;
  if (remainder > medium_height && remainder < large_height) remainder = 0;
  const Index small_row_count = remainder % medium_height <= small_height ? remainder % medium_height : 0;
  // Each tile prefetches a part of the next panel, so that loading the weights overlaps with the computation.
  const Index bytes = panel.prefetch_width * static_cast<Index>(sizeof(T));
  const auto tile_count =
      static_cast<std::uint32_t>(std::clamp<Index>(divide_up(row_count, large_height), 1, bytes + 1));
  const Index prefetch_stride = static_cast<std::uint32_t>(bytes) / tile_count;
  const auto* prefetch_address = reinterpret_cast<const char*>(panel.prefetch_data);
  if (remainder < row_count)
    prefetch_address = multiply_tiles<T, large_height, Vectors>(arguments, panel, 0, row_count - remainder,
                                                                prefetch_address, prefetch_stride);
  if (small_row_count < remainder)
    prefetch_address = multiply_tiles<T, medium_height, Vectors>(
        arguments, panel, row_count - remainder, row_count - small_row_count, prefetch_address, prefetch_stride);
  if (small_row_count > 0)
    multiply_tiles<T, small_height, Vectors>(arguments, panel, row_count - small_row_count, row_count, prefetch_address,
                                             prefetch_stride);
}

/// Multiplies one row by several panels. It sums in the same order as a tile, so results do not depend on how the rows
/// are partitioned.
template <class T, int Vectors>
void multiply_row(const kernels::GemmArguments<T>& arguments, const kernels::Panel<T>& first_panel) {
  constexpr Index panel_count = kernels::panel_interleave_count;
  constexpr Index width = Vectors * lanes<T>;
  const Index depth = arguments.segment_length;
  // The depth of the product may be less than the packed depth.
  const Index panel_stride = first_panel.prefetch_data - first_panel.data;
  const T* const a[] = {arguments.row(0) + (arguments.segment_offsets != nullptr ? arguments.segment_offsets[0] : 0)};
  Vec<T> sums[panel_count][Vectors][1];
#pragma GCC unroll 8
  for (Index i = 0; i < panel_count * Vectors; ++i)
    sums[i / Vectors][i % Vectors][0] = load_bias(arguments, first_panel.column + i * lanes<T>);
  for (Index k = 0; k < depth; ++k) {
#pragma GCC unroll 4
    for (Index p = 0; p < panel_count; ++p)
      multiply_step<false>(sums[p], a, k, first_panel.data + p * panel_stride + k * width);
  }
#pragma GCC unroll 4
  for (Index p = 0; p < panel_count; ++p) {
    const kernels::Panel<T> panel{nullptr, first_panel.column + p * width, first_panel.column_count - p * width,
                                  nullptr, 0};
    apply_tile_epilogue(sums[p], arguments, panel, 0, 1);
  }
}

/// Multiplies by a panel whose width is an odd number of half vectors. Each column has two lanes, for the even and the
/// odd rows of B.
template <class T, int HalfVectors>
void multiply_paired_panel(const kernels::GemmArguments<T>& arguments, const kernels::Panel<T>& panel) {
  constexpr int tile_height = max_tile_row_count<HalfVectors>;
  const Index length = arguments.segment_length;
  for (Index row = 0; row < arguments.row_count; row += tile_height) {
    if (arguments.prefetcher != nullptr) arguments.prefetcher->prefetch_next();
    const T* a[tile_height];
    get_row_pointers(a, arguments, row, arguments.row_count);
    Vec<T> paired_sums[HalfVectors][tile_height];
#pragma GCC unroll 32
    for (int i = 0; i < HalfVectors * tile_height; ++i) paired_sums[i / tile_height][i % tile_height] = Vec<T>(0);
    const T* b = panel.data;
    for (Index segment = 0; segment < arguments.segment_count; ++segment) {
      Index k = arguments.segment_offsets != nullptr ? arguments.segment_offsets[segment] : 0;
      const Index last = k + length - 1;
      for (; k < last; k += 2, b += HalfVectors * lanes<T>) multiply_step<true>(paired_sums, a, k, b);
      if (k > last) continue;
      multiply_step<false>(paired_sums, a, k, b);
      b += HalfVectors * lanes<T>;
    }
    Vec<T> sums[HalfVectors / 2 + 1][tile_height];
#pragma GCC unroll 2
    for (int v = 0; v <= HalfVectors / 2; ++v) {
      const Vec<T> bias = load_bias(arguments, v * lanes<T>);
#pragma GCC unroll 8
      for (int r = 0; r < tile_height; ++r)
        sums[v][r] = add_pairs(paired_sums[2 * v][r], paired_sums[std::min(2 * v + 1, HalfVectors - 1)][r]) + bias;
    }
    apply_tile_epilogue(sums, arguments, panel, row, arguments.row_count);
  }
}

template <class T, int Vectors>
inline constexpr kernels::PanelLoop<T> panel_loop_of{multiply_panel<T, Vectors>, max_tile_row_count<Vectors>};

template <class T>
kernels::PanelLoop<T> choose_panel_loop(Target target, Index vector_count) {
  constexpr int max_vector_count = static_cast<int>(get_tile_limits<T>(decltype(target){}).max_vector_count);
  if (vector_count == 1) return panel_loop_of<T, 1>;
  if constexpr (std::same_as<T, float>) {
    if (vector_count == 2) return {multiply_panel<T, 2>, max_tile_row_count<2>, multiply_row<T, 2>};
  }
  if (vector_count == 2) return panel_loop_of<T, 2>;
  return vector_count == 3 ? panel_loop_of<T, std::min(3, max_vector_count)> : panel_loop_of<T, max_vector_count>;
}

/// Returns the paired kernel, or a null `run` if pairing is unprofitable. Vectors narrower than AVX-512 waste too few
/// lanes to justify the code size.
template <class T>
kernels::PanelLoop<T> choose_paired_panel_loop(Target /*target*/, [[maybe_unused]] Index half_vector_count) {
  if constexpr (std::same_as<T, float> && isa == Isa::avx512) {
    if (half_vector_count == 1) return {multiply_paired_panel<T, 1>, max_tile_row_count<1>};
    if (half_vector_count == 3) return {multiply_paired_panel<T, 3>, max_tile_row_count<3>};
  }
  return {};
}
