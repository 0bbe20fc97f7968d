#pragma once

// The ConvInteger and MatMulInteger that the optimiser creates. Both compute
//   activation(float(sums + integer_bias) * scale + bias).
// With the attribute `to`, they round the result to 8 bits and add a zero point.

#include <vector>

#include "onnxhl/ops/detail/quantize/integer_matmul.hpp"
#include "onnxhl/ops/fused/activation.hpp"
#include "onnxhl/ops/quantized_conv.hpp"

namespace onnxhl::detail {

struct IntegerEpilogue {
  /// These inputs follow the four of ConvInteger and MatMulInteger.
  enum Operand : std::uint8_t { scale = 4, integer_bias };
  DType result = DType::float32;
  kernels::RequantizeParameters rescaling = {};
  /// `bias` and `slopes` are each empty, or have one value, or have one value for each column.
  std::vector<float> bias = {};
  std::vector<float> slopes = {};

  [[gnu::cold]] void read(NodeReader& node) {
    if (node.has("to")) result = decode_dtype(node.integer("to"));
    require((kernels::byte_types | DType::float32).contains(result),
            "attribute 'to' is {}, but must be int8, uint8 or float32", result);
    rescaling.epilogue = {
        .activation = read_activation(node), .low = node.real("low", 0), .high = node.real("high", 0)};
    rescaling.unsigned_zero_point = static_cast<std::uint8_t>(node.integer("unsigned_zero_point", 0));
    bias = node.reals("bias");
    slopes = node.reals("slopes");
    require(rescaling.epilogue.activation != kernels::Activation::leaky_relu || !slopes.empty(),
            "attribute 'slopes' must not be empty when activation is 'leaky'");
  }

  [[gnu::noinline]] ops::detail::RescalingProvider plan(const Planner& planner, Index column_count) const {
    planner.require_dtype(scale, DType::float32);
    planner.require_dtype(integer_bias, DType::int32);
    require(planner.size(scale) == 1 || planner.size(scale) == column_count,
            "scale has {} elements, but must have 1 or the column count ({})", planner.size(scale), column_count);
    planner.require_shape(integer_bias, "integer_bias", {column_count});
    return [constant_parameters = rescaling, is_per_column = planner.size(scale) > 1,
            column_biases = expand_to_columns(bias, column_count),
            column_slopes = expand_to_columns(slopes, column_count)](const Frame& frame) {
      kernels::RequantizeParameters parameters = constant_parameters;
      parameters.bias = frame.in<std::int32_t>(integer_bias);
      parameters.scales = frame.in<float>(scale);
      parameters.has_per_column_scales = is_per_column;
      if (!column_biases.empty()) parameters.epilogue.bias = column_biases.data();
      if (!column_slopes.empty()) parameters.epilogue.slopes = column_slopes.data();
      return parameters;
    };
  }

 private:
  /// Expands nonempty `values` to `column_count` elements plus the padding that an Epilogue reads.
  [[gnu::noinline]] static std::vector<float> expand_to_columns(std::vector<float> values, Index column_count) {
    if (!values.empty()) values.resize(static_cast<std::size_t>(column_count + buffer_alignment), float{values[0]});
    return values;
  }
};

struct FusedIntegerConv {
  static constexpr Signature signature{
      .name = "ConvInteger", .types = kernels::byte_types, .inputs = {5, 6}, .domain = internal_domain};
  ops::ConvInteger conv = {};
  IntegerEpilogue epilogue = {};

  [[gnu::cold]] void read(NodeReader& node) {
    conv.read(node);
    epilogue.read(node);
  }

  Kernel plan(Planner& planner) const {
    return ops::detail::IntegerConv::plan(planner, ops::detail::integer_inputs, conv.options.window, conv.options.group,
                                          epilogue.result,
                                          [&](Index filter_count) { return epilogue.plan(planner, filter_count); });
  }
};

/// The input B must be a matrix.
struct FusedIntegerMatMul {
  static constexpr Signature signature{
      .name = "MatMulInteger", .types = kernels::byte_types, .inputs = {5, 6}, .domain = internal_domain};
  /// True if the node replaces a Gemm, whose input A must be a matrix too.
  bool is_gemm = false;
  bool transpose_b = false;
  IntegerEpilogue epilogue = {};

  [[gnu::cold]] void read(NodeReader& node) {
    is_gemm = node.flag("gemm");
    transpose_b = node.flag("transB");
    epilogue.read(node);
  }

  Kernel plan(Planner& planner) const {
    ops::detail::integer_inputs.check_dtypes(planner, kernels::byte_types);
    require(planner.rank(1) == 2 && (!is_gemm || planner.rank(0) == 2),
            "A has shape {} and B has shape {}, but both must be matrices", planner.shape(0), planner.shape(1));
    Tensor b(planner.dtype(1), planner.shape(1), nullptr);
    if (transpose_b) b = b.as_strided(permute_dims(b.shape(), {1, 0}), permute_dims(b.strides(), {1, 0}));
    const ops::detail::MatMulShapes shapes(planner.shape(0), b.shape());
    planner.output(0, epilogue.result, shapes.result);
    if (multiply_dims(shapes.result) == 0) return {};
    planner.set_flop_count(shapes.count_flops());
    return [multiply = ops::detail::IntegerMatMul(planner, ops::detail::integer_inputs, shapes, b),
            rescale = epilogue.plan(planner, b.shape()[1])](const Frame& frame) {
      multiply(frame, ops::detail::make_gemm_output(frame, 0, rescale));
    };
  }
};

}  // namespace onnxhl::detail
