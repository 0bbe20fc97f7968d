#pragma once

// Supports operators with an attribute that selects the floating-point type in which they compute.

#include <string_view>

#include "onnxhl/operator/definition.hpp"
#include "onnxhl/operator/node_reader.hpp"

namespace onnxhl::ops::detail {

[[gnu::cold]] inline DType read_precision(NodeReader& node, std::string_view name, DType fallback) {
  if (!node.has(name)) return fallback;
  const DType precision = decode_dtype(node.integer(name));
  require(types::floats.contains(precision), "{} is {}, but must be one of: {}", name, precision, types::floats);
  return precision;
}

template <class Op>
struct InFloat64 {
  template <class T>
  using Compute = double;
  const Op* op;

  template <class T>
  Kernel plan(Planner& planner) const {
    return op->template plan<T>(planner);
  }
};

/// Plans `op` again, in float64. A `plan<float>` calls this if its sums have too many terms for float32, and must do so
/// before it declares the layout of any operand.
template <class Op>
Kernel plan_in_float64(const Op& op, Planner& planner) {
  return dispatch<types::floats - DType::float64>(planner.stored_dtype(0), [&]<class T>() {
    return onnxhl::detail::plan_instance<T>(InFloat64<Op>{&op}, planner);
  });
}

/// Plans `op` in float64 if `precision` is float64, and otherwise in its usual compute type, which is at least float32.
template <DTypeSet Types, class Op>
Kernel plan_with_precision(const Op& op, Planner& planner, DType precision) {
  using onnxhl::detail::plan_instance;
  return dispatch<Types>(planner.dtype(0), [&]<class T>() {
    // A typed function has one dtype and no precision option, so it skips the second instantiation.
    if constexpr (Types.contains(DType::float64) && !std::same_as<T, double>) {
      if (precision == DType::float64) return plan_instance<T>(InFloat64<Op>{&op}, planner);
    }
    return plan_instance<T>(op, planner);
  });
}

}  // namespace onnxhl::ops::detail
