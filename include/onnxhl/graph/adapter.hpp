#pragma once

#include <utility>

#include "onnxhl/graph/operator_set.hpp"
#include "onnxhl/operator/definition.hpp"

namespace onnxhl::detail {

template <class Op>
[[gnu::cold]] PlanFunction create_operator(NodeReader& node) {
  static_assert(Operator<Op>);
  Op op{};
  if constexpr (requires { op.read(node); }) op.read(node);
  return [op = std::move(op)](Planner& planner) { plan_operator<Op::signature.types>(op, planner); };
}

}  // namespace onnxhl::detail
