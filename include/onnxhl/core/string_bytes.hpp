#pragma once

// The characters of a string are stored outside its tensor, so Tensor::bytes excludes them.

#include <algorithm>
#include <string>

#include "onnxhl/core/tensor.hpp"

namespace onnxhl::detail {

[[gnu::noinline]] inline Index get_max_string_length(const Tensor& strings) {
  Shape distinct_shape = strings.shape();
  for (std::size_t axis = 0; axis < distinct_shape.size(); ++axis) {
    if (strings.strides()[axis] == 0) distinct_shape[axis] = std::min<Index>(distinct_shape[axis], 1);
  }
  const std::string* data = strings.data<std::string>();
  const bool is_contiguous_tensor = strings.is_contiguous();
  Index max_length = 0;
  for (Index i = 0, count = multiply_dims(distinct_shape); i < count; ++i) {
    max_length = std::max(
        max_length, std::ssize(data[is_contiguous_tensor ? i
                                                         : get_element_offset(i, distinct_shape, strings.strides(),
                                                                              distinct_shape.size())]));
  }
  return max_length;
}

/// Returns an upper bound on the bytes of the characters in a copy of `tensor`, or 0 if its dtype is not string.
inline Index estimate_string_bytes(const Tensor& tensor) {
  return tensor.dtype() == DType::string ? multiply_checked(tensor.size(), get_max_string_length(tensor)) : 0;
}

}  // namespace onnxhl::detail
