#pragma once

#include <cmath>

#include "onnxhl/ops/detail/elementwise/typed_functions.hpp"
#include "onnxhl/ops/detail/reduce/reduce_stages.hpp"

namespace onnxhl::ops {

namespace detail {

/// Plans the reduction of the spatial axes of an [N, C, ...] tensor.
[[gnu::noinline]] inline Kernel plan_global_pool(Planner& planner, const ReduceStages& stages) {
  require(planner.rank(0) >= 2, "X has the shape {}, but must have a batch axis and a channel axis", planner.shape(0));
  return plan_reduction(planner, make_axis_range(2, planner.rank(0)), true, stages);
}

}  // namespace detail

struct GlobalAveragePool {
  static constexpr Signature signature = detail::make_unary_signature("GlobalAveragePool", types::floats);
  template <class T>
  Kernel plan(Planner& planner) const {
    return detail::plan_global_pool(planner, detail::make_mean_stages<T>());
  }
};

struct GlobalMaxPool {
  static constexpr Signature signature = detail::make_unary_signature("GlobalMaxPool", types::floats);
  template <class T>
  Kernel plan(Planner& planner) const {
    return detail::plan_global_pool(planner, {.reducer = kernels::make_reducer<kernels::ReduceKind::maximum, T>()});
  }
};

struct GlobalLpPool {
  static constexpr Signature signature = detail::make_unary_signature("GlobalLpPool", types::floats);
  float p = 2;

  void read(NodeReader& node) { p = node.real("p", p); }

  template <class T>
  Kernel plan(Planner& planner) const {
    require(p > 0, "p is {}, but must be positive", p);
    if (p == 1)
      return detail::plan_global_pool(planner,
                                      {.reducer = kernels::make_reducer<kernels::ReduceKind::sum_of_magnitudes, T>()});
    if (p == 2) return detail::plan_global_pool(planner, detail::make_l2_norm_stages<T>());
    return detail::plan_global_pool(planner, {.reducer = kernels::make_reducer<kernels::ReduceKind::sum, T>(),
                                              .finish = detail::apply_to_values<T, compute_root>,
                                              .rescale = kernels::rescale_norms<T>,
                                              .prepare = raise_magnitudes<T>,
                                              .power = p});
  }

 private:
  static double compute_root(double value, double power) { return std::pow(value, 1 / power); }

  template <class T>
  static void raise_magnitudes(void* output, const void* const* inputs, Index count, const void* power) {
    const auto raise_magnitude = [exponent = static_cast<T>(*static_cast<const double*>(power))](T x) {
      return std::pow(std::abs(x), exponent);
    };
    simd::transform<false>(static_cast<T*>(output), count, raise_magnitude, static_cast<const T*>(inputs[0]));
  }
};

/// Returns the mean of each channel of an [N, C, ...] tensor.
inline constexpr detail::Unary<GlobalAveragePool> global_average_pool;
inline constexpr detail::UnaryInto<GlobalAveragePool> global_average_pool_into;
/// Returns the maximum of each channel of an [N, C, ...] tensor.
inline constexpr detail::Unary<GlobalMaxPool> global_max_pool;
inline constexpr detail::UnaryInto<GlobalMaxPool> global_max_pool_into;
/// Returns the p-norm of each channel of an [N, C, ...] tensor.
inline constexpr detail::Unary<GlobalLpPool> global_lp_pool;
inline constexpr detail::UnaryInto<GlobalLpPool> global_lp_pool_into;

}  // namespace onnxhl::ops
