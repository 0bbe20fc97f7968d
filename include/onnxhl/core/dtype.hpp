#pragma once

#include <array>
#include <bit>
#include <complex>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "onnxhl/core/error.hpp"
#include "onnxhl/core/numeric/small_float.hpp"
#include "onnxhl/core/numeric/small_int.hpp"

namespace onnxhl {

/// Element types, numbered as in ONNX's TensorProto.DataType.
// clang-format off
enum class DType : std::uint8_t {
  undefined, float32, uint8, int8, uint16, int16, int32, int64, string, boolean, float16, float64, uint32, uint64,
  complex64, complex128, bfloat16, float8e4m3fn, float8e4m3fnuz, float8e5m2, float8e5m2fnuz, uint4, int4,
  float4e2m1, float8e8m0, uint2, int2,
};

namespace detail {

using ElementTypes = std::tuple<
  std::nullptr_t, float, std::uint8_t, std::int8_t, std::uint16_t, std::int16_t, std::int32_t, std::int64_t,
  std::string, bool, Float16, double, std::uint32_t, std::uint64_t, std::complex<float>, std::complex<double>,
  BFloat16, Float8E4M3FN, Float8E4M3FNUZ, Float8E5M2, Float8E5M2FNUZ, UInt4, Int4, Float4E2M1, Float8E8M0, UInt2,
  Int2>;

inline constexpr std::string_view dtype_names[] = {
  "undefined", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool", "float16",
  "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16", "float8e4m3fn", "float8e4m3fnuz",
  "float8e5m2", "float8e5m2fnuz", "uint4", "int4", "float4e2m1", "float8e8m0", "uint2", "int2"};
// clang-format on

// long and long long are distinct types of one width, so integers match by width and sign.
template <class A, class B>
concept SameInteger = std::integral<A> && std::integral<B> && !std::same_as<A, bool> && !std::same_as<B, bool> &&
                      sizeof(A) == sizeof(B) && std::is_signed_v<A> == std::is_signed_v<B>;

template <class T, class... Types>
constexpr DType find_dtype(std::tuple<Types...>* /*list*/) {
  constexpr bool matches[] = {(std::same_as<T, Types> || SameInteger<T, Types>)...};
  for (std::size_t i = 0; i < sizeof...(Types); ++i) {
    if (matches[i]) return static_cast<DType>(i);
  }
  return DType::undefined;
}

template <class... Types>
constexpr std::array<std::uint8_t, sizeof...(Types)> make_size_table(std::tuple<Types...>* /*list*/) {
  return {sizeof(Types)...};
}
// The name is qualified, because argument-dependent lookup would instantiate the tuple.
inline constexpr auto dtype_sizes = detail::make_size_table(static_cast<ElementTypes*>(nullptr));

}  // namespace detail

inline constexpr std::size_t dtype_count = std::tuple_size_v<detail::ElementTypes>;

template <DType D>
using type_of = std::tuple_element_t<static_cast<std::size_t>(D), detail::ElementTypes>;

template <class T>
inline constexpr DType dtype_of = detail::find_dtype<std::remove_cv_t<T>>(static_cast<detail::ElementTypes*>(nullptr));

constexpr std::string_view get_name(DType dtype) { return detail::dtype_names[static_cast<std::size_t>(dtype)]; }
/// Returns the size in bytes of one element of `dtype` in a tensor.
constexpr std::int64_t get_element_bytes(DType dtype) { return detail::dtype_sizes[static_cast<std::size_t>(dtype)]; }

inline void append_text(std::string& output, DType dtype) { append_text(output, Verbatim{get_name(dtype)}); }

/// Converts `code`, a TensorProto.DataType value, to a DType. Throws if it is unknown.
[[gnu::noinline]] inline DType decode_dtype(std::int64_t code) {
  if (code <= 0 || std::cmp_greater_equal(code, dtype_count)) {
    fail(ErrorKind::unsupported, "element type {} is unknown: it must be in [1, {}]", code, dtype_count - 1);
  }
  return static_cast<DType>(code);
}

/// A set of dtypes, usable as a template argument.
struct DTypeSet {
  std::uint32_t mask = 0;

  constexpr DTypeSet() = default;
  constexpr DTypeSet(DType dtype) : mask(1U << static_cast<unsigned>(dtype)) {}
  constexpr bool contains(DType dtype) const { return (mask & DTypeSet(dtype).mask) != 0; }
};

constexpr DTypeSet operator|(DTypeSet a, DTypeSet b) {
  a.mask |= b.mask;
  return a;
}
constexpr DTypeSet operator|(DType a, DType b) { return DTypeSet(a) | DTypeSet(b); }
constexpr DTypeSet operator-(DTypeSet a, DTypeSet b) {
  a.mask &= ~b.mask;
  return a;
}

[[gnu::cold]] inline void append_text(std::string& output, DTypeSet set) {
  const char* separator = "";
  for (std::size_t code = 1; code < dtype_count; ++code) {
    const auto dtype = static_cast<DType>(code);
    if (set.contains(dtype)) output.append(std::exchange(separator, ", ")).append(get_name(dtype));
  }
}

namespace types {

inline constexpr DTypeSet floats = DType::float16 | DType::bfloat16 | DType::float32 | DType::float64;
inline constexpr DTypeSet signed_integers = DType::int8 | DType::int16 | DType::int32 | DType::int64;
inline constexpr DTypeSet unsigned_integers = DType::uint8 | DType::uint16 | DType::uint32 | DType::uint64;
inline constexpr DTypeSet integers = signed_integers | unsigned_integers;
inline constexpr DTypeSet numbers = floats | integers;
inline constexpr DTypeSet indices = DType::int32 | DType::int64;
inline constexpr DTypeSet complexes = DType::complex64 | DType::complex128;
inline constexpr DTypeSet float8s =
    DType::float8e4m3fn | DType::float8e4m3fnuz | DType::float8e5m2 | DType::float8e5m2fnuz;
inline constexpr DTypeSet tiny_floats = float8s | DType::float4e2m1 | DType::float8e8m0;
inline constexpr DTypeSet tiny_integers = DType::int4 | DType::uint4 | DType::int2 | DType::uint2;
inline constexpr DTypeSet all = numbers | complexes | tiny_floats | tiny_integers | DType::boolean | DType::string;

}  // namespace types

template <class T, DTypeSet Permitted>
concept ElementOf = Permitted.contains(dtype_of<T>);

template <class T>
concept Element = ElementOf<T, types::all>;

/// The type that arithmetic on T is done in: float for the small floats, otherwise T.
template <Element T>
using arithmetic_t = std::conditional_t<ElementOf<T, types::tiny_floats | DType::float16 | DType::bfloat16>, float, T>;

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_dtype_error(DType actual, DTypeSet permitted) {
  fail(ErrorKind::invalid_argument, "the element type is {}, but must be one of: {}", actual, permitted);
}

namespace detail {

template <DTypeSet Remaining, DTypeSet Permitted, class Visitor>
[[gnu::always_inline]] inline decltype(auto) dispatch_remaining(DType dtype, Visitor& visitor) {
  constexpr auto first = static_cast<DType>(std::countr_zero(Remaining.mask));
  if constexpr (std::has_single_bit(Remaining.mask)) {
    if (dtype != first) throw_dtype_error(dtype, Permitted);
    return visitor.template operator()<type_of<first>>();
  } else {
    if (dtype == first) return visitor.template operator()<type_of<first>>();
    return dispatch_remaining<Remaining - first, Permitted>(dtype, visitor);
  }
}

}  // namespace detail

/// Calls `visitor.operator()<T>()` with the C++ type of `dtype`. Throws if `dtype` is not in `Permitted`.
template <DTypeSet Permitted, class Visitor>
decltype(auto) dispatch(DType dtype, Visitor&& visitor) {
  return detail::dispatch_remaining<Permitted, Permitted>(dtype, visitor);
}

}  // namespace onnxhl
