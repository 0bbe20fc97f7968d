#pragma once

// These functions classify floats by their bit patterns, so that -ffast-math cannot remove the tests.

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace onnxhl {

template <std::floating_point T>
using float_bits_t = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

/// Returns the bits of |x|. As integers they are ordered like the magnitudes, with NaN above infinity.
template <std::floating_point T>
constexpr float_bits_t<T> get_magnitude_bits(T x) {
  return std::bit_cast<float_bits_t<T>>(x) & std::numeric_limits<float_bits_t<T>>::max();
}

template <std::floating_point T>
inline constexpr auto infinity_bits = static_cast<float_bits_t<T>>(sizeof(T) == 4 ? 0xFFLL << 23 : 0x7FFLL << 52);

/// Returns negative infinity for a floating-point T, and otherwise the minimum of T.
template <class T>
constexpr T get_min_value() {
  if constexpr (std::floating_point<T>) {
    return std::bit_cast<T>(infinity_bits<T> | std::numeric_limits<float_bits_t<T>>::min());
  } else {
    return std::numeric_limits<T>::min();
  }
}

template <class T>
  requires std::is_arithmetic_v<T>
constexpr bool is_nan([[maybe_unused]] T x) {
  if constexpr (std::floating_point<T>) {
    return get_magnitude_bits(x) > infinity_bits<T>;
  } else {
    return false;
  }
}

template <std::floating_point T>
constexpr bool is_infinite(T x) {
  return get_magnitude_bits(x) == infinity_bits<T>;
}

}  // namespace onnxhl
