/// Converts values that are already divided by the scale to 8 bits: round(scaled) + zero_point, saturated. NaN gives
/// the lowest value.
struct Quantizer {
  math::Floats low;
  math::Floats high;
  math::Int32s zero_point;

  [[gnu::always_inline]] Quantizer(math::Int32s unsigned_zero_point, std::uint8_t offset)
      : low(-xs::to_float(unsigned_zero_point)),
        high(low + math::Floats(255.0F)),
        zero_point(unsigned_zero_point - math::Int32s(offset)) {}

  [[gnu::always_inline]] math::Floats clamp_to_range(math::Floats scaled) const {
    return math::clamp_max(math::clamp_min(low, scaled), high);
  }
  /// Narrows the clamp to [`min_scaled`, `max_scaled`]. If `min_scaled` is the greater, every result is `max_scaled`.
  [[gnu::always_inline]] void restrict_to(float min_scaled, float max_scaled) {
    const math::Floats new_low = clamp_to_range(math::Floats(min_scaled));
    high = clamp_to_range(math::Floats(max_scaled));
    low = new_low;
  }
  [[gnu::always_inline]] void write(std::uint8_t* destination, math::Floats scaled, Index count) const {
    store_bytes(destination, xs::nearbyint_as_int(clamp_to_range(scaled)) + zero_point, count);
  }
};

[[gnu::always_inline]] inline math::Int32s load_unsigned_values(const void* source, Index first, Index count,
                                                                std::uint8_t offset) {
  return load_bytes(static_cast<const std::uint8_t*>(source) + first, count) ^ math::Int32s(offset);
}

template <class Byte>
void quantize_bytes(void* output, const void* const* inputs, Index count, const void* /*parameters*/) {
  constexpr std::uint8_t offset = kernels::get_sign_offset(dtype_of<Byte>);
  const auto* values = static_cast<const float*>(inputs[0]);
  const auto* scales = static_cast<const float*>(inputs[1]);
  const void* zero_points = inputs[2];
  math::for_each_pack<float>(count, [=](Index i, Index n) {
    const math::Floats scaled = divide(math::load_pack(values + i, n), math::load_pack(scales + i, n));
    Quantizer(load_unsigned_values(zero_points, i, n, offset), offset)
        .write(static_cast<std::uint8_t*>(output) + i, scaled, n);
  });
}

template <class Byte>
void dequantize_bytes(void* output, const void* const* inputs, Index count, const void* /*parameters*/) {
  const auto dequantize = [](Byte x, float scale, Byte zero_point) {
    return static_cast<float>(x - zero_point) * scale;
  };
  transform(static_cast<float*>(output), count, dequantize, static_cast<const Byte*>(inputs[0]),
            static_cast<const float*>(inputs[1]), static_cast<const Byte*>(inputs[2]));
}

inline void add_quantized(void* output, const void* const* inputs, Index count, const void* parameters) {
  using math::Floats;
  const auto sum = *static_cast<const kernels::QuantizedAddParameters*>(parameters);
  const void* a = inputs[0];
  const void* b = inputs[1];
  Quantizer quantizer(math::Int32s(sum.unsigned_zero_points[2]), sum.offsets[2]);
  quantizer.restrict_to(sum.bounds.low / sum.scales[2], sum.bounds.high / sum.scales[2]);
  math::for_each_pack<float>(count, [=](Index i, Index n) {
    const auto dequantize = [&] [[gnu::always_inline]] (const void* source, int operand) {
      const math::Int32s centered =
          load_unsigned_values(source, i, n, sum.offsets[operand]) - math::Int32s(sum.unsigned_zero_points[operand]);
      // The compiler would contract a plain product with the addition below, and skip its rounding.
      return xs::fma(xs::to_float(centered), Floats(sum.scales[operand]), Floats(0.0F));
    };
    const Floats scaled = divide(dequantize(a, 0) + dequantize(b, 1), Floats(sum.scales[2]));
    quantizer.write(static_cast<std::uint8_t*>(output) + i, scaled, n);
  });
}

inline void quantize_run(Target /*target*/, std::uint8_t* output, const float* values, Index count, float scale,
                         std::uint8_t zero_point) {
  const Quantizer quantizer(math::Int32s(zero_point), 0);
  math::for_each_pack<float>(count, [=](Index i, Index n) {
    quantizer.write(output + i, divide(math::load_pack(values + i, n), math::Floats(scale)), n);
  });
}

inline void update_min_max_run(Target /*target*/, kernels::ValueRange& range, const float* values, Index count) {
  // The bits of positive floats are ordered as signed integers. Those of negative floats are ordered by magnitude as
  // unsigned integers, above all positive floats. NaNs compare greater than the infinities.
  using Bits = Vec<std::uint32_t>;
  constexpr int accumulator_count = 4;
  math::Int32s highs[accumulator_count];
  Bits lows[accumulator_count];
#pragma GCC unroll 4
  for (int c = 0; c < accumulator_count; ++c) {
    highs[c] = math::Int32s(std::bit_cast<std::int32_t>(range.high));
    lows[c] = Bits(std::bit_cast<std::uint32_t>(range.low) | 1U << 31);
  }
  const auto accumulate = [&](int c, math::Floats x) {
    highs[c] = xs::max(highs[c], xs::bitwise_cast<std::int32_t>(x));
    lows[c] = xs::max(lows[c], xs::bitwise_cast<std::uint32_t>(x));
  };
  Index i = 0;
  for (; i + accumulator_count * lanes<float> <= count; i += accumulator_count * lanes<float>) {
#pragma GCC unroll 4
    for (int c = 0; c < accumulator_count; ++c) accumulate(c, load(values + i + c * lanes<float>));
  }
  for (; i < count; i += lanes<float>) accumulate(0, math::load_pack(values + i, std::min(lanes<float>, count - i)));
  range.high = std::bit_cast<float>(xs::reduce_max(xs::max(xs::max(highs[0], highs[1]), xs::max(highs[2], highs[3]))));
  range.low = std::bit_cast<float>(xs::reduce_max(xs::max(xs::max(lows[0], lows[1]), xs::max(lows[2], lows[3]))));
}

template <class Byte>
kernels::ElementwiseLoop choose_quantize_bytes(Target /*target*/) {
  return quantize_bytes<Byte>;
}

template <class Byte>
kernels::ElementwiseLoop choose_dequantize_bytes(Target /*target*/) {
  return dequantize_bytes<Byte>;
}

inline kernels::ElementwiseLoop get_quantized_add_loop(Target /*target*/) { return add_quantized; }
