#pragma once

// A Transpose is a view and costs nothing, but exporters of channels-last models put a pair around every convolution,
// which separates it from its activation. This pass moves them after elementwise nodes until they cancel.

#include <algorithm>
#include <vector>

#include "onnxhl/graph/transforms/graph_editor.hpp"
#include "onnxhl/kernels/copy/copy_kernel.hpp"

namespace onnxhl::passes {

/// Returns the attribute `perm` if `node` is a Transpose and has a valid one, and otherwise an empty list.
[[gnu::cold]] inline Dims get_permutation(const GraphEditor& editor, const Node* node) {
  if (!editor.is_builtin_op(node, "Transpose") || node->inputs[0].empty()) return {};
  const auto perm = get_attribute_or<std::vector<Index>>(*node, "perm", {});
  const Dims axes = make_all_axes(std::min(perm.size(), editor.options().limits.rank));
  if (!std::is_permutation(perm.begin(), perm.end(), axes.begin(), axes.end())) return {};
  return {perm.begin(), perm.end()};
}

[[gnu::cold]] inline void merge_transposes(GraphEditor& editor, Node& second) {
  const Dims second_permutation = get_permutation(editor, &second);
  const Node* first = editor.get_producer(second.inputs[0]);
  const Dims first_permutation = get_permutation(editor, first);
  if (second_permutation.empty() || first_permutation.size() != second_permutation.size()) return;
  const Dims composed = permute_dims(first_permutation, second_permutation);
  second.attributes["perm"] = std::vector<Index>(composed.begin(), composed.end());
  editor.set_input(second, 0, first->inputs[0]);
  if (composed == make_all_axes(composed.size())) editor.replace_all_uses(second.outputs[0], second.inputs[0]);
}

[[gnu::cold]] inline bool is_elementwise(const GraphEditor& editor, const Node& node) {
  return is_listed(node, "Relu LeakyRelu Clip HardSwish HardSigmoid Sigmoid Add Sub Mul Div PRelu") &&
         editor.is_builtin_op(&node, node.op_type);
}

/// Moves the Transposes of the inputs of `node` to its output, if all its non-constant inputs have the same one.
[[gnu::cold]] inline void sink_transpose_past(GraphEditor& editor, Node& node) {
  Dims permutation;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i].empty() || editor.get_constant(node, i) != nullptr) continue;
    const Dims input_permutation = get_permutation(editor, editor.get_producer(node.inputs[i]));
    if (input_permutation.empty() || (!permutation.empty() && input_permutation != permutation)) return;
    permutation = input_permutation;
  }
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    constexpr Index max_copied_element_count = 1 << 16;
    const Tensor* constant = editor.get_constant(node, i);
    if (constant != nullptr && (constant->rank() > permutation.size() || constant->size() > max_copied_element_count))
      return;
  }
  if (permutation.empty() || node.outputs[0].empty()) return;

  Dims inverse(permutation.size());
  for (std::size_t axis = 0; axis < inverse.size(); ++axis) inverse[permutation[axis]] = static_cast<Index>(axis);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Tensor* constant = editor.get_constant(node, i);
    if (constant == nullptr && !node.inputs[i].empty())
      editor.set_input(node, i, editor.get_producer(node.inputs[i])->inputs[0]);
    if (constant == nullptr || constant->size() == 1) continue;
    const Shape shape = Shape(inverse.size() - constant->rank(), 1).append(constant->shape());
    editor.set_constant(node, i,
                        kernels::clone(constant->as_strided(permute_dims(shape, inverse),
                                                            permute_dims(make_contiguous_strides(shape), inverse)),
                                       1));
  }
  const std::string result = node.outputs[0];
  editor.set_output(node, 0, editor.make_unique_name(result));
  editor.add_node({.op_type = "Transpose",
                   .inputs = {node.outputs[0]},
                   .outputs = {result},
                   .attributes = {{"perm", std::vector<Index>(permutation.begin(), permutation.end())}},
                   .opset = node.opset});
}

[[gnu::cold]] inline void sink_transposes(GraphEditor& editor) {
  for (Node* node : editor.get_nodes()) {
    if (editor.is_builtin_op(node, "Transpose")) merge_transposes(editor, *node);
    if (is_elementwise(editor, *node)) sink_transpose_past(editor, *node);
  }
}

}  // namespace onnxhl::passes
