#pragma once

#include "onnxhl/core/shape.hpp"

namespace onnxhl::kernels {

/// The half-open interval [begin, end).
struct IndexRange {
  Index begin = 0;
  Index end = 0;
  Index size() const { return end - begin; }
};

}  // namespace onnxhl::kernels
