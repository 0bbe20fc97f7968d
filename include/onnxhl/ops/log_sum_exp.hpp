#pragma once

#include <cmath>

#include "onnxhl/kernels/elementwise/vector_loop.hpp"
#include "onnxhl/ops/reduce.hpp"

namespace onnxhl::ops {

namespace detail {

/// Computes e^(x - shift).
struct ShiftedExp {};

}  // namespace detail

struct ReduceLogSumExp : Reduction {
  static constexpr Signature signature = make_signature("ReduceLogSumExp");
  template <class T>
  using Compute = RealCompute<T>;

  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_stages(planner, {.maximum = kernels::make_reducer<kernels::ReduceKind::maximum, T>(),
                                 .sum = kernels::make_reducer<kernels::ReduceKind::sum, T>(),
                                 .exponentiate = kernels::choose_simd_loop<detail::ShiftedExp, T, 0, 1>(),
                                 .zero_infinite_shifts = zero_infinite_shifts<T>,
                                 .add_logarithm = add_logarithm<T>});
  }

 private:
  /// Holds the stages of the reduction. The maximum is subtracted before exponentiation, so that nothing overflows.
  struct Stages {
    kernels::Reducer maximum;
    kernels::Reducer sum;
    kernels::ElementwiseLoop exponentiate;
    void (*zero_infinite_shifts)(void* shifts, Index count);
    void (*add_logarithm)(void* shifts, const void* sums, Index count);
  };

  /// Replaces infinite `shifts` by 0, because subtracting them would make the result NaN.
  template <class T>
  static void zero_infinite_shifts(void* shifts, Index count) {
    auto* values = static_cast<T*>(shifts);
    for (Index i = 0; i < count; ++i) values[i] = is_infinite(values[i]) ? 0 : values[i];
  }

  template <class T>
  static void add_logarithm(void* shifts, const void* sums, Index count) {
    for (Index i = 0; i < count; ++i) static_cast<T*>(shifts)[i] += std::log(static_cast<const T*>(sums)[i]);
  }

  [[gnu::noinline]] Kernel plan_stages(Planner& planner, const Stages& stages) const {
    const Dims reduced_axes = resolve_axes(planner);
    const Tensor& input = planner.require_packed_input(0);
    const Tensor reduced_layout = detail::make_reduced_layout(input, reduced_axes);
    detail::declare_reduced_output(planner, reduced_layout, reduced_axes, options.keep_dims);
    const Tensor* layouts[] = {&input, &reduced_layout};
    return
        [stages, maximum = detail::PlannedReduction(planner, input, reduced_layout, stages.maximum),
         sum = detail::PlannedReduction(planner, input, reduced_layout, stages.sum),
         exponentiate = kernels::ElementwiseKernel(input, layouts, stages.exponentiate, 12),
         powers = planner.scratch(input.bytes()), sums = planner.scratch(reduced_layout.bytes())](const Frame& frame) {
          const Tensor& result = frame.output(0);
          const void* operands[] = {frame.input(0).raw_data(), result.raw_data()};
          maximum(frame, result.raw_data(), operands[0]);
          stages.zero_infinite_shifts(result.raw_data(), result.size());
          exponentiate(frame.scratch<std::byte>(powers), operands, nullptr, frame.threads());
          sum(frame, frame.scratch<std::byte>(sums), frame.scratch<std::byte>(powers));
          stages.add_logarithm(result.raw_data(), frame.scratch<std::byte>(sums), result.size());
        };
  }
};

/// Returns the logarithm of the sum of e^x over `axes`.
inline constexpr ReduceFunction<ReduceLogSumExp> reduce_log_sum_exp;
inline constexpr ReduceIntoFunction<ReduceLogSumExp> reduce_log_sum_exp_into;

}  // namespace onnxhl::ops

#define ONNXHL_SIMD_BODY "onnxhl/ops/log_sum_exp.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
