#pragma once

#include "onnxhl/kernels/conv/conv_kernel.hpp"
#include "onnxhl/kernels/conv/window_reader.hpp"

#define ONNXHL_SIMD_BODY "onnxhl/kernels/conv/dot_conv.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::kernels {

/// A convolution with too few filters to fill a vector, such as an FIR filter or a mask head, as dot products.
class DotConv final : public ConvKernel<float> {
 public:
  static bool is_profitable(const WindowGeometry& shape) {
    const Index lane_count = simd::dispatch([](auto target) { return get_tile_limits<float>(target).lane_count; });
    const WindowAxis& inner_axis = shape.window.back();
    const Index segment_length = shape.input_channel_count * (inner_axis.dilation == 1 ? inner_axis.kernel : 1);
    if (shape.group_count != 1 || segment_length == 0 || shape.output_channel_count >= lane_count) return false;
    // Costs are in multiply-adds for one pixel. Summing the lanes and storing one value costs about 24.
    const Index depth = shape.tap_count() * shape.input_channel_count;
    Gemm<float> direct(depth, shape.output_channel_count);
    direct.try_enable_pairing(segment_length);
    const Index direct_cost = direct.paired_row_count() != 0 ? depth / 2 : depth * 3 / 4;
    return shape.output_channel_count * (depth / segment_length * (segment_length / lane_count + 2) + 24) < direct_cost;
  }

  DotConv(const WindowGeometry& shape, const ConvInput& source, int threads)
      : ConvKernel(shape),
        reader_(shape, source, DType::float32, threads),
        depth_(shape.tap_count() * shape.input_channel_count) {
    mutable_traits() = {.scratch_bytes = reader_.scratch_bytes(),
                        .row_cycles = shape.row_pixel_count() * shape.output_channel_count * (depth_ / 12 + 12),
                        .band_row_count = reader_.band_row_count(),
                        .supports_streaming = reader_.supports_streaming(shape),
                        .resident_bytes = reader_.scratch_bytes()};
  }

  Index packed_element_count() const override { return shape().output_channel_count * depth_; }

  void pack(float* packed, const float* weights, const ThreadPool& /*threads*/) const override {
    for (Index n = 0; n < shape().output_channel_count; ++n) {
      pack_filters(packed + n * depth_, 1, weights + n * depth_, 1, shape().input_channel_count, shape().tap_count());
    }
  }

  void run_rows(const RowTask& task) const override {
    reader_.for_each_band(shape(), task, epilogue(), [&](const GemmArguments<float>& arguments) {
      for (Index n = 0; n < shape().output_channel_count; ++n) {
        const float* filter = packed() + n * depth_;
        run_panel_kernel(kernel_, arguments, {filter, n, 1, filter, 0}, 1);
      }
    });
  }

 private:
  WindowReader reader_;
  Index depth_;
  PanelKernel<float> kernel_ = simd::dispatch([](auto target) { return get_dot_kernel(target); });
};

}  // namespace onnxhl::kernels
