#pragma once

// Every typed function and its `_into` form is a single call to `evaluate` or `evaluate_into`.

#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "onnxhl/operator/definition.hpp"
#include "onnxhl/operator/eager/eager_call.hpp"
#include "onnxhl/operator/eager/small_call.hpp"

namespace onnxhl {

/// The placeholder for an omitted optional input.
struct Omitted {};

/// An optional input: Omitted, or a tensor with the dtype of `Other`.
template <class E, class Other>
concept OptionalTensorLike = std::same_as<E, Omitted> || TensorLike<E, Other>;

/// An optional input: Omitted, or a tensor of a permitted dtype.
template <class E, DTypeSet Permitted>
concept OptionalTensorOf = std::same_as<E, Omitted> || TensorOf<E, Permitted>;

/// Converts an argument of a typed function to an operator input, which is valid for the lifetime of the argument.
inline Value as_operand(Omitted /*omitted*/) { return {}; }
inline Value as_operand(const Value& value) { return value; }
inline Value as_operand(const Tensor& tensor) { return tensor; }
[[gnu::noinline]] inline Value as_operand(const Dims& list) {
  return Tensor(DType::int64, {static_cast<Index>(list.size())}, list.data());
}
template <Expression E>
Value as_operand(const E& expression) {
  return Tensor(expression);
}
template <Element T>
Value as_operand(const T& scalar) {
  return Tensor(dtype_of<T>, {}, &scalar);
}
template <class T>
Value as_operand(const std::optional<T>& optional_value) {
  return optional_value ? as_operand(*optional_value) : Value();
}

namespace detail {

template <class T>
void* resize_array(void* container, const Tensor& result) {
  require(result.dtype() == dtype_of<T>, "the result has the dtype {}, but its destination has {}", result.dtype(),
          dtype_of<T>);
  auto& array = *static_cast<Array<T>*>(container);
  const ArrayShape shape(result.shape().begin(), result.shape().end());
  array.resize(shape, true);
  return array.data();
}

template <class T>
Destination make_array_destination(Array<T>& array) {
  return {.tensor = {}, .allocate = resize_array<T>, .container = &array};
}

/// Returns a Destination for `out`. If `out` is not strided, such as a view by index lists, a temporary is used.
template <Expression Out>
Destination make_existing_destination(Out& out) {
  return {.tensor = Tensor(out)};
}

template <Expression Out>
void copy_to_expression(Out& out, const Destination& destination) {
  if constexpr (!StridedExpression<Out>) {
    std::copy_n(destination.tensor.data<element_t<Out>>(), destination.tensor.size(),
                out.template begin<xt::layout_type::row_major>());
  }
}

template <class T, Operator Op>
void call_operator(const Op& op, const ThreadPool& threads, std::span<const Value> inputs,
                   std::span<Destination> outputs) {
  EagerCall(inputs, outputs, threads)(Op::signature.name,
                                      [&](Planner& planner) { plan_operator<dtype_of<T>>(op, planner); });
}

/// Calls `function` with `arguments` as a span of Values. A single argument that is such a span is passed unchanged.
template <class Use, class... Arguments>
void invoke_with_operands(const Use& function, const Arguments&... arguments) {
  if constexpr (sizeof...(Arguments) == 0) {
    function(std::span<const Value>());
  } else if constexpr ((std::convertible_to<const Arguments&, std::span<const Value>> && ...)) {
    function(arguments...);
  } else {
    const Value operands[] = {as_operand(arguments)...};
    function(operands);
  }
}

template <class T, class... Results, class Op, class... Arguments>
auto evaluate_planned(const Op& op, const ThreadPool& threads, const Arguments&... arguments) {
  const auto compute_outputs = [&](auto&... arrays) {
    Destination outputs[] = {make_array_destination(arrays)...};
    invoke_with_operands([&](std::span<const Value> inputs) { call_operator<T>(op, threads, inputs, outputs); },
                         arguments...);
  };
  if constexpr (sizeof...(Results) <= 1) {
    Array<std::tuple_element_t<0, std::tuple<Results..., T>>> result;
    compute_outputs(result);
    return result;
  } else {
    std::tuple<Array<Results>...> results;
    std::apply(compute_outputs, results);
    return results;
  }
}

}  // namespace detail

/// Runs the instantiation of `op` for T on `arguments`, its ONNX inputs in order, or a std::vector<Value> of them.
/// Returns an Array<T>, or an Array of the one type in `Results`, or a tuple of Arrays of several.
template <Element T, Element... Results, Operator Op, class... Arguments>
auto evaluate(const Op& op, const ThreadPool& threads, const Arguments&... arguments) {
  if constexpr (sizeof...(Results) == 0 && detail::HasSmallPath<Op, T, Arguments...>) {
    const SmallOperand operands[] = {SmallOperand(arguments)...};
    if (SmallResult result; detail::try_run_small(op, dtype_of<T>, operands, result))
      return detail::to_array<T>(result);
  }
  return detail::evaluate_planned<T, Results...>(op, threads, arguments...);
}

/// Acts as `evaluate`, but writes to `out`: an expression, or a std::tie of several, with the shapes of the results.
/// The destinations may be strided, and may overlap the inputs.
template <Element T, class Out, Operator Op, class... Arguments>
void evaluate_into(Out&& out, const Op& op, const ThreadPool& threads, const Arguments&... arguments) {
  if constexpr (StridedExpression<Out> && detail::HasSmallPath<Op, T, Arguments...>) {
    const SmallOperand operands[] = {SmallOperand(arguments)...};
    if (SmallResult result;
        detail::try_run_small(op, dtype_of<T>, operands, result) && detail::try_write_small_result(out, result))
      return;
  }
  const auto compute_outputs = [&](auto&... destinations) {
    detail::Destination outputs[] = {detail::make_existing_destination(destinations)...};
    detail::invoke_with_operands(
        [&](std::span<const Value> inputs) { detail::call_operator<T>(op, threads, inputs, outputs); }, arguments...);
    const detail::Destination* next_output = outputs;
    (detail::copy_to_expression(destinations, *next_output++), ...);
  };
  if constexpr (Expression<Out>) {
    compute_outputs(out);
  } else {
    std::apply(compute_outputs, out);
  }
}

}  // namespace onnxhl
