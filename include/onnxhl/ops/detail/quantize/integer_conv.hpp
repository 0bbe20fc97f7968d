#pragma once

// The plan of ConvInteger and QLinearConv. Each window of the padded, channels-last input is a row of an integer GEMM.

#include <vector>

#include "onnxhl/operator/window_operator.hpp"
#include "onnxhl/ops/detail/conv/window.hpp"
#include "onnxhl/ops/detail/quantize/integer_gemm_input.hpp"
#include "onnxhl/ops/detail/quantize/quantized_operand.hpp"

namespace onnxhl::ops::detail {

class IntegerConv {
 public:
  [[gnu::noinline]] static Kernel plan(Planner& planner, const QuantizedInputs& inputs, const WindowOptions& options,
                                       Index group_count, DType output_dtype,
                                       FunctionRef<RescalingProvider(Index filter_count)> plan_rescale) {
    inputs.check_dtypes(planner, kernels::byte_types);
    const Shape& x = planner.shape(inputs.x);
    const Shape& w = planner.shape(inputs.w);
    const kernels::Window window = resolve_window(options, w.slice(2), x);
    require(group_count > 0 && w[0] % group_count == 0 && x[1] == multiply_checked(w[1], group_count),
            "x (shape {}) and w (shape {}) are incompatible with group = {}: group must be positive and divide the "
            "filter count, and x must have group * w.shape[1] channels",
            x, w, group_count);
    if (planner.has_input(inputs.x_zero_point)) planner.require_single_element(inputs.x_zero_point);
    const Shape shape = make_window_output_shape(x[0], w[0], window);
    const Dims order = make_channels_last_order(x.size());
    const Tensor& y = planner.strided_output(0, output_dtype, shape, order, make_pixel_stride_predicate(shape));
    if (y.size() == 0) return {};
    planner.set_flop_count(2 * static_cast<double>(y.size()) * static_cast<double>(multiply_dims(w, 1)));
    planner.require_input_layout(inputs.x, order, [&](const Strides& strides) {
      return has_same_strides(x, strides, make_contiguous_strides(x, order));
    });
    return IntegerConv(planner, inputs, window, group_count, y, plan_rescale(w[0]));
  }

  void operator()(const Frame& frame) const {
    constexpr Index block_row_count = kernels::AccumulatorBlock::row_count;
    const std::uint8_t unsigned_zero_point =
        gemm_input_.read_zero_point(get_optional_input(frame, inputs_.x_zero_point));
    const std::uint8_t* image = gemm_input_.prepare(frame, frame.input(inputs_.x).raw_data(), unsigned_zero_point);
    const auto* packed = static_cast<const std::int32_t*>(weights_.get(frame));
    const kernels::IntegerGemmOutput output = make_gemm_output(frame, output_pixel_stride_, rescale_);
    const auto pixel_count = static_cast<Index>(window_offsets_.size());
    const Index packed_element_count = gemm_.packed_element_count();
    const auto multiply = [&](Index block, Index first, Index last) {
      const Index row = block * block_row_count;
      for (Index group = 0; group < group_count_; ++group) {
        gemm_.multiply({.data = image + group * group_channel_count_ * gemm_.element_bytes(),
                        .offsets = window_offsets_.data() + row,
                        .count = std::min(block_row_count, pixel_count - row),
                        .segment_offsets = segment_offsets_.data(),
                        .unsigned_zero_point = unsigned_zero_point},
                       packed + group * packed_element_count, first, last, output, row, group * group_filter_count_);
      }
    };
    gemm_.parallel_for_blocks(frame.threads(), divide_up(pixel_count, block_row_count),
                              std::min(block_row_count, pixel_count), group_count_, multiply);
  }

 private:
  IntegerConv(Planner& planner, const QuantizedInputs& inputs, const kernels::Window& window, Index group_count,
              const Tensor& output, RescalingProvider rescale)
      : inputs_(inputs),
        group_channel_count_(planner.shape(inputs.w)[1]),
        is_depthwise_(group_channel_count_ == 1 && output.shape()[1] == group_count && group_count > 1),
        group_count_(is_depthwise_ ? 1 : group_count),
        group_filter_count_(output.shape()[1] / group_count_),
        segment_tap_count_(group_count == 1 && window.back().dilation == 1 ? window.back().kernel : 1),
        gemm_(group_channel_count_ > 0 ? multiply_dims(planner.shape(inputs.w), 2) / segment_tap_count_ : 0,
              group_channel_count_ * segment_tap_count_, group_filter_count_, is_depthwise_),
        gemm_input_(planner, planner.dtype(inputs.x), gemm_, output.shape()[0], group_channel_count_ * group_count,
                    window),
        weights_(plan_weights(planner)),
        rescale_(std::move(rescale)),
        output_pixel_stride_(kernels::find_pixel_stride(output.shape(), output.strides())) {
    check_memory(planner.limits(), output.size() / output.shape()[1] * Index{sizeof(Index)});
    Index byte_stride = group_channel_count_ * group_count * gemm_.element_bytes();
    for (std::size_t i = window.size(); i-- > 0; byte_stride *= IntegerGemmInput::get_padded_extent(window[i])) {
      const kernels::WindowAxis& axis = window[i];
      const Index segment_count = axis.kernel / (i + 1 == window.size() ? segment_tap_count_ : 1);
      if (axis.output > 1) repeat_offsets(window_offsets_, axis.output, axis.stride * byte_stride);
      if (segment_count > 1 && group_channel_count_ > 0)
        repeat_offsets(segment_offsets_, segment_count, axis.dilation * byte_stride);
    }
    repeat_offsets(window_offsets_, output.shape()[0], byte_stride);
  }

  /// Extends `offsets` to `count` copies of itself, each shifted by `byte_stride` from the previous one.
  [[gnu::noinline]] static void repeat_offsets(std::vector<Index>& offsets, Index count, Index byte_stride) {
    const std::size_t period = offsets.size();
    offsets.resize(period * static_cast<std::size_t>(count));
    for (std::size_t i = period; i < offsets.size(); ++i) offsets[i] = offsets[i - period] + byte_stride;
  }

  PreparedWeights plan_weights(Planner& planner) const {
    const Shape& shape = planner.shape(inputs_.w);
    const Tensor centered(DType::int16, shape, make_contiguous_strides(shape, make_channels_last_order(shape.size())),
                          nullptr);
    return plan_weight_packing(planner, inputs_, gemm_, group_count_, centered, shape.size(),
                               Tensor(planner.dtype(inputs_.w), shape, nullptr));
  }

  QuantizedInputs inputs_;
  Index group_channel_count_;
  bool is_depthwise_;
  /// The number of matrix products. A depthwise convolution counts as one.
  Index group_count_;
  Index group_filter_count_;
  /// A segment holds the channels of one tap, or of a whole row of taps if they are contiguous.
  Index segment_tap_count_;
  kernels::IntegerGemm gemm_;
  IntegerGemmInput gemm_input_;
  PreparedWeights weights_;
  RescalingProvider rescale_;
  Index output_pixel_stride_;
  /// The byte offsets of each window in the prepared input, and of each segment in a window.
  std::vector<Index> window_offsets_ = {0};
  std::vector<Index> segment_offsets_ = {0};
};

}  // namespace onnxhl::ops::detail
