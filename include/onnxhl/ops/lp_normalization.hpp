#pragma once

#include <array>
#include <cmath>

#include "onnxhl/ops/detail/reduce/normalization.hpp"

namespace onnxhl::ops {

struct LpNormalization {
  static constexpr Signature signature = detail::make_unary_signature("LpNormalization", types::floats);
  Index axis = -1;
  /// The order of the norm, which must be 1 or 2.
  Index p = 2;

  void read(NodeReader& node) {
    axis = node.integer("axis", axis);
    p = node.integer("p", p);
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    require(p == 1 || p == 2, "p is {}, but must be 1 or 2", p);
    return plan_scaling(planner,
                        p == 1 ? kernels::make_reducer<kernels::ReduceKind::sum_of_magnitudes, T>()
                               : kernels::make_reducer<kernels::ReduceKind::sum_of_squares, T>(),
                        compute_divisors<T>, kernels::choose_simd_loop<Div, T, 0, 1>(), normalize_deferred<T>);
  }

 private:
  /// The divisor of a line whose norm is zero or needs scaling. It preserves the line for normalize_deferred, also
  /// when the output overwrites the input.
  static constexpr int deferred_divisor = -1;
  using NormalizeDeferred = void (*)(void* output, const void* divisors, Index count,
                                     const kernels::ReductionIndexer& indexer, double power);

  /// Replaces each of `count` sums of powers by the norm, or by deferred_divisor.
  template <class T>
  static void compute_divisors(void* sums, Index count, double power) {
    if (power == 2) detail::apply_to_values<T, detail::finalize_sqrt>(sums, count, power);
    auto* norms = static_cast<T*>(sums);
    kernels::for_each_match(norms, count, kernels::NormRangeTest<T>(power),
                            [&](Index k) { norms[k] = deferred_divisor; });
  }

  template <class T>
  static void normalize_deferred(void* output, const void* divisors, Index count,
                                 const kernels::ReductionIndexer& indexer, double power) {
    auto* values = static_cast<T*>(output);
    const auto is_deferred = [](T divisor) { return divisor == deferred_divisor; };
    kernels::for_each_match(static_cast<const T*>(divisors), count, is_deferred, [&](Index k) {
      const auto for_each_offset = [&](const auto& visit) { indexer.for_each_offset(k, visit); };
      const kernels::ScaledNorm result = kernels::compute_scaled_norm(values, power, for_each_offset);
      if (result.norm == 0) {
        for_each_offset([&](Index offset) { values[offset] = 0; });
        return;
      }
      const double divisor = result.norm * deferred_divisor;
      for_each_offset([&](Index offset) { values[offset] = static_cast<T>(values[offset] / result.scale / divisor); });
    });
  }

  [[gnu::noinline]] Kernel plan_scaling(Planner& planner, const kernels::Reducer& reducer,
                                        detail::FinalizeFunction finalize_norms, kernels::ElementwiseLoop divide,
                                        NormalizeDeferred normalize) const {
    const Tensor& input = planner.require_packed_input(0);
    const Tensor reduced_layout = detail::make_reduced_layout(input, {axis});
    detail::declare_output_like(planner, 0, input);
    planner.allow_in_place(0, 0);
    if (input.size() == 0) return {};
    return [reduction = detail::PlannedReduction(planner, input, reduced_layout, reducer), finalize_norms,
            count = reduced_layout.size(), power = p, normalize,
            indexer = kernels::ReductionIndexer(input, reduced_layout.shape()),
            divide_kernel =
                kernels::ElementwiseKernel(input, std::array{&input, &reduced_layout}, divide, Div::pointwise.cost),
            scratch = planner.scratch(reduced_layout.bytes())](const Frame& frame) {
      auto* norms = frame.scratch<std::byte>(scratch);
      reduction(frame, norms, frame.input(0).raw_data());
      finalize_norms(norms, count, static_cast<double>(power));
      const void* operands[] = {frame.input(0).raw_data(), norms};
      const Div options;
      divide_kernel(frame.output(0).raw_data(), operands, &options, frame.threads());
      normalize(frame.output(0).raw_data(), norms, count, indexer, static_cast<double>(power));
    };
  }
};

/// Divides x by its p-norm along `axis`. The result is 0 where the norm is 0.
inline constexpr detail::Unary<LpNormalization> lp_normalization;
inline constexpr detail::UnaryInto<LpNormalization> lp_normalization_into;

}  // namespace onnxhl::ops
