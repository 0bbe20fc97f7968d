#pragma once

#include "onnxhl/optimizer/conv/fused_conv_node.hpp"
#include "onnxhl/optimizer/pattern_matcher.hpp"

namespace onnxhl::passes {

[[gnu::cold]] inline DeclineReason try_fuse_residual(GraphEditor& editor, const Match& match) {
  Node& conv = *match.get_node("conv");
  if (match.root().inputs.size() != 2)
    return text("the Sum has {} inputs, but must have 2", match.root().inputs.size());
  if (has_activation(conv) || has_residual(conv)) return "the Conv already has an activation or a residual";
  if (match.get_constant("residual") != nullptr)
    return "a constant usually broadcasts, which a separate Add does faster";
  editor.set_input(conv, conv_input::residual, match.get_value("residual"));
  editor.fuse_consumer(conv, match.root());
  return std::nullopt;
}

/// Moves the Add after a Conv into the epilogue of the Conv. Of two convolutions, the later one does the addition.
[[gnu::cold]] inline void fuse_residual(GraphEditor& editor) {
  using namespace pattern;
  const Pattern conv = op("Conv", {}, internal_domain).capture("conv");
  apply_fusion(editor, "ConvResidual", op("Add Sum", {any("residual"), conv}), try_fuse_residual);
}

}  // namespace onnxhl::passes
