#pragma once

// Decides where each block of a plan is stored: in an output buffer, inside another block, in a shared buffer, or in
// the arena.

#include <algorithm>
#include <vector>

#include "onnxhl/runtime/planning/arena_layout.hpp"
#include "onnxhl/runtime/planning/shared_blocks.hpp"

namespace onnxhl::detail {

/// Returns true if `planned` covers a whole block that is still assigned to the arena.
inline bool is_movable(Plan& plan, const PlannedValue& planned) {
  if (planned.availability != Availability::layout_only || planned.offset != 0) return false;
  const Block& block = plan.block(planned.block);
  const Tensor& tensor = planned.value.tensor();
  return block.kind == Block::Kind::arena && tensor.size() == block.element_count &&
         get_offset_range(tensor.shape(), tensor.strides()).second * get_element_bytes(tensor.dtype()) == block.bytes;
}

inline void assign_output_blocks(const Program& program, Plan& plan) {
  for (std::size_t output_index = 0; output_index < program.outputs.size(); ++output_index) {
    const PlannedValue& output = plan.value(program.outputs[output_index]);
    if (!is_movable(plan, output) || !output.value.tensor().is_contiguous()) continue;
    plan.block(output.block).kind = Block::Kind::output;
    plan.block(output.block).index = static_cast<Index>(output_index);
  }
}

/// Makes the block of `source` an alias at `offset` bytes into the block of `destination`, unless it is still in use
/// after task `overwrite_task_index`.
inline void try_alias_block(Plan& plan, const PlannedValue& source, const PlannedValue& destination, Index offset,
                            Index overwrite_task_index) {
  if (!is_movable(plan, source)) return;
  Block& block = plan.block(source.block);
  Index root_id = destination.block;
  if (plan.block(root_id).kind == Block::Kind::alias) {
    offset += plan.block(root_id).offset;
    root_id = plan.block(root_id).index;
  }
  Block& root_block = plan.block(root_id);
  if (block.last_use > overwrite_task_index || root_block.kind == Block::Kind::strings) return;
  root_block.first_use = std::min(root_block.first_use, block.first_use);
  root_block.last_use = std::max(root_block.last_use, block.last_use);
  block.kind = Block::Kind::alias;
  block.index = root_id;
  block.offset = offset;
  block.overwrite_task_index = overwrite_task_index;
}

inline void alias_in_place(Plan& plan, const Task& task, Index task_index, std::size_t output_index) {
  const std::size_t source = task.step.output_plans[output_index].source;
  const PlannedValue& input = plan.value(task.instruction->inputs[source]);
  const PlannedValue& output = plan.value(task.instruction->outputs[output_index]);
  if (input.availability != Availability::layout_only || !input.value.tensor().has_same_layout(output.value.tensor()))
    return;
  for (std::size_t i = 0; i < task.instruction->inputs.size(); ++i) {
    const Index other = task.instruction->inputs[i];
    if (i != source && other != no_value && plan.value(other).block == input.block) return;
  }
  try_alias_block(plan, input, output, 0, task_index);
}

/// Visits the tasks in reverse order, so that the location of an output is final before its inputs alias it.
inline void alias_blocks(Plan& plan) {
  for (std::size_t task_index = plan.tasks.size(); task_index-- > 0;) {
    const Task& task = plan.tasks[task_index];
    if (task.is_deferred) continue;
    for (std::size_t output_index = 0; output_index < task.step.output_plans.size(); ++output_index) {
      const OutputPlan& output = task.step.output_plans[output_index];
      if (output.kind == OutputPlan::Kind::allocated && output.source != OutputPlan::no_source) {
        alias_in_place(plan, task, static_cast<Index>(task_index), output_index);
      }
    }
    for (const BufferAlias& alias : task.step.input_aliases) {
      const PlannedValue& concat_input = plan.value(task.instruction->inputs[alias.input]);
      const PlannedValue& concat_output = plan.value(task.instruction->outputs[0]);
      if (has_same_strides(concat_input.value.shape(), concat_input.value.tensor().strides(),
                           concat_output.value.tensor().strides())) {
        try_alias_block(plan, concat_input, concat_output, alias.offset,
                        plan.block(concat_output.block).overwrite_task_index - 1);
      }
    }
  }
}

inline void plan_memory(const Program& program, Plan& plan, int thread_count) {
  select_shared_blocks(plan);
  assign_output_blocks(program, plan);
  alias_blocks(plan);
  schedule_shared_blocks(plan);
  assign_arena_offsets(plan, thread_count);
}

}  // namespace onnxhl::detail
