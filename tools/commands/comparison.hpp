#pragma once

#include <string>

#include "commands.hpp"
#include "onnxhl/core/value.hpp"

namespace onnxhl::cli {

struct Comparison {
  /// Describes the mismatch. It is empty if the values match.
  std::string mismatch = {};
  double max_error = 0;
  double max_expected = 0;
};

/// Compares `actual` with `expected`. `tolerance` applies only to floating-point elements, and NaN equals NaN. Value
/// kinds, dtypes, shapes and all other elements must be equal.
Comparison compare_values(const Value& actual, const Value& expected, const Tolerance& tolerance);

}  // namespace onnxhl::cli
