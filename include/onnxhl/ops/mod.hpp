#pragma once

#include <cmath>
#include <cstdint>
#include <utility>

#include "onnxhl/ops/detail/elementwise/typed_functions.hpp"

namespace onnxhl::ops {

struct Mod {
  static constexpr Signature signature = detail::make_binary_signature("Mod", types::numbers, 10);
  static constexpr detail::Pointwise pointwise{.cost = 100};
  /// If true, the result has the sign of the dividend, as in C. Otherwise it has that of the divisor, as in Python.
  bool fmod = false;

  void read(NodeReader& node) { fmod = node.flag("fmod"); }

  template <class T>
  T operator()(T a, T b) const {
    T remainder = 0;
    if constexpr (std::integral<T>) {
      require(b != 0, "integer division by zero: B contains 0, but must be nonzero");
      // The minimum value % -1 would trap.
      if (!std::cmp_equal(b, -1)) remainder = static_cast<T>(a % b);
    } else {
      remainder = compute_remainder(a, b);
      if (!fmod && remainder == 0) return std::copysign(remainder, b);
    }
    if constexpr (std::is_signed_v<T>) {
      if (!fmod && remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
    }
    return remainder;
  }

 private:
  static double compute_remainder(double a, double b) { return std::fmod(a, b); }

  /// If the quotient has at most 24 bits, float64 arithmetic gives the result of std::fmod, and is much faster.
  static float compute_remainder(float a, float b) {
    const double quotient = double{a} / b;
    if (is_infinite(b) || get_magnitude_bits(quotient) >= get_magnitude_bits(0x1p24)) return std::fmod(a, b);
    return std::copysign(static_cast<float>(a - static_cast<std::int32_t>(quotient) * double{b}), a);
  }
};

/// Computes the remainder of a / b. Integer division by zero is an error.
inline constexpr detail::Binary<Mod> mod;
inline constexpr detail::BinaryInto<Mod> mod_into;

}  // namespace onnxhl::ops
