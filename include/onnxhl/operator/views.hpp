#pragma once

// These functions plan operators whose output is a view of their input.

#include <optional>

#include "onnxhl/operator/planner.hpp"

namespace onnxhl {

/// Plans output 0 as a view of input 0 with the same layout.
[[gnu::noinline]] inline Kernel plan_identity_view(Planner& planner) {
  const Tensor& input = planner.strided(0);
  planner.view_output(0, 0, input.shape(), input.strides());
  return {};
}

/// Returns the strides that reshape `tensor` to `target` in row-major order without a copy, if they exist.
[[gnu::noinline]] inline std::optional<Strides> find_reshape_strides(const Tensor& tensor, const Shape& target) {
  if (tensor.is_contiguous()) return make_contiguous_strides(target);
  Shape merged_shape = tensor.shape();
  Strides merged_strides[] = {tensor.strides()};
  merge_axes(merged_shape, merged_strides, make_all_axes(merged_shape.size()));
  Strides strides(target.size(), 0);
  std::size_t merged_axis = merged_shape.size() - 1;
  Index covered_extent = 1;
  for (std::size_t axis = target.size(); axis-- > 0;) {
    if (target[axis] == 1) continue;
    if (covered_extent == merged_shape[merged_axis]) {
      --merged_axis;
      covered_extent = 1;
    }
    strides[axis] = merged_strides[0][merged_axis] * covered_extent;
    covered_extent *= target[axis];
    if (merged_shape[merged_axis] % covered_extent != 0) return std::nullopt;
  }
  return strides;
}

/// Plans output 0 as input 0 reshaped to `shape`, which must have the same element count. It copies only if no view is
/// possible.
[[gnu::noinline]] inline Kernel plan_reshape_view(Planner& planner, const Shape& shape) {
  const Tensor& input = planner.strided(0);
  if (const std::optional<Strides> strides = find_reshape_strides(input, shape)) {
    planner.view_output(0, 0, shape, *strides);
    return {};
  }
  planner.output(0, input.dtype(), shape);
  return [copy = kernels::CopyKernel(input.dtype(), input.shape(), make_contiguous_strides(input.shape()),
                                     input.strides())](const Frame& frame) {
    copy(frame.output(0).raw_data(), frame.input(0).raw_data(), frame.threads());
  };
}

}  // namespace onnxhl
