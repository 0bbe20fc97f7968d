#pragma once

#include <cmath>

#include "onnxhl/ops/detail/reduce/normalization.hpp"

namespace onnxhl::ops {

struct MeanVarianceNormalization {
  static constexpr Signature signature = detail::make_unary_signature("MeanVarianceNormalization", types::floats, 9);
  /// An empty list means all axes.
  Ints axes = {0, 2, 3};

  void read(NodeReader& node) {
    if (node.has("axes")) axes = node.integers("axes");
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_stages(planner, detail::MeanVarianceKernel::make_loops<T>(),
                       detail::apply_to_values<T, compute_inverse_std_dev>,
                       kernels::choose_simd_loop<detail::Affine, T, 0, 1, 2>());
  }

 private:
  static double compute_inverse_std_dev(double variance, double epsilon) { return 1 / (std::sqrt(variance) + epsilon); }

  [[gnu::noinline]] Kernel plan_stages(Planner& planner, const detail::MeanVarianceKernel::Loops& loops,
                                       detail::FinalizeFunction invert, kernels::ElementwiseLoop affine) const {
    const Tensor& input = planner.require_packed_input(0);
    const Tensor reduced = detail::make_reduced_layout(input, axes.empty() ? make_all_axes(input.rank()) : Dims(axes));
    detail::declare_output_like(planner, 0, input);
    planner.allow_in_place(0, 0);
    if (input.size() == 0) return {};
    return [mean_variance = detail::MeanVarianceKernel(planner, input, reduced, loops), invert,
            affine_kernel = detail::make_affine_kernel(
                input, input, reduced, detail::make_zero_bias_layout(input.dtype()), affine)](const Frame& frame) {
      constexpr double epsilon = 1e-9;  // ONNX's function body uses this value.
      mean_variance(frame);
      invert(mean_variance.variances<std::byte>(frame), mean_variance.count(), epsilon);
      detail::run_affine(affine_kernel, frame, frame.output(0).raw_data(), mean_variance.variances<std::byte>(frame),
                         &detail::zero_bias);
    };
  }
};

/// Computes (x - mean) / standard deviation, with the statistics taken over `axes`.
inline constexpr detail::Unary<MeanVarianceNormalization> mean_variance_normalization;
inline constexpr detail::UnaryInto<MeanVarianceNormalization> mean_variance_normalization_into;

}  // namespace onnxhl::ops
