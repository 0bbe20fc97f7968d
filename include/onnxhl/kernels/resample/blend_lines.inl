// The float32 loops of separable resampling.

using kernels::LineFilter;
using kernels::LineRows;
using kernels::WeightedLine;

/// Blends one run of `length` elements, which must be at least one vector. The last vectors may overlap.
template <class To, class From>
[[gnu::always_inline]] inline void blend_run(To* destination, const WeightedLine* lines, Index offset, Index length) {
  constexpr Index element_bytes = sizeof(From);
  Index vector_offsets[4];
#pragma GCC unroll 4
  for (Index k = 0; k < 4; ++k) vector_offsets[k] = k * lanes < length - lanes ? k * lanes : length - lanes;
  const Index last = length - lanes - vector_offsets[3];
  const WeightedLine* end = lines + lines->count;
  const Index prefetch_offset = lines->prefetch_offset;
  for (Index i = 0;; i = i + 4 * lanes < last ? i + 4 * lanes : last) {
    Floats sums[4] = {splat(0), splat(0), splat(0), splat(0)};
    const WeightedLine* line = lines;
    do {
      const auto* source = reinterpret_cast<const From*>(line->start + offset) + i;
      const Floats weight = splat(line->float_weight);
#pragma GCC unroll 4
      for (Index k = 0; k < 4; ++k) sums[k] += load(source + vector_offsets[k]) * weight;
      if (prefetch_offset == 0) continue;
#pragma GCC unroll 4
      for (Index k = 0; k < 4 * lanes * element_bytes; k += cache_line_bytes) prefetch(source, prefetch_offset + k);
    } while (++line != end);
#pragma GCC unroll 4
    for (Index k = 0; k < 4; ++k) store(destination + i + vector_offsets[k], sums[k]);
    if (i == last) break;
  }
}

template <class To, class From>
void blend_lines(std::byte* destination, Index destination_row_stride, Index row_count, const WeightedLine* lines,
                 const kernels::LineRuns& runs) {
  const Index length = runs.length;
  for (Index row = 0; row < row_count; ++row, lines += lines->count) {
    for (Index run = 0; run < runs.count; ++run) {
      blend_run<To, From>(
          reinterpret_cast<To*>(destination + row * destination_row_stride + run * runs.destination_stride), lines,
          run * runs.source_stride, length);
    }
  }
}

/// Filters one channel, where the first taps of each vector of pixels are within one vector of each other.
template <Index StaticWidth>
void convolve_nearby(LineRows rows, const LineFilter& filter) {
  const LineFilter local_filter = filter;
  const Index width = StaticWidth != 0 ? StaticWidth : local_filter.width;
  for (; rows.count > 0; rows.advance()) {
    for (Index pixel = 0; pixel < local_filter.pixel_count; pixel += lanes) {
      const float* taps = reinterpret_cast<const float*>(rows.source) + local_filter.first[pixel];
      const float* weights = local_filter.grouped_weights + pixel * width;
      Floats sum = load_permuted(taps, local_filter.nearby_offsets + pixel) * load(weights);
      for (Index k = 1; k < width; ++k)
        sum += load_permuted(taps + k, local_filter.nearby_offsets + pixel) * load(weights + k * lanes);
      store(reinterpret_cast<float*>(rows.destination) + pixel, sum);
    }
  }
}

/// Filters one channel with arbitrary tap offsets. The taps are transposed four at a time.
template <class V>
void convolve_plane(LineRows rows, const LineFilter& filter) {
  const LineFilter local_filter = filter;
  for (; rows.count > 0; rows.advance()) {
    for (Index pixel = 0; pixel < local_filter.pixel_count; pixel += lanes) {
      const float* weights = local_filter.grouped_weights + pixel * local_filter.width;
      V sum = splat(0);
      for (Index tap = 0; tap < local_filter.width; tap += 4) {
        V taps[4];
        load_columns(taps, reinterpret_cast<const float*>(rows.source) + tap, local_filter.first + pixel);
#pragma GCC unroll 4
        for (Index k = 0; k < 4; ++k) {
          if (k == 0 || tap + k < local_filter.width) sum += taps[k] * load(weights + (tap + k) * lanes);
        }
      }
      store(reinterpret_cast<float*>(rows.destination) + pixel, sum);
    }
  }
}

/// Filters several channels in vectors of type V. The next pixel overwrites any lanes stored past a pixel's last
/// channel.
template <class V, Index StaticWidth, bool IsSingleVector>
void convolve_pixels(LineRows rows, const LineFilter& filter) {
  const LineFilter local_filter = filter;
  const Index width = StaticWidth != 0 ? StaticWidth : local_filter.width;
  for (; rows.count > 0; rows.advance()) {
    auto* destination = reinterpret_cast<float*>(rows.destination);
    const float* weights = local_filter.grouped_weights;
    for (Index pixel = 0; pixel < local_filter.pixel_count;
         ++pixel, destination += local_filter.channel_count, weights += width) {
      const float* taps = reinterpret_cast<const float*>(rows.source) + local_filter.first[pixel];
      const V first_weight = splat<V>(weights[0]);
      Index c = 0;
      do {
        V sum = load<V>(taps + c) * first_weight;
        for (Index k = 1; k < width; ++k)
          sum += load<V>(taps + k * local_filter.channel_count + c) * splat<V>(weights[k]);
        store(destination + c, sum);
        c += static_cast<Index>(sizeof(V) / sizeof(float));
      } while (!IsSingleVector && c < local_filter.channel_count);
    }
  }
}

template <class T, class V = Floats>
kernels::LineLoops get_float_line_loops(Target /*target*/) {
  kernels::LineLoops loops{
      .lane_count = lanes, .blend_real = blend_lines<float, float>, .convolve_pixels = convolve_pixels<V, 0, false>};
  if constexpr (ElementOf<T, loadable_types>) {
    loops.load = blend_lines<float, T>;
    loops.store = blend_lines<T, float>;
  }
  if constexpr (lanes > 4) {
    loops.convolve_nearby = convolve_nearby<0>;
    loops.convolve_linear_nearby = convolve_nearby<2>;
  }
  if constexpr (lanes <= 8) {
    loops.convolve_plane = convolve_plane<V>;
    loops.convolve_linear_short_pixels = convolve_pixels<Quad, 2, true>;
  }
  if constexpr (lanes == 8) loops.convolve_short_pixels = convolve_pixels<Quad, 0, true>;
  return loops;
}
