// Winograd's transforms along one axis, at the points 0, ±1, ±2, ±1/2 and infinity, in that order.

/// Transforms `pixels`, which are eight consecutive pixels along the axis, into `points`.
inline void transform_line_input(Target /*target*/, const float* const* pixels, Index channel_count, float* points,
                                 Index point_stride) {
  using V = Vec<float>;
  for (Index next = 0; next < channel_count; next += lanes<float>) {
    const Index c = std::min(next, channel_count - lanes<float>);  // a last, partial vector overlaps the one before it
    V d[8];
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) d[i] = load(pixels[i] + c);
    store(points + c, xs::fma(V(5.25F), d[2] - d[4], d[6] - d[0]));
    store(points + c + 7 * point_stride, xs::fma(V(5.25F), d[3] - d[5], d[7] - d[1]));
#pragma GCC unroll 3
    for (int pair = 0; pair < 3; ++pair) {
      const float point = kernels::winograd_1d_points[1 + 2 * pair];
      // These are the sum and the product of the squares of the other pairs' points.
      const V sum(5.25F - point * point);
      const V product(1 / (point * point));
      const V even = xs::fma(product, d[2], xs::fnma(sum, d[4], d[6]));
      const V odd = V(point) * xs::fma(product, d[1], xs::fnma(sum, d[3], d[5]));
      store(points + c + (1 + 2 * pair) * point_stride, even + odd);
      store(points + c + (2 + 2 * pair) * point_stride, even - odd);
    }
  }
}

inline void transform_line_output(Target /*target*/, const kernels::WinogradTile1d& tile, const float* points,
                                  Index point_stride, kernels::WinogradGuard& guard) {
  using V = Vec<float>;
  // The points ±2 enter output i with the coefficient 2^i.
  const V gain(static_cast<float>(1 << (tile.stored_count - 1)));
  for (Index c = 0; c < tile.channel_count; c += lanes<float>) {
    V m[8];
#pragma GCC unroll 8
    for (int p = 0; p < 8; ++p) m[p] = load(points + p * point_stride + c);
    const V tile_magnitude = xs::fma(gain, xs::abs(m[3]) + xs::abs(m[4]), xs::abs(m[0]) + xs::abs(m[7])) +
                             (xs::abs(m[1]) + xs::abs(m[2])) + (xs::abs(m[5]) + xs::abs(m[6]));
    V current_terms[] = {m[1] + m[2], m[3] + m[4], m[5] + m[6]};
    V next_terms[] = {m[1] - m[2], (m[3] - m[4]) * V(2), (m[5] - m[6]) * V(0.5F)};
    float sums[6 * lanes<float>];
    V min_magnitude = tile_magnitude;
    for (Index i = 0; i < tile.stored_count; ++i) {
      const V sum = current_terms[0] + current_terms[1] + current_terms[2] +
                    (i == 0                       ? m[0]
                     : i + 1 == tile.output_count ? m[7]
                                                  : V(0));
      store(sums + i * lanes<float>, sum);
      min_magnitude = xs::min(min_magnitude, xs::abs(sum));
      current_terms[1] *= V(4);
      current_terms[2] *= V(0.25F);
#pragma GCC unroll 3
      for (int pair = 0; pair < 3; ++pair) std::swap(current_terms[pair], next_terms[pair]);
    }
    if (!is_tile_accurate(min_magnitude, tile_magnitude)) [[unlikely]] {
      correct_tile(guard, 0, {c, std::min(c + lanes<float>, tile.channel_count)}, tile_magnitude,
                   (1U << tile.stored_count) - 1, sums);
    }
    const V bias = load(tile.epilogue.bias + c);
    for (Index i = 0; i < tile.stored_count; ++i) {
      V y[] = {load(sums + i * lanes<float>) + bias};
      apply_epilogue(y, 1, tile.channel_count - c, tile.epilogue, i * tile.pixel_index_stride, c,
                     tile.first + i * tile.stride + c, 0);
    }
  }
}
