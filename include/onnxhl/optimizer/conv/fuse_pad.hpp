#pragma once

// Fuses a Pad with zeros into the following Conv or AveragePool. MaxPool is excluded, because its padding is not zero.

#include <algorithm>
#include <vector>

#include "onnxhl/optimizer/conv/fused_conv_node.hpp"
#include "onnxhl/optimizer/conv/weight_analysis.hpp"

namespace onnxhl::passes {

/// Returns the pads of the spatial axes if `pad` is a Pad that adds only zeros on those axes, and otherwise an empty
/// list.
[[gnu::cold]] inline std::vector<Index> get_spatial_zero_pads(const GraphEditor& editor, const Node* pad) {
  enum Operand : std::uint8_t { pads_input = 1, constant_value_input, axes_input };
  if (!editor.is_builtin_op(pad, "Pad") || get_attribute_or<std::string>(*pad, "mode", "constant") != "constant")
    return {};
  if (get_attribute_or(*pad, "value", 0.0F) != 0 || has_input(*pad, axes_input)) return {};
  if (has_input(*pad, constant_value_input)) {
    const Tensor* value = editor.get_constant(*pad, constant_value_input);
    if (value == nullptr || value->size() != 1 || !types::floats.contains(value->dtype())) return {};
    if (std::any_of(value->raw_data(), value->raw_data() + value->bytes(),
                    [](std::byte byte) { return byte != std::byte{0}; }))
      return {};
  }
  auto pads = get_attribute_or<std::vector<Index>>(*pad, "pads", {});
  if (const Tensor* pads_tensor = editor.get_constant(*pad, pads_input);
      pads_tensor != nullptr && pads_tensor->dtype() == DType::int64) {
    pads.assign(pads_tensor->data<Index>(), pads_tensor->data<Index>() + pads_tensor->size());
  }
  const std::size_t rank = pads.size() / 2;
  if (pads.size() % 2 != 0 || rank < 3) return {};
  std::vector<Index> spatial;
  for (std::size_t i = 0; i < pads.size(); ++i) {
    if (pads[i] < 0 || pads[i] > (i % rank < 2 ? 0 : max_element_count)) return {};
    if (i % rank >= 2) spatial.push_back(pads[i]);
  }
  return spatial;
}

/// Returns true if the weights of `conv` are known to be finite. A kernel may skip its own padding, whereas the zeros
/// of a Pad make NaN of an infinite weight.
[[gnu::cold]] inline bool has_finite_weights(const GraphEditor& editor, const Node& conv) {
  const Tensor* weights = editor.get_constant(conv, conv_input::weights);
  return weights != nullptr && weights->dtype() == DType::float32 &&
         std::ranges::all_of(get_floats(*weights), is_finite);
}

[[gnu::cold]] inline void fuse_pad(GraphEditor& editor) {
  for (Node* node : editor.get_nodes()) {
    const bool is_pool =
        editor.is_builtin_op(node, "AveragePool") && get_attribute_or<Index>(*node, "ceil_mode", 0) == 0;
    if (!is_pool && !is_fused_conv(editor, node)) continue;
    const Node* pad = editor.get_producer(node->inputs[0]);
    std::vector<Index> pads = get_spatial_zero_pads(editor, pad);
    const auto auto_pad = get_attribute_or<std::string>(*node, "auto_pad", "NOTSET");
    const auto node_pads = get_attribute_or(*node, "pads", std::vector<Index>(pads.size()));
    const bool is_unpadded = std::all_of(node_pads.begin(), node_pads.end(), [](Index width) { return width == 0; });
    const bool pads_in_range = std::all_of(node_pads.begin(), node_pads.end(),
                                           [](Index width) { return width >= 0 && width <= max_element_count; });
    if (pads.empty() || node_pads.size() != pads.size() || !pads_in_range) continue;
    if (auto_pad != "NOTSET" && !(auto_pad == "VALID" && is_unpadded)) continue;
    if (is_pool && !is_unpadded && get_attribute_or<Index>(*node, "count_include_pad", 0) == 0) continue;
    if (!is_pool && !has_finite_weights(editor, *node)) continue;
    for (std::size_t i = 0; i < pads.size(); ++i) pads[i] += node_pads[i];
    node->attributes["pads"] = pads;
    node->attributes.erase("auto_pad");
    if (is_pool) node->attributes["count_include_pad"] = Index{1};
    editor.set_input(*node, 0, pad->inputs[0]);
  }
}

}  // namespace onnxhl::passes
