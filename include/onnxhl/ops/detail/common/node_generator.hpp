#pragma once

#include <memory>

#include "onnxhl/kernels/elementwise/random_generator.hpp"
#include "onnxhl/operator/execution/node_states.hpp"
#include "onnxhl/operator/node_reader.hpp"
#include "onnxhl/operator/planner.hpp"

namespace onnxhl::ops::detail {

/// Identifies the random number generator that a Session keeps for a seeded node.
class NodeGenerator {
 public:
  [[gnu::cold]] void read(NodeReader& node) {
    if (node.has("seed")) state_index_ = node.integer(onnxhl::detail::state_index_attribute, state_index_);
  }

  /// Returns the Session's generator for the node. A typed function or an unseeded node gets a new one.
  template <class Source>
  [[gnu::cold]] std::shared_ptr<Source> get_source(const Planner& planner, kernels::Seed seed) const {
    using onnxhl::detail::NodeStates;
    const auto create = [&]() -> NodeStates::State { return std::make_shared<Source>(seed); };
    NodeStates* states = planner.context().node_states.get();
    const bool is_persistent = states != nullptr && state_index_ >= 0;
    return std::static_pointer_cast<Source>(is_persistent ? states->get_or_create(state_index_, create) : create());
  }

 private:
  Index state_index_ = onnxhl::detail::no_state_index;
};

}  // namespace onnxhl::ops::detail
