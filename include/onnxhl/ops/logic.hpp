#pragma once

#include "onnxhl/ops/detail/elementwise/typed_functions.hpp"

namespace onnxhl::ops {

struct BitwiseAnd {
  static constexpr Signature signature = detail::make_binary_signature("BitwiseAnd", types::integers, 18);
  static constexpr detail::Pointwise pointwise{};
  template <class T>
  using Compute = detail::wrapping_t<T>;

  template <class T>
  T operator()(T a, T b) const {
    return static_cast<T>(a & b);
  }
};

struct BitwiseOr {
  static constexpr Signature signature = detail::make_binary_signature("BitwiseOr", types::integers, 18);
  static constexpr detail::Pointwise pointwise{};
  template <class T>
  using Compute = detail::wrapping_t<T>;

  template <class T>
  T operator()(T a, T b) const {
    return static_cast<T>(a | b);
  }
};

struct BitwiseXor {
  static constexpr Signature signature = detail::make_binary_signature("BitwiseXor", types::integers, 18);
  static constexpr detail::Pointwise pointwise{};
  template <class T>
  using Compute = detail::wrapping_t<T>;

  template <class T>
  T operator()(T a, T b) const {
    return static_cast<T>(a ^ b);
  }
};

struct BitwiseNot {
  static constexpr Signature signature = detail::make_unary_signature("BitwiseNot", types::integers, 18);
  static constexpr detail::Pointwise pointwise{};
  template <class T>
  using Compute = detail::wrapping_t<T>;

  template <class T>
  T operator()(T x) const {
    return static_cast<T>(~x);
  }
};

struct BitShift {
  static constexpr Signature signature = detail::make_binary_signature("BitShift", types::unsigned_integers, 11);
  static constexpr detail::Pointwise pointwise{};
  template <class T>
  using Compute = T;
  enum class Direction : std::uint8_t { left, right };
  Direction direction = Direction::left;

  void read(NodeReader& node) {
    require(node.has("direction"), "attribute 'direction' is required");
    direction = node.choice("direction", {"LEFT", "RIGHT"}, direction);
  }

  template <class T>
  T operator()(T x, T bit_count) const {
    if (bit_count >= 8 * sizeof(T)) return 0;
    return static_cast<T>(direction == Direction::left ? (1U * x) << bit_count : x >> bit_count);
  }
};

struct And : detail::LegacyBroadcast {
  static constexpr Signature signature = detail::make_binary_signature("And", DType::boolean);
  static constexpr detail::Pointwise pointwise{};

  template <class T>
  T operator()(T a, T b) const {
    return BitwiseAnd{}(a, b);
  }
};

struct Or : detail::LegacyBroadcast {
  static constexpr Signature signature = detail::make_binary_signature("Or", DType::boolean);
  static constexpr detail::Pointwise pointwise{};

  template <class T>
  T operator()(T a, T b) const {
    return BitwiseOr{}(a, b);
  }
};

struct Xor : detail::LegacyBroadcast {
  static constexpr Signature signature = detail::make_binary_signature("Xor", DType::boolean);
  static constexpr detail::Pointwise pointwise{};

  template <class T>
  T operator()(T a, T b) const {
    return BitwiseXor{}(a, b);
  }
};

struct Not {
  static constexpr Signature signature = detail::make_unary_signature("Not", DType::boolean);
  static constexpr detail::Pointwise pointwise{};

  template <class T>
  T operator()(T x) const {
    return x == 0;
  }
};

/// Returns a & b.
inline constexpr detail::Binary<BitwiseAnd> bitwise_and;
inline constexpr detail::BinaryInto<BitwiseAnd> bitwise_and_into;
/// Returns a | b.
inline constexpr detail::Binary<BitwiseOr> bitwise_or;
inline constexpr detail::BinaryInto<BitwiseOr> bitwise_or_into;
/// Returns a ^ b.
inline constexpr detail::Binary<BitwiseXor> bitwise_xor;
inline constexpr detail::BinaryInto<BitwiseXor> bitwise_xor_into;
/// Shifts a by b bits. A shift by the bit width or more returns 0.
inline constexpr detail::Binary<BitShift> bit_shift;
inline constexpr detail::BinaryInto<BitShift> bit_shift_into;
/// Returns true where both a and b are true.
inline constexpr detail::Binary<And> logical_and;
inline constexpr detail::BinaryInto<And> logical_and_into;
/// Returns true where a or b is true.
inline constexpr detail::Binary<Or> logical_or;
inline constexpr detail::BinaryInto<Or> logical_or_into;
/// Returns true where exactly one of a and b is true.
inline constexpr detail::Binary<Xor> logical_xor;
inline constexpr detail::BinaryInto<Xor> logical_xor_into;
/// Returns ~x.
inline constexpr detail::Unary<BitwiseNot> bitwise_not;
inline constexpr detail::UnaryInto<BitwiseNot> bitwise_not_into;
/// Returns !x.
inline constexpr detail::Unary<Not> logical_not;
inline constexpr detail::UnaryInto<Not> logical_not_into;

}  // namespace onnxhl::ops
