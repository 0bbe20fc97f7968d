#pragma once

// Defines the typed functions of the elementwise operators as function objects. An operator's struct is also its
// options: `ops::leaky_relu(x, {.alpha = 0.1F})`. Operands broadcast as in NumPy, and a plain number takes the tensor's
// dtype.

#include <concepts>
#include <type_traits>

#include "onnxhl/ops/detail/elementwise/elementwise_op.hpp"
#include "onnxhl/ops/detail/elementwise/number_operand.hpp"

namespace onnxhl::ops::detail {

template <class Op>
concept Predicate = Op::pointwise.is_predicate;

template <class Op, class... Operands>
using elementwise_result_t = std::conditional_t<Predicate<Op>, bool, common_element_t<Operands...>>;

/// True if a number after the operands of `Op` could be mistaken for a parameter of `Op` rather than a thread count.
/// The default is true if `Op` has options.
template <class Op>
inline constexpr bool is_thread_count_ambiguous = !std::is_empty_v<Op> && !std::derived_from<Op, LegacyBroadcast>;

template <class Number, class Op>
concept AmbiguousThreadCount = is_thread_count_ambiguous<Op> && std::convertible_to<Number, int>;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wc++26-extensions"
// The default `Number = int` also matches a braced number, as in `relu(x, {6})`.
#define ONNXHL_AMBIGUOUS_NUMBER \
  "this number is ambiguous: pass options by name, as in {.alpha = 2}, or a thread count as onnxhl::ThreadPool(2)"

template <class Op>
struct Unary {
  template <OperandOf<Op> X>
  Array<elementwise_result_t<Op, X>> operator()(const X& x, const Op& options, const ThreadPool& threads = {}) const {
    return evaluate<element_t<X>, elementwise_result_t<Op, X>>(options, threads, x);
  }
  template <OperandOf<Op> X>
  Array<elementwise_result_t<Op, X>> operator()(const X& x, const ThreadPool& threads = {}) const {
    return (*this)(x, Op{}, threads);
  }
  template <class X, AmbiguousThreadCount<Op> Number = int>
  void operator()(const X&, Number) const = delete (ONNXHL_AMBIGUOUS_NUMBER);
};

template <class Op>
struct UnaryInto {
  template <OperandOf<Op> X, WritableTensor<elementwise_result_t<Op, X>> Out>
  void operator()(Out&& out, const X& x, const Op& options, const ThreadPool& threads = {}) const {
    evaluate_into<element_t<X>>(out, options, threads, x);
  }
  template <OperandOf<Op> X, WritableTensor<elementwise_result_t<Op, X>> Out>
  void operator()(Out&& out, const X& x, const ThreadPool& threads = {}) const {
    (*this)(out, x, Op{}, threads);
  }
  template <class Out, class X, AmbiguousThreadCount<Op> Number = int>
  void operator()(Out&&, const X&, Number) const = delete (ONNXHL_AMBIGUOUS_NUMBER);
};

template <class Op>
struct Binary {
  template <class A, class B>
    requires CompatibleOperands<Op, A, B>
  Array<elementwise_result_t<Op, A, B>> operator()(const A& a, const B& b, const Op& options,
                                                   const ThreadPool& threads = {}) const {
    using T = common_element_t<A, B>;
    return evaluate<T, elementwise_result_t<Op, T>>(options, threads, convert_operand<T, Op>(a),
                                                    convert_operand<T, Op>(b));
  }
  template <class A, class B>
    requires CompatibleOperands<Op, A, B>
  Array<elementwise_result_t<Op, A, B>> operator()(const A& a, const B& b, const ThreadPool& threads = {}) const {
    return (*this)(a, b, Op{}, threads);
  }
  template <class A, class B, AmbiguousThreadCount<Op> Number = int>
  void operator()(const A&, const B&, Number) const = delete (ONNXHL_AMBIGUOUS_NUMBER);
};

template <class Op>
struct BinaryInto {
  template <class A, class B, WritableTensor<elementwise_result_t<Op, A, B>> Out>
    requires CompatibleOperands<Op, A, B>
  void operator()(Out&& out, const A& a, const B& b, const Op& options, const ThreadPool& threads = {}) const {
    using T = common_element_t<A, B>;
    evaluate_into<T>(out, options, threads, convert_operand<T, Op>(a), convert_operand<T, Op>(b));
  }
  template <class A, class B, WritableTensor<elementwise_result_t<Op, A, B>> Out>
    requires CompatibleOperands<Op, A, B>
  void operator()(Out&& out, const A& a, const B& b, const ThreadPool& threads = {}) const {
    (*this)(out, a, b, Op{}, threads);
  }
  template <class Out, class A, class B, AmbiguousThreadCount<Op> Number = int>
  void operator()(Out&&, const A&, const B&, Number) const = delete (ONNXHL_AMBIGUOUS_NUMBER);
};

#undef ONNXHL_AMBIGUOUS_NUMBER
#pragma GCC diagnostic pop

}  // namespace onnxhl::ops::detail
