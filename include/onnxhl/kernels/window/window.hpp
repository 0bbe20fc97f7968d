#pragma once

#include <algorithm>

#include "onnxhl/core/shape.hpp"
#include "onnxhl/kernels/index_range.hpp"

namespace onnxhl::kernels {

/// The geometry of a sliding window along one spatial axis.
struct WindowAxis {
  Index input = 1;
  Index output = 1;
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index pad_begin = 0;
  Index pad_end = 0;

  Index dilated_kernel_extent() const { return (kernel - 1) * dilation + 1; }
  /// Returns the input index of tap 0 of the window at `position`. It is negative in the leading padding.
  Index get_input_start(Index position) const { return position * stride - pad_begin; }
  /// Returns the input extent that `count` consecutive windows cover.
  Index get_input_extent(Index count) const { return (count - 1) * stride + dilated_kernel_extent(); }

  /// Returns the taps of the window at `position` whose input indices are in [`low`, `high`).
  IndexRange get_tap_range(Index position, Index low, Index high) const {
    const auto count_taps_before = [&](Index bound) {
      const Index distance = std::max<Index>(bound - get_input_start(position), 0);
      return std::min(dilation == 1 ? distance : divide_up(distance, dilation), kernel);
    };
    return {count_taps_before(low), count_taps_before(high)};
  }
  IndexRange get_tap_range(Index position) const { return get_tap_range(position, 0, input); }

  /// Returns the output positions whose windows contain no padding.
  IndexRange get_interior_range() const {
    const Index first = std::min(divide_up(pad_begin, stride), output);
    const Index max_start = input + pad_begin - dilated_kernel_extent();
    return {first, max_start < 0 ? first : std::clamp(max_start / stride + 1, first, output)};
  }
};

using Window = SmallVector<WindowAxis, 3>;

}  // namespace onnxhl::kernels
