#pragma once

// Upgrades nodes with legacy semantics to opset 8. GraphEditor::is_builtin_op returns false for a node that cannot be
// upgraded, so the other passes do not test opsets.

#include "onnxhl/graph/transforms/graph_editor.hpp"

namespace onnxhl::passes {

/// Returns true if the legacy `node` computes the same result at opset 8, once its legacy attributes are erased.
[[gnu::cold]] inline bool can_upgrade(GraphEditor& editor, const Node& node) {
  if (node.op_type == "BatchNormalization")
    return node.outputs.size() == 1 && get_attribute_or<Index>(node, "is_test", 0) != 0;
  if (node.op_type == "PRelu") {
    // A legacy slope of rank 1 may be aligned with the channel axis.
    const std::optional<Dims> slope = editor.get_facts(node.inputs[1]).shape;
    return slope && (slope->size() != 1 || slope->back() == 1);
  }
  return get_attribute_or<Index>(node, "broadcast", 0) == 0 || !node.attributes.contains("axis");
}

[[gnu::cold]] inline void upgrade_opsets(GraphEditor& editor) {
  for (Node* node : editor.get_nodes()) {
    if (!has_legacy_semantics(*node) || !editor.is_standard_op(*node) || !can_upgrade(editor, *node)) continue;
    for (const char* name : {"broadcast", "axis", "is_test"}) node->attributes.erase(name);
    node->opset = 8;
  }
}

}  // namespace onnxhl::passes
