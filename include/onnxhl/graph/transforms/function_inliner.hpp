#pragma once

#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "onnxhl/core/limits.hpp"
#include "onnxhl/graph/operator_set.hpp"
#include "onnxhl/graph/transforms/function_scope.hpp"

namespace onnxhl::detail {

/// Throws ErrorKind::limit if `depth` exceeds Limits::depth. `construct` is "subgraphs" or "functions".
[[gnu::cold]] inline void check_nesting_depth(const Limits& limits, const char* construct, std::size_t depth) {
  if (depth <= limits.depth) return;
  fail(ErrorKind::limit, "{} are nested deeper than Limits::depth, {}", construct, limits.depth);
}

/// Replaces each call of a function by the function's body, unless `operators` has a kernel for the call.
/// A function of the graph takes precedence over a function of `operators`.
class FunctionInliner {
 public:
  FunctionInliner(const OperatorSet& operators, const Limits& limits) : operators_(&operators), limits_(limits) {}

  /// Inlines the calls in `graph` and its subgraphs, and clears `graph.functions`.
  [[gnu::cold]] void inline_functions(Graph& graph) {
    const std::vector<FunctionDefinition> model_functions = std::exchange(graph.functions, {});
    // io::read has already used the plain names of the model's functions as prefixes, so these use their keys.
    for (const auto& function : operators_->functions()) {
      const std::string key = make_function_key(function->domain, function->name, function->overload);
      callees_[key] = {function.get(), key};
    }
    NameMap<bool> model_keys;
    for (const FunctionDefinition& function : model_functions) {
      const std::string key = make_function_key(function.domain, function.name, function.overload);
      if (!model_keys.emplace(key, true).second) fail(ErrorKind::invalid_model, "two functions are named '{}'", key);
      callees_[key] = {&function, function.name};
    }
    if (callees_.empty()) return;
    opsets_ = graph.opsets;
    std::vector<Node> nodes;
    for (const Node& node : graph.nodes) expand_node(node, {}, nodes);
    graph.nodes = std::move(nodes);
  }

 private:
  struct Callee {
    const FunctionDefinition* function = nullptr;
    /// The start of FunctionScope::prefix in each call.
    std::string prefix;
  };

  static constexpr std::size_t node_bytes = sizeof(Node);

  /// Returns the function that must replace `node`, or null if there is none or a kernel runs the node.
  [[gnu::cold]] const Callee* find_callee(const Node& node) const {
    const auto callee = callees_.find(make_function_key(node.domain, node.op_type, node.overload));
    if (callee == callees_.end()) return nullptr;
    const OperatorSet::Entry* entry = operators_->find(node.domain, node.op_type);
    const bool has_kernel = entry != nullptr && node.overload.empty() && node.domain != internal_domain &&
                            resolve_opset(node, opsets_) >= entry->signature.since;
    return has_kernel ? nullptr : &callee->second;
  }

  /// Appends `source` to `nodes` with its names resolved in `scope`, or appends the body of the function that it calls.
  [[gnu::cold]] void expand_node(const Node& source, const FunctionScope& scope, std::vector<Node>& nodes) {
    Node node{.op_type = source.op_type,
              .domain = canonicalize_domain(source.domain),
              .opset = source.opset,
              .overload = source.overload};
    if (!source.name.empty()) node.name = scope.prefix + source.name;
    if (node.opset == 0 && scope.function != nullptr)
      node.opset = find_imported_opset(scope.function->opsets, node.domain);
    count_expansion(node_bytes + node.op_type.size() + node.domain.size() + node.name.size() + node.overload.size());
    for (const std::string& name : source.inputs) node.inputs.push_back(resolve_value_name(name, scope));
    for (const std::string& name : source.outputs) node.outputs.push_back(resolve_value_name(name, scope));
    if (const Callee* callee = find_callee(node)) {
      expand_call(node, source.attributes, *callee, scope, nodes);
      return;
    }
    for (const auto& [name, attribute] : source.attributes) {
      const FunctionScope::Argument argument = scope.resolve_attribute(name, attribute);
      count_expansion(node_bytes / 2 + name.size());
      if (argument.attribute != nullptr)
        node.attributes.emplace(name, expand_attribute(*argument.attribute, *argument.scope));
    }
    nodes.push_back(std::move(node));
  }

  [[gnu::cold]] void expand_call(const Node& call, const NameMap<Attribute>& attributes, const Callee& callee,
                                 const FunctionScope& caller, std::vector<Node>& nodes) {
    const FunctionDefinition& function = *callee.function;
    for (const FunctionScope* scope = &caller; scope != nullptr; scope = scope->caller) {
      if (scope->function != &function) continue;
      fail(ErrorKind::invalid_model, "function '{}' calls itself, in a cycle through {}", function.name, call);
    }
    if (call.inputs.size() > function.inputs.size() || call.outputs.size() > function.outputs.size()) {
      fail(ErrorKind::invalid_model, "{} has {} inputs and {} outputs, but its function has {} and {}", call,
           call.inputs.size(), call.outputs.size(), function.inputs.size(), function.outputs.size());
    }
    check_nesting_depth(limits_, "functions", ++call_depth_);
    count_expansion(callee.prefix.size());
    FunctionScope scope{
        .function = &function, .caller = &caller, .prefix = text("{}#{}/", callee.prefix, ++call_count_)};
    for (const auto& [name, attribute] : function.default_attributes) {
      count_expansion(sizeof(std::string) + name.size());
      scope.arguments[name] = {&attribute, &caller};
    }
    for (const auto& [name, attribute] : attributes) {
      count_expansion(sizeof(std::string) + name.size());
      const FunctionScope::Argument argument = caller.resolve_attribute(name, attribute);
      if (argument.attribute != nullptr) scope.arguments[name] = argument;
    }
    bind_operands(call, scope, nodes);
    for (const Node& node : function.nodes) expand_node(node, scope, nodes);
    --call_depth_;
  }

  [[gnu::cold]] void bind_operands(const Node& call, FunctionScope& scope, std::vector<Node>& nodes) {
    auto input = call.inputs.begin();
    for (const std::string& name : scope.function->inputs) {
      count_expansion(sizeof(std::string) + name.size());
      scope.operands[name] = input == call.inputs.end() ? "" : *input++;
    }
    auto formal_output = scope.function->outputs.begin();
    for (const std::string& output : call.outputs) {
      const std::string& name = *formal_output++;
      if (output.empty() || scope.operands.emplace(name, output).second) continue;
      // The function returns one of its inputs, or one value twice.
      nodes.push_back({.op_type = "Identity", .inputs = {resolve_value_name(name, scope)}, .outputs = {output}});
    }
  }

  /// Returns a copy of `attribute`. The copy of a tensor shares its data, so all calls use one buffer.
  [[gnu::cold]] Attribute expand_attribute(const Attribute& attribute, const FunctionScope& scope) {
    if (const auto* subgraph = std::get_if<Subgraph>(&attribute); subgraph != nullptr && *subgraph)
      return expand_subgraph(**subgraph, scope);
    if (const auto* string = std::get_if<std::string>(&attribute)) count_expansion(string->size());
    if (const auto* list = std::get_if<std::vector<Index>>(&attribute)) count_expansion(list->size() * sizeof(Index));
    if (const auto* list = std::get_if<std::vector<float>>(&attribute)) count_expansion(list->size() * sizeof(float));
    if (const auto* list = std::get_if<std::vector<std::string>>(&attribute)) {
      for (const std::string& string : *list) count_expansion(sizeof(std::string) + string.size());
    }
    if (const auto* reference = std::get_if<AttributeReference>(&attribute)) count_expansion(reference->name.size());
    if (const auto* info = std::get_if<ValueInfo>(&attribute)) return expand_value_info(*info, scope);
    return attribute;
  }

  [[gnu::cold]] Subgraph expand_subgraph(const Graph& source, const FunctionScope& outer_scope) {
    check_nesting_depth(limits_, "subgraphs", ++subgraph_depth_);
    count_expansion(source.name.size() + node_bytes * (1 + outer_scope.operands.size() + outer_scope.arguments.size()));
    const FunctionScope scope = outer_scope.make_subgraph_scope(source);
    Graph graph{.name = source.name};
    for (const ValueInfo& input : source.inputs) graph.inputs.push_back(expand_value_info(input, scope));
    for (const ValueInfo& output : source.outputs) graph.outputs.push_back(expand_value_info(output, scope));
    for (const auto& [name, tensor] : source.initializers) {
      count_expansion(sizeof(Tensor));
      graph.initializers.emplace(resolve_value_name(name, scope), tensor);
    }
    for (const Node& node : source.nodes) expand_node(node, scope, graph.nodes);
    --subgraph_depth_;
    return std::make_shared<const Graph>(std::move(graph));
  }

  [[gnu::cold]] ValueInfo expand_value_info(ValueInfo info, const FunctionScope& scope) {
    count_expansion(sizeof(ValueInfo));
    info.name = resolve_value_name(info.name, scope);
    if (!info.shape) return info;
    for (const Dimension& dimension : *info.shape) count_expansion(sizeof(Dimension) + dimension.name.size());
    return info;
  }

  [[gnu::cold]] std::string resolve_value_name(const std::string& name, const FunctionScope& scope) {
    std::string result = scope.resolve_value_name(name);
    count_expansion(result.size() + 1);
    return result;
  }

  /// Adds `bytes` to the size of the inlined nodes. Long names and lists thereby count as additional nodes, so that
  /// Limits::expanded_nodes also bounds memory.
  [[gnu::cold]] void count_expansion(std::size_t bytes) {
    if (call_depth_ == 0 || (expanded_bytes_ += bytes) / node_bytes <= limits_.expanded_nodes) return;
    fail(ErrorKind::limit, "inlining the model's functions exceeds Limits::expanded_nodes, {}", limits_.expanded_nodes);
  }

  const OperatorSet* operators_;
  Limits limits_;
  NameMap<Callee> callees_;
  NameMap<int> opsets_;
  std::size_t subgraph_depth_ = 0;
  std::size_t call_depth_ = 0;
  std::size_t call_count_ = 0;
  std::size_t expanded_bytes_ = 0;
};

}  // namespace onnxhl::detail
