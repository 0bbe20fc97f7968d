#pragma once

#include <concepts>

#include "onnxhl/kernels/cast/convert.hpp"
#include "onnxhl/kernels/elementwise/elementwise_kernel.hpp"
#include "onnxhl/operator/node_reader.hpp"
#include "onnxhl/operator/planner.hpp"
#include "onnxhl/operator/signature.hpp"

// These flags change division, square roots, infinities and NaN, and no pragma disables them in every compiler.
#if (defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || defined(_M_FP_FAST) || \
     (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)) &&                                                       \
    !defined(ONNXHL_ALLOW_FAST_MATH)
#error "-ffast-math changes onnxhl's results: compile this file with -fno-fast-math, or define ONNXHL_ALLOW_FAST_MATH"
#endif

namespace onnxhl {

/// An operator with a single non-template `plan` for all dtypes, such as one that only moves data.
template <class Op>
concept UntypedOperator = requires(const Op& op, Planner& planner) {
  { op.plan(planner) } -> std::same_as<Kernel>;
};

/// An operator is a struct of its options, with
///   - `static constexpr Signature signature`;
///   - `Kernel plan(Planner&) const`, which may be a template on the element type; or, for a family of operators,
///     a free `template <DTypeSet Types> Kernel plan_family(const Op&, Planner&)` that handles `Types` itself;
///   - optionally `void read(NodeReader&)`, which sets the options from a node of any opset;
///   - optionally `template <class T> using Compute`, the type that T is computed in. It defaults to arithmetic_t.
/// The typed function and the graph call the same instantiation of `plan`.
template <class Op>
concept Operator = std::same_as<decltype(Op::signature), const Signature> && std::copy_constructible<Op>;

namespace detail {

template <class Op, class T>
struct ComputeType {
  using type = arithmetic_t<T>;
};
template <class Op, class T>
  requires requires { typename Op::template Compute<T>; }
struct ComputeType<Op, T> {
  using type = typename Op::template Compute<T>;
};

[[gnu::noinline]] inline ConversionKernel plan_conversion(const Tensor& destination, const Tensor& source,
                                                          kernels::ElementwiseLoop loop) {
  const Tensor* inputs[] = {&source};
  return [kernel = kernels::ElementwiseKernel(destination, inputs, loop, 4)](
             void* destination_data, const void* source_data, const ThreadPool& threads) {
    kernel(destination_data, &source_data, nullptr, threads);
  };
}

template <class Narrow, class Wide>
ConversionKernel plan_widening(const Tensor& destination, const Tensor& source) {
  const bool is_widening = destination.dtype() == dtype_of<Wide>;
  return plan_conversion(destination, source,
                         is_widening ? kernels::convert<Wide, Narrow> : kernels::convert<Narrow, Wide>);
}

template <class T, class Op>
Kernel plan_instance(const Op& op, Planner& planner) {
  using Wide = typename ComputeType<Op, T>::type;
  if constexpr (dtype_of<Wide> != dtype_of<T>)
    planner.set_widening({dtype_of<T>, dtype_of<Wide>, plan_widening<T, Wide>});
  return op.template plan<Wide>(planner);
}

}  // namespace detail

/// Plans `op` for the dtype of its typed input, which must be in `Types`. Only those instantiations are compiled.
template <DTypeSet Types, Operator Op>
void plan_operator(const Op& op, Planner& planner) {
  DType dtype = DType::undefined;
  if constexpr (Op::signature.types.mask != 0)
    dtype = planner.select_dtype(Op::signature.typed_input, Op::signature.types);
  if constexpr (UntypedOperator<Op>) {
    planner.finish(op.plan(planner));
  } else if constexpr (requires { plan_family<Types>(op, planner); }) {
    planner.finish(plan_family<Types>(op, planner));
  } else {
    planner.finish(dispatch<Types>(dtype, [&]<class T>() { return detail::plan_instance<T>(op, planner); }));
  }
}

}  // namespace onnxhl
