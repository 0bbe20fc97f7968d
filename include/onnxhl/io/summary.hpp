#pragma once

#include <string>
#include <variant>

#include "onnxhl/graph/graph.hpp"

namespace onnxhl::io {

/// The node and parameter counts of a graph, including its subgraphs.
struct Summary {
  /// The node count of each operator. An operator outside the default domain is named "domain.Operator".
  NameMap<Index> operators = {};
  Index nodes = 0;
  /// The element count and the size in bytes of all initializers and tensor attributes.
  Index parameters = 0;
  Index parameter_bytes = 0;
};

namespace detail {

[[gnu::cold]] inline void add_to_summary(const Graph& graph, Summary& summary) {
  const auto add_tensor = [&](const Tensor& tensor) {
    summary.parameters += tensor.size();
    summary.parameter_bytes += tensor.bytes();
  };
  const auto add_node = [&](const Node& node) {
    ++summary.nodes;
    ++summary.operators[node.domain.empty() ? node.op_type : node.domain + "." + node.op_type];
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* tensor = std::get_if<Tensor>(&attribute)) add_tensor(*tensor);
      if (const auto* body = std::get_if<Subgraph>(&attribute); body != nullptr && *body)
        add_to_summary(**body, summary);
    }
  };
  for (const auto& initializer : graph.initializers) add_tensor(initializer.second);
  for (const Node& node : graph.nodes) add_node(node);
  for (const FunctionDefinition& function : graph.functions) {
    for (const Node& node : function.nodes) add_node(node);
  }
}

}  // namespace detail

/// Counts the nodes and parameters of `graph`, which need not be valid. Each body in Graph::functions counts once.
inline Summary summarize(const Graph& graph) {
  Summary summary;
  detail::add_to_summary(graph, summary);
  return summary;
}

}  // namespace onnxhl::io
