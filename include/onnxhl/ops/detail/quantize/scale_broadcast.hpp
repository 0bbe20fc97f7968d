#pragma once

// Broadcasting of the scales and zero points of QuantizeLinear and DequantizeLinear to their data.

#include <optional>

#include "onnxhl/operator/elementwise.hpp"

namespace onnxhl::ops::detail {

/// The input positions of QuantizeLinear and DequantizeLinear.
struct QuantizeInput {
  static constexpr std::size_t x = 0;
  static constexpr std::size_t scale = 1;
  static constexpr std::size_t zero_point = 2;
};

/// A loop over part of the data, with the offset in bytes of the output and of each input.
struct ScaledPart {
  kernels::ElementwiseKernel kernel;
  std::array<Index, 4> offsets;
};

/// Plans `block_count` blocks of `length` elements along `axis`, starting at `first_block`. `tensors` are the output,
/// the data, the scale and the zero point. The last two have one value per block.
[[gnu::cold, gnu::noinline]] inline ScaledPart plan_scaled_blocks(const std::array<Tensor, 4>& tensors,
                                                                  const ElementwiseSpec& spec, std::size_t axis,
                                                                  Index block_size, Index first_block,
                                                                  Index block_count, Index length) {
  std::array<Tensor, 4> parts;
  std::array<Index, 4> offsets = {};
  for (std::size_t k = 0; k < tensors.size(); ++k) {
    Shape shape = tensors[k].shape();
    Strides strides = tensors[k].strides();
    const bool is_data = k < 2;
    shape[axis] = is_data ? length : 1;
    shape.insert_at(axis, block_count);
    strides.insert_at(axis, strides[axis] * (is_data ? block_size : 1));
    parts[k] = tensors[k].as_strided(shape, strides);
    offsets[k] = first_block * strides[axis] * get_element_bytes(tensors[k].dtype());
  }
  const Tensor* inputs[] = {&parts[1], &parts[2], &parts[3]};
  return {kernels::ElementwiseKernel(parts[0], inputs, spec.loop, spec.cost, spec.conversions), offsets};
}

/// Plans a loop over the data, the scale and the zero point. An omitted zero point is a zero of `zero_point_dtype`.
[[gnu::noinline]] inline Kernel plan_scale_broadcast(Planner& planner, const ElementwiseSpec& spec,
                                                     DType zero_point_dtype, Index axis, Index block_size) {
  const Tensor* data = &planner.strided(QuantizeInput::x);
  const Tensor& scale = planner.strided(QuantizeInput::scale);
  const Tensor zero_point = planner.has_input(QuantizeInput::zero_point)
                                ? planner.strided(QuantizeInput::zero_point)
                                : Tensor(zero_point_dtype, scale.shape(), Strides(scale.rank(), 0), nullptr);
  require(zero_point.shape() == scale.shape() || (zero_point.size() == 1 && scale.size() == 1),
          "the zero point has the shape {}, but must have the shape of the scale, {}", zero_point.shape(),
          scale.shape());
  require(block_size >= 0, "block_size is {}, but must not be negative", block_size);
  const Tensor& output = declare_broadcast_output(planner, {&data, 1}, spec.result);
  std::optional<ScaledPart> parts[2];
  if (block_size == 0 || scale.size() == 1) {
    require(
        scale.size() == 1 || (scale.rank() == 1 && scale.size() == data->shape()[normalize_axis(axis, data->rank())]),
        "the scale has the shape {}, but must be a scalar or a vector that matches axis {} of x, whose shape is {}",
        scale.shape(), axis, data->shape());
    const Tensor scales = align_to_axis(scale, axis, data->rank());
    const Tensor zero_points = align_to_axis(zero_point, axis, data->rank());
    const Tensor* inputs[] = {data, &scales, &zero_points};
    parts[0] = ScaledPart{kernels::ElementwiseKernel(output, inputs, spec.loop, spec.cost, spec.conversions), {}};
  } else {
    const std::size_t blocked_axis = normalize_axis(axis, data->rank());
    const Index extent = data->shape()[blocked_axis];
    Shape expected = data->shape();
    expected[blocked_axis] = divide_up(extent, block_size);
    require(scale.shape() == expected, "the scale has the shape {}, but block_size {} requires {}", scale.shape(),
            block_size, expected);
    if (output.size() == 0) return {};
    const Index block_length = std::min(block_size, extent);
    const std::array tensors{output, *data, scale, zero_point};
    parts[0] = plan_scaled_blocks(tensors, spec, blocked_axis, block_length, 0, extent / block_length, block_length);
    if (extent % block_length != 0)
      parts[1] = plan_scaled_blocks(tensors, spec, blocked_axis, block_length, extent / block_length, 1,
                                    extent % block_length);
  }
  return [full_blocks = std::move(parts[0]), partial_block = std::move(parts[1]),
          parameters = spec.parameters](const Frame& frame) {
    static constexpr std::uint64_t no_zero_point = 0;
    for (const std::optional<ScaledPart>* part : {&full_blocks, &partial_block}) {
      if (!part->has_value()) continue;
      const auto& [kernel, offsets] = **part;
      const void* operands[] = {frame.input(QuantizeInput::x).raw_data() + offsets[1],
                                frame.input(QuantizeInput::scale).raw_data() + offsets[2], &no_zero_point};
      if (frame.has_input(QuantizeInput::zero_point))
        operands[2] = frame.input(QuantizeInput::zero_point).raw_data() + offsets[3];
      kernel(frame.output(0).raw_data() + offsets[0], operands, &parameters, frame.threads());
    }
  };
}

}  // namespace onnxhl::ops::detail
