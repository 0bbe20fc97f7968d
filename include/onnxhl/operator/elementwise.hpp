#pragma once

#include <array>
#include <optional>
#include <span>

#include "onnxhl/kernels/elementwise/elementwise_kernel.hpp"
#include "onnxhl/operator/planner.hpp"
#include "onnxhl/operator/views.hpp"

namespace onnxhl {

/// The `parameters` that an elementwise operator's ElementwiseLoop receives.
using ElementwiseParameters = std::array<float, 4>;

struct ElementwiseSpec {
  kernels::ElementwiseLoop loop = nullptr;
  /// The number of node inputs that the loop reads. `sources` lists their indices.
  std::size_t input_count = 1;
  /// The result dtype. DType::undefined selects the operator's element type.
  DType result = DType::undefined;
  ElementwiseParameters parameters = {};
  /// The estimated cycles for eight results.
  Index cost = 2;
  kernels::OperandConversions conversions = {};
  std::array<std::uint8_t, kernels::ElementwiseKernel::max_input_count> sources = {0, 1, 2, 3, 4};
  /// If set, the other inputs are aligned with the first input starting at this axis, instead of at the last axis.
  std::optional<Index> axis = {};
};

/// Returns a view of `tensor` with axes of extent 1 appended, so that its first axis broadcasts against `axis` of a
/// tensor of `rank`.
[[gnu::noinline]] inline Tensor align_to_axis(const Tensor& tensor, Index axis, std::size_t rank) {
  if (tensor.size() == 1) return tensor.as_strided({}, {});
  const std::size_t aligned_rank = rank - normalize_axis(axis, rank);
  require(tensor.rank() <= aligned_rank,
          "the shape {} does not fit from axis {} of rank {}: its rank must be at most {}", tensor.shape(), axis, rank,
          aligned_rank);
  Shape shape = tensor.shape();
  Strides strides = tensor.strides();
  shape.resize(aligned_rank, 1);
  strides.resize(aligned_rank, 0);
  return tensor.as_strided(shape, strides);
}

/// Returns the index of the first of `tensors` with the maximum element count.
inline std::size_t find_largest_tensor(std::span<const Tensor* const> tensors) {
  std::size_t largest_index = 0;
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    if (tensors[i]->size() > tensors[largest_index]->size()) largest_index = i;
  }
  return largest_index;
}

/// Declares output 0 with the broadcast shape of `inputs`, in the memory order of the largest input.
[[gnu::noinline]] inline const Tensor& declare_broadcast_output(Planner& planner, std::span<const Tensor* const> inputs,
                                                                DType result_dtype = DType::undefined) {
  Shape shape;
  for (const Tensor* input : inputs) shape = broadcast_shapes(shape, input->shape());
  const Tensor& largest_input = *inputs[find_largest_tensor(inputs)];
  const Dims order = get_memory_order(shape, broadcast_strides(largest_input.shape(), largest_input.strides(), shape));
  const Tensor& output = planner.strided_output(0, result_dtype, shape, order);
  planner.set_flop_count(static_cast<double>(output.size()));
  return output;
}

/// Plans output 0 as a loop over broadcast inputs. The output has the memory order of the largest input, and may
/// overwrite that input.
[[gnu::noinline]] inline Kernel plan_elementwise(Planner& planner, const ElementwiseSpec& spec) {
  const Tensor* layouts[kernels::ElementwiseKernel::max_input_count] = {};
  Tensor aligned[kernels::ElementwiseKernel::max_input_count];
  for (std::size_t i = 0; i < spec.input_count; ++i) {
    layouts[i] = &planner.strided(spec.sources[i]);
    if (i > 0 && spec.axis) layouts[i] = &(aligned[i] = align_to_axis(*layouts[i], *spec.axis, layouts[0]->rank()));
  }
  const std::span<const Tensor* const> inputs(layouts, spec.input_count);
  const Tensor& output = declare_broadcast_output(planner, inputs, spec.result);
  planner.allow_in_place(0, spec.sources[find_largest_tensor(inputs)]);
  return [kernel = kernels::ElementwiseKernel(output, inputs, spec.loop, spec.cost, spec.conversions),
          spec](const Frame& frame) {
    const void* data[kernels::ElementwiseKernel::max_input_count] = {};
    for (std::size_t i = 0; i < spec.input_count; ++i) data[i] = frame.input(spec.sources[i]).raw_data();
    kernel(frame.output(0).raw_data(), data, &spec.parameters, frame.threads());
  };
}

}  // namespace onnxhl
