#pragma once

// Finds producers that could write directly into the output of a Concat if they were planned with its strides.

#include <vector>

#include "onnxhl/runtime/planning/plan.hpp"

namespace onnxhl::detail {

/// Returns true if `tensor` is large, `strides` differ from its own, and both layouts share contiguous runs of at least
/// one cache line.
inline bool has_long_runs(const Tensor& tensor, const Strides& strides) {
  constexpr Index min_tensor_bytes = 16384;
  if (tensor.bytes() < min_tensor_bytes || has_same_strides(tensor.shape(), tensor.strides(), strides)) return false;
  Shape merged_shape = tensor.shape();
  Strides merged_strides[] = {tensor.strides(), strides};
  merge_axes(merged_shape, merged_strides, get_memory_order(merged_shape, strides));
  return merged_strides[0].back() == 1 && merged_strides[1].back() == 1 &&
         merged_shape.back() * get_element_bytes(tensor.dtype()) >= buffer_alignment;
}

/// Returns the preferred layout of each value of `plan`, or an empty vector if no value would benefit.
inline std::vector<Tensor> collect_layout_hints(const Plan& plan) {
  std::vector<Tensor> hints;
  SmallVector<bool, 1> accepts_any_strides(plan.values.size(), false);
  for (const Task& task : plan.tasks) {
    for (const BufferAlias& alias : task.step.input_aliases) {
      const Index value_id = task.instruction->inputs[alias.input];
      const Tensor& tensor = plan.value(value_id).value.tensor();
      const Strides& strides = plan.value(task.instruction->outputs[0]).value.tensor().strides();
      if (!accepts_any_strides[value_id] || !has_long_runs(tensor, strides)) continue;
      hints.resize(plan.values.size());
      hints[static_cast<std::size_t>(value_id)] = Tensor(tensor.dtype(), tensor.shape(), strides, nullptr);
    }
    for (std::size_t k = 0; k < task.step.output_plans.size(); ++k) {
      if (task.step.output_plans[k].accepts_any_strides) accepts_any_strides[task.instruction->outputs[k]] = true;
    }
  }
  return hints;
}

}  // namespace onnxhl::detail
