#pragma once

// Fuses an activation into the epilogue of the preceding Conv, or of all the Convs that feed the preceding Concat.

#include <algorithm>
#include <limits>

#include "onnxhl/optimizer/conv/fused_conv_node.hpp"

namespace onnxhl::passes {

using Attributes = NameMap<Attribute>;

[[gnu::cold]] inline Attributes make_clamp_attributes(float low, float high) {
  return {{"activation", "clamp"}, {"low", low}, {"high", high}};
}

[[gnu::cold]] inline Attributes make_clip_attributes(const GraphEditor& editor, const Node& clip) {
  float bounds[] = {get_attribute_or(clip, "min", std::numeric_limits<float>::lowest()),
                    get_attribute_or(clip, "max", std::numeric_limits<float>::max())};
  for (std::size_t i = 0; i < 2; ++i) {
    if (!has_input(clip, i + 1)) continue;
    const Tensor* bound = editor.get_constant(clip, i + 1);
    if (bound == nullptr || bound->dtype() != DType::float32 || bound->size() != 1 || bound->rank() > 1) return {};
    bounds[i] = *bound->data<float>();
  }
  // With a default bound, the result for an infinite input is left to the Clip operator.
  const bool is_bounded =
      bounds[0] > std::numeric_limits<float>::lowest() && bounds[1] < std::numeric_limits<float>::max();
  return is_bounded && is_finite(bounds[0]) && is_finite(bounds[1]) ? make_clamp_attributes(bounds[0], bounds[1])
                                                                    : Attributes();
}

/// Returns the attributes that make a fused Conv apply `node`, if that is an activation without per-channel parameters.
/// Otherwise the result is empty.
[[gnu::cold]] inline Attributes match_uniform_activation(const GraphEditor& editor, const Node& node) {
  if (editor.is_builtin_op(&node, "Relu")) return make_clamp_attributes(0, std::bit_cast<float>(infinity_bits<float>));
  if (editor.is_builtin_op(&node, "Clip")) return make_clip_attributes(editor, node);
  if (editor.is_builtin_op(&node, "HardSwish")) return {{"activation", "hard_swish"}};
  if (editor.is_builtin_op(&node, "LeakyRelu"))
    return {{"activation", "leaky"}, {"slopes", std::vector{get_attribute_or(node, "alpha", 0.01F)}}};
  return {};
}

[[gnu::cold]] inline Attributes make_prelu_attributes(const GraphEditor& editor, const Node& node, const Node* conv) {
  const Tensor* weights = get_float_weights(editor, conv);
  if (!editor.is_builtin_op(&node, "PRelu") || weights == nullptr || has_residual(*conv)) return {};
  const std::vector<float> slopes =
      get_per_channel_values(editor.get_constant(node, 1), weights->rank(), 1, weights->shape()[0]);
  return slopes.empty() ? Attributes() : Attributes{{"activation", "leaky"}, {"slopes", slopes}};
}

[[gnu::cold]] inline void fuse_activation(GraphEditor& editor) {
  const auto can_take_activation = [&](const std::string& value) {
    const Node* conv = editor.get_producer(value);
    return is_fused_conv(editor, conv) && !has_activation(*conv) && editor.get_single_consumer(value) != nullptr;
  };
  for (Node* node : editor.get_nodes()) {
    if (node->inputs.empty() || editor.get_single_consumer(node->inputs[0]) == nullptr) continue;
    Node* producer = editor.get_producer(node->inputs[0]);
    Attributes activation = match_uniform_activation(editor, *node);
    if (activation.empty()) activation = make_prelu_attributes(editor, *node, producer);
    if (activation.empty()) continue;
    const std::vector<std::string> conv_outputs =
        editor.is_builtin_op(producer, "Concat") ? producer->inputs : std::vector{node->inputs[0]};
    if (!std::all_of(conv_outputs.begin(), conv_outputs.end(), can_take_activation)) continue;
    for (const std::string& conv_output : conv_outputs)
      editor.get_producer(conv_output)->attributes.insert(activation.begin(), activation.end());
    editor.fuse_consumer(*producer, *node);
  }
}

}  // namespace onnxhl::passes
