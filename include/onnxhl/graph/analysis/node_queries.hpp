#pragma once

// Reads the operator, inputs and attributes of a single Node.

#include <string>
#include <string_view>

#include "onnxhl/graph/graph.hpp"

namespace onnxhl {

inline bool has_input(const Node& node, std::size_t input_index) {
  return input_index < node.inputs.size() && !node.inputs[input_index].empty();
}

/// Returns true if the operator of `node` is one of `op_types`, which are separated by spaces.
[[gnu::cold]] inline bool is_listed(const Node& node, std::string_view op_types) {
  const std::string_view name = node.op_type;
  if (name.empty()) return false;
  for (std::size_t begin = op_types.find(name); begin != std::string_view::npos;
       begin = op_types.find(name, begin + 1)) {
    const std::size_t end = begin + name.size();
    if ((begin == 0 || op_types[begin - 1] == ' ') && (end == op_types.size() || op_types[end] == ' ')) return true;
  }
  return false;
}

/// Returns true if `node` is a version of its operator from before ONNX adopted NumPy's broadcasting and dropped the
/// attribute `is_test`.
[[gnu::cold]] inline bool has_legacy_semantics(const Node& node) {
  if (node.opset >= 8 || !node.domain.empty()) return false;
  return node.op_type == "Sum" ||
         (node.opset < 7 && is_listed(node, "Add Sub Mul Div Pow PRelu Gemm BatchNormalization"));
}

/// Returns the index of the input of the binary `node` that is not `value`.
inline std::size_t get_other_operand_index(const Node& node, const std::string& value) {
  return node.inputs[0] == value ? 1 : 0;
}

/// Returns the attribute `name` of `node` if it is a T, and otherwise `fallback`.
template <class T>
[[gnu::cold]] T get_attribute_or(const Node& node, std::string_view name, T fallback) {
  const auto found = node.attributes.find(name);
  if (found == node.attributes.end()) return fallback;
  if constexpr (std::same_as<T, float>) {
    if (const auto* integer = std::get_if<Index>(&found->second)) return static_cast<float>(*integer);
  }
  const T* value = std::get_if<T>(&found->second);
  return value != nullptr ? *value : fallback;
}

}  // namespace onnxhl
