#pragma once

#include <span>

#include "onnxhl/compiler/string_memory.hpp"
#include "onnxhl/graph/operator_set.hpp"
#include "onnxhl/operator/planner.hpp"

namespace onnxhl::detail {

/// The operands of one node, in the form that a Planner takes.
struct Operands {
  SmallVector<PlannedInput, 8> input_list;
  SmallVector<PlannedOutput, 4> output_list;

  std::span<const PlannedInput> inputs() const { return {input_list.data(), input_list.size()}; }
  std::span<const PlannedOutput> outputs() const { return {output_list.data(), output_list.size()}; }

  [[gnu::noinline]] Step plan(const PlanFunction& function, const ExecutionContext& context,
                              const ConstantCaches& caches) const {
    Step step;
    Planner planner(step, inputs(), outputs(), context, caches);
    for (const PlannedInput& input : input_list)
      step.reads_strings = step.reads_strings || is_string_tensor(input.value);
    function(planner);
    return step;
  }

  /// Allocates the outputs of `step` from `buffers`, and sets the data pointers of the outputs that are views of
  /// inputs.
  [[gnu::noinline]] void allocate_outputs(const Step& step, BufferPool& buffers) const {
    for (std::size_t k = 0; k < output_list.size(); ++k) {
      const OutputPlan& output_plan = step.output_plans[k];
      if (output_plan.kind == OutputPlan::Kind::allocated) buffers.allocate(output_list[k].value->tensor());
      if (output_plan.kind == OutputPlan::Kind::view) {
        const Tensor& source = input_list[output_plan.source].value->tensor();
        output_list[k].value->tensor().set_data(source.raw_data() + output_plan.offset, source.owner());
      }
    }
  }

  /// Returns the total size of the outputs that `step` allocates. Outputs with dynamic shapes are not counted.
  Index count_allocated_bytes(const Step& step) const {
    Index bytes = 0;
    for (std::size_t k = 0; k < output_list.size(); ++k) {
      if (step.output_plans[k].kind == OutputPlan::Kind::allocated) bytes += output_list[k].value->tensor().bytes();
    }
    return bytes;
  }
};

}  // namespace onnxhl::detail
