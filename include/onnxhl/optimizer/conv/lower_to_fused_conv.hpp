#pragma once

#include "onnxhl/graph/transforms/graph_editor.hpp"

namespace onnxhl::passes {

/// Replaces every Conv with the fused Conv of the internal domain, into which later passes fuse adjacent nodes.
[[gnu::cold]] inline void lower_to_fused_conv(GraphEditor& editor) {
  for (Node* node : editor.get_nodes()) {
    if (!editor.is_builtin_op(node, "Conv") || node->outputs[0].empty()) continue;
    node->domain = internal_domain;
    node->attributes["winograd"] = Index{editor.options().winograd ? 1 : 0};
  }
}

}  // namespace onnxhl::passes
