#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "onnxhl/graph.hpp"
#include "support/tensors.hpp"

namespace onnxhl::test {

/// Returns a graph whose inputs and outputs have no declared types.
inline Graph make_graph(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
                        std::vector<Node> nodes, NameMap<Tensor> initializers = {}, int opset = latest_opset) {
  Graph graph{.nodes = std::move(nodes), .initializers = std::move(initializers), .opsets = {{"", opset}}};
  for (const std::string& name : inputs) graph.inputs.push_back({.name = name});
  for (const std::string& name : outputs) graph.outputs.push_back({.name = name});
  return graph;
}

inline Tensor make_int64_tensor(const std::vector<Index>& values) { return Tensor::copy_from_range(values); }

/// Returns the kind of the Error that `action` throws, or nullopt if it throws none.
inline std::optional<ErrorKind> catch_error_kind(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

inline Outputs run_graph(const Graph& graph, const std::vector<Input>& inputs, bool optimize = true) {
  return Session(Model(graph, {.optimize = optimize})).run(inputs);
}

/// Returns the op types that a run of `graph` executes, separated by spaces, such as "Conv Relu".
inline std::string list_executed_ops(const Graph& graph, const std::vector<Input>& inputs) {
  std::vector<StepProfile> profile;
  Session(Model(graph)).run(inputs, {.profile = &profile});
  std::string list;
  for (const StepProfile& step : profile) list += (list.empty() ? "" : " ") + step.op_type;
  return list;
}

}  // namespace onnxhl::test
