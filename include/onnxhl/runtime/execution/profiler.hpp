#pragma once

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "onnxhl/graph/engine.hpp"
#include "onnxhl/runtime/planning/plan.hpp"

namespace onnxhl::detail {

/// Times the tasks of one run and appends them to `steps`, unless that is null.
class Profiler {
 public:
  explicit Profiler(std::vector<StepProfile>* steps) : steps_(steps) {}

  void start() {
    if (steps_ != nullptr) start_ = Clock::now();
  }

  /// Records `task`. Must be called before its operands are released.
  void finish(const Task& task, const Plan& plan) {
    if (steps_ != nullptr) record_step(task, plan, std::chrono::duration<double>(Clock::now() - start_).count());
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[gnu::cold]] void record_step(const Task& task, const Plan& plan, double seconds) {
    const Instruction& instruction = *task.instruction;
    op_types_ += instruction.op_type;
    if (task.is_pipelined) {
      op_types_ += '+';
      return;
    }
    StepProfile step{instruction.name, std::exchange(op_types_, {}), "", elapsed_seconds_, seconds, task.step.flops, 0};
    elapsed_seconds_ += seconds;
    for (const Dims* value_ids : {&instruction.inputs, &instruction.outputs}) {
      if (value_ids == &instruction.outputs) step.operands += " ->";
      for (const Index value_id : *value_ids) {
        if (value_id == no_value) continue;
        const Value& value = plan.value(value_id).value;
        step.operands += text(step.operands.empty() ? "{}" : " {}", value);
        if (value.is_tensor()) step.bytes += static_cast<double>(value.tensor().bytes());
      }
    }
    steps_->push_back(std::move(step));
  }

  std::vector<StepProfile>* steps_;
  Clock::time_point start_;
  double elapsed_seconds_ = 0;
  /// The operator types of the pipeline stages so far, joined by '+'.
  std::string op_types_;
};

}  // namespace onnxhl::detail
