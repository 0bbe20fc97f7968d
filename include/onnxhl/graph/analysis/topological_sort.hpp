#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "onnxhl/graph/graph.hpp"

namespace onnxhl::detail {

using NameIndex = std::unordered_map<std::string_view, std::size_t>;

/// Sorts `nodes` so that each follows the producers of its inputs, and otherwise preserves their order. Throws on a
/// cycle.
[[gnu::cold]] inline void sort_nodes(std::vector<Node>& nodes) {
  NameIndex producers;
  for (std::size_t n = 0; n < nodes.size(); ++n) {
    for (const std::string& name : nodes[n].outputs) {
      if (!name.empty()) producers[name] = n;
    }
  }
  enum class State : std::uint8_t { unvisited, in_progress, finished };
  struct Visit {
    std::size_t node;
    std::size_t next_input;
  };
  SmallVector<State, 1> states(nodes.size(), State::unvisited);
  // The stack is explicit because recursion over a long chain of nodes would overflow the call stack.
  SmallVector<Visit, 8> stack;
  Dims order;
  for (std::size_t root = 0; root < nodes.size(); ++root) {
    if (states[root] == State::unvisited) stack.push_back({root, 0});
    while (!stack.empty()) {
      const std::size_t current = stack.back().node;
      const Node& node = nodes[current];
      states[current] = State::in_progress;
      if (stack.back().next_input == node.inputs.size()) {
        states[current] = State::finished;
        order.push_back(static_cast<Index>(current));
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(node.inputs[stack.back().next_input++]);
      if (producer == producers.end() || states[producer->second] == State::finished) continue;
      if (states[producer->second] == State::in_progress) {
        fail(ErrorKind::invalid_model, "the graph has a cycle: {} reads '{}', which depends on it", node,
             producer->first);
      }
      stack.push_back({producer->second, 0});
    }
  }
  std::vector<Node> sorted;
  sorted.reserve(nodes.size());
  for (const Index n : order) sorted.push_back(std::move(nodes[static_cast<std::size_t>(n)]));
  nodes = std::move(sorted);
}

}  // namespace onnxhl::detail
