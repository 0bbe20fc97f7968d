#pragma once

#include "onnxhl/optimizer/pattern_matcher.hpp"

namespace onnxhl::passes {

[[gnu::cold]] inline DeclineReason try_fuse_matmul_add(GraphEditor& editor, const Match& match) {
  constexpr std::size_t addend_input = 2;
  Node& matmul = *match.get_node("matmul");
  matmul.domain = internal_domain;
  editor.set_input(matmul, addend_input, match.get_value("addend"));
  editor.fuse_consumer(matmul, match.root());
  return std::nullopt;
}

/// Moves the Add after a MatMul into the epilogue of the MatMul.
[[gnu::cold]] inline void fuse_matmul_add(GraphEditor& editor) {
  using namespace pattern;
  apply_fusion(editor, "MatMulAdd", op("Add", {op("MatMul").capture("matmul"), any("addend")}), try_fuse_matmul_add);
}

}  // namespace onnxhl::passes
