#pragma once

// Queries on the nodes that FusedConv runs.

#include <vector>

#include "onnxhl/optimizer/affine.hpp"

namespace onnxhl::passes {

/// The input indices of a fused Conv: ONNX's W and B, and the tensor that is added to the result.
namespace conv_input {
inline constexpr std::size_t weights = 1;
inline constexpr std::size_t bias = 2;
inline constexpr std::size_t residual = 3;
}  // namespace conv_input

inline bool is_fused_conv(const GraphEditor& editor, const Node* node) {
  return editor.is_builtin_op(node, "Conv", internal_domain);
}
inline bool has_activation(const Node& conv) { return conv.attributes.contains("activation"); }
inline bool has_residual(const Node& conv) { return has_input(conv, conv_input::residual); }

/// Returns W if `conv` is a fused Conv whose W and B are well-formed, nonempty float32 constants, and otherwise null.
[[gnu::cold]] inline const Tensor* get_float_weights(const GraphEditor& editor, const Node* conv) {
  if (!is_fused_conv(editor, conv)) return nullptr;
  const Tensor* weights = editor.get_constant(*conv, conv_input::weights);
  if (weights == nullptr || weights->dtype() != DType::float32 || weights->rank() < 3 || weights->size() == 0)
    return nullptr;
  if (!has_input(*conv, conv_input::bias)) return weights;
  const Tensor* bias = editor.get_constant(*conv, conv_input::bias);
  return bias != nullptr && bias->dtype() == DType::float32 && bias->size() == weights->shape()[0] ? weights : nullptr;
}

/// Returns B, or zeros if `conv` has none. get_float_weights must have accepted `conv`.
[[gnu::cold]] inline std::vector<float> get_bias(const GraphEditor& editor, const Node& conv) {
  const Tensor* bias = editor.get_constant(conv, conv_input::bias);
  if (bias == nullptr)
    return std::vector<float>(static_cast<std::size_t>(editor.get_constant(conv, conv_input::weights)->shape()[0]));
  return {bias->data<float>(), bias->data<float>() + bias->size()};
}

}  // namespace onnxhl::passes
