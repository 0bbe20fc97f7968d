#pragma once

// Constants are folded in two passes, so that the passes between them still see quantised weights as integers.

#include <algorithm>
#include <vector>

#include "onnxhl/optimizer/cleanup/fold_constants.hpp"

namespace onnxhl::passes {

inline void fold_constants_except_dequantize(GraphEditor& editor) { fold_constants_except(editor, "DequantizeLinear"); }

/// Folds the DequantizeLinear nodes of constants that remain, and the nodes that depend on them.
[[gnu::cold]] inline void fold_dequantize(GraphEditor& editor) {
  const std::vector<Node*> nodes = editor.get_nodes();
  const auto is_constant_dequantize = [&](const Node* node) {
    return editor.is_builtin_op(node, "DequantizeLinear") && editor.get_constant(*node, 0) != nullptr;
  };
  if (std::any_of(nodes.begin(), nodes.end(), is_constant_dequantize)) fold_constants(editor);
}

}  // namespace onnxhl::passes
