#pragma once

// Converts a plain number among the operands of an elementwise function to the dtype of the tensor operands.

#include <cmath>
#include <concepts>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

#include "onnxhl/core/numeric/float_bits.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops::detail {

template <class E>
concept PlainNumber = ElementOf<E, types::numbers>;

template <class... Operands>
struct CommonElement {};
template <class Only>
struct CommonElement<Only> : std::type_identity<element_t<Only>> {};
template <class First, class Second, class... Rest>
struct CommonElement<First, Second, Rest...>
    : CommonElement<std::conditional_t<PlainNumber<First> && Expression<Second>, Second, First>, Rest...> {};
template <class First, class Second, class... Rest>
  requires PlainNumber<First> && PlainNumber<Second> && std::is_arithmetic_v<First> && std::is_arithmetic_v<Second> &&
           (!TensorLike<First, Second>)
struct CommonElement<First, Second, Rest...> : CommonElement<std::common_type_t<First, Second>, Rest...> {};

/// The element type of the first expression among `Operands`, or else the common type of the numbers.
template <class... Operands>
using common_element_t = typename CommonElement<Operands...>::type;

/// Matches an operand of dtype T, or a plain number that `convert_operand` converts to T.
template <class E, class T>
concept ConvertibleOperand = TensorLike<E, T> || (PlainNumber<E> && ElementOf<T, types::numbers>);

template <class E, class T>
concept OptionalConvertibleOperand = std::same_as<E, Omitted> || ConvertibleOperand<E, T>;

/// Matches operands that share one dtype that `Op` permits, after plain numbers are converted.
template <class Op, class... Operands>
concept CompatibleOperands = TensorOf<common_element_t<Operands...>, Op::signature.types> &&
                             (ConvertibleOperand<Operands, common_element_t<Operands...>> && ...);

/// Returns true if T holds `number` exactly or, for a floating-point T, rounded without overflow or underflow to zero.
template <class T, class Number>
bool is_representable(Number number) {
  if constexpr (!std::integral<T>) {
    const auto exact = static_cast<double>(number);
    const auto rounded = static_cast<double>(static_cast<T>(number));
    return is_infinite(rounded) == is_infinite(exact) &&
           (get_magnitude_bits(rounded) == 0) == (get_magnitude_bits(exact) == 0);
  } else if constexpr (std::integral<Number>) {
    return std::in_range<type_of<dtype_of<T>>>(+number);
  } else {
    using Limits = std::numeric_limits<T>;
    return !is_nan(number) && number >= static_cast<Number>(Limits::min()) &&
           number < std::ldexp(Number{1}, Limits::digits) && std::trunc(number) == number;
  }
}

/// Returns a plain number as a T, and any other `operand` unchanged. Throws if T cannot represent the number.
template <class T, class Op, class E>
decltype(auto) convert_operand(const E& operand) {
  if constexpr (PlainNumber<E> && !TensorLike<E, T>) {
    const arithmetic_t<E> number = operand;
    require(is_representable<T>(number),
            "{}: the number {} is not representable in the operands' dtype {}; cast the tensor first",
            Op::signature.name, number, dtype_of<T>);
    return static_cast<T>(number);
  } else {
    return operand;
  }
}

}  // namespace onnxhl::ops::detail
