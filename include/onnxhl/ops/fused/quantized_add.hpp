#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "onnxhl/kernels/quantize/quantize.hpp"
#include "onnxhl/operator/elementwise.hpp"
#include "onnxhl/operator/node_reader.hpp"
#include "onnxhl/operator/signature.hpp"

namespace onnxhl::detail {

/// The quantised sum of two 8-bit tensors, with broadcasting. Only the optimiser creates this operator.
struct FusedQuantizedAdd {
  static constexpr Signature signature{
      .name = "QuantizedAdd", .types = kernels::byte_types, .inputs = {2}, .domain = internal_domain};
  kernels::QuantizedAddParameters sum = {};
  /// The dtypes of the two inputs and of the output.
  std::array<DType, 3> dtypes = {};

  [[gnu::cold]] void read(NodeReader& node) {
    sum.bounds = {node.real("low"), node.real("high")};
    const std::vector<float> scales = node.reals("scales");
    const Dims zero_points = node.integers("unsigned_zero_points");
    const Dims codes = node.integers("dtypes");
    require(codes.size() == dtypes.size() && scales.size() == dtypes.size() && zero_points.size() == dtypes.size(),
            "dtypes, scales and unsigned_zero_points have {}, {} and {} elements, but must each have 3", codes.size(),
            scales.size(), zero_points.size());
    for (std::size_t i = 0; i < dtypes.size(); ++i) {
      dtypes[i] = decode_dtype(codes[i]);
      if (!kernels::byte_types.contains(dtypes[i])) throw_dtype_error(dtypes[i], kernels::byte_types);
      sum.scales[i] = scales[i];
      sum.unsigned_zero_points[i] = static_cast<std::uint8_t>(zero_points[i]);
      sum.offsets[i] = kernels::get_sign_offset(dtypes[i]);
    }
  }

  Kernel plan(Planner& planner) const {
    planner.require_dtype(0, dtypes[0]);
    planner.require_dtype(1, dtypes[1]);
    const Tensor* inputs[] = {&planner.strided(0), &planner.strided(1)};
    const Tensor& output = declare_broadcast_output(planner, inputs, dtypes[2]);
    planner.allow_in_place(0, find_largest_tensor(inputs));
    return [add_kernel = kernels::ElementwiseKernel(output, inputs, kernels::choose_quantized_add_loop(), 2),
            parameters = sum](const Frame& frame) {
      const void* data[] = {frame.input(0).raw_data(), frame.input(1).raw_data()};
      add_kernel(frame.output(0).raw_data(), data, &parameters, frame.threads());
    };
  }
};

}  // namespace onnxhl::detail
