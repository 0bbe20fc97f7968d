#pragma once

// These types describe a node's operands to a Planner.

#include <cstdint>

#include "onnxhl/core/value.hpp"

namespace onnxhl {

/// The information about an input that is available when its consumer is planned.
enum class Availability : std::uint8_t {
  layout_only,     ///< Only the dtype, shape and strides are available.
  run_time,        ///< The contents are available, but may differ in the next run.
  plan_constant,   ///< The contents are constant for the lifetime of the plan.
  model_constant,  ///< The contents are constant for the lifetime of the Model.
};

struct PlannedInput {
  const Value* value = nullptr;
  Availability availability = Availability::layout_only;
  /// For Availability::model_constant, this address and the layout identify the contents in all plans of the Model.
  const void* constant_id = nullptr;
};

struct PlannedOutput {
  Value* value = nullptr;
  /// The layout that the output's consumers prefer, or null.
  const Tensor* preferred_layout = nullptr;
  bool prefers_contiguous = false;
};

/// Planner::contents throws this for a value that is computed at run time. The executor then defers planning the node.
struct ContentsUnavailable {};

}  // namespace onnxhl
