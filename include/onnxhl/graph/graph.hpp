#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "onnxhl/core/tensor.hpp"
#include "onnxhl/graph/value_type.hpp"

namespace onnxhl {

struct Graph;

/// Copies of a graph share their subgraphs. To edit a subgraph, copy it, modify the copy and store that.
using Subgraph = std::shared_ptr<const Graph>;

/// In the body of a function, this stands for the attribute `name` of the calling node.
struct AttributeReference {
  std::string name = {};
};

using Attribute = std::variant<Index, float, std::string, Tensor, Subgraph, ValueInfo, std::vector<Index>,
                               std::vector<float>, std::vector<std::string>, AttributeReference>;

template <class T>
using NameMap = std::map<std::string, T, std::less<>>;

/// Returns true if the name `attribute` starts with an underscore, which tools use for metadata that has no effect.
inline bool is_annotation(std::string_view attribute) { return attribute.starts_with('_'); }

struct Node {
  std::string op_type = {};
  /// The names of the operands. An empty name denotes an omitted optional operand.
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  NameMap<Attribute> attributes = {};
  std::string name = {};
  /// The domain of the operator. It is empty for ONNX's default domain.
  std::string domain = {};
  /// The version of `domain`. 0 selects the version that the main graph imports.
  int opset = 0;
  /// Selects one of several functions that have the same domain and name.
  std::string overload = {};
};

/// Appends a description of `node` for error messages, as in "node 'stem' (Conv)".
[[gnu::cold]] inline void append_text(std::string& out, const Node& node) {
  if (!node.name.empty() || node.outputs.empty()) {
    out += text("node '{}' ({})", node.name, node.op_type);
  } else {
    out += text("the {} node that makes '{}'", node.op_type, node.outputs.front());
  }
}

/// An operator that is defined by other operators. A node calls it by its `name`, `domain` and `overload`.
struct FunctionDefinition {
  std::string name = {};
  /// The names that `nodes` use for the operands of the calling node.
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  std::vector<Node> nodes = {};
  /// The values of an AttributeReference whose attribute the calling node omits.
  NameMap<Attribute> default_attributes = {};
  /// The version of each domain that `nodes` use. A domain that is not listed has the main graph's version.
  NameMap<int> opsets = {};
  std::string domain = {};
  std::string overload = {};
};

/// A model as plain, editable data. It is validated when a Model is constructed from it.
struct Graph {
  std::string name = {};
  /// An input that is also an initializer is optional: the initializer is its default value.
  std::vector<ValueInfo> inputs = {};
  std::vector<ValueInfo> outputs = {};
  /// The nodes may be in any order.
  std::vector<Node> nodes = {};
  /// The constants of the graph, as row-major tensors.
  NameMap<Tensor> initializers = {};
  /// The version of each imported domain. It is ignored in a subgraph.
  NameMap<int> opsets = {};
  std::string producer = {};
  /// A Model inlines each call of these for which its OperatorSet has no operator. They are ignored in a subgraph.
  std::vector<FunctionDefinition> functions = {};
};

}  // namespace onnxhl
