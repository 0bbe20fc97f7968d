#pragma once

// These functions run a kernels::WindowKernel as an operator's kernel.

#include <memory>
#include <utility>

#include "onnxhl/kernels/window/window_kernel.hpp"
#include "onnxhl/operator/planner.hpp"

namespace onnxhl {

/// A kernel from input 0 to output 0 that can also compute a range of rows at a time.
struct RowKernel {
  std::unique_ptr<kernels::WindowKernel> window_kernel;
  /// If set, this passes the addresses of the current run's other operands to `window_kernel`.
  Kernel bind = {};
};

inline constexpr auto make_pixel_stride_predicate = [](const Shape& shape) {
  return [&shape](const Strides& strides) { return kernels::find_pixel_stride(shape, strides) != 0; };
};

/// Returns the layout of input `input_index`, converted if necessary to contiguous channels and a uniform pixel stride.
[[gnu::noinline]] inline const Tensor& require_channels_last_input(Planner& planner, std::size_t input_index) {
  const Shape& shape = planner.shape(input_index);
  return planner.require_input_layout(input_index, make_channels_last_order(shape.size()),
                                      make_pixel_stride_predicate(shape));
}

/// Declares output 0 with `shape`, contiguous channels and a uniform pixel stride.
[[gnu::noinline]] inline const Tensor& declare_channels_last_output(Planner& planner, const Shape& shape) {
  return planner.strided_output(0, DType::undefined, shape, make_channels_last_order(shape.size()),
                                make_pixel_stride_predicate(shape));
}

/// Returns the geometry of a window kernel from `input` to `output`. `window` may have one extra leading axis.
[[gnu::noinline]] inline kernels::WindowGeometry make_window_geometry(const Tensor& input, const Tensor& output,
                                                                      const kernels::Window& window,
                                                                      Index group_count) {
  const auto get_image_strides = [](const Tensor& tensor) {
    const Index bytes = get_element_bytes(tensor.dtype());
    return kernels::ImageStrides{tensor.strides()[0] * bytes, tensor.strides()[2] * bytes};
  };
  return {.batch_size = input.shape()[0],
          .input_channel_count = input.shape()[1],
          .output_channel_count = output.shape()[1],
          .group_count = group_count,
          .window = window,
          .input_pixel_stride = kernels::find_pixel_stride(input.shape(), input.strides()),
          .output_pixel_stride = kernels::find_pixel_stride(output.shape(), output.strides()),
          .input = get_image_strides(input),
          .output = get_image_strides(output)};
}

/// Converts a 1-D `window` to a 2-D window with a single row. Other windows are returned unchanged.
inline kernels::Window promote_to_2d(kernels::Window window) {
  if (window.size() == 1) window.insert_at(0, {});
  return window;
}

/// Returns a Kernel that runs `row_kernel`. If `may_stream` is true, `row_kernel.bind` must not use scratch memory.
[[gnu::noinline]] inline Kernel plan_window_kernel(Planner& planner, RowKernel row_kernel, bool may_stream) {
  const Scratch scratch = planner.worker_scratch(row_kernel.window_kernel->traits().scratch_bytes);
  auto owned_kernel = std::make_unique<RowKernel>(std::move(row_kernel));
  if (may_stream && owned_kernel->window_kernel->traits().supports_streaming && planner.rank(0) == 4)
    planner.allow_streaming(*owned_kernel);
  return [owned_kernel = std::move(owned_kernel), scratch](const Frame& frame) {
    if (owned_kernel->bind) owned_kernel->bind(frame);
    owned_kernel->window_kernel->run(frame.input(0).raw_data(), frame.output(0).raw_data(),
                                     frame.get_worker_memory(scratch), frame.threads());
  };
}

}  // namespace onnxhl
