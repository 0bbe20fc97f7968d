#pragma once

// Random sliding windows, and the tap offsets for the reference implementations of convolution and pooling.

#include <vector>

#include "onnxhl/ops/detail/conv/window.hpp"
#include "support/tensors.hpp"

namespace onnxhl::test {

struct WindowCase {
  ops::WindowOptions options;
  Shape input;
  Shape output;
};

inline WindowCase make_random_window(Random& random, Index max_extra_width = 18) {
  const Index rank = random.next_int(0, 3) == 0 ? 2 * random.next_int(0, 1) + 1 : 2;
  WindowCase window;
  window.options.pads.resize(2 * static_cast<std::size_t>(rank));
  for (Index axis = 0; axis < rank; ++axis) {
    const Index kernel = random.next_bool() ? 3 : random.next_int(1, rank == 3 ? 2 : 5);
    const Index stride = random.next_bool() ? 1 : random.next_int(2, 3);
    const Index dilation = random.next_int(0, 3) == 0 ? 2 : 1;
    const Index span = (kernel - 1) * dilation + 1;
    const Index pad_begin = window.options.pads[axis] = random.next_int(0, kernel / 2);
    const Index pad_end = window.options.pads[rank + axis] = random.next_int(0, kernel / 2);
    window.options.kernel_shape.push_back(kernel);
    window.options.strides.push_back(stride);
    window.options.dilations.push_back(dilation);
    window.input.push_back(span + random.next_int(0, axis + 1 == rank ? max_extra_width : 3));
    window.output.push_back((window.input.back() + pad_begin + pad_end - span) / stride + 1);
  }
  return window;
}

/// Returns the offset in the input plane of each tap of the window at row-major `output_index`, or -1 for a tap in the
/// padding.
inline std::vector<Index> get_tap_offsets(const WindowCase& window, Index output_index) {
  std::vector<Index> offsets;
  for (Index tap = 0; tap < multiply_dims(window.options.kernel_shape); ++tap) {
    Index offset = 0;
    for (std::size_t axis = 0; axis < window.input.size() && offset >= 0; ++axis) {
      const Index output_coordinate = output_index / multiply_dims(window.output, axis + 1) % window.output[axis];
      const Index k = tap / multiply_dims(window.options.kernel_shape, axis + 1) % window.options.kernel_shape[axis];
      const Index input_coordinate = output_coordinate * window.options.strides[axis] +
                                     k * window.options.dilations[axis] - window.options.pads[axis];
      offset = input_coordinate < 0 || input_coordinate >= window.input[axis]
                   ? -1
                   : offset * window.input[axis] + input_coordinate;
    }
    offsets.push_back(offset);
  }
  return offsets;
}

}  // namespace onnxhl::test
