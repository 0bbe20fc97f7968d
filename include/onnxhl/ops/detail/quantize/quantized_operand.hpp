#pragma once

#include "onnxhl/kernels/quantize/integer_gemm.hpp"
#include "onnxhl/operator/prepared_weights.hpp"

namespace onnxhl::ops::detail {

/// Returns the layout of a scale or a zero point, input `input_index`, that broadcasts to `data_shape`. It is a single
/// value, a vector along axis `-axis_from_end`, or a tensor of higher rank.
[[gnu::noinline]] inline Tensor get_parameter_layout(const Planner& planner, std::size_t input_index,
                                                     const Shape& data_shape, std::size_t axis_from_end) {
  Shape shape = planner.size(input_index) == 1 ? Shape{} : planner.shape(input_index);
  if (shape.size() == 1) shape.resize(std::max<std::size_t>(std::min(axis_from_end, data_shape.size()), 1), 1);
  broadcast_strides(shape, make_contiguous_strides(shape), data_shape);
  return {planner.dtype(input_index), shape, nullptr};
}

/// A planned subtraction of an input's optional zero points.
class ZeroPointSubtraction {
 public:
  /// Only the layouts of `destination` and `source` are used. Input `zero_point_index` is interpreted by
  /// get_parameter_layout.
  [[gnu::noinline]] ZeroPointSubtraction(const Planner& planner, const Tensor& destination, const Tensor& source,
                                         std::size_t zero_point_index, std::size_t axis_from_end,
                                         kernels::ElementwiseLoop loop)
      : kernel_(make_kernel(destination, source,
                            planner.has_input(zero_point_index)
                                ? get_parameter_layout(planner, zero_point_index, source.shape(), axis_from_end)
                                : Tensor(source.dtype(), {}, nullptr),
                            loop)) {}

  void operator()(void* destination, const void* source, const void* zero_points, const ThreadPool& threads) const {
    static constexpr std::uint8_t zero = 0;
    const void* inputs[] = {source, zero_points != nullptr ? zero_points : &zero};
    kernel_(destination, inputs, nullptr, threads);
  }

 private:
  static kernels::ElementwiseKernel make_kernel(const Tensor& destination, const Tensor& source,
                                                const Tensor& zero_points, kernels::ElementwiseLoop loop) {
    const Tensor* inputs[] = {&source, &zero_points};
    return {destination, inputs, loop, 2};
  }

  kernels::ElementwiseKernel kernel_;
};

inline const void* get_optional_input(const Frame& frame, std::size_t input_index) {
  return frame.has_input(input_index) ? frame.input(input_index).raw_data() : nullptr;
}

/// The input indices of the two operands of a quantised product, and of their zero points.
struct QuantizedInputs {
  std::size_t x;
  std::size_t x_zero_point;
  std::size_t w;
  std::size_t w_zero_point;

  [[gnu::noinline]] void check_dtypes(const Planner& planner, DTypeSet permitted) const {
    planner.require_dtype(x, permitted);
    planner.require_dtype(w, permitted);
    planner.require_same_dtype(x_zero_point, x);
    planner.require_same_dtype(w_zero_point, w);
  }
  Dims get_weight_indices() const { return {static_cast<Index>(w), static_cast<Index>(w_zero_point)}; }
};

/// Plans the packing of `matrix_count` right operands. `weights` is their layout, and `column_major` is the int16
/// layout that IntegerGemm::pack requires. The zero points are interpreted by get_parameter_layout.
[[gnu::noinline]] inline PreparedWeights plan_weight_packing(Planner& planner, const QuantizedInputs& inputs,
                                                             const kernels::IntegerGemm& gemm, Index matrix_count,
                                                             const Tensor& column_major, std::size_t axis_from_end,
                                                             const Tensor& weights) {
  ZeroPointSubtraction center(planner, column_major, weights, inputs.w_zero_point, axis_from_end,
                              kernels::choose_zero_point_subtraction_loop(weights.dtype()));
  PackingKey packing("integer_gemm");
  packing.add(gemm.get_packing_parameters()).add({matrix_count, static_cast<Index>(axis_from_end)});
  packing.add_layout(weights).add_layout(column_major);
  return {planner,
          inputs.get_weight_indices(),
          packing,
          multiply_checked(gemm.packed_element_count(), 4 * matrix_count),
          column_major.bytes(),
          [center = std::move(center), gemm, matrix_count,
           matrix_element_count = column_major.size() / matrix_count](const PreparedWeights::PackArguments& arguments) {
            center(arguments.temporary, arguments.inputs[0], arguments.inputs[1], *arguments.threads);
            for (Index i = 0; i < matrix_count; ++i) {
              gemm.pack(static_cast<std::int32_t*>(arguments.destination) + i * gemm.packed_element_count(),
                        static_cast<const std::int16_t*>(arguments.temporary) + i * matrix_element_count);
            }
          }};
}

/// Returns the requantisation parameters of a product, once per run. It is empty if the output is the int32 sums.
using RescalingProvider = Function<kernels::RequantizeParameters(const Frame&)>;

/// Returns the GEMM destination for output 0, whose row stride is `stride`.
inline kernels::IntegerGemmOutput make_gemm_output(const Frame& frame, Index stride, const RescalingProvider& rescale) {
  return {frame.output(0).dtype(), frame.output(0).raw_data(), stride,
          rescale ? rescale(frame) : kernels::RequantizeParameters{}};
}

/// The input indices of MatMulInteger and ConvInteger.
inline constexpr QuantizedInputs integer_inputs{.x = 0, .x_zero_point = 2, .w = 1, .w_zero_point = 3};
/// The input indices of QLinearMatMul and QLinearConv.
inline constexpr QuantizedInputs qlinear_inputs{.x = 0, .x_zero_point = 2, .w = 3, .w_zero_point = 5};

/// The remaining input indices of QLinearMatMul and QLinearConv. QLinearMatMul calls its operands `a` and `b`.
struct QLinearInput {
  static constexpr std::size_t x_scale = 1;
  static constexpr std::size_t w_scale = 4;
  static constexpr std::size_t y_scale = 6;
  static constexpr std::size_t y_zero_point = 7;
  static constexpr std::size_t bias = 8;
};

}  // namespace onnxhl::ops::detail
