#pragma once

#include "onnxhl/core/shape.hpp"
#include "onnxhl/platform/os.hpp"

namespace onnxhl {

/// The resource limits of a model. Exceeding one throws an Error with ErrorKind::limit.
struct Limits {
  /// The maximum size in bytes of any one tensor, and of all tensors that are live at the same time in a run.
  Index memory = os::get_memory_limit();
  std::size_t rank = 64;
  /// The maximum nesting depth of subgraphs and of function calls.
  std::size_t depth = 32;
  /// The maximum number of nodes that inlining functions may produce.
  std::size_t expanded_nodes = 1'000'000;
  /// The maximum number of bytes that constant folding may add to a model. Other values are computed in each run.
  Index folded_bytes = Index{64} << 20;
};

inline void check_memory(const Limits& limits, Index bytes) {
  if (bytes > limits.memory) {
    fail(ErrorKind::limit, "this needs {} bytes, and Limits::memory is {}", bytes, limits.memory);
  }
}

}  // namespace onnxhl
