#pragma once

// Decides whether the steps of a plan are long enough to benefit from threads.

#include <algorithm>

#include "onnxhl/runtime/planning/plan.hpp"

namespace onnxhl::detail {

/// Returns true if the steps of `plan` are so short that moving cache lines between cores would cost more than parallel
/// execution saves. Returns false if a shape depends on data, as it does around If, Loop and Scan.
inline bool is_too_fine_grained(const Plan& plan) {
  // Costs are in floating-point operations. Moving one byte takes about as long as four operations.
  constexpr double min_mean_flops = 7e5;
  constexpr double max_step_flops = 8e6;
  constexpr std::size_t min_step_count = 5;
  double total_flops = 0;
  for (const Task& task : plan.tasks) {
    double step_flops = task.step.flops;
    for (const Dims* value_ids : {&task.instruction->inputs, &task.instruction->outputs}) {
      for (const Index value_id : *value_ids) {
        if (value_id == no_value) continue;
        const PlannedValue& operand = plan.value(value_id);
        if (operand.availability == Availability::run_time) return false;
        // An arithmetic step reads all of its weights, whatever its row count. A lookup reads little of its table.
        if (!operand.value.is_tensor() || (operand.availability != Availability::layout_only && task.step.flops == 0))
          continue;
        step_flops = std::max(step_flops, 4 * static_cast<double>(operand.value.tensor().bytes()));
      }
    }
    if (step_flops > max_step_flops) return false;
    total_flops += step_flops;
  }
  return plan.tasks.size() >= min_step_count && total_flops < min_mean_flops * static_cast<double>(plan.tasks.size());
}

}  // namespace onnxhl::detail
