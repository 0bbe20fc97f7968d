#pragma once

#include "onnxhl/kernels/indexing/index_map.hpp"

namespace onnxhl::ops::detail {

/// Returns the index map for `indices` (a shape) whose elements each replace the coordinate on `axis` of their own
/// multi-index.
[[gnu::noinline]] inline kernels::IndexMap make_element_index_map(const Tensor& data, const Shape& indices,
                                                                  Index axis) {
  const std::size_t axis_index = normalize_axis(axis, data.rank());
  bool is_compatible = indices.size() == data.rank();
  for (std::size_t other_axis = 0; is_compatible && other_axis < data.rank(); ++other_axis) {
    is_compatible = other_axis == axis_index || indices[other_axis] <= data.shape()[other_axis];
  }
  require(is_compatible,
          "indices has the shape {}, but must have the rank of the data {}, and exceed it only on axis {}", indices,
          data.shape(), axis_index);
  return {data, axis_index, 1, indices, data.rank()};
}

}  // namespace onnxhl::ops::detail
