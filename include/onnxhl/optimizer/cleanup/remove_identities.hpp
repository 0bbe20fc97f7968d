#pragma once

#include "onnxhl/graph/transforms/graph_editor.hpp"

namespace onnxhl::passes {

/// Removes Identity nodes, so that they do not hide a pattern from other passes.
[[gnu::cold]] inline void remove_identities(GraphEditor& editor) {
  for (Node* node : editor.get_nodes()) {
    if (!editor.is_builtin_op(node, "Identity") || node->inputs[0].empty() || editor.is_output(node->outputs[0]))
      continue;
    editor.replace_all_uses(std::string(node->outputs[0]), node->inputs[0]);
    editor.remove_node(*node);
  }
}

}  // namespace onnxhl::passes
