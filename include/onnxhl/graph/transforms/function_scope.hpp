#pragma once

#include <string>
#include <variant>

#include "onnxhl/graph/domains.hpp"

namespace onnxhl::detail {

/// Returns the string that identifies a function, as in "local::Swish" or "local::Swish:overload".
[[gnu::cold]] inline std::string make_function_key(const std::string& domain, const std::string& name,
                                                   const std::string& overload) {
  return canonicalize_domain(domain) + "::" + name + (overload.empty() ? "" : ":") + overload;
}

/// The bindings of the names in a function's body for one call. The main graph has the empty scope, which binds none.
struct FunctionScope {
  /// An attribute of the calling node, and the scope in which the names in its subgraph are resolved.
  struct Argument {
    const Attribute* attribute = nullptr;
    const FunctionScope* scope = nullptr;
  };

  const FunctionDefinition* function = nullptr;
  const FunctionScope* caller = nullptr;
  /// Makes the names of this call's local values and nodes unique in the graph.
  std::string prefix = {};
  /// Maps the function's inputs and outputs to the caller's value names.
  NameMap<std::string> operands = {};
  NameMap<Argument> arguments = {};

  [[gnu::cold]] std::string resolve_value_name(const std::string& name) const {
    const auto found = operands.find(name);
    return found != operands.end() ? found->second : name.empty() ? name : prefix + name;
  }

  /// Returns `attribute`, or the argument that it refers to. The result is null if the caller omitted that argument
  /// and it has no default. `name` is the attribute's name, for errors.
  [[gnu::cold]] Argument resolve_attribute(const std::string& name, const Attribute& attribute) const {
    const auto* reference = std::get_if<AttributeReference>(&attribute);
    if (reference == nullptr) return {&attribute, this};
    if (function == nullptr)
      fail(ErrorKind::invalid_model, "attribute '{}' refers to '{}' outside a function", name, reference->name);
    const auto found = arguments.find(reference->name);
    return found == arguments.end() ? Argument{} : found->second;
  }

  /// Returns the scope inside the subgraph `graph`, whose own values shadow the function's operands.
  [[gnu::cold]] FunctionScope make_subgraph_scope(const Graph& graph) const {
    FunctionScope inner = *this;
    for (const ValueInfo& input : graph.inputs) inner.operands.erase(input.name);
    for (const auto& initializer : graph.initializers) inner.operands.erase(initializer.first);
    for (const Node& node : graph.nodes) {
      for (const std::string& output : node.outputs) inner.operands.erase(output);
    }
    return inner;
  }
};

}  // namespace onnxhl::detail
