#pragma once

#include "onnxhl/core/tensor.hpp"

namespace onnxhl::ops::detail {

/// Returns the axis order for an upsampled `input`. Unlike get_memory_order, it detects channels-last in an image of
/// height 1.
[[gnu::noinline]] inline Dims get_image_axis_order(const Tensor& input) {
  const Strides& strides = input.strides();
  const std::size_t rank = input.rank();
  const Dims order = get_memory_order(input.shape(), strides);
  const bool is_channels_last =
      rank > 2 && input.shape()[1] > 1 && strides[1] == 1 && strides.back() >= input.shape()[1] &&
      order == get_memory_order(input.shape(), make_contiguous_strides(input.shape(), make_channels_last_order(rank)));
  return is_channels_last ? make_channels_last_order(rank) : order;
}

}  // namespace onnxhl::ops::detail
