#pragma once

// The type-erased stages of a reduction, and the planner that chains them.

#include <cmath>
#include <optional>

#include "onnxhl/kernels/cast/convert.hpp"
#include "onnxhl/kernels/elementwise/elementwise_kernel.hpp"
#include "onnxhl/kernels/reduce/reduce_loops.hpp"
#include "onnxhl/kernels/reduce/rescaled_reduction.hpp"
#include "onnxhl/ops/detail/reduce/reduction.hpp"

namespace onnxhl::ops::detail {

/// Converts `count` accumulated `values` to results in place. `parameter` is the reduction's power if it has one, and
/// otherwise the element count per result.
using FinalizeFunction = void (*)(void* values, Index count, double parameter);

/// Recomputes from `input` the `results` whose sums overflowed or underflowed. `parameter` is as for FinalizeFunction.
using RescaleFunction = void (*)(void* results, Index count, const void* input,
                                 const kernels::ReductionIndexer& indexer, double parameter);

struct ReduceStages {
  kernels::Reducer reducer;
  FinalizeFunction finish = nullptr;
  RescaleFunction rescale = nullptr;
  /// If not null, this loop transforms the elements before they are reduced. Its parameter is `power`.
  kernels::ElementwiseLoop prepare = nullptr;
  std::optional<double> power = {};
};

template <std::floating_point T>
void divide_values(void* values, Index count, double parameter) {
  auto* sums = static_cast<T*>(values);
  simd::transform(sums, count, [divisor = static_cast<T>(parameter)](T sum) { return sum / divisor; }, sums);
}

template <std::floating_point T, double (*Function)(double value, double parameter)>
void apply_to_values(void* values, Index count, double parameter) {
  auto* typed_values = static_cast<T*>(values);
  for (Index i = 0; i < count; ++i)
    typed_values[i] = static_cast<T>(Function(static_cast<double>(typed_values[i]), parameter));
}

inline double finalize_sqrt(double value, double /*count*/) { return std::sqrt(value); }
inline double finalize_log(double value, double /*count*/) { return std::log(value); }

template <std::floating_point T>
ReduceStages make_mean_stages() {
  return {.reducer = kernels::make_reducer<kernels::ReduceKind::sum, T>(),
          .finish = divide_values<T>,
          .rescale = kernels::rescale_means<T>};
}

template <std::floating_point T>
ReduceStages make_l2_norm_stages() {
  return {.reducer = kernels::make_reducer<kernels::ReduceKind::sum_of_squares, T>(),
          .finish = apply_to_values<T, finalize_sqrt>,
          .rescale = kernels::rescale_norms<T>,
          .power = 2};
}

[[gnu::noinline]] inline Kernel plan_reduction(Planner& planner, const Dims& axes, bool keep_dims,
                                               const ReduceStages& stages) {
  const Tensor& input = planner.require_packed_input(0);
  const Tensor reduced = make_reduced_layout(input, axes);
  declare_reduced_output(planner, reduced, axes, keep_dims);
  planner.set_flop_count(static_cast<double>(input.size()));
  const Index reduced_count = input.size() / std::max<Index>(reduced.size(), 1);
  const Scratch prepared = planner.scratch(stages.prepare == nullptr ? 0 : input.bytes());
  return [reduce = PlannedReduction(planner, input, reduced, stages.reducer), stages, prepared,
          indexer = kernels::ReductionIndexer(input, reduced.shape()),
          parameter = stages.power.value_or(static_cast<double>(reduced_count))](const Frame& frame) {
    const void* elements = frame.input(0).raw_data();
    if (stages.prepare != nullptr) {
      stages.prepare(frame.scratch<std::byte>(prepared), &elements, frame.input(0).size(), &parameter);
      elements = frame.scratch<std::byte>(prepared);
    }
    const Tensor& output = frame.output(0);
    reduce(frame, output.raw_data(), elements);
    if (stages.finish != nullptr) stages.finish(output.raw_data(), output.size(), parameter);
    if (stages.rescale != nullptr)
      stages.rescale(output.raw_data(), output.size(), frame.input(0).raw_data(), indexer, parameter);
  };
}

}  // namespace onnxhl::ops::detail
