#pragma once

// Connects the input of a DequantizeLinear directly to the consumers that do not need floats: a Shape, and a
// QuantizeLinear that would restore that input.

#include "onnxhl/optimizer/quantization/quantized_node.hpp"

namespace onnxhl::passes {

[[gnu::cold]] inline void bypass_dequantize(GraphEditor& editor) {
  for (Node* node : editor.get_nodes()) {
    const Node* source = node->inputs.empty() ? nullptr : editor.get_producer(node->inputs[0]);
    const std::optional<Quantization> quantization = match_dequantize(editor, source);
    if (!quantization) continue;
    if (editor.is_builtin_op(node, "Shape")) editor.set_input(*node, 0, source->inputs[0]);
    if (match_quantize(editor, node) != quantization || editor.is_output(node->outputs[0])) continue;
    editor.replace_all_uses(std::string(node->outputs[0]), source->inputs[0]);
    editor.remove_node(*node);
  }
}

}  // namespace onnxhl::passes
