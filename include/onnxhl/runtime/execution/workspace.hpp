#pragma once

#include <memory>

#include "onnxhl/operator/execution/execution_context.hpp"
#include "onnxhl/operator/execution/node_states.hpp"
#include "onnxhl/runtime/planning/shared_buffers.hpp"

namespace onnxhl::detail {

/// The working memory of one nesting depth of a Session. Only one graph runs at each depth at a time, so all
/// subgraphs of that depth share it.
struct Workspace {
  static constexpr std::size_t pooled_buffer_count = 64;

  ExecutionContext context;
  /// The context of plans that run on the calling thread only.
  ExecutionContext single_threaded_context;
  Buffer arena = {};
  /// The outputs of subgraphs, and the scan outputs of Loop and Scan nodes.
  SharedBuffers output_buffers = {};
  /// The memory of blocks of Block::Kind::shared.
  SharedBuffers block_buffers = {};
  /// The bytes that the existing plans of subgraphs have computed ahead of their runs.
  Index folded_bytes = 0;
  std::shared_ptr<Workspace> nested = {};

  [[gnu::cold]] static std::shared_ptr<Workspace> create(
      const ThreadPool& threads, const Limits& limits,
      const std::shared_ptr<NodeStates>& node_states = std::make_shared<NodeStates>()) {
    auto workspace = std::make_shared<Workspace>(
        Workspace{.context = {.threads = threads, .limits = limits, .buffers = BufferPool(pooled_buffer_count)},
                  .single_threaded_context = {.threads = 1, .limits = limits}});
    workspace->context.workspace = workspace->single_threaded_context.workspace = workspace.get();
    workspace->context.node_states = workspace->single_threaded_context.node_states = node_states;
    return workspace;
  }

  /// Returns the Workspace of the next depth.
  const std::shared_ptr<Workspace>& get_nested() {
    if (!nested) nested = create(context.threads, context.limits, context.node_states);
    return nested;
  }
};

}  // namespace onnxhl::detail
