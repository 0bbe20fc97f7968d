#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

namespace onnxhl {

/// The encoding of infinity and NaN in a floating-point format.
enum class FloatSpecials : std::uint8_t {
  ieee,               ///< The maximum exponent encodes infinity and NaN.
  nan_all_ones,       ///< There is no infinity, and the all-ones magnitude encodes NaN.
  nan_negative_zero,  ///< There is no infinity, and the bit pattern of negative zero encodes NaN.
  none,
};

/// A floating-point storage type of 16 bits or fewer. Arithmetic converts it to float.
/// The conversions use integer operations, so -ffast-math does not change them.
template <int ExponentBits, int MantissaBits, int Bias, FloatSpecials Specials>
struct SmallFloat {
  using Bits = std::conditional_t<(ExponentBits + MantissaBits > 7), std::uint16_t, std::uint8_t>;
  Bits bits;

  SmallFloat() = default;
  template <class Number>
    requires std::is_arithmetic_v<Number>
  constexpr SmallFloat(Number value) : bits(encode(static_cast<double>(value), false)) {}

  static constexpr SmallFloat from_bits(Bits pattern) { return std::bit_cast<SmallFloat>(pattern); }
  /// Rounds `value` like the constructor, but saturates to the largest finite value on overflow.
  static constexpr SmallFloat from_saturated(double value) { return from_bits(encode(value, true)); }

  constexpr operator float() const {
    const std::uint32_t magnitude = bits & (sign_bit - 1);
    const std::uint32_t sign = (bits & sign_bit) != 0 ? 0x80000000U : 0U;
    if (Specials == FloatSpecials::nan_negative_zero && bits == sign_bit) return std::bit_cast<float>(0x7FC00000U);
    if (magnitude > max_finite_bits) {
      const bool is_infinity = Specials == FloatSpecials::ieee && magnitude == max_finite_bits + 1;
      return std::bit_cast<float>(sign | (is_infinity ? 0x7F800000U : 0x7FC00000U));
    }
    const std::uint32_t shifted = magnitude << (23 - MantissaBits);
    if constexpr (Bias == 127) {
      return std::bit_cast<float>(sign | shifted);
    } else {
      if ((magnitude >> MantissaBits) != 0) return std::bit_cast<float>(sign | (shifted + ((127U - Bias) << 23U)));
      const float unit = std::bit_cast<float>((128U - Bias - MantissaBits) << 23U);
      return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * unit));
    }
  }

 private:
  static constexpr std::uint32_t sign_bit = 1U << (ExponentBits + MantissaBits);
  static constexpr std::uint32_t max_finite_bits = Specials == FloatSpecials::ieee ? sign_bit - 1 - (1U << MantissaBits)
                                                   : Specials == FloatSpecials::nan_all_ones ? sign_bit - 2
                                                                                             : sign_bit - 1;

  static constexpr std::uint32_t make_nan_bits(std::uint32_t sign) {
    if (Specials == FloatSpecials::ieee) return sign | (max_finite_bits + 1) | (1U << (MantissaBits - 1));
    return Specials == FloatSpecials::nan_all_ones ? sign | (sign_bit - 1) : sign_bit;
  }

  /// Rounds to nearest, ties to even.
  static constexpr Bits encode(double value, bool saturate) {
    const auto double_bits = std::bit_cast<std::uint64_t>(value);
    const std::uint32_t sign = (double_bits >> 63U) != 0 ? sign_bit : 0U;
    const std::uint64_t magnitude = double_bits & ~(1ULL << 63U);
    if (magnitude > 0x7FF0000000000000ULL) return static_cast<Bits>(make_nan_bits(sign));

    const int exponent = static_cast<int>(magnitude >> 52U) - 1023 + Bias;
    const std::uint64_t significand = (magnitude & ((1ULL << 52U) - 1)) | (1ULL << 52U);
    const int dropped_bit_count = std::min(52 - MantissaBits + std::max(1 - exponent, 0), 63);
    const std::uint64_t odd = (significand >> dropped_bit_count) & 1U;
    const std::uint64_t rounded = ((significand + (1ULL << (dropped_bit_count - 1)) - 1 + odd) >> dropped_bit_count) +
                                  (static_cast<std::uint64_t>(std::max(exponent - 1, 0)) << MantissaBits);
    if (rounded > max_finite_bits) {
      if (saturate || Specials == FloatSpecials::none) return static_cast<Bits>(sign | max_finite_bits);
      return static_cast<Bits>(Specials == FloatSpecials::ieee ? sign | (max_finite_bits + 1) : make_nan_bits(sign));
    }
    if (Specials == FloatSpecials::nan_negative_zero && rounded == 0) return 0;
    return static_cast<Bits>(sign | rounded);
  }
};

using Float16 = SmallFloat<5, 10, 15, FloatSpecials::ieee>;
using BFloat16 = SmallFloat<8, 7, 127, FloatSpecials::ieee>;
using Float8E4M3FN = SmallFloat<4, 3, 7, FloatSpecials::nan_all_ones>;
using Float8E4M3FNUZ = SmallFloat<4, 3, 8, FloatSpecials::nan_negative_zero>;
using Float8E5M2 = SmallFloat<5, 2, 15, FloatSpecials::ieee>;
using Float8E5M2FNUZ = SmallFloat<5, 2, 16, FloatSpecials::nan_negative_zero>;
using Float4E2M1 = SmallFloat<2, 1, 1, FloatSpecials::none>;

/// A power of two, 2^(bits - 127); 255 is NaN. Cast chooses how values round to it.
struct Float8E8M0 {
  std::uint8_t bits;

  constexpr operator float() const {
    const std::uint32_t half_mantissa = bits == 0 || bits == 255 ? 0x00400000U : 0U;
    return std::bit_cast<float>((std::uint32_t{bits} << 23U) | half_mantissa);
  }
};

}  // namespace onnxhl
