#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "onnxhl/graph/graph.hpp"

namespace onnxhl::detail {

inline std::vector<std::string> find_captured_values(const Graph& graph);

/// Returns the inputs of `node`, followed by the values that its subgraphs capture.
[[gnu::cold]] inline std::vector<std::string> collect_input_names(const Node& node) {
  std::vector<std::string> names = node.inputs;
  for (const auto& attribute : node.attributes) {
    const auto* subgraph = std::get_if<Subgraph>(&attribute.second);
    if (subgraph == nullptr || !*subgraph) continue;
    for (std::string& name : find_captured_values(**subgraph)) names.push_back(std::move(name));
  }
  return names;
}

/// Returns the sorted names of the values that `graph` or its subgraphs use, but that an enclosing graph must define.
[[gnu::cold]] inline std::vector<std::string> find_captured_values(const Graph& graph) {
  NameMap<bool> is_defined;
  for (const ValueInfo& output : graph.outputs) is_defined[output.name] = false;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : collect_input_names(node)) is_defined.emplace(name, false);
    for (const std::string& name : node.outputs) is_defined[name] = true;
  }
  for (const ValueInfo& input : graph.inputs) is_defined[input.name] = true;
  std::vector<std::string> names;
  for (const auto& [name, is_local] : is_defined) {
    if (!is_local && !name.empty() && !graph.initializers.contains(name)) names.push_back(name);
  }
  return names;
}

}  // namespace onnxhl::detail
