// The transforms of Winograd's 3x3 convolutions. Each scheme is defined along one axis, where it computes four outputs.

using Floats = Vec<float>;

/// F(4,3) at the points 0, ±2/3, ±3/2 and infinity, which have a fifth of the rounding error of ±1 and ±2.
struct UnitStrideScheme {
  static constexpr int point_count = 6;
  /// The number of inputs between the starts of consecutive tiles.
  static constexpr int tile_step = 4;
  static constexpr float a = 2.0F / 3;
  static constexpr float b = 1.5F;
  // The output transform applies the Lagrange factors at no extra cost, so that the filters are plain polynomials.
  static constexpr float a_factor = 1 / (2 * a * a * (a * a - b * b));
  static constexpr float b_factor = 1 / (2 * b * b * (b * b - a * a));
  /// Returns true if the guard's tile magnitude includes the product at point (p, q). The points ±3/2 add nothing:
  /// every input that reaches them also reaches ±2/3, where a learned filter does not vanish twice.
  static constexpr bool is_measured(int p, int q) { return p != 3 && p != 4 && q != 3 && q != 4; }

  /// Sets the last inputs of an edge tile, on which its outputs do not depend, so that only the first
  /// `used_point_count` points matter: the fourth and fifth vanish, and the sixth affects only the last output.
  [[gnu::always_inline]] static void shorten_tile(Floats (&d)[point_count], Index used_point_count) {
    if (used_point_count <= 3) d[3] = Floats(a * a) * d[1];
    if (used_point_count <= 4) d[4] = xs::fma(Floats(a * a), d[2], Floats(b) * xs::fnma(Floats(a * a), d[1], d[3]));
  }

  [[gnu::always_inline]] static void transform_input(const Floats (&d)[point_count], Floats (&v)[point_count]) {
    const Floats square_sum(a * a + b * b);
    const Floats even_a = xs::fnma(Floats(b * b), d[2], d[4]);
    const Floats odd_a = xs::fnma(Floats(b * b), d[1], d[3]);
    const Floats even_b = xs::fnma(Floats(a * a), d[2], d[4]);
    const Floats odd_b = xs::fnma(Floats(a * a), d[1], d[3]);
    v[0] = xs::fnma(square_sum, d[2], d[0] + d[4]);
    v[1] = xs::fma(Floats(a), odd_a, even_a);
    v[2] = xs::fnma(Floats(a), odd_a, even_a);
    v[3] = xs::fma(Floats(b), odd_b, even_b);
    v[4] = xs::fnma(Floats(b), odd_b, even_b);
    v[5] = xs::fnma(square_sum, d[3], d[1] + d[5]);
  }

  [[gnu::always_inline]] static void transform_output(const Floats (&m)[point_count], Floats (&y)[4]) {
    const Floats sum_a = m[1] + m[2];
    const Floats sum_b = m[3] + m[4];
    const Floats difference_a = m[1] - m[2];
    const Floats difference_b = m[3] - m[4];
    y[0] = xs::fma(Floats(a_factor), sum_a, xs::fma(Floats(b_factor), sum_b, m[0]));
    y[1] = xs::fma(Floats(a * a_factor), difference_a, Floats(b * b_factor) * difference_b);
    y[2] = xs::fma(Floats(a * a * a_factor), sum_a, Floats(b * b * b_factor) * sum_b);
    y[3] =
        xs::fma(Floats(a * a * a * a_factor), difference_a, xs::fma(Floats(b * b * b * b_factor), difference_b, m[5]));
  }

  static constexpr float filter[kernels::winograd_filter_point_count][3] = {
      {1, 0, 0}, {1, a, (a * a)}, {1, -a, (a * a)}, {1, b, (b * b)}, {1, -b, (b * b)}, {0, 0, 1}};
};

/// Stride 2: F(4,2) at 0, ±1, 1/2 and infinity for the outer taps, which read the even inputs. The centre tap
/// multiplies the odd inputs without a transform.
struct DoubleStrideScheme {
  static constexpr int point_count = 9;
  static constexpr int tile_step = 8;
  /// See UnitStrideScheme; here the point 1/2 is omitted. A product of the centre tap on both axes affects only its own
  /// output.
  static constexpr bool is_measured(int p, int q) { return p != 3 && q != 3 && (p < 5 || q < 5); }

  [[gnu::always_inline]] static void shorten_tile(Floats (& /*d*/)[point_count], Index /*used_point_count*/) {}

  [[gnu::always_inline]] static void transform_input(const Floats (&d)[point_count], Floats (&v)[point_count]) {
    const Floats half(0.5F);
    v[3] = d[6] - d[2];
    v[0] = xs::fma(half, d[0] - d[4], v[3]);
    v[1] = xs::fma(half, d[4] - d[2], d[6]);
    v[2] = xs::fnma(Floats(1.5F), d[4], xs::fma(half, d[2], d[6]));
    v[4] = xs::fnma(half, v[3], d[8] - d[4]);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) v[5 + i] = d[2 * i + 1];
  }

  [[gnu::always_inline]] static void transform_output(const Floats (&m)[point_count], Floats (&y)[4]) {
    const Floats sum = m[1] + m[2];
    const Floats difference = m[1] - m[2];
    y[0] = (m[0] + m[5]) + (sum + m[3]);
    y[1] = xs::fma(Floats(0.5F), m[3], difference + m[6]);
    y[2] = xs::fma(Floats(0.25F), m[3], sum + m[7]);
    y[3] = xs::fma(Floats(0.125F), m[3], difference + m[8]) + m[4];
  }

  static constexpr float filter[kernels::winograd_filter_point_count][3] = {
      {2, 0, 0}, {1, 0, 1}, {-1.0F / 3, 0, 1.0F / 3}, {-8.0F / 3, 0, -4.0F / 3}, {0, 0, 1}, {0, 1, 0}};
};

/// Transforms the column at `offset` elements into each row of `input`, and writes its points to `v`.
template <class Scheme>
[[gnu::always_inline]] inline void transform_column(const kernels::InputRows& input, Index offset, Index width,
                                                    Floats (&v)[Scheme::point_count]) {
  Floats d[Scheme::point_count];
#pragma GCC unroll 9
  for (int y = 0; y < Scheme::point_count; ++y) d[y] = load_masked(input.rows[y] + offset, width);
#pragma GCC unroll 9
  for (int y = 0; y < Scheme::point_count; ++y) prefetch(input.rows[y] + offset + 4 * input.pixel_stride);
  if (input.used_row_count < Scheme::point_count) [[unlikely]]
    Scheme::shorten_tile(d, input.used_row_count);
  Scheme::transform_input(d, v);
}

/// Transforms the columns, then the rows. Adjacent tiles share the transforms of the columns in which they overlap.
template <class Scheme>
void transform_input(const kernels::InputRows& input_rows, const kernels::TileRun& run) {
  constexpr int point_count = Scheme::point_count;
  constexpr int overlap_count = point_count - Scheme::tile_step;
  const kernels::InputRows input = input_rows;
  const Index point_stride = run.point_stride;
  for (Index next = 0; next < input.channel_count; next += lanes<float>) {
    const Index c = get_vector_start<float>(next, input.channel_count);
    const Index width = std::min(lanes<float>, input.channel_count - c);
    Floats columns[point_count][point_count];
    Floats d[point_count];
    Floats v[point_count];
    Index offset = c;
    for (Index tile = 0; tile < run.tile_count; ++tile) {
      for (Index q = tile == 0 ? 0 : overlap_count, x = tile * Scheme::tile_step + q; q < point_count; ++q, ++x) {
        if (x < input.columns.begin || x >= input.columns.end) [[unlikely]] {
#pragma GCC unroll 9
          for (int p = 0; p < point_count; ++p) columns[p][q] = Floats(0);
          continue;
        }
        transform_column<Scheme>(input, offset, width, v);
        offset += input.pixel_stride;
#pragma GCC unroll 9
        for (int p = 0; p < point_count; ++p) columns[p][q] = v[p];
      }
      float* destination = run.points + tile * run.tile_stride + c;
      for (int p = 0; p < point_count; ++p) {
#pragma GCC unroll 9
        for (int q = 0; q < point_count; ++q) d[q] = columns[p][q];
#pragma GCC unroll 2
        for (int q = 0; q < overlap_count; ++q) columns[p][q] = d[Scheme::tile_step + q];
        if (input.used_column_count < point_count) [[unlikely]]
          Scheme::shorten_tile(d, input.used_column_count);
        Scheme::transform_input(d, v);
#pragma GCC unroll 9
        for (int q = 0; q < point_count; ++q, destination += point_stride) store(destination, v[q]);
      }
    }
  }
}

/// Applies the epilogue to the 4x4 sums `y`, which start at column `x` and channel `c`, and stores them.
[[gnu::always_inline]] inline void apply_square_epilogue(Floats (&y)[16], const kernels::OutputRows& output, Index x,
                                                         Index c) {
  const kernels::Epilogue<float>& epilogue = output.epilogue;
  const Index width = std::min(lanes<float>, output.channel_count - c);
  const Index pixel_stride = output.pixel_stride;
  const Index offset = x * pixel_stride + c;
  if (output.row_count < 4 || x + 4 > output.column_count || (!has_native_masks && width < lanes<float>)) [[unlikely]] {
    Floats spilled[16];  // a copy, so that `y` never has its address taken and stays in registers
#pragma GCC unroll 16
    for (int i = 0; i < 16; ++i) spilled[i] = y[i];
    for (Index i = 0; i < output.row_count; ++i) {
      apply_epilogue_partial(spilled + 4 * i, std::min<Index>(4, output.column_count - x), width, epilogue,
                             i * output.row_pixel_count + x, c, output.rows[i] + offset, pixel_stride);
    }
    return;
  }
  if (epilogue.residual != nullptr) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const float* residual = epilogue.residual + (i * output.row_pixel_count + x) * epilogue.residual_stride + c;
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j, residual += epilogue.residual_stride) y[4 * i + j] += load_masked(residual, width);
    }
  }
  apply_activation(y, epilogue, c);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    float* destination = output.rows[i] + offset;
#pragma GCC unroll 4
    for (int j = 0; j < 4; ++j, destination += pixel_stride) store_masked(destination, y[4 * i + j], width);
  }
}

/// Returns a bit for each output of the tile at column `x` that is inside the image.
inline unsigned make_output_mask(const kernels::OutputRows& output, Index x) {
  const unsigned row_mask = (1U << std::min<Index>(4, output.column_count - x)) - 1;
  return row_mask * 0x1111U & ((1U << 4 * output.row_count) - 1);
}

template <class Scheme>
void transform_output(const kernels::OutputRows& output, const kernels::TileRun& run, kernels::WinogradGuard& guard) {
  constexpr int point_count = Scheme::point_count;
  // A last, partial vector overlaps the one before it, unless it would then add its own results as the residual.
  const bool can_overlap =
      !has_native_masks && output.channel_count > lanes<float> && output.epilogue.residual != output.rows[0];
  const Index max_channel = output.channel_count - (can_overlap ? lanes<float> : 0);
  for (Index tile = 0; tile < run.tile_count; ++tile) {
    for (Index channel = 0; channel < output.channel_count; channel += lanes<float>) {
      const Index c = std::min(channel, max_channel);
      const float* source = run.points + tile * run.tile_stride + c;
      const Index point_stride = run.point_stride;
      Floats columns[4][point_count];
      Floats m[point_count];
      Floats line[4];
      Floats tile_magnitude(0);
#pragma GCC unroll 9
      for (int p = 0; p < point_count; ++p) {
#pragma GCC unroll 9
        for (int q = 0; q < point_count; ++q, source += point_stride) m[q] = load(source);
#pragma GCC unroll 9
        for (int q = 0; q < point_count; ++q) {
          if (Scheme::is_measured(p, q)) tile_magnitude += xs::abs(m[q]);
        }
        Scheme::transform_output(m, line);
#pragma GCC unroll 4
        for (int j = 0; j < 4; ++j) columns[j][p] = line[j];
      }
      Floats y[16];
      Floats min_magnitude = tile_magnitude;
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) {
        Scheme::transform_output(columns[j], line);
        // The diagonal depends on all products that were not measured, so their overflow is detected too.
        tile_magnitude += xs::abs(line[j]);
        min_magnitude = xs::min(min_magnitude, xs::min(xs::min(xs::abs(line[0]), xs::abs(line[1])),
                                                       xs::min(xs::abs(line[2]), xs::abs(line[3]))));
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) y[4 * i + j] = line[i];
      }
      if (!is_tile_accurate(min_magnitude, tile_magnitude)) [[unlikely]] {
        float sums[16 * lanes<float>];  // a copy, so that `y` never has its address taken and stays in registers
#pragma GCC unroll 16
        for (int i = 0; i < 16; ++i) store(sums + i * lanes<float>, y[i]);
        correct_tile(guard, tile, {c, std::min(c + lanes<float>, output.channel_count)}, tile_magnitude,
                     make_output_mask(output, 4 * tile), sums);
#pragma GCC unroll 16
        for (int i = 0; i < 16; ++i) y[i] = load(sums + i * lanes<float>);
      }
      const Floats bias = load(output.epilogue.bias + c);
#pragma GCC unroll 16
      for (int i = 0; i < 16; ++i) y[i] += bias;
      apply_square_epilogue(y, output, 4 * tile, c);
    }
  }
}

/// Computes the weights of one point from `taps`, which holds nine consecutive arrays of `count` elements.
inline void transform_filter(const float (&vertical)[3], const float (&horizontal)[3], const float* taps, Index count,
                             float* destination) {
  Floats factors[9];
#pragma GCC unroll 9
  for (int tap = 0; tap < 9; ++tap) factors[tap] = Floats(vertical[tap / 3] * horizontal[tap % 3]);
  for (Index i = 0; i < count; i += lanes<float>) {
    Floats sum(0);
#pragma GCC unroll 9
    for (int tap = 0; tap < 9; ++tap) sum = xs::fma(factors[tap], load(taps + tap * count + i), sum);
    store(destination + i, sum);
  }
}

/// Computes the first register tile of a blended product, and stores the blended panel in `blended` for the other
/// tiles.
template <int Rows>
[[gnu::noinline]] void blend_tile(const kernels::GemmArguments<float>& arguments, const kernels::Panel<float>& panel,
                                  float point, float* blended) {
  constexpr int vector_count = kernels::blend_vector_count;
  const Index depth = arguments.segment_length;
  const Index panel_size = depth * vector_count * lanes<float>;
  const float* a[Rows];
  get_row_pointers(a, arguments, 0, arguments.row_count);
  Floats sums[vector_count][Rows];
#pragma GCC unroll 16
  for (int i = 0; i < vector_count * Rows; ++i) sums[i / Rows][i % Rows] = Floats(0);
  const float* taps = panel.data;
  const float* prefetch_address = panel.prefetch_data;
  const Index prefetch_stride = panel.prefetch_width;
  for (Index k = 0; k < depth; ++k, prefetch_address += prefetch_stride) {
    prefetch_l2(prefetch_address);
    Floats weights[vector_count];
#pragma GCC unroll 2
    for (int v = 0; v < vector_count; ++v, taps += lanes<float>, blended += lanes<float>) {
      weights[v] = xs::fma(xs::fma(load(taps + 2 * panel_size), Floats(point), load(taps + panel_size)), Floats(point),
                           load(taps));
      store(blended, weights[v]);
    }
    multiply_step<false>(sums, a, k, weights);
  }
  apply_tile_epilogue(sums, arguments, panel, 0, arguments.row_count);
}

template <int TileHeight>
void multiply_blended_panel(const kernels::GemmArguments<float>& arguments, const kernels::Panel<float>& taps,
                            float point, float* blended) {
  if (arguments.row_count == 0) return;
  constexpr int reduced_height = TileHeight - 2;
  const Index tile_count = divide_up(arguments.row_count, TileHeight);
  const Index first_tile_height = arguments.row_count <= tile_count * TileHeight - 2 ? reduced_height : TileHeight;
  kernels::Panel<float> panel = taps;
  panel.prefetch_width /= tile_count;
  (first_tile_height == TileHeight ? blend_tile<TileHeight> : blend_tile<reduced_height>)(arguments, panel, point,
                                                                                          blended);
  if (arguments.row_count <= first_tile_height) return;
  panel.data = blended;
  panel.prefetch_data += panel.prefetch_width * arguments.segment_length;
  panel.prefetch_width = taps.prefetch_width - panel.prefetch_width;
  multiply_panel<float, kernels::blend_vector_count>(arguments.slice_rows(first_tile_height, arguments.row_count),
                                                     panel);
}

template <class Scheme>
kernels::WinogradLoops make_winograd_loops() {
  kernels::WinogradLoops loops{.point_count = Scheme::point_count,
                               .lane_count = lanes<float>,
                               .min_channel_count = has_native_masks ? 1 : lanes<float>,
                               .transform_input = transform_input<Scheme>,
                               .transform_output = transform_output<Scheme>,
                               .filter = Scheme::filter,
                               .transform_filter = transform_filter,
                               .blend = nullptr};
  // With narrower vectors, loading fully transformed weights is no slower than the arithmetic.
  if constexpr (std::same_as<Scheme, UnitStrideScheme> && lanes<float> >= 16)
    loops.blend = multiply_blended_panel<max_tile_row_count<kernels::blend_vector_count>>;
  return loops;
}

inline kernels::WinogradLoops choose_winograd_loops(Target /*destination*/, Index stride) {
  return stride == 1 ? make_winograd_loops<UnitStrideScheme>() : make_winograd_loops<DoubleStrideScheme>();
}
