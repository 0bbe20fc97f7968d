#pragma once

// Moves a QuantizeLinear before nodes that only select or move elements, if it then follows the node that made the
// floats from integers. This is exact, because quantisation is monotonic.

#include <algorithm>
#include <vector>

#include "onnxhl/optimizer/quantization/quantized_node.hpp"

namespace onnxhl::passes {

/// Returns the number of leading inputs from which `node` selects elements, or 0 if it is another kind of node.
[[gnu::cold]] inline std::size_t count_data_inputs(GraphEditor& editor, const Node* node) {
  if (editor.is_builtin_op(node, "Concat")) return node->inputs.size();
  if (editor.is_builtin_op(node, "MaxPool"))
    return node->outputs.size() > 1 && editor.is_used(node->outputs[1]) ? 0 : 1;
  for (const char* op_type :
       {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Gather", "DepthToSpace", "SpaceToDepth"}) {
    if (editor.is_builtin_op(node, op_type)) return 1;
  }
  return 0;
}

/// Returns true if a QuantizeLinear of `value` can be hoisted to a DequantizeLinear or an integer GEMM within
/// `max_depth` nodes.
[[gnu::cold]] inline bool has_integer_source(GraphEditor& editor, const std::string& value, int max_depth) {
  const Node* source = editor.get_producer(value);
  if (match_dequantize(editor, source)) return true;
  if (source == nullptr || editor.get_single_consumer(value) == nullptr || max_depth == 0) return false;
  if (is_scaled_integer_gemm(editor, source)) return true;
  if (editor.is_builtin_op(source, "Relu") || editor.is_builtin_op(source, "Clip"))
    return has_integer_source(editor, source->inputs[0], max_depth - 1);
  const std::size_t data_input_count = count_data_inputs(editor, source);
  for (std::size_t i = 0; i < data_input_count; ++i) {
    if (!has_integer_source(editor, source->inputs[i], max_depth - 1)) return false;
  }
  return data_input_count > 0;
}

[[gnu::cold]] inline void hoist_quantize(GraphEditor& editor) {
  constexpr int max_depth = 8;
  for (std::vector<Node*> pending = editor.get_nodes(); !pending.empty();) {
    Node* quantize = pending.back();
    pending.pop_back();
    if (!match_quantize(editor, quantize)) continue;
    Node* source = editor.get_producer(quantize->inputs[0]);
    const std::size_t data_input_count = count_data_inputs(editor, source);
    if (data_input_count == 0 || !has_integer_source(editor, quantize->inputs[0], max_depth)) continue;
    for (std::size_t i = 0; i < data_input_count; ++i) {
      Node hoisted = *quantize;
      hoisted.inputs[0] = source->inputs[i];
      hoisted.outputs = {editor.make_unique_name(quantize->outputs[0])};
      editor.set_input(*source, i, hoisted.outputs[0]);
      pending.push_back(&editor.add_node(std::move(hoisted)));
    }
    editor.fuse_consumer(*source, *quantize);
  }
}

}  // namespace onnxhl::passes
