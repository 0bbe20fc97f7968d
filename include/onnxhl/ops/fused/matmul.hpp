#pragma once

#include "onnxhl/ops/matmul.hpp"

namespace onnxhl::detail {

/// The MatMul that the optimiser creates. It computes A B + addend, with the broadcasting of an Add.
struct FusedMatMul : ops::MatMul {
  static constexpr Signature signature{
      .name = "MatMul", .types = ops::MatMul::signature.types, .inputs = {3}, .domain = internal_domain};
};

}  // namespace onnxhl::detail
