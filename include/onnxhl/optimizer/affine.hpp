#pragma once

// Represents arithmetic with constants as a scale and a shift for each channel.

#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "onnxhl/core/numeric/float_bits.hpp"
#include "onnxhl/graph/transforms/graph_editor.hpp"

namespace onnxhl::passes {

/// Returns `constant` as one value for each channel, if it is float32 and broadcasts to a tensor of rank `rank` varying
/// only along `axis`, whose extent is `channel_count`. Otherwise returns an empty vector.
[[gnu::cold]] inline std::vector<float> get_per_channel_values(const Tensor* constant, std::size_t rank,
                                                               std::size_t axis, Index channel_count) {
  if (constant == nullptr || constant->dtype() != DType::float32 || constant->rank() > rank) return {};
  const float* values = constant->data<float>();
  if (constant->size() == 1) return std::vector<float>(static_cast<std::size_t>(channel_count), *values);
  const std::size_t leading_axis_count = rank - constant->rank();
  if (constant->size() != channel_count || axis < leading_axis_count ||
      constant->shape()[axis - leading_axis_count] != channel_count)
    return {};
  return {values, values + channel_count};
}

/// The function x * scale + shift for each channel. It uses float64, so that reciprocals and compositions are rounded
/// only once.
struct Affine {
  std::vector<double> scale;
  std::vector<double> shift;
};

inline bool is_finite(float value) { return get_magnitude_bits(value) < infinity_bits<float>; }
/// Returns true if `value` converts to a finite float32.
inline bool fits_float32(double value) { return std::abs(value) <= std::numeric_limits<float>::max(); }

/// Returns true if `shift` is small enough to be reordered with other arithmetic. A larger shift is meant to cancel or
/// round away most digits of a value, which works only in the model's own order.
inline bool is_safe_to_reorder(double shift) { return std::abs(shift) <= 256; }

/// Returns the function that `node` applies to `value`, if it is an Add, Sub, Mul or Div with a per-channel constant.
[[gnu::cold]] inline std::optional<Affine> match_affine_arithmetic(const GraphEditor& editor, const Node* node,
                                                                   const std::string& value, std::size_t rank,
                                                                   std::size_t axis, Index channel_count) {
  const bool is_additive = editor.is_builtin_op(node, "Add") || editor.is_builtin_op(node, "Sub");
  if (!is_additive && !editor.is_builtin_op(node, "Mul") && !editor.is_builtin_op(node, "Div")) return std::nullopt;
  const bool is_first_operand = node->inputs[0] == value;
  const std::vector<float> operand =
      get_per_channel_values(editor.get_constant(*node, is_first_operand ? 1 : 0), rank, axis, channel_count);
  if (operand.empty() || (node->op_type == "Div" && !is_first_operand)) return std::nullopt;
  const bool is_subtraction = node->op_type == "Sub";
  Affine affine;
  for (const double k : operand) {
    affine.scale.push_back(is_additive              ? (is_subtraction && !is_first_operand ? -1.0 : 1.0)
                           : node->op_type == "Div" ? 1 / k
                                                    : k);
    affine.shift.push_back(is_additive ? (is_subtraction && is_first_operand ? -k : k) : 0.0);
    if (!fits_float32(affine.scale.back()) || !fits_float32(k) || !is_safe_to_reorder(affine.shift.back()))
      return std::nullopt;
  }
  return affine;
}

/// Replaces `affine` with the function that applies `affine` and then `next`.
inline void compose_affine(Affine& affine, const Affine& next) {
  for (std::size_t c = 0; c < affine.scale.size(); ++c) {
    affine.scale[c] *= next.scale[c];
    affine.shift[c] = affine.shift[c] * next.scale[c] + next.shift[c];
  }
}

}  // namespace onnxhl::passes
