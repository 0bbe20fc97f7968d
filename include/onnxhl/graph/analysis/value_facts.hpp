#pragma once

#include <optional>

#include "onnxhl/core/tensor.hpp"

namespace onnxhl {

/// An inferred extent is a known size (0 or more), `unknown_extent`, or a symbol (any lower number). Two axes with the
/// same symbol have the same size in each run.
inline constexpr Index unknown_extent = -1;

inline bool is_known_extent(Index extent) { return extent >= 0; }

/// What is true of a tensor value in every run that computes it without an error.
struct ValueFacts {
  /// DType::undefined if the dtype is unknown.
  DType dtype = DType::undefined;
  /// The inferred extent of each axis, or std::nullopt if the rank is unknown.
  std::optional<Dims> shape = {};
  /// The initializer, if the value is one. An edit of the graph invalidates the pointer.
  const Tensor* constant = nullptr;
};

}  // namespace onnxhl
