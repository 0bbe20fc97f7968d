// Elementary functions of Vec<float>, within a few ulp, and of double through the standard library.
// Those of xsimd take several times as long to compile. Include it through vector_math.hpp.

namespace math {

/// Evaluates a polynomial at `x`. The coefficients are in order of decreasing power.
template <class... Rest>
[[gnu::always_inline]] inline Floats evaluate_polynomial(Floats x, float first, Rest... rest) {
  Floats sum(first);
  ((sum = math::fma(sum, x, Floats(rest))), ...);
  return sum;
}

/// Returns 2^(biased_exponent - 127) for `biased_exponent` in [1, 254], 0 for 0 and infinity for 255. Only its low nine
/// bits are used.
[[gnu::always_inline]] inline Floats make_power_of_two(Int32s biased_exponent) {
  return xs::bitwise_cast<float>(biased_exponent << 23);
}

/// Adding this constant rounds a float to an integer, which is left in the low mantissa bits with a bias of 127.
inline constexpr float exp_rounder = 0x1.8p23F + 127;

/// The decomposition e^x = 2^n * (1 + fraction).
struct Exponential {
  /// Equals n + 127 plus a multiple of 2^22.
  Int32s biased_exponent;
  Floats fraction;
};

/// Decomposes e^x. The calling loops are latency-bound, so the dependency chain is kept short.
[[gnu::always_inline]] inline Exponential split_exp(Floats x) {
  const Floats rounded = math::fma(x, Floats(1.44269504F), Floats(exp_rounder));
  const Int32s biased_exponent = xs::bitwise_cast<std::int32_t>(rounded);
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__)
  const Floats n = xs::to_float(biased_exponent - Int32s(std::bit_cast<std::int32_t>(exp_rounder)));
#else
  const Floats n = rounded - Floats(exp_rounder);
#endif
  // ln 2 is split into two parts. The first has few enough significant bits for its product to be exact.
  const Floats r = math::fma(n, Floats(2.12194440e-4F), math::fma(n, Floats(-0.693359375F), x));
  const Floats square = r * r;
  const Floats high = math::fma(square, Floats(1.38825333e-3F), evaluate_polynomial(r, 8.36654457e-3F, 4.16672005e-2F));
  return {biased_exponent,
          math::fma(square, math::fma(square, high, evaluate_polynomial(r, 0.166665434F, 0.499999982F)), r)};
}

inline double exp(double x) { return std::exp(x); }
[[gnu::always_inline]] inline Floats exp(Floats x) {
  const Exponential e = split_exp(clamp_max(clamp_min(x, Floats(-105.0F)), Floats(90.0F)));
  if constexpr (isa == Isa::avx512) {  // AVX-512 scales by 2^n in one instruction.
    return xs::ldexp(e.fraction + Floats(1.0F), e.biased_exponent - Int32s(std::bit_cast<std::int32_t>(exp_rounder)));
  }
  // 2^n is applied as two factors, so that the result can be subnormal or infinite.
  const Int32s doubly_biased_exponent = e.biased_exponent + Int32s(127);
  const Int32s half = doubly_biased_exponent >> 1;
  const Floats scale = make_power_of_two(half);
  return math::fma(e.fraction, scale, scale) * make_power_of_two(doubly_biased_exponent - half);
}

/// Returns e^x for `x` <= 0, faster than `exp`. Results below 1e-38 become 0.
inline double exp_nonpositive(double x) { return std::exp(x); }
[[gnu::always_inline]] inline Floats exp_nonpositive(Floats x) {
  const Exponential e = split_exp(clamp_min(x, Floats(-88.0F)));
  const Floats scale = make_power_of_two(e.biased_exponent);
  return math::fma(e.fraction, scale, scale);
}

/// Returns e^x - 1 for `x` <= 0.
inline double expm1_nonpositive(double x) { return std::expm1(x); }
[[gnu::always_inline]] inline Floats expm1_nonpositive(Floats x) {
  const Exponential e = split_exp(clamp_min(x, Floats(-20.0F)));
  const Floats scale = make_power_of_two(e.biased_exponent);
  return math::fma(e.fraction, scale, scale - Floats(1.0F));
}

inline double sigmoid(double x) {
  const double e = std::exp(-std::abs(x));
  return (x < 0 ? e : 1) / (1 + e);
}
/// Results below 1e-38 become 0, because the power of two overflows to infinity.
[[gnu::always_inline]] inline Floats sigmoid(Floats x) {
  const Floats one(1.0F);
  const Exponential e = split_exp(clamp_max(clamp_min(-x, Floats(-20.0F)), Floats(89.0F)));
  return divide(one, math::fma(e.fraction + one, make_power_of_two(e.biased_exponent), one));
}

// tanh and erf are rational approximations, which reach 1 before |x| reaches the bound that it is clamped to.

inline double tanh(double x) { return std::tanh(x); }
[[gnu::always_inline]] inline Floats tanh(Floats x) {
  const Floats a = clamp_max(math::abs(x), Floats(10.0F));
  const Floats s = a * a;
  const Floats p = evaluate_polynomial(s, 1.46477657e-8F, 2.15081616e-5F, 3.54914951e-3F, 0.134258541F, 1.0F);
  const Floats q = evaluate_polynomial(s, 8.29491362e-7F, 3.37391791e-4F, 2.60798755e-2F, 0.467591789F, 1.0F);
  return copy_sign(clamp_max(divide(a * p, q), Floats(1.0F)), x);
}

inline double erf(double x) { return std::erf(x); }
[[gnu::always_inline]] inline Floats erf(Floats x) {
  const Floats a = clamp_max(math::abs(x), Floats(4.3F));
  const Floats s = a * a;
  const Floats p =
      evaluate_polynomial(s, 2.15097713e-6F, 2.86508299e-4F, 3.61516465e-3F, 5.23109834e-2F, 0.186252032F, 1.12837915F);
  const Floats q =
      evaluate_polynomial(s, 3.92128747e-5F, 1.13511778e-3F, 1.46674458e-2F, 0.112492906F, 0.498394521F, 1.0F);
  return copy_sign(clamp_max(divide(a * p, q), Floats(1.0F)), x);
}

/// Returns ln erfc z for `z` >= 0. Above 4.2, where erfc is below 3e-9, the result decreases but is not accurate.
[[gnu::always_inline]] inline Floats log_erfc(Floats z) {
  const Floats high =
      evaluate_polynomial(z, -9.1528366e-7F, 1.7866127e-5F, -1.50079968e-4F, 6.95980457e-4F, -1.73531045e-3F);
  const Floats low = evaluate_polynomial(z, 2.01405926e-4F, 1.91401678e-2F, -0.102775991F, -0.636619467F, -1.12837917F);
  return z * math::fma(z * z * (z * z) * z, high, low);
}

/// Returns the standard normal distribution function at `x`, without the cancellation of 1 + erf in its lower tail.
inline double normal_cdf(double x) { return 0.5 * std::erfc(x * -0.7071067811865476); }
[[gnu::always_inline]] inline Floats normal_cdf(Floats x) {
  const Floats tail =
      exp_nonpositive(log_erfc(clamp_max(math::abs(x), Floats(20.0F)) * Floats(0.707106781F))) * Floats(0.5F);
  return math::select(x < Floats(0.0F), tail, Floats(1.0F) - tail);
}

/// Returns ln(1 + x) for `x` in [-0.5, 1].
inline double log1p_small(double x) { return std::log1p(x); }
[[gnu::always_inline]] inline Floats log1p_small(Floats x) {
  const Floats s = divide(x, x + Floats(2.0F));
  return s * evaluate_polynomial(s * s, 0.280248794F, 0.27999063F, 0.400217033F, 0.666664131F, 2.0F);
}

inline double log(double x) { return std::log(x); }
[[gnu::always_inline]] inline Floats log(Floats x) {
  const auto is_tiny = x < Floats(0x1p-126F);
  const Int32s bits = xs::bitwise_cast<std::int32_t>(math::abs(math::select(is_tiny, x * Floats(0x1p24F), x)));
  const Int32s exponent = (bits - Int32s(0x3F3504F3)) >> 23;  // leaves a mantissa in [sqrt(1/2), sqrt(2))
  const Floats mantissa = xs::bitwise_cast<float>(bits - (exponent << 23));
  const Floats k = xs::to_float(exponent) - math::select(is_tiny, Floats(24.0F), Floats(0.0F));
  const Floats finite = math::fma(k, Floats(0.693147181F), log1p_small(mantissa - Floats(1.0F)));
  const auto from_bits = [](std::uint32_t word) { return std::bit_cast<float>(word); };
  const Floats special = math::select(x < Floats(0.0F), Floats(from_bits(0x7FC00000U)),
                                      math::select(is_tiny, Floats(from_bits(0xFF800000U)), x));
  return propagate_nan(math::select((x > Floats(0.0F)) & (x <= Floats(0x1.fffffep127F)), finite, special), x);
}

/// Returns cos x if `Cosine` is true, and otherwise sin x.
template <bool Cosine>
double sin_or_cos(double x) {
  return Cosine ? std::cos(x) : std::sin(x);
}
template <bool Cosine>
[[gnu::always_inline]] inline Floats sin_or_cos(Floats x) {
  if (xs::any(math::abs(x) > Floats(4096.0F))) [[unlikely]] {  // The range reduction below would be inexact.
    float values[lanes<float>];
    store(values, x);
    for (float& value : values) value = Cosine ? std::cos(value) : std::sin(value);
    return load(values);
  }
  const Floats phase(Cosine ? 0.5F : 0.0F);
  const Int32s half_turns = xs::nearbyint_as_int(math::fma(x, Floats(0.318309886F), phase));
  const Floats k = xs::to_float(half_turns) - phase;
  Floats r = math::fma(k, Floats(-0x1.92p1F), x);
  r = math::fma(k, Floats(-0x1.f8p-11F), r);
  r = math::fma(k, Floats(-0x1.aa4p-18F), r);
  r = math::fma(k, Floats(1.7411032e-9F), r);
  const Floats square = r * r;
  const Floats tail = evaluate_polynomial(square, 2.60401505e-6F, -1.98088437e-4F, 8.3330565e-3F, -0.166666592F);
  return math::fma(r * square, tail, r) ^ xs::bitwise_cast<float>(half_turns << 31);
}

/// Returns the angle, in [0, pi], of the point (x, |y|).
inline double abs_atan2(double y, double x) { return std::atan2(std::abs(y), x); }
[[gnu::always_inline]] inline Floats abs_atan2(Floats y, Floats x) {
  const Floats abs_y = math::abs(y);
  const Floats abs_x = math::abs(x);
  const auto is_steep = abs_y > abs_x;
  const Floats z = divide(math::select(is_steep, abs_x, abs_y), math::select(is_steep, abs_y, abs_x));
  const Floats s = z * z;
  const Floats tail = evaluate_polynomial(s, 2.92055959e-3F, -1.63674377e-2F, 4.32111301e-2F, -7.55215814e-2F,
                                          0.106659811F, -0.1421105F, 0.199937723F, -0.333331527F);
  const Floats reduced_angle = math::fma(z * s, tail, z);
  const Floats acute_angle = math::select(is_steep, Floats(1.57079633F) - reduced_angle, reduced_angle);
  return math::select(x < Floats(0.0F), Floats(3.14159265F) - acute_angle, acute_angle);
}

}  // namespace math
