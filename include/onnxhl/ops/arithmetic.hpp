#pragma once

#include "onnxhl/kernels/elementwise/vector_loop.hpp"
#include "onnxhl/ops/detail/elementwise/typed_functions.hpp"

namespace onnxhl::ops {

struct Add : detail::LegacyBroadcast {
  static constexpr Signature signature = detail::make_binary_signature("Add", types::numbers);
  static constexpr detail::Pointwise pointwise{};
  template <class T>
  using Compute = detail::wrapping_t<T>;
};

struct Sub : detail::LegacyBroadcast {
  static constexpr Signature signature = detail::make_binary_signature("Sub", types::numbers);
  static constexpr detail::Pointwise pointwise{};
  template <class T>
  using Compute = detail::wrapping_t<T>;
};

struct Mul : detail::LegacyBroadcast {
  static constexpr Signature signature = detail::make_binary_signature("Mul", types::numbers);
  static constexpr detail::Pointwise pointwise{};
  template <class T>
  using Compute = detail::wrapping_t<T>;
};

struct Div : detail::LegacyBroadcast {
  static constexpr Signature signature = detail::make_binary_signature("Div", types::numbers);
  static constexpr detail::Pointwise pointwise{.cost = 6};
};

struct Neg {
  static constexpr Signature signature = detail::make_unary_signature("Neg", types::floats | types::signed_integers);
  static constexpr detail::Pointwise pointwise{};
  template <class T>
  using Compute = detail::wrapping_t<T>;
};

struct Abs {
  static constexpr Signature signature = detail::make_unary_signature("Abs", types::numbers);
  static constexpr detail::Pointwise pointwise{};
};

struct Sign {
  static constexpr Signature signature = detail::make_unary_signature("Sign", types::numbers, 9);
  static constexpr detail::Pointwise pointwise{};
};

struct Reciprocal {
  static constexpr Signature signature = detail::make_unary_signature("Reciprocal", types::floats);
  static constexpr detail::Pointwise pointwise{.cost = 6};
};

struct Sqrt {
  static constexpr Signature signature = detail::make_unary_signature("Sqrt", types::floats);
  static constexpr detail::Pointwise pointwise{.cost = 6};
};

struct Floor {
  static constexpr Signature signature = detail::make_unary_signature("Floor", types::floats);
  static constexpr detail::Pointwise pointwise{};
};

struct Ceil {
  static constexpr Signature signature = detail::make_unary_signature("Ceil", types::floats);
  static constexpr detail::Pointwise pointwise{};
};

struct Round {
  static constexpr Signature signature = detail::make_unary_signature("Round", types::floats, 11);
  static constexpr detail::Pointwise pointwise{};
};

/// The number in `round(x, 2)` could be mistaken for a count of decimal digits.
template <>
inline constexpr bool detail::is_thread_count_ambiguous<Round> = true;

/// Returns a + b. Integers wrap around. This is a function, because any local variable named `add` would shadow a
/// function object.
template <class A, class B>
  requires detail::CompatibleOperands<Add, A, B>
Array<detail::common_element_t<A, B>> add(const A& a, const B& b, const ThreadPool& threads = {}) {
  return detail::Binary<Add>{}(a, b, threads);
}
inline constexpr detail::BinaryInto<Add> add_into;
/// Returns a - b. Integers wrap around.
inline constexpr detail::Binary<Sub> sub;
inline constexpr detail::BinaryInto<Sub> sub_into;
/// Returns a * b. Integers wrap around.
inline constexpr detail::Binary<Mul> mul;
inline constexpr detail::BinaryInto<Mul> mul_into;
/// Returns a / b. Integer division truncates towards zero, and throws if b is zero.
inline constexpr detail::Binary<Div> div;
inline constexpr detail::BinaryInto<Div> div_into;
/// Returns -x.
inline constexpr detail::Unary<Neg> neg;
inline constexpr detail::UnaryInto<Neg> neg_into;
/// Returns |x|.
inline constexpr detail::Unary<Abs> abs;
inline constexpr detail::UnaryInto<Abs> abs_into;
/// Returns the sign of x as -1, 0 or 1.
inline constexpr detail::Unary<Sign> sign;
inline constexpr detail::UnaryInto<Sign> sign_into;
/// Returns 1 / x.
inline constexpr detail::Unary<Reciprocal> reciprocal;
inline constexpr detail::UnaryInto<Reciprocal> reciprocal_into;
/// Returns the square root of x.
inline constexpr detail::Unary<Sqrt> sqrt;
inline constexpr detail::UnaryInto<Sqrt> sqrt_into;
/// Returns the largest integer that is not greater than x.
inline constexpr detail::Unary<Floor> floor;
inline constexpr detail::UnaryInto<Floor> floor_into;
/// Returns the smallest integer that is not less than x.
inline constexpr detail::Unary<Ceil> ceil;
inline constexpr detail::UnaryInto<Ceil> ceil_into;
/// Rounds x to the nearest integer, with ties to even.
inline constexpr detail::Unary<Round> round;
inline constexpr detail::UnaryInto<Round> round_into;

}  // namespace onnxhl::ops

#define ONNXHL_SIMD_BODY "onnxhl/ops/arithmetic.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
