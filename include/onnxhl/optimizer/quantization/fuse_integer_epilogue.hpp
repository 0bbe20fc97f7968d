#pragma once

// Fuses the Add of a constant and the activation that follow a scaled ConvInteger or MatMulInteger into that node.

#include "onnxhl/optimizer/quantization/quantized_node.hpp"

namespace onnxhl::passes {

[[gnu::cold]] inline void fuse_integer_epilogue(GraphEditor& editor) {
  for (Node* node : editor.get_nodes()) {
    if (!is_scaled_integer_gemm(editor, node) || has_activation(*node)) continue;
    const std::optional<OutputChannels> columns =
        get_output_channels(*node, editor.get_constant(*node, conv_input::weights));
    if (!columns) continue;
    Node* next = editor.get_single_consumer(node->outputs[0]);
    if (editor.is_builtin_op(next, "Add") && !node->attributes.contains("bias")) {
      const std::vector<float> bias =
          columns->get_values(editor.get_constant(*next, get_other_operand_index(*next, node->outputs[0])));
      if (bias.empty()) continue;
      node->attributes["bias"] = bias;
      editor.fuse_consumer(*node, *next);
      next = editor.get_single_consumer(node->outputs[0]);
    }
    if (next == nullptr || next->inputs[0] != node->outputs[0]) continue;
    Attributes activation = match_uniform_activation(editor, *next);
    if (editor.is_builtin_op(next, "PRelu")) {
      const std::vector<float> slopes = columns->get_values(editor.get_constant(*next, 1));
      if (!slopes.empty()) activation = {{"activation", "leaky"}, {"slopes", slopes}};
    }
    if (activation.empty()) continue;
    node->attributes.insert(activation.begin(), activation.end());
    editor.fuse_consumer(*node, *next);
  }
}

}  // namespace onnxhl::passes
