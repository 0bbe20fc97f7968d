// Window kernels that process each channel independently, one line of the last spatial axis at a time.

template <kernels::StencilKind Kind, class T>
[[gnu::always_inline]] inline Vec<T> load_initial_value(const kernels::StencilLine<T>& line, Index channel) {
  if constexpr (Kind == kernels::StencilKind::weighted) return load(line.epilogue.bias + channel);
  return Vec<T>(Kind == kernels::StencilKind::maximum ? line.lowest : T{0});
}

/// Returns the larger of `value` and `maximum` in each lane, or NaN where either is NaN.
template <class T>
[[gnu::always_inline]] inline Vec<T> propagate_max(Vec<T> value, Vec<T> maximum) {
  if constexpr (std::integral<T>) {
    return xs::max(value, maximum);
  } else {
    return xs::select(xs::isnan(value) | (value > maximum), value, maximum);
  }
}

/// Tiled max pools use xs::max, which drops NaN on x86, and also sum their inputs: one operation each, which is less
/// than propagate_max takes. If this returns true for the `sums`, they recompute their pixels one at a time.
template <class T, std::size_t Count>
[[gnu::always_inline]] inline bool contains_nan(const Vec<T> (&sums)[Count]) {
  Vec<T> total = sums[0];
#pragma GCC unroll 8
  for (std::size_t i = 1; i < Count; ++i) total += sums[i];
  return xs::any(xs::isnan(total));
}

/// The float64 totals of `Count` float32 vector accumulators that each take more than max_float_sum_length terms.
template <int Count>
class LongSums {
 public:
  /// Call it after adding one term to each of `partial_sums`. At the end of a block, it moves them into the totals.
  [[gnu::always_inline]] void count_term(Vec<float> (&partial_sums)[Count]) {
    if (++term_count_ % kernels::sum_block_length != 0) return;
    add_totals(partial_sums);
    for (Vec<float>& sum : partial_sums) sum = Vec<float>(0);
  }

  /// Adds `partial_sums` to the totals, and replaces them with the result.
  [[gnu::noinline]] void add_totals(Vec<float> (&partial_sums)[Count]) {
    for (int i = 0; i < Count; ++i) {
      float sums[lanes<float>];
      store(sums, partial_sums[i]);
      for (Index lane = 0; lane < lanes<float>; ++lane) sums[lane] = static_cast<float>(totals_[i][lane] += sums[lane]);
      partial_sums[i] = load(sums);
    }
  }

 private:
  double totals_[Count][lanes<float>] = {};
  Index term_count_ = 0;
};

/// A no-op replacement for LongSums, for sums that are short enough for float32 accumulators.
struct ShortSums {
  void count_term(const auto& /*partial_sums*/) const {}
  void add_totals(const auto& /*partial_sums*/) const {}
};

/// Checks the run's Stop before a large window. With small windows, a line takes linear time and needs no check.
template <class T>
[[gnu::always_inline]] inline void poll_window(const kernels::StencilLine<T>& line) {
  constexpr Index max_small_tap_count = 64;
  const Index tap_count = line.source_count * std::min(line.axis.kernel, line.axis.input);
  if (tap_count > max_small_tap_count) poll_stop(tap_count * line.channel_count);
}

/// Returns `partial` with one more tap. If `DetectsNan`, the caller finds NaN itself, so a maximum may drop it.
template <kernels::StencilKind Kind, class T, bool DetectsNan>
[[gnu::always_inline]] inline Vec<T> accumulate_tap(Vec<T> partial, Vec<T> value, [[maybe_unused]] Vec<T> weight) {
  if constexpr (Kind == kernels::StencilKind::weighted) {
    return xs::fma(value, weight, partial);
  } else if constexpr (Kind == kernels::StencilKind::maximum) {
    return DetectsNan ? xs::max(value, partial) : propagate_max<T>(value, partial);
  } else {
    return partial + value;
  }
}

/// Computes `Pixels` output pixels from `x` onwards. `taps` is the range of taps inside the input, for all their
/// windows.
template <kernels::StencilKind Kind, class T, int Pixels, bool IsLong = false>
[[gnu::noinline]] void compute_stencil_pixels(const kernels::StencilLine<T>& line, Index x, kernels::IndexRange taps,
                                              T term_count) {
  using kernels::StencilKind;
  constexpr bool detects_nan = Kind == StencilKind::maximum && std::floating_point<T> && Pixels > 1;
  [[maybe_unused]] Vec<T> sums[Pixels] = {};
  const Index window_stride = line.axis.stride * line.input_pixel_stride;
  const Index tap_stride = line.axis.dilation * line.input_pixel_stride;
  const Index first = line.axis.get_input_start(x) * line.input_pixel_stride + taps.begin * tap_stride;
  for (Index c = 0; c < line.channel_count; c += lanes<T>) {
    const Index width = std::min(lanes<T>, line.channel_count - c);
    Vec<T> values[Pixels];
#pragma GCC unroll 8
    for (int p = 0; p < Pixels; ++p) values[p] = load_initial_value<Kind>(line, c);
    std::conditional_t<IsLong, LongSums<Pixels>, ShortSums> totals;
    for (Index i = 0; i < line.source_count; ++i) {
      Index offset = first + c;
      for (Index tap = taps.begin; tap < taps.end; ++tap, offset += tap_stride) {
        Vec<T> weight(0);
        if constexpr (Kind == StencilKind::weighted)
          weight = load(line.sources[i].weights + tap * line.weight_stride + c);
#pragma GCC unroll 8
        for (int p = 0; p < Pixels; ++p) {
          const Vec<T> value = load_up_to(line.sources[i].pixels + offset + p * window_stride, width);
          if constexpr (detects_nan) sums[p] += value;
          values[p] = accumulate_tap<Kind, T, detects_nan>(values[p], value, weight);
        }
        totals.count_term(values);
      }
    }
    totals.add_totals(values);
    T* output = line.output + x * line.output_pixel_stride + c;
    if constexpr (Kind == StencilKind::weighted) {
      apply_epilogue(values, Pixels, width, line.epilogue, x, c, output, line.output_pixel_stride);
    } else {
#pragma GCC unroll 8
      for (int p = 0; p < Pixels; ++p) {
        store_up_to(output + p * line.output_pixel_stride,
                    Kind == StencilKind::mean ? divide(values[p], Vec<T>(term_count)) : values[p], width);
      }
    }
  }
  if constexpr (detects_nan) {
    if (!contains_nan<T>(sums)) return;
    for (int p = 0; p < Pixels; ++p) compute_stencil_pixels<Kind, T, 1>(line, x + p, taps, term_count);
  }
}

template <kernels::StencilKind Kind, class T, bool IsLong = false>
void compute_stencil_line(const kernels::StencilLine<T>& line) {
  constexpr int tile_width = std::same_as<T, double> ? 1 : 4;
  const kernels::IndexRange interior = line.axis.get_interior_range();
  const T interior_term_count = line.count_terms(interior.begin);
  for (Index x = 0; x < line.axis.output;) {
    poll_window(line);
    if (x >= interior.begin && x + tile_width <= interior.end) {
      compute_stencil_pixels<Kind, T, tile_width, IsLong>(line, x, {0, line.axis.kernel}, interior_term_count);
      x += tile_width;
    } else {
      compute_stencil_pixels<Kind, T, 1, IsLong>(line, x, line.axis.get_tap_range(x),
                                                 Kind == kernels::StencilKind::mean ? line.count_terms(x) : T{1});
      ++x;
    }
  }
}

/// The pixel count of a sliding tile. It divides the common feature map widths 7, 14, 28 and 56.
inline constexpr int sliding_tile_width = 7;

/// The number of accumulators that a max pool's tile alternates between, to hide the latency of addition.
inline constexpr int nan_sum_count = 4;

/// Accumulates one input line, starting at `pixels`, into the windows of a tile. Only the pixels in `interior` are
/// read. A max pool also adds them to `sums`, for contains_nan.
template <kernels::StencilKind Kind, int Taps, int Stride>
[[gnu::always_inline]] inline void accumulate_sliding_tile(Vec<float> (&values)[sliding_tile_width],
                                                           Vec<float> (&sums)[nan_sum_count], const float* pixels,
                                                           Index pixel_stride, const float* filter, Index weight_stride,
                                                           kernels::IndexRange interior, Index width) {
  constexpr int input_extent = (sliding_tile_width - 1) * Stride + Taps;
  constexpr bool is_weighted = Kind == kernels::StencilKind::weighted;
  Vec<float> weights[Taps];
#pragma GCC unroll 8
  for (int tap = 0; tap < Taps; ++tap) weights[tap] = is_weighted ? load(filter + tap * weight_stride) : Vec<float>(0);
#pragma GCC unroll 32
  for (int j = 0; j < input_extent; ++j, pixels += pixel_stride) {
    if ((j < Taps / 2 && j < interior.begin) || (j >= input_extent - Taps / 2 && j >= interior.end)) [[unlikely]]
      continue;
    const Vec<float> value = load_masked(pixels, width);
    if constexpr (!is_weighted) sums[j % nan_sum_count] += value;
#pragma GCC unroll 8
    for (int tap = 0; tap < Taps; ++tap) {
      const int p = (j - tap) / Stride;
      if (j < tap || (j - tap) % Stride != 0 || p >= sliding_tile_width) continue;
      values[p] = is_weighted ? xs::fma(value, weights[tap], values[p]) : xs::max(value, values[p]);
    }
  }
}

/// Computes `line`, loading each input pixel once for all the windows of a tile. The edges need no separate loop.
template <kernels::StencilKind Kind, int Taps, int Stride>
void compute_sliding_line(const kernels::StencilLine<float>& line) {
  constexpr bool is_weighted = Kind == kernels::StencilKind::weighted;
  const Index pixel_stride = line.input_pixel_stride;
  const Index weight_stride = line.weight_stride;
  const auto* const first_source = line.sources;
  const auto* const last_source = first_source + line.source_count;
  for (Index next = 0; next < line.axis.output; next += sliding_tile_width) {
    const Index x = std::min(next, line.axis.output - sliding_tile_width);
    const Index start = x * Stride - line.axis.pad_begin;
    const kernels::IndexRange interior{-start, line.axis.input - start};
    Vec<float> sums[nan_sum_count] = {};
    for (Index channel = 0; channel < line.channel_count; channel += lanes<float>) {
      const Index c = get_vector_start<float>(channel, line.channel_count);
      const Index width = std::min(lanes<float>, line.channel_count - c);
      Vec<float> values[sliding_tile_width];
#pragma GCC unroll 8
      for (int p = 0; p < sliding_tile_width; ++p) values[p] = load_initial_value<Kind>(line, c);
      for (const auto* source = first_source; source != last_source; ++source) {
        accumulate_sliding_tile<Kind, Taps, Stride>(values, sums, source->pixels + start * pixel_stride + c,
                                                    pixel_stride, is_weighted ? source->weights + c : nullptr,
                                                    weight_stride, interior, width);
      }
      apply_epilogue(values, sliding_tile_width, has_native_masks ? width : lanes<float>, line.epilogue, x, c,
                     line.output + x * line.output_pixel_stride + c, line.output_pixel_stride);
    }
    if constexpr (!is_weighted) {
      if (!contains_nan<float>(sums)) continue;
      for (Index p = x; p < x + sliding_tile_width; ++p)
        compute_stencil_pixels<Kind, float, 1>(line, p, line.axis.get_tap_range(p), 1);
    }
  }
}

/// Computes `line` for three taps at stride 1 when two pixels fill a vector. In the interior, each pair is processed as
/// one pixel with twice the channels.
inline void compute_paired_line(const kernels::StencilLine<float>& line) {
  constexpr auto weighted = kernels::StencilKind::weighted;
  constexpr Index half_lane_count = lanes<float> / 2;
  if (line.epilogue.residual != nullptr || line.source_count > 3) return compute_sliding_line<weighted, 3, 1>(line);
  const auto duplicate = [](float* destination, const float* source) {
    std::memcpy(destination, source, half_lane_count * sizeof(float));
    std::memcpy(destination + half_lane_count, source, half_lane_count * sizeof(float));
    return destination;
  };
  const kernels::IndexRange interior = line.axis.get_interior_range();
  const Index first = round_up(interior.begin, 2);
  const Index pair_count = (interior.end - first) / 2;
  float values[11][lanes<float>];
  kernels::StencilLine<float>::Source sources[3];
  for (Index i = 0; i < line.source_count; ++i) {
    for (Index tap = 0; tap < 3; ++tap)
      duplicate(values[3 * i + tap], line.sources[i].weights + tap * line.weight_stride);
    sources[i] = {line.sources[i].pixels + line.axis.get_input_start(first) * half_lane_count, values[3 * i]};
  }
  kernels::StencilLine<float> paired_line = line;
  paired_line.sources = sources;
  paired_line.axis = {.input = 2 * pair_count + 1, .output = pair_count, .kernel = 3, .stride = 2};
  paired_line.channel_count = paired_line.weight_stride = paired_line.output_pixel_stride = lanes<float>;
  paired_line.output += first * half_lane_count;
  paired_line.epilogue.bias = duplicate(values[9], line.epilogue.bias);
  paired_line.epilogue.slopes = duplicate(values[10], line.epilogue.slopes);
  compute_sliding_line<weighted, 3, 2>(paired_line);
  for (const kernels::IndexRange edge : {kernels::IndexRange{0, first}, {first + 2 * pair_count, line.axis.output}}) {
    for (Index x = edge.begin; x < edge.end; ++x)
      compute_stencil_pixels<weighted, float, 1>(line, x, line.axis.get_tap_range(x), 1);
  }
}

/// Computes `line` of a single-channel pool, vectorised along the line.
template <kernels::StencilKind Kind, int Stride, bool IsLong = false>
void compute_planar_line(const kernels::StencilLine<float>& line) {
  constexpr Index width = lanes<float>;
  const auto combine = [](Vec<float> x, Vec<float> accumulator) {
    return Kind == kernels::StencilKind::maximum ? propagate_max<float>(x, accumulator) : x + accumulator;
  };
  const kernels::WindowAxis axis = line.axis;
  const auto* const sources = line.sources;
  const Index source_count = line.source_count;
  const Vec<float> initial_value = load_initial_value<Kind>(line, 0);
  const kernels::IndexRange interior = axis.get_interior_range();
  const Vec<float> term_count(line.count_terms(interior.begin));
  for (Index next = interior.begin; next < interior.end; next += width) {
    const Index x = std::min(next, interior.end - width);
    poll_window(line);
    Vec<float> values[Stride];
#pragma GCC unroll 2
    for (int i = 0; i < Stride; ++i) values[i] = initial_value;
    std::conditional_t<IsLong, LongSums<Stride>, ShortSums> totals;
    for (Index k = 0; k < source_count; ++k) {
      const float* pixels = sources[k].pixels + x * Stride - axis.pad_begin;
      for (Index tap = 0; tap < axis.kernel; ++tap, pixels += axis.dilation) {
#pragma GCC unroll 2
        for (int i = 0; i < Stride; ++i) values[i] = combine(load(pixels + i * (width - 1)), values[i]);
        totals.count_term(values);
      }
    }
    totals.add_totals(values);
    const Vec<float> result = Stride == 2 ? select_even_then_odd_lanes(values[0], values[Stride - 1]) : values[0];
    store(line.output + x, Kind == kernels::StencilKind::mean ? divide(result, term_count) : result);
  }
  for (const kernels::IndexRange edge : {kernels::IndexRange{0, interior.begin}, {interior.end, axis.output}}) {
    for (Index x = edge.begin; x < edge.end; ++x)
      compute_stencil_pixels<Kind, float, 1, IsLong>(line, x, axis.get_tap_range(x), line.count_terms(x));
  }
}

/// Returns the loop that is vectorised along the line, or null unless `shape` is a pool of one plane that gains from
/// it.
template <kernels::StencilKind Kind, bool IsLong>
kernels::StencilLoop<float> find_planar_loop([[maybe_unused]] const kernels::WindowGeometry& shape) {
  if constexpr (Kind != kernels::StencilKind::weighted) {
    const kernels::WindowAxis& axis = shape.window.back();
    if (shape.input_pixel_stride == 1 && shape.output_pixel_stride == 1 && kernels::is_planar_pool_profitable(axis))
      return axis.stride == 1 ? compute_planar_line<Kind, 1, IsLong> : compute_planar_line<Kind, 2, IsLong>;
  }
  return nullptr;
}

/// Returns the loop for float32 windows of more than max_float_sum_length taps.
template <kernels::StencilKind Kind>
kernels::StencilLoop<float> choose_long_sum_loop(const kernels::WindowGeometry& shape) {
  const kernels::StencilLoop<float> planar_loop = find_planar_loop<Kind, true>(shape);
  return planar_loop != nullptr ? planar_loop : compute_stencil_line<Kind, float, true>;
}

template <kernels::StencilKind Kind, class T>
kernels::StencilLoop<T> choose_stencil_loop(Target /*target*/, [[maybe_unused]] const kernels::WindowGeometry& shape) {
  if constexpr (Kind != kernels::StencilKind::maximum && std::same_as<T, float>) {
    if (kernels::is_long_sum<T>(shape.tap_count())) return choose_long_sum_loop<Kind>(shape);
  }
  if constexpr (std::same_as<T, float>) {
    if (const kernels::StencilLoop<float> planar_loop = find_planar_loop<Kind, false>(shape)) return planar_loop;
  }
  if constexpr (Kind != kernels::StencilKind::mean && std::same_as<T, float>) {
    const kernels::WindowAxis& axis = shape.window.back();
    const Index channel_count = shape.input_channel_count;
    const Index overhang = axis.get_input_extent(axis.output) - axis.pad_begin - axis.input;
    const bool can_slide = axis.dilation == 1 && axis.stride <= 2 && axis.output >= sliding_tile_width &&
                           std::max(axis.pad_begin, overhang) <= axis.kernel / 2 &&
                           (has_native_masks || channel_count >= lanes<T>);
    if (can_slide && axis.kernel == 3 && axis.stride == 2) return compute_sliding_line<Kind, 3, 2>;
    if constexpr (Kind == kernels::StencilKind::weighted) {
      const bool can_pair = has_native_masks && 2 * channel_count == lanes<T> &&
                            shape.input_pixel_stride == channel_count && shape.output_pixel_stride == channel_count &&
                            axis.output >= 8 * sliding_tile_width;
      if (can_slide && axis.kernel == 3) return can_pair ? compute_paired_line : compute_sliding_line<Kind, 3, 1>;
      if (can_slide && axis.kernel == 5)
        return axis.stride == 1 ? compute_sliding_line<Kind, 5, 1> : compute_sliding_line<Kind, 5, 2>;
      if (can_slide && axis.kernel == 7 && axis.stride == 1) return compute_sliding_line<Kind, 7, 1>;
    } else {
      if (can_slide && axis.kernel == 2 && axis.stride == 2) return compute_sliding_line<Kind, 2, 2>;
    }
  }
  return compute_stencil_line<Kind, T>;
}
