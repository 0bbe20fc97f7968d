#pragma once

// Applies Limits::memory to the characters of strings, so that a small model cannot exhaust memory by repeating a long
// string.

#include <algorithm>

#include "onnxhl/core/string_bytes.hpp"
#include "onnxhl/operator/execution/step.hpp"

namespace onnxhl::detail {

inline bool is_string_tensor(const Value* value) {
  return value != nullptr && value->is_tensor() && value->dtype() == DType::string;
}

/// Throws if a copy of `value` would exceed Limits::memory. Only a strided string tensor can grow when it is copied.
inline void check_string_memory(const Limits& limits, const Value& value) {
  if (!is_string_tensor(&value) || value.tensor().is_contiguous()) return;
  check_memory(limits, estimate_string_bytes(value.tensor()));
}

/// Throws if `step` could exceed Limits::memory by filling its largest string operand with its longest input string.
[[gnu::noinline]] inline void check_string_memory(const Limits& limits, const Step& step) {
  Index max_count = 0;
  Index max_length = 0;
  const auto add_operand = [&](const Value* operand, bool is_read) {
    if (!is_string_tensor(operand)) return;
    max_count = std::max(max_count, operand->tensor().size());
    if (is_read && operand->tensor().raw_data() != nullptr)
      max_length = std::max(max_length, get_max_string_length(operand->tensor()));
  };
  for (const Value* input : step.inputs) add_operand(input, true);
  for (const Step::ConvertedOperand* converted : step.converted_operands)
    add_operand(converted->original, !converted->is_output);
  for (std::size_t k = 0; k < step.outputs.size(); ++k) {
    if (step.output_plans[k].kind == OutputPlan::Kind::allocated) add_operand(step.outputs[k], false);
  }
  check_memory(limits, multiply_checked(max_count, max_length));
}

inline void run_within_limits(const Step& step, ExecutionContext& context) {
  if (step.reads_strings && step.kernel) check_string_memory(context.limits, step);
  step.run(context);
}

}  // namespace onnxhl::detail
