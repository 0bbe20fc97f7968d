#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "onnxhl/graph/analysis/captured_values.hpp"
#include "onnxhl/graph/graph.hpp"

namespace onnxhl::io {
namespace detail {

/// Returns the first declaration of each input and output name.
[[gnu::cold]] inline NameMap<const ValueInfo*> index_value_infos(const Graph& graph) {
  NameMap<const ValueInfo*> infos;
  for (const std::vector<ValueInfo>* list : {&graph.inputs, &graph.outputs}) {
    for (const ValueInfo& info : *list) infos.emplace(info.name, &info);
  }
  return infos;
}

}  // namespace detail

/// Returns the part of `graph` that computes the values `outputs` from the values `inputs`. Inputs of `graph` that are
/// still required are declared after `inputs`. An intermediate value has no declared type.
[[gnu::cold]] inline Graph cut(const Graph& graph, const std::vector<std::string>& inputs,
                               const std::vector<std::string>& outputs) {
  NameMap<const Node*> producers;
  for (const ValueInfo& input : graph.inputs) producers[input.name] = nullptr;
  for (const auto& initializer : graph.initializers) producers[initializer.first] = nullptr;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) producers[name] = &node;
  }
  const NameMap<const ValueInfo*> infos = detail::index_value_infos(graph);
  const auto make_declaration = [&](const std::string& name) {
    require(!name.empty() && producers.contains(name), "the graph has no value '{}' to cut at", name);
    const auto info = infos.find(name);
    return info != infos.end() ? *info->second : ValueInfo{.name = name};
  };
  Graph result{.name = graph.name, .opsets = graph.opsets, .producer = graph.producer, .functions = graph.functions};
  for (const std::string& name : inputs) result.inputs.push_back(make_declaration(name));
  for (const std::string& name : outputs) result.outputs.push_back(make_declaration(name));

  NameMap<bool> fed_names;
  for (const std::string& name : inputs) fed_names.emplace(name, true);
  const auto is_fed = [&](const std::string& name) { return fed_names.contains(name); };
  NameMap<bool> needed;
  for (std::vector<std::string> pending = outputs; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (name.empty() || is_fed(name) || !needed.emplace(name, true).second || producers[name] == nullptr) continue;
    for (const std::string& operand : onnxhl::detail::collect_input_names(*producers[name])) pending.push_back(operand);
  }

  const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
  for (const ValueInfo& input : graph.inputs) {
    if (is_needed(input.name)) result.inputs.push_back(input);
  }
  for (const auto& initializer : graph.initializers) {
    if (is_needed(initializer.first)) result.initializers.insert(initializer);
  }
  for (const Node& node : graph.nodes) {
    if (std::none_of(node.outputs.begin(), node.outputs.end(), is_needed)) continue;
    for (std::string& name : result.nodes.emplace_back(node).outputs) {
      if (is_fed(name)) name += "/cut";
    }
  }
  return result;
}

}  // namespace onnxhl::io
