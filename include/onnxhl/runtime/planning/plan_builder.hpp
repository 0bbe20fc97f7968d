#pragma once

// Plans a Program for one set of input layouts.

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "onnxhl/compiler/operands.hpp"
#include "onnxhl/runtime/planning/granularity.hpp"
#include "onnxhl/runtime/planning/layout_hints.hpp"
#include "onnxhl/runtime/planning/memory_layout.hpp"
#include "onnxhl/runtime/planning/node_error.hpp"
#include "onnxhl/runtime/planning/row_pipelines.hpp"

namespace onnxhl::detail {

class PlanBuilder {
 public:
  /// The plan may compute up to `max_folded_bytes` of values ahead of its runs.
  PlanBuilder(const Program& program, std::span<const Value* const> inputs, ExecutionContext& context,
              Index max_folded_bytes)
      : program_(&program), inputs_(inputs), context_(&context), max_folded_bytes_(max_folded_bytes) {}

  [[gnu::noinline]] std::unique_ptr<Plan> build() {
    plan_instructions();
    layout_hints_ = collect_layout_hints(*plan_);
    if (!layout_hints_.empty()) plan_instructions();
    plan_->folded_bytes = max_folded_bytes_ - remaining_fold_bytes_;
    finish_lifetimes();
    plan_->is_single_threaded = is_too_fine_grained(*plan_);
    if (program_->is_optimized) build_row_pipelines(*plan_, context_->threads);
    plan_memory(*program_, *plan_, plan_->is_single_threaded ? 1 : context_->threads.size());
    plan_->allocated_bytes = plan_->arena_bytes;
    for (const Index output : program_->outputs) {
      const PlannedValue& planned = plan_->value(output);
      if (planned.availability == Availability::run_time || !planned.value.is_tensor()) continue;
      plan_->allocated_bytes = check_size(plan_->allocated_bytes + planned.value.tensor().bytes());
    }
    check_memory(context_->limits, plan_->allocated_bytes + program_->constant_store->packed_bytes());
    return std::move(plan_);
  }

 private:
  void plan_instructions() {
    plan_ = std::make_unique<Plan>();
    remaining_fold_bytes_ = max_folded_bytes_;
    plan_->values.resize(program_->slots.size());
    plan_->tasks.reserve(program_->instructions.size());
    for (std::size_t value_id = 0; value_id < program_->slots.size(); ++value_id) {
      const Value& constant = program_->slots[value_id].constant;
      if (!constant.is_tensor()) continue;
      plan_->values[value_id] = {
          .value = constant, .availability = Availability::model_constant, .constant_id = constant.tensor().raw_data()};
    }
    for (const Index output : program_->outputs) plan_->value(output).last_use = Block::end_of_plan;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Value& layout = plan_->inputs.emplace_back(get_layout(*inputs_[i]));
      if (program_->inputs[i] == no_value || !layout.is_tensor()) continue;
      plan_->value(program_->inputs[i]).value = layout;
      add_block(plan_->value(program_->inputs[i]), {.kind = Block::Kind::input, .index = static_cast<Index>(i)});
    }
    for (const Instruction& instruction : program_->instructions) {
      try {
        context_->stop.check();
        plan_instruction(instruction);
      } catch (...) {
        rethrow_for_node(*program_, *plan_, instruction);
      }
    }
  }

  void plan_instruction(const Instruction& instruction) {
    Operands operands = make_operands(instruction, *plan_);
    Availability min_availability = Availability::model_constant;
    bool is_deferred = false;
    for (const PlannedInput& input : operands.inputs()) {
      if (input.value != nullptr) min_availability = std::min(min_availability, input.availability);
      is_deferred = is_deferred || input.availability == Availability::run_time;
    }
    for (std::size_t k = 0; k < instruction.outputs.size(); ++k) {
      const Index value_id = instruction.outputs[k];
      if (value_id == no_value) continue;
      operands.output_list[k].prefers_contiguous = plan_->value(value_id).last_use == Block::end_of_plan;
      if (!layout_hints_.empty() && min_availability == Availability::layout_only)
        operands.output_list[k].preferred_layout = &layout_hints_[static_cast<std::size_t>(value_id)];
    }
    Task task{.instruction = &instruction, .is_deferred = is_deferred};
    try {
      const ConstantCaches caches{instruction.cache.get(), program_->constant_store.get(), &remaining_fold_bytes_};
      if (!is_deferred) task.step = operands.plan(instruction.plan, *context_, caches);
    } catch (const ContentsUnavailable&) {
      task.is_deferred = true;
    }
    if (!task.is_deferred && min_availability >= Availability::plan_constant && instruction.is_pure &&
        try_fold(task.step, operands)) {
      for (std::size_t k = 0; k < instruction.outputs.size(); ++k) {
        if (instruction.outputs[k] == no_value) continue;
        PlannedValue& output = plan_->value(instruction.outputs[k]);
        output.availability = min_availability;
        if (min_availability == Availability::model_constant) output.constant_id = get_constant_id(task, k);
      }
      return;
    }
    append_task(std::move(task));
  }

  /// An initializer, or a view of one, is identified by its data address. A computed constant has another data
  /// address in each plan, and is identified by the address of its slot.
  const void* get_constant_id(const Task& task, std::size_t output_index) const {
    const Index value_id = task.instruction->outputs[output_index];
    const OutputPlan& output_plan = task.step.output_plans[output_index];
    if (output_plan.kind == OutputPlan::Kind::view) {
      const PlannedValue& source = plan_->value(task.instruction->inputs[output_plan.source]);
      if (source.constant_id == source.value.tensor().raw_data())
        return plan_->value(value_id).value.tensor().raw_data();
    }
    return &program_->slot(value_id);
  }

  /// Computes the outputs of `step` now, and returns true, if they fit in the remaining folding budget or are as small
  /// as shape arithmetic. Strings are never folded, because their size is unknown.
  bool try_fold(const Step& step, const Operands& operands) {
    constexpr Index max_always_folded_bytes = 1024;
    const Index bytes = operands.count_allocated_bytes(step);
    if (bytes > std::max(remaining_fold_bytes_, max_always_folded_bytes) || (step.reads_strings && step.kernel))
      return false;
    remaining_fold_bytes_ -= bytes;
    BufferPool unpooled(0);
    operands.allocate_outputs(step, unpooled);
    step.run(*context_);
    return true;
  }

  void append_task(Task task) {
    const Instruction& instruction = *task.instruction;
    const auto task_index = static_cast<Index>(plan_->tasks.size());
    // A dynamic output may be a view of any input.
    bool may_alias = task.is_deferred;
    for (std::size_t k = 0; !task.is_deferred && k < instruction.outputs.size(); ++k) {
      if (instruction.outputs[k] != no_value) assign_storage(plan_->value(instruction.outputs[k]), task, k, task_index);
      const OutputPlan& output_plan = task.step.output_plans[k];
      may_alias = may_alias || (output_plan.kind == OutputPlan::Kind::dynamic && !output_plan.is_unaliased);
    }
    if (!task.is_deferred && !task.step.kernel) return;
    for (const Index value_id : instruction.inputs) {
      if (value_id == no_value) continue;
      PlannedValue& input = plan_->value(value_id);
      mark_use(input, task_index);
      if (may_alias && input.block >= 0) plan_->block(input.block).may_be_aliased = true;
    }
    for (const Index value_id : instruction.outputs) {
      if (value_id != no_value) mark_use(plan_->value(value_id), task_index);
    }
    plan_->tasks.push_back(std::move(task));
  }

  void assign_storage(PlannedValue& output, const Task& task, std::size_t output_index, Index task_index) {
    const OutputPlan& output_plan = task.step.output_plans[output_index];
    if (output_plan.kind == OutputPlan::Kind::precomputed) output.availability = Availability::plan_constant;
    if (output_plan.kind == OutputPlan::Kind::view) {
      const PlannedValue& source = plan_->value(task.instruction->inputs[output_plan.source]);
      output.availability = std::min(source.availability, Availability::plan_constant);
      output.block = source.block;
      output.offset = source.offset + output_plan.offset;
      const Tensor& source_tensor = source.value.tensor();
      if (output.availability == Availability::plan_constant)
        output.value.tensor().set_data(source_tensor.raw_data() + output_plan.offset, source_tensor.owner());
    }
    if (output_plan.kind != OutputPlan::Kind::allocated) return;
    const Tensor& tensor = output.value.tensor();
    const Index span_count = get_offset_range(tensor.shape(), tensor.strides()).second;
    Block block{.element_count = tensor.size(),
                .bytes = span_count * get_element_bytes(tensor.dtype()),
                .first_use = task_index,
                .last_use = task_index};
    if (tensor.dtype() == DType::string) {
      const Tensor strings(DType::string, {span_count});
      block.kind = Block::Kind::strings;
      block.address = strings.raw_data();
      block.storage = strings.owner();
    }
    add_block(output, std::move(block));
  }

  void add_block(PlannedValue& planned, Block block) {
    planned.availability = Availability::layout_only;
    planned.block = static_cast<Index>(plan_->blocks.size());
    plan_->blocks.push_back(std::move(block));
  }

  void mark_use(PlannedValue& planned, Index task_index) {
    planned.last_use = std::max(planned.last_use, task_index);
    if (planned.block >= 0)
      plan_->block(planned.block).last_use = std::max(plan_->block(planned.block).last_use, task_index);
  }

  void finish_lifetimes() {
    for (const Index output : program_->outputs) mark_use(plan_->value(output), Block::end_of_plan);
    for (std::size_t value_id = 0; value_id < plan_->values.size(); ++value_id) {
      PlannedValue& planned = plan_->values[value_id];
      if (planned.last_use < 0 && planned.availability >= Availability::plan_constant) planned.value = Value();
      if (planned.availability == Availability::run_time && planned.last_use >= 0 &&
          planned.last_use != Block::end_of_plan) {
        plan_->tasks[static_cast<std::size_t>(planned.last_use)].released_values.push_back(
            static_cast<Index>(value_id));
      }
    }
  }

  const Program* program_;
  std::span<const Value* const> inputs_;
  ExecutionContext* context_;
  Index max_folded_bytes_;
  std::unique_ptr<Plan> plan_;
  std::vector<Tensor> layout_hints_;
  Index remaining_fold_bytes_ = 0;
};

}  // namespace onnxhl::detail
