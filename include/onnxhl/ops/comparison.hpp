#pragma once

#include <limits>

#include "onnxhl/core/numeric/float_bits.hpp"
#include "onnxhl/ops/detail/elementwise/typed_functions.hpp"

namespace onnxhl::ops {

struct Equal : detail::LegacyBroadcast {
  static constexpr Signature signature =
      detail::make_binary_signature("Equal", types::numbers | DType::boolean | DType::string);
  static constexpr detail::Pointwise pointwise{.is_predicate = true};
  template <class T>
  using Compute = std::conditional_t<std::same_as<T, bool>, std::uint8_t, detail::wrapping_t<T>>;

  template <class T>
  bool operator()(const T& a, const T& b) const {
    return a == b;
  }
};

struct Less : detail::LegacyBroadcast {
  static constexpr Signature signature = detail::make_binary_signature("Less", types::numbers);
  static constexpr detail::Pointwise pointwise{.is_predicate = true};

  template <class T>
  bool operator()(T a, T b) const {
    return a < b;
  }
};

struct LessOrEqual {
  static constexpr Signature signature = detail::make_binary_signature("LessOrEqual", types::numbers, 12);
  static constexpr detail::Pointwise pointwise{.is_predicate = true};

  template <class T>
  bool operator()(T a, T b) const {
    return a <= b;
  }
};

struct Greater : detail::LegacyBroadcast {
  static constexpr Signature signature = detail::make_binary_signature("Greater", types::numbers);
  static constexpr detail::Pointwise pointwise{.is_predicate = true};

  template <class T>
  bool operator()(T a, T b) const {
    return a > b;
  }
};

struct GreaterOrEqual {
  static constexpr Signature signature = detail::make_binary_signature("GreaterOrEqual", types::numbers, 12);
  static constexpr detail::Pointwise pointwise{.is_predicate = true};

  template <class T>
  bool operator()(T a, T b) const {
    return a >= b;
  }
};

struct IsNaN {
  static constexpr Signature signature = detail::make_unary_signature("IsNaN", types::floats | types::float8s, 9);
  static constexpr detail::Pointwise pointwise{.is_predicate = true};

  template <class T>
  bool operator()(T x) const {
    return is_nan(x);
  }
};

struct IsInf {
  static constexpr Signature signature = detail::make_unary_signature("IsInf", types::floats | types::float8s, 10);
  static constexpr detail::Pointwise pointwise{.is_predicate = true};
  bool detect_negative = true;
  bool detect_positive = true;

  void read(NodeReader& node) {
    detect_negative = node.flag("detect_negative", detect_negative);
    detect_positive = node.flag("detect_positive", detect_positive);
  }

  template <class T>
  bool operator()(T x) const {
    // All option values use one mask and one comparison, so that the loop vectorises.
    using Bits = float_bits_t<T>;
    const Bits negative = -Bits{detect_negative};
    const Bits positive = -Bits{detect_positive};
    const Bits sign_bit = std::numeric_limits<Bits>::min();
    const Bits mask = (negative | positive) & ~(negative & positive & sign_bit);
    return (std::bit_cast<Bits>(x) & mask) == (infinity_bits<T> | (~positive & sign_bit));
  }
};

/// Returns a == b.
inline constexpr detail::Binary<Equal> equal;
inline constexpr detail::BinaryInto<Equal> equal_into;
/// Returns a < b.
inline constexpr detail::Binary<Less> less;
inline constexpr detail::BinaryInto<Less> less_into;
/// Returns a <= b.
inline constexpr detail::Binary<LessOrEqual> less_or_equal;
inline constexpr detail::BinaryInto<LessOrEqual> less_or_equal_into;
/// Returns a > b.
inline constexpr detail::Binary<Greater> greater;
inline constexpr detail::BinaryInto<Greater> greater_into;
/// Returns a >= b.
inline constexpr detail::Binary<GreaterOrEqual> greater_or_equal;
inline constexpr detail::BinaryInto<GreaterOrEqual> greater_or_equal_into;
/// Returns true where x is NaN, even under -ffast-math.
inline constexpr detail::Unary<IsNaN> isnan;
inline constexpr detail::UnaryInto<IsNaN> isnan_into;
/// Returns true where x is an infinity with a sign that `detect_negative` or `detect_positive` selects.
inline constexpr detail::Unary<IsInf> isinf;
inline constexpr detail::UnaryInto<IsInf> isinf_into;

}  // namespace onnxhl::ops
