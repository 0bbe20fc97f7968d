#pragma once

#include "onnxhl/core/tensor.hpp"

namespace onnxhl::ops::detail {

/// Returns a [batch, head, position, head_size] view of `tensor`, which is [batch, position, head_count * head_size].
/// A tensor of rank 4 is returned unchanged. `name` identifies the operand in error messages.
[[gnu::noinline]] inline Tensor split_heads(const Tensor& tensor, Index head_count, const char* name) {
  const Shape& shape = tensor.shape();
  require(shape.size() == 3 || shape.size() == 4, "{} has the shape {}, but must have rank 3 or 4", name, shape);
  if (shape.size() == 4) {
    require(head_count == 0 || head_count == shape[1], "axis 1 of {} (shape {}) must equal its head count ({})", name,
            shape, head_count);
    return tensor;
  }
  require(head_count > 0 && shape[2] % head_count == 0,
          "the last axis of {} (shape {}) must be divisible by its head count ({}), which must be positive", name,
          shape, head_count);
  const Strides& strides = tensor.strides();
  const Index head_size = shape[2] / head_count;
  return tensor.as_strided({shape[0], head_count, shape[1], head_size},
                           {strides[0], head_size * strides[2], strides[1], strides[2]});
}

inline void require_head_groups(Index head_count, Index kv_head_count) {
  require(kv_head_count > 0 && head_count % kv_head_count == 0,
          "q_num_heads ({}) must be divisible by kv_num_heads ({}), which must be positive", head_count, kv_head_count);
}

}  // namespace onnxhl::ops::detail
