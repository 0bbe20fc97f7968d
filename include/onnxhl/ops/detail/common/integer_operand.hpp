#pragma once

#include <cmath>

#include "onnxhl/operator/planner.hpp"

namespace onnxhl::ops::detail {

/// Reads the counts or axes in input `input_index`. In opset 1, such an input has the floating-point dtype of the data.
[[gnu::noinline]] inline Dims read_integer_operand(Planner& planner, std::size_t input_index) {
  if (!planner.has_input(input_index) || !types::floats.contains(planner.dtype(input_index)))
    return planner.integers(input_index);
  Dims integers;
  for (const double value : planner.reals(input_index)) {
    require(std::abs(value) <= static_cast<double>(max_element_count) && value == std::trunc(value),
            "input {} contains {}, but must contain only integers of magnitude at most {}", input_index, value,
            max_element_count);
    integers.push_back(static_cast<Index>(value));
  }
  return integers;
}

}  // namespace onnxhl::ops::detail
