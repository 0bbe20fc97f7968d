/// Multiplies by a `panel` of one column, vectorised along each window, for four windows at a time.
inline void compute_dot_column(const kernels::GemmArguments<float>& arguments, const kernels::Panel<float>& panel) {
  const Index column = panel.column;
  const float bias = arguments.epilogue.bias != nullptr ? arguments.epilogue.bias[column] : 0;
  constexpr int tile_height = 4;
  const Index vectorized_length = arguments.segment_length / lanes<float> * lanes<float>;
  const Index remainder = arguments.segment_length - vectorized_length;
  for (Index row = 0; row < arguments.row_count; row += tile_height) {
    const Index row_count = std::min<Index>(tile_height, arguments.row_count - row);
    const float* windows[tile_height];
    Vec<float> sums[tile_height];
#pragma GCC unroll 4
    for (int r = 0; r < tile_height; ++r) {
      windows[r] = arguments.row(row + std::min<Index>(r, row_count - 1));
      sums[r] = Vec<float>(0);
    }
    const float* weights = panel.data;
    for (Index segment = 0; segment < arguments.segment_count; ++segment, weights += arguments.segment_length) {
      const Index start = arguments.segment_offsets[segment];
      for (Index k = 0; k < vectorized_length; k += lanes<float>) {
        const Vec<float> weight = load(weights + k);
#pragma GCC unroll 4
        for (int r = 0; r < tile_height; ++r) sums[r] = xs::fma(load(windows[r] + start + k), weight, sums[r]);
      }
      if (remainder == 0) continue;
      const Vec<float> weight = load_partial(weights + vectorized_length, remainder);
#pragma GCC unroll 4
      for (int r = 0; r < tile_height; ++r)
        sums[r] = xs::fma(load_partial(windows[r] + start + vectorized_length, remainder), weight, sums[r]);
    }
    Vec<float> totals[tile_height];
#pragma GCC unroll 4
    for (int r = 0; r < tile_height; ++r) totals[r] = Vec<float>(xs::reduce_add(sums[r]) + bias);
    apply_epilogue_partial(totals, row_count, 1, arguments.epilogue, row, column,
                           arguments.c + row * arguments.c_stride + column, arguments.c_stride);
  }
}

inline kernels::PanelKernel<float> get_dot_kernel(Target /*target*/) { return compute_dot_column; }
