#pragma once

#include <cmath>

#include "onnxhl/operator/elementwise.hpp"
#include "onnxhl/ops/layer_normalization.hpp"

namespace onnxhl::detail {

/// The LayerNormalization over the last axis that the optimiser creates. As in the Mul that it replaces, Scale may
/// broadcast a last axis of extent 1, which the optimiser cannot rule out if the shape of X is unknown.
struct FusedLayerNorm {
  static constexpr Signature signature{
      .name = "LayerNormalization", .types = DType::float32, .inputs = {3}, .domain = internal_domain};
  enum Operand : std::uint8_t { x, scale, bias };
  float epsilon = 0;

  void read(NodeReader& node) { epsilon = node.real("epsilon"); }

  template <std::same_as<float> T>
  Kernel plan(Planner& planner) const {
    if (planner.rank(x) == 0 || planner.shape(x).back() != 1)
      return ops::LayerNormalization{{{.epsilon = epsilon}}}.plan<T>(planner);
    planner.require_same_dtype(scale, x);
    planner.require_same_dtype(bias, x);
    return plan_elementwise(
        planner, {.loop = normalize_single_element_rows, .input_count = 3, .parameters = {std::sqrt(epsilon)}});
  }

 private:
  /// Normalises rows of one element. Such a row equals its mean, and its variance is zero.
  static void normalize_single_element_rows(void* output, const void* const* inputs, Index count,
                                            const void* parameters) {
    const float deviation = static_cast<const ElementwiseParameters*>(parameters)->front();
    const auto load_element = [&](int input, Index i) { return static_cast<const float*>(inputs[input])[i]; };
    for (Index i = 0; i < count; ++i)
      static_cast<float*>(output)[i] =
          0 * load_element(x, i) / deviation * load_element(scale, i) + load_element(bias, i);
  }
};

}  // namespace onnxhl::detail
