#pragma once

#include <cmath>

#include "onnxhl/kernels/elementwise/vector_loop.hpp"
#include "onnxhl/ops/detail/elementwise/typed_functions.hpp"

namespace onnxhl::ops {

struct Exp {
  static constexpr Signature signature = detail::make_unary_signature("Exp", types::floats);
  static constexpr detail::Pointwise pointwise{.cost = 12};
};

struct Log {
  static constexpr Signature signature = detail::make_unary_signature("Log", types::floats);
  static constexpr detail::Pointwise pointwise{.cost = 12};
};

struct Sin {
  static constexpr Signature signature = detail::make_unary_signature("Sin", types::floats, 7);
  static constexpr detail::Pointwise pointwise{.cost = 12};
};

struct Cos {
  static constexpr Signature signature = detail::make_unary_signature("Cos", types::floats, 7);
  static constexpr detail::Pointwise pointwise{.cost = 12};
};

struct Tanh {
  static constexpr Signature signature = detail::make_unary_signature("Tanh", types::floats);
  static constexpr detail::Pointwise pointwise{.cost = 12};
};

struct Erf {
  static constexpr Signature signature = detail::make_unary_signature("Erf", types::numbers, 9);
  static constexpr detail::Pointwise pointwise{.cost = 16};
  template <class T>
  using Compute = std::conditional_t<std::integral<T>, double, arithmetic_t<T>>;
};

struct Tan {
  static constexpr Signature signature = detail::make_unary_signature("Tan", types::floats, 7);
  static constexpr detail::Pointwise pointwise{.cost = 200};

  template <class T>
  T operator()(T x) const {
    return std::tan(x);
  }
};

struct Asin {
  static constexpr Signature signature = detail::make_unary_signature("Asin", types::floats, 7);
  static constexpr detail::Pointwise pointwise{.cost = 20};
};

struct Acos {
  static constexpr Signature signature = detail::make_unary_signature("Acos", types::floats, 7);
  static constexpr detail::Pointwise pointwise{.cost = 20};
};

struct Atan {
  static constexpr Signature signature = detail::make_unary_signature("Atan", types::floats, 7);
  static constexpr detail::Pointwise pointwise{.cost = 20};
};

struct Sinh {
  static constexpr Signature signature = detail::make_unary_signature("Sinh", types::floats, 9);
  static constexpr detail::Pointwise pointwise{.cost = 200};

  template <class T>
  T operator()(T x) const {
    return std::sinh(x);
  }
};

struct Cosh {
  static constexpr Signature signature = detail::make_unary_signature("Cosh", types::floats, 9);
  static constexpr detail::Pointwise pointwise{.cost = 200};

  template <class T>
  T operator()(T x) const {
    return std::cosh(x);
  }
};

struct Asinh {
  static constexpr Signature signature = detail::make_unary_signature("Asinh", types::floats, 9);
  static constexpr detail::Pointwise pointwise{.cost = 200};

  template <class T>
  T operator()(T x) const {
    return std::asinh(x);
  }
};

struct Acosh {
  static constexpr Signature signature = detail::make_unary_signature("Acosh", types::floats, 9);
  static constexpr detail::Pointwise pointwise{.cost = 200};

  template <class T>
  T operator()(T x) const {
    return std::acosh(x);
  }
};

struct Atanh {
  static constexpr Signature signature = detail::make_unary_signature("Atanh", types::floats, 9);
  static constexpr detail::Pointwise pointwise{.cost = 200};

  template <class T>
  T operator()(T x) const {
    return std::atanh(x);
  }
};

/// The number in `log(x, 2)` could be mistaken for a base.
template <>
inline constexpr bool detail::is_thread_count_ambiguous<Log> = true;

/// Returns e^x.
inline constexpr detail::Unary<Exp> exp;
inline constexpr detail::UnaryInto<Exp> exp_into;
/// Returns the natural logarithm of x.
inline constexpr detail::Unary<Log> log;
inline constexpr detail::UnaryInto<Log> log_into;
/// Returns the sine of x.
inline constexpr detail::Unary<Sin> sin;
inline constexpr detail::UnaryInto<Sin> sin_into;
/// Returns the cosine of x.
inline constexpr detail::Unary<Cos> cos;
inline constexpr detail::UnaryInto<Cos> cos_into;
/// Returns the hyperbolic tangent of x.
inline constexpr detail::Unary<Tanh> tanh;
inline constexpr detail::UnaryInto<Tanh> tanh_into;
/// Returns the error function of x.
inline constexpr detail::Unary<Erf> erf;
inline constexpr detail::UnaryInto<Erf> erf_into;
/// Returns the tangent of x.
inline constexpr detail::Unary<Tan> tan;
inline constexpr detail::UnaryInto<Tan> tan_into;
/// Returns the inverse sine of x.
inline constexpr detail::Unary<Asin> asin;
inline constexpr detail::UnaryInto<Asin> asin_into;
/// Returns the inverse cosine of x.
inline constexpr detail::Unary<Acos> acos;
inline constexpr detail::UnaryInto<Acos> acos_into;
/// Returns the inverse tangent of x.
inline constexpr detail::Unary<Atan> atan;
inline constexpr detail::UnaryInto<Atan> atan_into;
/// Returns the hyperbolic sine of x.
inline constexpr detail::Unary<Sinh> sinh;
inline constexpr detail::UnaryInto<Sinh> sinh_into;
/// Returns the hyperbolic cosine of x.
inline constexpr detail::Unary<Cosh> cosh;
inline constexpr detail::UnaryInto<Cosh> cosh_into;
/// Returns the inverse hyperbolic sine of x.
inline constexpr detail::Unary<Asinh> asinh;
inline constexpr detail::UnaryInto<Asinh> asinh_into;
/// Returns the inverse hyperbolic cosine of x.
inline constexpr detail::Unary<Acosh> acosh;
inline constexpr detail::UnaryInto<Acosh> acosh_into;
/// Returns the inverse hyperbolic tangent of x.
inline constexpr detail::Unary<Atanh> atanh;
inline constexpr detail::UnaryInto<Atanh> atanh_into;

}  // namespace onnxhl::ops

#define ONNXHL_SIMD_BODY "onnxhl/ops/elementary.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
