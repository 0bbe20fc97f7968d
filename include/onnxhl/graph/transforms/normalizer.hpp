#pragma once

// Validates a graph and converts it to the form that passes and the compiler expect: the nodes are sorted and have
// their opset set, constants are initializers, and subgraphs receive their captured values as inputs.

#include <algorithm>
#include <string>
#include <vector>

#include "onnxhl/core/limits.hpp"
#include "onnxhl/graph/analysis/captured_values.hpp"
#include "onnxhl/graph/analysis/topological_sort.hpp"
#include "onnxhl/graph/domains.hpp"
#include "onnxhl/graph/transforms/function_inliner.hpp"
#include "onnxhl/kernels/copy/copy_kernel.hpp"
#include "onnxhl/operator/execution/node_states.hpp"
#include "onnxhl/operator/signature.hpp"

namespace onnxhl::detail {

/// The attribute that holds the number of trailing node inputs that are values captured by the node's subgraphs.
inline constexpr const char* capture_count_attribute = "onnxhl.captures";

[[gnu::cold]] inline Tensor read_constant_value(Node& node) {
  std::erase_if(node.attributes, [](const auto& attribute) { return is_annotation(attribute.first); });
  if (node.attributes.size() != 1 || node.outputs.size() != 1 || node.outputs[0].empty() || !node.inputs.empty()) {
    fail(ErrorKind::invalid_model, "{} must have one attribute, one named output and no input, but has {}, {} and {}",
         node, node.attributes.size(), node.outputs.size(), node.inputs.size());
  }
  const Attribute& value = node.attributes.begin()->second;
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* integer = std::get_if<Index>(&value)) return Tensor::scalar(*integer);
  if (const auto* real = std::get_if<float>(&value)) return Tensor::scalar(*real);
  if (const auto* string = std::get_if<std::string>(&value)) return Tensor::scalar(*string);
  if (const auto* integers = std::get_if<std::vector<Index>>(&value)) return Tensor::copy_from_range(*integers);
  if (const auto* reals = std::get_if<std::vector<float>>(&value)) return Tensor::copy_from_range(*reals);
  if (const auto* strings = std::get_if<std::vector<std::string>>(&value)) return Tensor::copy_from_range(*strings);
  fail(ErrorKind::invalid_model, "attribute '{}' of {} must be a tensor, a number, a string or a list",
       node.attributes.begin()->first, node);
}

class Normalizer {
 public:
  [[gnu::cold]] Normalizer(NameMap<int> opsets, const Limits& limits) : limits_(limits), opsets_(std::move(opsets)) {
    // Exporters import domains that they do not use, so other domains are checked only at the nodes that use them.
    require_supported_opset("", resolve_opset({}, opsets_));
  }

  [[gnu::cold]] void normalize(Graph& graph) {
    check_nesting_depth(limits_, "subgraphs", scopes_.size());
    scopes_.push_back(collect_defined_names(graph));
    std::vector<Node> remaining_nodes;
    for (Node& node : graph.nodes) {
      node.domain = canonicalize_domain(node.domain);
      node.opset = resolve_opset(node, opsets_);
      require_supported_opset(node.domain, node.opset);
      if (node.op_type == "Constant" && node.domain.empty()) {
        Tensor value = read_constant_value(node);
        graph.initializers[node.outputs[0]] = std::move(value);
        continue;
      }
      if (node.attributes.contains("seed")) node.attributes[state_index_attribute] = state_count_++;
      convert_captures_to_inputs(node);
      remaining_nodes.push_back(std::move(node));
    }
    graph.nodes = std::move(remaining_nodes);
    for (auto& [name, tensor] : graph.initializers) {
      if (tensor.dtype() == DType::undefined)
        fail(ErrorKind::invalid_model, "initializer '{}' is empty: its dtype is undefined", name);
      make_owned_row_major(tensor);
    }
    sort_nodes(graph.nodes);
    check_uses_are_defined(graph);
    scopes_.pop_back();
  }

 private:
  using Scope = NameMap<int>;

  [[gnu::cold]] static Scope collect_defined_names(const Graph& graph) {
    Scope names;
    for (const ValueInfo& input : graph.inputs) {
      if (names[input.name]++ > 0) fail(ErrorKind::invalid_model, "two inputs are named '{}'", input.name);
    }
    for (const auto& initializer : graph.initializers) names[initializer.first] = 1;
    for (const Node& node : graph.nodes) {
      for (const std::string& name : node.outputs) {
        if (!name.empty() && names[name]++ > 0)
          fail(ErrorKind::invalid_model, "{} defines '{}' a second time", node, name);
      }
    }
    return names;
  }

  /// Copies `tensor` if it is strided or does not own its data, since a Model may outlive borrowed memory.
  [[gnu::cold]] static void make_owned_row_major(Tensor& tensor) {
    if (!tensor.owner() || !tensor.is_contiguous()) tensor = kernels::clone(tensor, 1);
  }

  /// Removes the initializers of `body` from its inputs. Before IR version 4, a subgraph had to list them as inputs.
  [[gnu::cold]] static void drop_initialized_inputs(Graph& body, const Node& node) {
    if (!node.domain.empty()) return;
    // If does not pass `cond` to its subgraphs, and Scan before opset 9 does not pass `sequence_lens`.
    const bool has_node_only_input = node.op_type == "If" || (node.op_type == "Scan" && node.opset < 9);
    if (body.inputs.size() + (has_node_only_input ? 1 : 0) <= node.inputs.size()) return;
    std::erase_if(body.inputs, [&](const ValueInfo& input) { return body.initializers.contains(input.name); });
  }

  [[gnu::cold]] void convert_captures_to_inputs(Node& node) {
    struct Body {
      std::shared_ptr<Graph> graph;
      std::vector<std::string> captured_names;
    };
    std::vector<Body> bodies;
    Scope all_captured_names;
    for (auto& [name, attribute] : node.attributes) {
      if (auto* tensor = std::get_if<Tensor>(&attribute)) make_owned_row_major(*tensor);
      auto* subgraph = std::get_if<Subgraph>(&attribute);
      if (subgraph == nullptr) continue;
      if (!*subgraph) fail(ErrorKind::invalid_model, "attribute '{}' of {} holds no graph", name, node);
      const auto copy = std::make_shared<Graph>(**subgraph);
      *subgraph = copy;
      drop_initialized_inputs(*copy, node);
      normalize(*copy);
      bodies.push_back({copy, find_captured_values(*copy)});
      for (const std::string& value : bodies.back().captured_names) all_captured_names[value] = 1;
    }
    if (bodies.empty()) return;
    for (const auto& entry : all_captured_names) {
      node.inputs.push_back(entry.first);
      for (const Body& body : bodies) {
        const bool is_captured =
            std::binary_search(body.captured_names.begin(), body.captured_names.end(), entry.first);
        body.graph->inputs.push_back({.name = is_captured ? entry.first : ""});
      }
    }
    node.attributes[capture_count_attribute] = static_cast<Index>(all_captured_names.size());
  }

  /// Throws unless `graph` or an enclosing graph defines each node input and each output of `graph`.
  [[gnu::cold]] void check_uses_are_defined(const Graph& graph) const {
    const auto is_defined = [&](const std::string& name) {
      return std::any_of(scopes_.rbegin(), scopes_.rend(), [&](const Scope& scope) { return scope.contains(name); });
    };
    for (const Node& node : graph.nodes) {
      for (const std::string& name : node.inputs) {
        if (!name.empty() && !is_defined(name))
          fail(ErrorKind::invalid_model, "{} reads '{}', which nothing defines", node, name);
      }
    }
    for (const ValueInfo& output : graph.outputs) {
      if (output.name.empty() || !is_defined(output.name))
        fail(ErrorKind::invalid_model, "nothing defines the output '{}'", output.name);
    }
  }

  Limits limits_;
  NameMap<int> opsets_;
  std::vector<Scope> scopes_;
  Index state_count_ = 0;
};

}  // namespace onnxhl::detail
