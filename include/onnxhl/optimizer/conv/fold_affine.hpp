#pragma once

// Folds BatchNormalization, and arithmetic with per-channel constants, into the weights of the Conv before it.
// Hand-designed filters are left as they are: their sums are often exact, which scaled weights would not be.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "onnxhl/optimizer/conv/flush_subnormals.hpp"
#include "onnxhl/optimizer/conv/fused_conv_node.hpp"
#include "onnxhl/optimizer/conv/weight_analysis.hpp"

namespace onnxhl::passes {

[[gnu::cold]] inline std::optional<Affine> match_affine_batch_norm(const GraphEditor& editor, const Node* node,
                                                                   Index channel_count) {
  if (!editor.is_builtin_op(node, "BatchNormalization") || node->outputs.size() != 1) return std::nullopt;
  if (get_attribute_or<Index>(*node, "training_mode", 0) != 0 || get_attribute_or<Index>(*node, "spatial", 1) != 1)
    return std::nullopt;
  const float* operands[4] = {};
  for (std::size_t i = 0; i < 4; ++i) {
    const Tensor* operand = editor.get_constant(*node, i + 1);
    if (operand == nullptr || operand->dtype() != DType::float32 || operand->shape() != Shape{channel_count})
      return std::nullopt;
    operands[i] = operand->data<float>();
  }
  const auto [scale, bias, mean, variance] = operands;
  const double epsilon = get_attribute_or(*node, "epsilon", 1e-5F);
  Affine affine;
  for (Index c = 0; c < channel_count; ++c) {
    const double factor = scale[c] / std::sqrt(variance[c] + epsilon);
    affine.scale.push_back(factor);
    affine.shift.push_back(bias[c] - mean[c] * factor);
    if (!fits_float32(factor)) return std::nullopt;
  }
  return affine;
}

/// The weights of a Conv, multiplied by one scale for each filter.
struct ScaledFilters {
  /// Products that underflow are zero.
  Tensor weights;
  bool has_underflow = false;
  bool has_overflow = false;
};

[[gnu::noinline]] inline ScaledFilters scale_filters(const Tensor& weights, const std::vector<double>& scales) {
  ScaledFilters result{.weights = Tensor(DType::float32, weights.shape())};
  auto* destination = result.weights.data<float>();
  for (Index index = 0; const double scale : scales) {
    for (const float weight : get_filter(weights, index++)) {
      double scaled = weight * scale;
      if (underflows_float32(scaled) || !fits_float32(scaled)) [[unlikely]] {
        (fits_float32(scaled) ? result.has_underflow : result.has_overflow) = true;
        scaled = 0;
      }
      *destination++ = static_cast<float>(scaled);
    }
  }
  return result;
}

/// Consecutive consumers of a Conv, and the function that they and its bias apply to its sums.
struct AffineChain {
  std::vector<Node*> nodes;
  Affine total;
};

/// Returns the longest chain that may be folded into `conv`, whose constant weights are `weights`.
[[gnu::cold]] inline AffineChain find_affine_chain(GraphEditor& editor, const Node& conv, const Tensor& weights) {
  const Index channel_count = weights.shape()[0];
  const std::vector<float> bias = get_bias(editor, conv);
  AffineChain chain{.nodes = {}, .total = {std::vector(bias.size(), 1.0), {bias.begin(), bias.end()}}};
  bool has_scalar_operand = false;
  const std::string* value = conv.outputs.data();
  while (Node* consumer = editor.get_single_consumer(*value)) {
    std::optional<Affine> next = match_affine_batch_norm(editor, consumer, channel_count);
    if (!next) next = match_affine_arithmetic(editor, consumer, *value, weights.rank(), 1, channel_count);
    if (!next) break;
    has_scalar_operand =
        has_scalar_operand || editor.get_constant(*consumer, get_other_operand_index(*consumer, *value))->size() == 1;
    compose_affine(chain.total, *next);
    chain.nodes.push_back(consumer);
    value = consumer->outputs.data();
  }
  if (chain.nodes.empty()) return {};
  // A constant for each channel is evidence of a trained layer, in which a single filter may look hand-designed.
  if (has_scalar_operand ? has_hand_designed_filter(weights) : is_hand_designed_layer(weights)) return {};
  return chain;
}

[[gnu::cold]] inline void fold_affine(GraphEditor& editor) {
  SubnormalAnalysis subnormals(editor);
  for (Node* conv : editor.get_nodes()) {
    const Tensor* weights = get_float_weights(editor, conv);
    if (weights == nullptr || has_activation(*conv) || has_residual(*conv)) continue;
    const auto [nodes, total] = find_affine_chain(editor, *conv, *weights);
    if (nodes.empty() || !std::ranges::all_of(total.shift, fits_float32)) continue;
    std::vector<float> bias;
    for (const double shift : total.shift) bias.push_back(static_cast<float>(shift));
    if (std::ranges::any_of(total.scale, [](double scale) { return scale != 1; })) {
      if (!editor.can_rewrite_constant(*conv, conv_input::weights)) continue;
      ScaledFilters scaled = scale_filters(*weights, total.scale);
      if (scaled.has_overflow) continue;
      if (scaled.has_underflow && !subnormals.can_flush(nodes.back()->outputs[0], scaled.weights, bias)) continue;
      editor.set_constant(*conv, conv_input::weights, std::move(scaled.weights));
    }
    editor.set_constant(*conv, conv_input::bias, Tensor::copy_from_range(bias));
    for (Node* node : nodes) editor.fuse_consumer(*conv, *node);
  }
}

}  // namespace onnxhl::passes
