#pragma once

// The mean of 64-bit integers, which is exact although their sum may not fit.

#include <concepts>
#include <cstdint>

#include "onnxhl/kernels/reduce/reduce_loops.hpp"
#include "onnxhl/ops/detail/reduce/reduction.hpp"

namespace onnxhl::ops::detail {

/// Returns the mean of `count` integers by long division, rounded towards zero. `sum` is their sum modulo 2^64, and
/// `upper` is the sum of their upper 32-bit halves.
template <std::integral T>
T compute_mean_from_halves(T sum, T upper, T count) {
  using Bits = std::uint64_t;
  const Bits lower = static_cast<Bits>(sum) - (static_cast<Bits>(upper) << 32);
  const T first_digit = upper + static_cast<T>(lower >> 32);
  const T first_quotient = first_digit / count - static_cast<T>(std::cmp_less(first_digit % count, 0));
  const Bits remainder = static_cast<Bits>(first_digit - first_quotient * count) << 32 | (lower & 0xFFFF'FFFF);
  const auto floored = static_cast<T>((static_cast<Bits>(first_quotient) << 32) + remainder / static_cast<Bits>(count));
  return floored + static_cast<T>(std::cmp_less(floored, 0) && remainder % static_cast<Bits>(count) != 0);
}

/// Plans the mean over `axes`. The mean of an empty set is 0.
template <std::integral T>
  requires(sizeof(T) == 8)
[[gnu::noinline]] Kernel plan_integer_mean(Planner& planner, const Dims& axes, bool keep_dims) {
  const Tensor& input = planner.require_packed_input(0);
  const Tensor reduced = make_reduced_layout(input, axes);
  declare_reduced_output(planner, reduced, axes, keep_dims);
  const Index count = std::max<Index>(input.size() / std::max<Index>(reduced.size(), 1), 1);
  if (count > Index{1} << 31)
    fail(ErrorKind::limit, "axes select {} elements for each integer mean, but the maximum is 2^31", count);
  return
      [compute_sums = PlannedReduction(planner, input, reduced, kernels::make_reducer<kernels::ReduceKind::sum, T>()),
       count, halves_scratch = planner.scratch(input.bytes()),
       upper_sums_scratch = planner.scratch(reduced.bytes())](const Frame& frame) {
        const T* values = frame.in<T>(0);
        T* halves = frame.scratch<T>(halves_scratch);
        T* upper = frame.scratch<T>(upper_sums_scratch);
        T* results = frame.out<T>();
        for (Index i = 0, size = frame.input(0).size(); i < size; ++i) halves[i] = values[i] >> 32;
        compute_sums(frame, upper, halves);
        compute_sums(frame, results, values);
        for (Index i = 0, size = frame.output(0).size(); i < size; ++i) {
          results[i] = compute_mean_from_halves(results[i], upper[i], static_cast<T>(count));
        }
      };
}

}  // namespace onnxhl::ops::detail
