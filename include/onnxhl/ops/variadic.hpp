#pragma once

#include <vector>

#include "onnxhl/kernels/elementwise/vector_loop.hpp"
#include "onnxhl/ops/detail/elementwise/elementwise_op.hpp"
#include "onnxhl/ops/detail/elementwise/number_operand.hpp"

namespace onnxhl::ops {

/// The base of operators that fold any number of inputs with their binary operation `BinaryOp`.
struct Variadic {};

namespace detail {

struct BinaryMin {
  static constexpr Pointwise pointwise{};
};
struct BinaryMax {
  static constexpr Pointwise pointwise{};
};
struct BinarySum {
  static constexpr Pointwise pointwise{};
};
/// The elementwise operation (a + b) / divisor.
struct DividedSum {
  static constexpr Pointwise pointwise{};
  float divisor = 1;
};

constexpr Signature make_variadic_signature(std::string_view name, DTypeSet permitted) {
  return {.name = name, .types = permitted, .inputs = {1, Arity::any}};
}

/// Plans a left fold of the inputs into the output. The last operation is `last_spec`, and the others are `spec`.
[[gnu::noinline]] inline Kernel plan_fold(Planner& planner, const ElementwiseSpec& spec,
                                          const ElementwiseSpec& last_spec) {
  const std::size_t input_count = planner.input_count();
  if (input_count == 1) return plan_identity_view(planner);
  if (input_count == 2) return plan_elementwise(planner, last_spec);
  SmallVector<const Tensor*, 6> inputs;
  for (std::size_t i = 0; i < input_count; ++i) inputs.push_back(&planner.strided(i));
  const Tensor& output = declare_broadcast_output(planner, {inputs.data(), input_count});
  std::vector<kernels::ElementwiseKernel> fold_kernels;
  for (std::size_t i = 1; i < input_count; ++i) {
    const Tensor* operands[] = {i == 1 ? inputs[0] : &output, inputs[i]};
    fold_kernels.emplace_back(output, operands, i + 1 < input_count ? spec.loop : last_spec.loop, spec.cost,
                              spec.conversions);
  }
  return [fold_kernels = std::move(fold_kernels), parameters = last_spec.parameters](const Frame& frame) {
    std::byte* result = frame.output(0).raw_data();
    for (std::size_t i = 0; i < fold_kernels.size(); ++i) {
      const void* operands[] = {i == 0 ? frame.input(0).raw_data() : result, frame.input(i + 1).raw_data()};
      fold_kernels[i](result, operands, &parameters, frame.threads());
    }
  };
}

}  // namespace detail

struct Min : Variadic {
  static constexpr Signature signature = detail::make_variadic_signature("Min", types::numbers);
  using BinaryOp = detail::BinaryMin;
};

struct Max : Variadic {
  static constexpr Signature signature = detail::make_variadic_signature("Max", types::numbers);
  using BinaryOp = detail::BinaryMax;
};

struct Sum : Variadic {
  static constexpr Signature signature = detail::make_variadic_signature("Sum", types::floats);
  using BinaryOp = detail::BinarySum;
};

struct Mean : Variadic {
  static constexpr Signature signature = detail::make_variadic_signature("Mean", types::floats);
  using BinaryOp = detail::BinarySum;
};

template <DTypeSet Types, std::derived_from<Variadic> Op>
Kernel plan_family(const Op& /*op*/, Planner& planner) {
  constexpr bool is_sum = std::same_as<typename Op::BinaryOp, detail::BinarySum>;
  constexpr DTypeSet half_types = Types - (Types - DType::float16 - DType::bfloat16);
  if constexpr (is_sum && half_types.mask != 0) {
    // Partial sums stay in float32, because 16-bit ones would be rounded after each addition and could overflow.
    if (planner.input_count() > 2 && half_types.contains(planner.dtype(0))) {
      dispatch<half_types>(planner.dtype(0), [&]<class T>() {
        planner.set_widening({dtype_of<T>, DType::float32, onnxhl::detail::plan_widening<T, float>});
      });
    }
  }
  constexpr DTypeSet compute_types = is_sum && half_types.mask != 0 ? Types | DType::float32 : Types;
  const ElementwiseSpec spec = detail::make_elementwise_spec(
      planner, detail::elementwise_info<typename Op::BinaryOp, compute_types, 2>, nullptr);
  if constexpr (std::same_as<Op, Mean>) {
    const detail::DividedSum last_op{.divisor = static_cast<float>(planner.input_count())};
    return detail::plan_fold(planner, spec,
                             detail::make_elementwise_spec(
                                 planner, detail::elementwise_info<detail::DividedSum, compute_types, 2>, &last_op));
  } else {
    return detail::plan_fold(planner, spec, spec);
  }
}

// These are not function objects, or every variable named `sum` in this namespace would shadow one.

/// Computes the elementwise minimum of any number of tensors. NaN propagates.
template <class... Operands>
  requires detail::CompatibleOperands<Min, Operands...>
Array<detail::common_element_t<Operands...>> min(const Operands&... operands) {
  using T = detail::common_element_t<Operands...>;
  return evaluate<T>(Min{}, {}, detail::convert_operand<T, Min>(operands)...);
}

template <class... Operands, WritableTensor<detail::common_element_t<Operands...>> Out>
  requires detail::CompatibleOperands<Min, Operands...>
void min_into(Out&& out, const Operands&... operands) {
  using T = detail::common_element_t<Operands...>;
  evaluate_into<T>(out, Min{}, {}, detail::convert_operand<T, Min>(operands)...);
}

/// Computes the elementwise maximum of any number of tensors. NaN propagates.
template <class... Operands>
  requires detail::CompatibleOperands<Max, Operands...>
Array<detail::common_element_t<Operands...>> max(const Operands&... operands) {
  using T = detail::common_element_t<Operands...>;
  return evaluate<T>(Max{}, {}, detail::convert_operand<T, Max>(operands)...);
}

template <class... Operands, WritableTensor<detail::common_element_t<Operands...>> Out>
  requires detail::CompatibleOperands<Max, Operands...>
void max_into(Out&& out, const Operands&... operands) {
  using T = detail::common_element_t<Operands...>;
  evaluate_into<T>(out, Max{}, {}, detail::convert_operand<T, Max>(operands)...);
}

/// Computes the elementwise sum of any number of tensors.
template <class... Operands>
  requires detail::CompatibleOperands<Sum, Operands...>
Array<detail::common_element_t<Operands...>> sum(const Operands&... operands) {
  using T = detail::common_element_t<Operands...>;
  return evaluate<T>(Sum{}, {}, detail::convert_operand<T, Sum>(operands)...);
}

template <class... Operands, WritableTensor<detail::common_element_t<Operands...>> Out>
  requires detail::CompatibleOperands<Sum, Operands...>
void sum_into(Out&& out, const Operands&... operands) {
  using T = detail::common_element_t<Operands...>;
  evaluate_into<T>(out, Sum{}, {}, detail::convert_operand<T, Sum>(operands)...);
}

/// Computes the elementwise mean of any number of tensors.
template <class... Operands>
  requires detail::CompatibleOperands<Mean, Operands...>
Array<detail::common_element_t<Operands...>> mean(const Operands&... operands) {
  using T = detail::common_element_t<Operands...>;
  return evaluate<T>(Mean{}, {}, detail::convert_operand<T, Mean>(operands)...);
}

template <class... Operands, WritableTensor<detail::common_element_t<Operands...>> Out>
  requires detail::CompatibleOperands<Mean, Operands...>
void mean_into(Out&& out, const Operands&... operands) {
  using T = detail::common_element_t<Operands...>;
  evaluate_into<T>(out, Mean{}, {}, detail::convert_operand<T, Mean>(operands)...);
}

}  // namespace onnxhl::ops

#define ONNXHL_SIMD_BODY "onnxhl/ops/variadic.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
