#pragma once

#include <memory>
#include <vector>

#include "onnxhl/core/shape.hpp"
#include "onnxhl/core/support/function.hpp"

namespace onnxhl::detail {

/// The attribute in which normalisation stores the index of each node that has a `seed`. Indices start at 0 and are
/// unique across subgraphs.
inline constexpr const char* state_index_attribute = "_onnxhl.state_index";
inline constexpr Index no_state_index = -1;

/// The mutable state that a Session keeps for nodes. It outlives their plans, and all plans of a node share it.
class NodeStates {
 public:
  using State = std::shared_ptr<void>;

  /// Returns the state at `state_index`, which is `create()` at the first call.
  [[gnu::cold, gnu::noinline]] State get_or_create(Index state_index, FunctionRef<State()> create) {
    const auto index = static_cast<std::size_t>(state_index);
    if (index >= states_.size()) states_.resize(index + 1);
    if (!states_[index]) states_[index] = create();
    return states_[index];
  }

 private:
  std::vector<State> states_;
};

}  // namespace onnxhl::detail
