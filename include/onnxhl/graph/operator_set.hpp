#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxhl/core/support/function.hpp"
#include "onnxhl/graph/graph.hpp"
#include "onnxhl/operator/node_reader.hpp"
#include "onnxhl/operator/signature.hpp"

namespace onnxhl {

class Planner;
class GraphEditor;

/// Plans one call of an operator whose attributes have been read from its node.
using PlanFunction = Function<void(Planner&)>;

/// A rewrite of a graph that preserves its results.
using Pass = void (*)(GraphEditor&);

namespace detail {

/// graph/adapter.hpp defines this function. A file that adds operators must include that header.
template <class Op>
PlanFunction create_operator(NodeReader& node);

}  // namespace detail

/// The operators that a Model may use, and the passes that it applies. Only the ones that are added get compiled.
class OperatorSet {
 public:
  struct Entry {
    Signature signature;
    PlanFunction (*create)(NodeReader&) = nullptr;
    /// If true, this entry replaced another operator, so passes cannot assume its semantics.
    bool is_override = false;
  };
  using Key = std::pair<std::string_view, std::string_view>;

  /// Adds operators (see the Operator concept), replacing any of the same domain and name.
  template <class... Ops>
  OperatorSet& add() {
    (add(Ops::signature, detail::create_operator<Ops>), ...);
    return *this;
  }

  /// Adds an operator that `create` constructs. The strings of `signature` must outlive the set.
  [[gnu::noinline]] OperatorSet& add(const Signature& signature, PlanFunction (*create)(NodeReader&)) {
    Entry& entry = entries_[{signature.domain, signature.name}];
    entry = {signature, create, entry.is_override || (entry.create != nullptr && entry.create != create)};
    return *this;
  }

  /// Defines an operator by its decomposition into other operators, replacing any function of the same domain, name and
  /// overload. A node is inlined as `function` unless this set has a kernel for it or the model defines that function
  /// itself.
  OperatorSet& add_function(FunctionDefinition function) {
    functions_.push_back(std::make_shared<const FunctionDefinition>(std::move(function)));
    return *this;
  }

  /// Appends `pass`. Passes run in the order they were added, unless ModelOptions::optimize is false.
  [[gnu::noinline]] OperatorSet& add_pass(Pass pass) {
    passes_.push_back(pass);
    return *this;
  }

  [[gnu::noinline]] const Entry* find(std::string_view domain, std::string_view name) const {
    const auto found = entries_.find({domain, name});
    return found == entries_.end() ? nullptr : &found->second;
  }

  const std::map<Key, Entry>& entries() const { return entries_; }
  const std::vector<std::shared_ptr<const FunctionDefinition>>& functions() const { return functions_; }
  const std::vector<Pass>& passes() const { return passes_; }

 private:
  std::map<Key, Entry> entries_;
  std::vector<std::shared_ptr<const FunctionDefinition>> functions_;
  std::vector<Pass> passes_;
};

/// Returns all of onnxhl's operators and passes. It is a template so that only a file that calls it compiles them.
/// <onnxhl/graph.hpp> and <onnxhl/io.hpp> define it.
template <class Lazy = void>
OperatorSet standard_operators();

}  // namespace onnxhl
