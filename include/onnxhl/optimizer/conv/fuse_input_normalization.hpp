#pragma once

// Fuses the Cast and the normalisation of an image input into the first Conv, which then converts each row on demand.
// The image is read once, and no float copy of it is allocated.

#include <cmath>
#include <optional>
#include <vector>

#include "onnxhl/optimizer/cleanup/sink_transposes.hpp"
#include "onnxhl/optimizer/conv/fused_conv_node.hpp"
#include "onnxhl/optimizer/conv/weight_analysis.hpp"

namespace onnxhl::passes {

/// Returns true if `value` is a uint8 or float32 graph input of rank 4 whose extent on `axis` is `channel_count`.
[[gnu::cold]] inline bool is_image_input(GraphEditor& editor, const std::string& value, std::size_t axis,
                                         Index channel_count) {
  if (editor.get_producer(value) != nullptr || editor.get_constant(value) != nullptr) return false;
  const ValueFacts facts = editor.get_facts(value);
  return (facts.dtype == DType::uint8 || facts.dtype == DType::float32) && facts.shape && facts.shape->size() == 4 &&
         (*facts.shape)[axis] == channel_count;
}

/// Makes `conv` read (x + input_shift) * input_scale, which is `affine`. In this order, an x that equals the mean gives
/// exactly zero. Returns false, and changes nothing, if a coefficient is out of range.
[[gnu::cold]] inline bool set_input_normalization(Node& conv, const Affine& affine) {
  constexpr double max_shift = 0x1p24;
  std::vector<float> scales;
  std::vector<float> shifts;
  for (std::size_t channel = 0; channel < affine.scale.size(); ++channel) {
    const double scale = affine.scale[channel];
    if (!fits_float32(scale) || !std::isnormal(static_cast<float>(scale))) return false;
    if (std::abs(affine.shift[channel]) > max_shift * std::abs(scale)) return false;
    scales.push_back(static_cast<float>(scale));
    shifts.push_back(static_cast<float>(affine.shift[channel] / scale));
  }
  conv.attributes["input_scale"] = scales;
  conv.attributes["input_shift"] = shifts;
  return true;
}

[[gnu::cold]] inline void fuse_conv_input_normalization(GraphEditor& editor, Node& conv, Index channel_count) {
  const auto coefficient_count = static_cast<std::size_t>(channel_count);
  Affine total{std::vector(coefficient_count, 1.0), std::vector(coefficient_count, 0.0)};
  // The loop follows producers from the Conv. `value`, transposed by `order`, has the layout of the Conv's input.
  Dims order = make_all_axes(4);
  std::string value = conv.inputs[0];
  bool has_conversion = false;
  // A division, or a second arithmetic node, is rounded differently once it is fused.
  bool has_arithmetic = false;
  bool changes_rounding = false;
  while (const Node* node = editor.get_single_consumer(value) != nullptr ? editor.get_producer(value) : nullptr) {
    if (node->inputs.empty()) return;
    value = node->inputs[node->inputs.size() == 2 && editor.get_constant(*node, 0) != nullptr ? 1 : 0];
    if (const Dims permutation = get_permutation(editor, node); permutation.size() == 4) {
      order = permute_dims(permutation, order);
      continue;
    }
    has_conversion = true;
    if (editor.is_builtin_op(node, "Cast") &&
        get_attribute_or<Index>(*node, "to", 0) == static_cast<Index>(DType::float32))
      continue;
    std::optional<Affine> earlier =
        match_affine_arithmetic(editor, node, value, 4, static_cast<std::size_t>(order[1]), channel_count);
    if (!earlier) return;
    changes_rounding = has_arithmetic || node->op_type == "Div";
    has_arithmetic = true;
    compose_affine(*earlier, total);
    total = *earlier;
  }
  if (!has_conversion || !is_image_input(editor, value, static_cast<std::size_t>(order[1]), channel_count)) return;
  if (changes_rounding && has_hand_designed_filter(*editor.get_constant(conv, conv_input::weights))) return;
  if (!set_input_normalization(conv, total)) return;
  if (order != make_all_axes(4)) {
    value = editor
                .add_node({.op_type = "Transpose",
                           .inputs = {value},
                           .outputs = {editor.make_unique_name(value)},
                           .attributes = {{"perm", std::vector<Index>(order.begin(), order.end())}},
                           .opset = conv.opset})
                .outputs[0];
  }
  editor.set_input(conv, 0, value);
}

[[gnu::cold]] inline void fuse_input_normalization(GraphEditor& editor) {
  constexpr Index max_image_channel_count = 4;
  for (Node* conv : editor.get_nodes()) {
    const Tensor* weights = get_float_weights(editor, conv);
    if (weights == nullptr || weights->rank() != 4 || get_attribute_or<Index>(*conv, "group", 1) != 1) continue;
    if (weights->shape()[1] <= max_image_channel_count)
      fuse_conv_input_normalization(editor, *conv, weights->shape()[1]);
  }
}

}  // namespace onnxhl::passes
