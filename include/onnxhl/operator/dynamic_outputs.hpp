#pragma once

#include "onnxhl/operator/planner.hpp"

namespace onnxhl {

/// Declares all outputs as dynamic, so that the kernel creates them, and passes all inputs without conversion.
/// Operators on sequences, optionals and subgraphs use it.
[[gnu::noinline]] inline void declare_dynamic_outputs(Planner& planner) {
  for (std::size_t i = 0; i < planner.input_count(); ++i) planner.skip(i);
  for (std::size_t k = 0; k < planner.output_count(); ++k) planner.dynamic_output(k);
}

}  // namespace onnxhl
