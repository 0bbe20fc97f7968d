#pragma once

// Plans a task whose input shapes or contents are known only at run time. Its plan is reused until they change.

#include <cstring>
#include <memory>

#include "onnxhl/runtime/planning/plan_builder.hpp"

namespace onnxhl::detail {

/// Returns the properties of `value` that a Planner exposes: the layout of a tensor, or the dtype of a sequence.
inline Value get_planned_type(const Value& value) {
  return value.is_sequence() ? Sequence{value.dtype()} : get_layout(value);
}

inline bool is_planned_for(const Task& task, std::span<const PlannedInput> inputs) {
  if (task.planned_inputs.size() != inputs.size()) return false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Value* input = inputs[i].value;
    const Value& planned = task.planned_inputs[i];
    if (input != nullptr && !(has_layout(*input, planned) && input->dtype() == planned.dtype())) return false;
  }
  for (const Index i : task.step.value_dependencies) {
    const Tensor& current = inputs[static_cast<std::size_t>(i)].value->tensor();
    const Tensor& previous = task.planned_inputs[static_cast<std::size_t>(i)].tensor();
    if (current.size() == 0) continue;
    if (previous.raw_data() == nullptr ||
        std::memcmp(current.raw_data(), previous.raw_data(), static_cast<std::size_t>(current.bytes())) != 0)
      return false;
  }
  return true;
}

[[gnu::noinline]] inline void plan_deferred_task(Task& task, Plan& plan, Operands& operands,
                                                 const ExecutionContext& context, ConstantStore& constant_store) {
  for (PlannedInput& input : operands.input_list)
    input.availability = std::max(input.availability, Availability::run_time);
  task.planned_inputs.clear();
  task.step = operands.plan(task.instruction->plan, context, {task.instruction->cache.get(), &constant_store});
  for (std::size_t k = 0; k < task.step.output_plans.size(); ++k) {
    const Index output = task.instruction->outputs[k];
    if (output != no_value)
      plan.value(output).is_persistent = task.step.output_plans[k].kind == OutputPlan::Kind::precomputed;
  }
  std::vector<Value> planned_inputs;
  for (const PlannedInput& input : operands.inputs())
    planned_inputs.push_back(input.value != nullptr ? get_planned_type(*input.value) : Value());
  for (const Index i : task.step.value_dependencies) {
    const Tensor& tensor = operands.input_list[i].value->tensor();
    const bool is_comparable = tensor.is_contiguous() && tensor.dtype() != DType::string;
    if (is_comparable) planned_inputs[static_cast<std::size_t>(i)] = kernels::clone(tensor, context.threads);
  }
  task.planned_inputs = std::move(planned_inputs);
}

/// Plans `task` again if its inputs changed, and returns its operands.
[[gnu::noinline]] inline const Operands& update_deferred_plan(Task& task, Plan& plan, const ExecutionContext& context,
                                                              ConstantStore& constant_store) {
  if (!task.operands) task.operands = std::make_shared<Operands>(make_operands(*task.instruction, plan));
  Operands& operands = *task.operands;
  if (task.planned_inputs.empty() || !is_planned_for(task, operands.inputs()))
    plan_deferred_task(task, plan, operands, context, constant_store);
  return operands;
}

}  // namespace onnxhl::detail
