#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "onnxhl/compiler/compiler.hpp"
#include "onnxhl/compiler/operands.hpp"

namespace onnxhl::passes {

/// Returns the cost of `step` in the folding budget: the bytes of its outputs, plus one byte for every 16 operations,
/// because loading cannot be cancelled. Returns std::nullopt if the cost is unknown before the step runs.
[[gnu::cold]] inline std::optional<Index> estimate_folding_cost(const Step& step, const std::vector<Value>& inputs,
                                                                const std::vector<Value>& outputs) {
  double bytes = 0;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (step.output_plans[k].kind == OutputPlan::Kind::dynamic) return {};
    if (!outputs[k].is_tensor()) continue;
    const Tensor& output = outputs[k].tensor();
    if (output.dtype() == DType::string) return {};
    if (step.output_plans[k].kind != OutputPlan::Kind::view || !output.is_contiguous()) {
      bytes += static_cast<double>(output.bytes());
    }
  }
  if (bytes == 0) return 0;
  double operation_count = step.flops;
  for (const Value& input : inputs)
    operation_count += input.is_tensor() ? static_cast<double>(input.tensor().size()) : 0;
  return static_cast<Index>(std::min(bytes + operation_count / 16, static_cast<double>(max_element_count)));
}

/// Returns the node's inputs if it can be computed at load: they are all constants, and it is deterministic.
[[gnu::cold]] inline std::optional<std::vector<Value>> get_foldable_inputs(const GraphEditor& editor,
                                                                           const Node& node) {
  const OperatorSet::Entry& entry = *editor.options().operators.find(node.domain, node.op_type);
  // Control flow might never end, and only a run can be cancelled.
  if (!entry.signature.pure || node.attributes.contains(detail::capture_count_attribute)) return {};
  std::vector<Value> inputs(node.inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (const Tensor* constant = editor.get_constant(node, i)) inputs[i] = *constant;
    if (inputs[i].is_none() && !node.inputs[i].empty()) return {};
  }
  return inputs;
}

/// Returns the outputs of `node`. The result is empty if their size depends on data, or if they exceed the folding
/// budget.
[[gnu::cold]] inline std::vector<Value> compute_constants(const GraphEditor& editor, const Node& node,
                                                          const std::vector<Value>& inputs, ExecutionContext& context) {
  Index& budget = editor.remaining_folding_bytes();
  const OperatorSet::Entry& entry = *editor.options().operators.find(node.domain, node.op_type);
  std::vector<Value> outputs(node.outputs.size());
  detail::Operands operands;
  for (const Value& input : inputs)
    operands.input_list.push_back({input.is_none() ? nullptr : &input, Availability::plan_constant});
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    operands.output_list.push_back(
        {.value = node.outputs[k].empty() ? nullptr : &outputs[k], .prefers_contiguous = true});
  }
  const PlanFunction plan = detail::create_node(node, entry, [](const Graph&, std::size_t) { return nullptr; });
  const Step step = operands.plan(plan, context, {});
  const std::optional<Index> cost = estimate_folding_cost(step, inputs, outputs);
  if (!cost || *cost > budget - step.scratch_bytes) return {};
  budget -= *cost;
  operands.allocate_outputs(step, context.buffers);
  step.run(context);
  for (Value& output : outputs) {
    if (output.is_tensor() && !output.tensor().is_contiguous())
      output = kernels::clone(output.tensor(), context.threads);
  }
  return outputs;
}

/// Replaces `node` with initializers for its outputs, if all its inputs are constants.
[[gnu::cold]] inline void fold_node(GraphEditor& editor, Node& node, ExecutionContext& context) {
  const std::optional<std::vector<Value>> inputs = get_foldable_inputs(editor, node);
  if (!inputs) return;
  const detail::FoldingKey key(node, *inputs);
  std::vector<Value> results = editor.folding_cache().find(key);
  try {
    if (results.empty()) results = compute_constants(editor, node, *inputs, context);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a run that executes the node reports it
  }
  if (results.empty()) return;
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (editor.is_used(node.outputs[k])) results[k] = editor.define_constant(node.outputs[k], results[k].tensor());
  }
  editor.folding_cache().insert(key, results);
  editor.remove_node(node);
}

[[gnu::cold]] inline void fold_constants_except(GraphEditor& editor, std::string_view op_type) {
  ExecutionContext context{.threads = 1, .limits = editor.options().limits};
  for (Node* node : editor.get_nodes()) {
    if (!editor.is_builtin_op(node, op_type)) fold_node(editor, *node, context);
  }
}

inline void fold_constants(GraphEditor& editor) { fold_constants_except(editor, ""); }

}  // namespace onnxhl::passes
