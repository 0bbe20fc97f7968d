#pragma once

// Resolves the sliding window that convolution and pooling operators share.

#include <algorithm>
#include <cstdint>

#include "onnxhl/core/array.hpp"
#include "onnxhl/kernels/window/window.hpp"
#include "onnxhl/operator/node_reader.hpp"

namespace onnxhl::ops {

enum class AutoPad : std::uint8_t { none, same_upper, same_lower, valid };

/// Each list has one entry for each spatial axis, except `pads`, which has all begin values and then all end values. An
/// empty list selects the default.
struct WindowOptions {
  Ints kernel_shape = {};
  Ints strides = {};
  Ints pads = {};
  Ints dilations = {};
  AutoPad auto_pad = AutoPad::none;
  /// If true, the last window may extend beyond the padded input.
  bool ceil_mode = false;
};

namespace detail {

[[gnu::cold, gnu::noinline]] inline WindowOptions read_window(NodeReader& node) {
  WindowOptions options{node.integers("kernel_shape"), node.integers("strides"), node.integers("pads"),
                        node.integers("dilations")};
  // Some exporters write an empty string for NOTSET.
  if (node.has("auto_pad") && !node.string("auto_pad").empty()) {
    options.auto_pad = node.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}, AutoPad::none);
  }
  return options;
}

/// Validates `options` against the kernel shape `kernel`, and returns the window without its input and output extents.
[[gnu::noinline]] inline kernels::Window make_window(const WindowOptions& options, const Shape& kernel) {
  const std::size_t rank = kernel.size();
  require(options.kernel_shape.empty() || options.kernel_shape == kernel,
          "kernel_shape is {}, but must equal the spatial shape of W ({})", Shape(options.kernel_shape), kernel);
  const auto get_entry = [&](const char* name, const Dims& list, std::size_t expected_count, std::size_t i,
                             Index min_value) {
    if (list.empty()) return min_value;
    require(list.size() == expected_count, "{} is {}, but must have {} entries", name, list, expected_count);
    require(list[i] >= min_value, "{} is {}, but must be at least {}", name, list, min_value);
    // The bound keeps the product with any tensor's stride from overflowing.
    constexpr Index max_value = Index{1} << 24;
    if (list[i] > max_value)
      fail(ErrorKind::limit, "{} is {}, which is too large: each entry must be at most {}", name, list,
           Index{max_value});
    return list[i];
  };
  kernels::Window window;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    window.push_back({.kernel = get_entry("kernel_shape", kernel, rank, axis, 1),
                      .stride = get_entry("strides", options.strides, rank, axis, 1),
                      .dilation = get_entry("dilations", options.dilations, rank, axis, 1),
                      .pad_begin = get_entry("pads", options.pads, 2 * rank, axis, 0),
                      .pad_end = get_entry("pads", options.pads, 2 * rank, rank + axis, 0)});
  }
  count_elements(kernel);
  return window;
}

/// Returns the window for the shape `input`, which is [N, C, spatial...].
[[gnu::noinline]] inline kernels::Window resolve_window(const WindowOptions& options, const Shape& kernel,
                                                        const Shape& input) {
  require(input.size() == kernel.size() + 2 && !kernel.empty(),
          "kernel_shape {} must be non-empty and requires an input of rank {} (batch, channels, spatial axes), but the "
          "input has the shape {}",
          kernel, kernel.size() + 2, input);
  kernels::Window window = make_window(options, kernel);
  for (std::size_t i = 0; i < window.size(); ++i) {
    kernels::WindowAxis& axis = window[i];
    axis.input = input[i + 2];
    if (options.auto_pad == AutoPad::same_upper || options.auto_pad == AutoPad::same_lower) {
      axis.output = divide_up(axis.input, axis.stride);
      const Index total_padding =
          std::max<Index>((axis.output - 1) * axis.stride + axis.dilated_kernel_extent() - axis.input, 0);
      axis.pad_begin = options.auto_pad == AutoPad::same_upper ? total_padding / 2 : total_padding - total_padding / 2;
      axis.pad_end = total_padding - axis.pad_begin;
      continue;
    }
    if (options.auto_pad == AutoPad::valid) axis.pad_begin = axis.pad_end = 0;
    const Index last_start = axis.input + axis.pad_begin + axis.pad_end - axis.dilated_kernel_extent() +
                             (options.ceil_mode ? axis.stride - 1 : 0);
    require(last_start >= -axis.stride,
            "kernel_shape {} does not fit the input (shape {}): on axis {}, the dilated kernel has the extent {}, but "
            "the padded input has {}",
            kernel, input, i + 2, axis.dilated_kernel_extent(), axis.input + axis.pad_begin + axis.pad_end);
    axis.output = last_start < 0 ? 0 : last_start / axis.stride + 1;
    const bool starts_in_padding = (axis.output - 1) * axis.stride >= axis.input + axis.pad_begin;
    if (options.ceil_mode && axis.output > 0 && starts_in_padding) --axis.output;
  }
  return window;
}

inline Shape make_window_output_shape(Index batch, Index channels, const kernels::Window& window) {
  Shape shape{batch, channels};
  for (const kernels::WindowAxis& axis : window) shape.push_back(axis.output);
  return shape;
}

}  // namespace detail

}  // namespace onnxhl::ops
