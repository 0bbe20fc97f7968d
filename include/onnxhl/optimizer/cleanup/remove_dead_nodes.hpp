#pragma once

#include <algorithm>

#include "onnxhl/graph/transforms/graph_editor.hpp"

namespace onnxhl::passes {

/// Removes the nodes that no output depends on.
[[gnu::cold]] inline void remove_dead_nodes(GraphEditor& editor) {
  for (std::vector<Node*> pending = editor.get_nodes(); !pending.empty();) {
    Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || node->op_type.empty()) continue;
    if (std::any_of(node->outputs.begin(), node->outputs.end(),
                    [&](const std::string& name) { return editor.is_used(name); }))
      continue;
    for (const std::string& input : node->inputs) pending.push_back(editor.get_producer(input));
    editor.remove_node(*node);
  }
}

}  // namespace onnxhl::passes
