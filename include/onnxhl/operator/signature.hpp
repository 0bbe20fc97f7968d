#pragma once

#include <cstddef>
#include <string_view>

#include "onnxhl/core/dtype.hpp"

namespace onnxhl {

/// The domain of the fused operators, which only the optimizer creates.
inline constexpr std::string_view internal_domain = "onnxhl";

/// The newest opset of ONNX's default domain that onnxhl knows.
inline constexpr int latest_opset = 27;

struct Arity {
  static constexpr std::size_t any = ~std::size_t{0};
  std::size_t least = 1;
  std::size_t most = least;
};

/// The static properties of an operator that a graph needs without running it.
struct Signature {
  std::string_view name = {};
  /// The dtypes permitted for input `typed_input`, which selects the instantiation. If the set is empty, the operator
  /// checks its dtypes itself.
  DTypeSet types = {};
  Arity inputs = {};
  Arity outputs = {};
  /// The first opset that has the operator.
  int since = 1;
  std::size_t typed_input = 0;
  /// Whether equal inputs give equal outputs, so that the operator may be constant-folded.
  bool pure = true;
  /// The domain name, which is empty for ONNX's default domain.
  std::string_view domain = {};
};

}  // namespace onnxhl
