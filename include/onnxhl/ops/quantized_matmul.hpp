#pragma once

#include <cmath>

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/quantize/integer_matmul.hpp"

namespace onnxhl::ops {

struct MatMulInteger {
  static constexpr Signature signature{
      .name = "MatMulInteger", .types = kernels::byte_types, .inputs = {2, 4}, .since = 10};

  Kernel plan(Planner& planner) const {
    detail::integer_inputs.check_dtypes(planner, kernels::byte_types);
    const detail::MatMulShapes shapes(planner.shape(0), planner.shape(1));
    planner.output(0, DType::int32, shapes.result);
    if (multiply_dims(shapes.result) == 0) return {};
    planner.set_flop_count(shapes.count_flops());
    return [multiply = detail::plan_integer_matmul(planner, detail::integer_inputs, shapes)](const Frame& frame) {
      multiply(frame, frame.output(0).raw_data());
    };
  }
};

struct QLinearMatMul {
  using Input = detail::QLinearInput;
  static constexpr DTypeSet quantized_types = kernels::byte_types | types::float8s;
  /// The dtype of the scales selects the instantiation, so that the kernel receives them as float.
  static constexpr Signature signature{.name = "QLinearMatMul",
                                       .types = types::floats - DType::float64,
                                       .inputs = {8},
                                       .since = 10,
                                       .typed_input = Input::x_scale};

  template <std::same_as<float> Scale>
  Kernel plan(Planner& planner) const {
    detail::qlinear_inputs.check_dtypes(planner, quantized_types);
    planner.require_same_dtype(Input::w_scale, Input::x_scale);
    planner.require_same_dtype(Input::y_scale, Input::x_scale);
    planner.require_dtype(Input::y_zero_point, quantized_types);
    const detail::MatMulShapes shapes(planner.shape(detail::qlinear_inputs.x), planner.shape(detail::qlinear_inputs.w));
    planner.output(0, planner.dtype(Input::y_zero_point), shapes.result);
    if (multiply_dims(shapes.result) == 0) return {};
    planner.set_flop_count(shapes.count_flops());

    const DTypeSet dtypes = planner.dtype(detail::qlinear_inputs.x) | planner.dtype(detail::qlinear_inputs.w) |
                            planner.dtype(Input::y_zero_point);
    const bool is_integer = (dtypes - kernels::byte_types).mask == 0;
    const Tensor y = shapes.view_result(Tensor(planner.dtype(Input::y_zero_point), shapes.result, nullptr));
    const Tensor sums(is_integer ? DType::int32 : DType::float32, y.shape(), nullptr);
    const Tensor scales[] = {detail::get_parameter_layout(planner, Input::x_scale, y.shape(), 2),
                             detail::get_parameter_layout(planner, Input::w_scale, y.shape(), 1),
                             detail::get_parameter_layout(planner, Input::y_scale, y.shape(), 1)};
    const Tensor multipliers(
        DType::float32, broadcast_shapes(broadcast_shapes(scales[0].shape(), scales[1].shape()), scales[2].shape()),
        nullptr);
    const Tensor zero_points = detail::get_parameter_layout(planner, Input::y_zero_point, y.shape(), 1);
    const Tensor* factors[] = {&scales[0], &scales[1], &scales[2]};
    const Tensor* terms[] = {&sums, &multipliers, &zero_points};
    const kernels::ElementwiseLoop quantize =
        is_integer ? kernels::choose_requantize_loop(y.dtype())
                   : dispatch<quantized_types>(y.dtype(), []<class T>() { return &quantize_floats<T>; });
    return [multiply = (is_integer ? detail::plan_integer_matmul : detail::plan_float8_matmul)(
                planner, detail::qlinear_inputs, shapes),
            combine = kernels::ElementwiseKernel(multipliers, factors, combine_scales, 32),
            requantize = kernels::ElementwiseKernel(y, terms, quantize, 8), sum_scratch = planner.scratch(sums.bytes()),
            multiplier_scratch = planner.scratch(multipliers.bytes())](const Frame& frame) {
      const void* scale_data[] = {frame.in<float>(Input::x_scale), frame.in<float>(Input::w_scale),
                                  frame.in<float>(Input::y_scale)};
      combine(frame.scratch<float>(multiplier_scratch), scale_data, nullptr, frame.threads());
      multiply(frame, frame.scratch<std::byte>(sum_scratch));
      const void* data[] = {frame.scratch<std::byte>(sum_scratch), frame.scratch<float>(multiplier_scratch),
                            frame.input(Input::y_zero_point).raw_data()};
      requantize(frame.output(0).raw_data(), data, nullptr, frame.threads());
    };
  }

 private:
  static void combine_scales(void* output, const void* const* inputs, Index count, const void* /*parameters*/) {
    const auto get_scale = [&](int input_index, Index i) { return static_cast<const float*>(inputs[input_index])[i]; };
    for (Index i = 0; i < count; ++i)
      static_cast<float*>(output)[i] = get_scale(0, i) * get_scale(1, i) / get_scale(2, i);
  }

  /// The counterpart of the loops of kernels::choose_requantize_loop for float32 sums.
  template <class T>
  static void quantize_floats(void* output, const void* const* inputs, Index count, const void* /*parameters*/) {
    for (Index i = 0; i < count; ++i) {
      const float value = static_cast<const float*>(inputs[0])[i] * static_cast<const float*>(inputs[1])[i];
      const float zero_point = static_cast<const T*>(inputs[2])[i];
      if constexpr (std::integral<T>) {
        static_cast<T*>(output)[i] = static_cast<T>(
            std::clamp<std::int32_t>(kernels::convert_value<std::int32_t>(std::nearbyint(value) + zero_point),
                                     std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
      } else {
        static_cast<T*>(output)[i] = T::from_saturated(value + zero_point);
      }
    }
  }
};

/// Computes the exact product of a - a_zero_point and b - b_zero_point. There may be one zero point for each row of
/// `a`, and one for each column of `b`.
template <TensorOf<kernels::byte_types> A, TensorOf<kernels::byte_types> B, OptionalTensorLike<A> AZeroPoint = Omitted,
          OptionalTensorLike<B> BZeroPoint = Omitted>
Array<std::int32_t> matmul_integer(const A& a, const B& b, const AZeroPoint& a_zero_point = {},
                                   const BZeroPoint& b_zero_point = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<A>, std::int32_t>(MatMulInteger{}, threads, a, b, a_zero_point, b_zero_point);
}

template <WritableTensor<std::int32_t> Out, TensorOf<kernels::byte_types> A, TensorOf<kernels::byte_types> B,
          OptionalTensorLike<A> AZeroPoint = Omitted, OptionalTensorLike<B> BZeroPoint = Omitted>
void matmul_integer_into(Out&& out, const A& a, const B& b, const AZeroPoint& a_zero_point = {},
                         const BZeroPoint& b_zero_point = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<A>>(out, MatMulInteger{}, threads, a, b, a_zero_point, b_zero_point);
}

/// Multiplies quantised matrices. The result has the dtype of `y_zero_point`. Scales and zero points broadcast as in
/// matmul_integer.
template <TensorOf<QLinearMatMul::quantized_types> A, TensorOf<QLinearMatMul::signature.types> AScale,
          TensorLike<A> AZeroPoint, TensorOf<QLinearMatMul::quantized_types> B, TensorLike<AScale> BScale,
          TensorLike<B> BZeroPoint, ElementOf<QLinearMatMul::quantized_types> Y>
Array<Y> qlinear_matmul(const A& a, const AScale& a_scale, const AZeroPoint& a_zero_point, const B& b,
                        const BScale& b_scale, const BZeroPoint& b_zero_point, element_t<AScale> y_scale,
                        Y y_zero_point, const ThreadPool& threads = {}) {
  return evaluate<element_t<AScale>, Y>(QLinearMatMul{}, threads, a, a_scale, a_zero_point, b, b_scale, b_zero_point,
                                        y_scale, y_zero_point);
}

template <ElementOf<QLinearMatMul::quantized_types> Y, WritableTensor<Y> Out,
          TensorOf<QLinearMatMul::quantized_types> A, TensorOf<QLinearMatMul::signature.types> AScale,
          TensorLike<A> AZeroPoint, TensorOf<QLinearMatMul::quantized_types> B, TensorLike<AScale> BScale,
          TensorLike<B> BZeroPoint>
void qlinear_matmul_into(Out&& out, const A& a, const AScale& a_scale, const AZeroPoint& a_zero_point, const B& b,
                         const BScale& b_scale, const BZeroPoint& b_zero_point, element_t<AScale> y_scale,
                         Y y_zero_point, const ThreadPool& threads = {}) {
  evaluate_into<element_t<AScale>>(out, QLinearMatMul{}, threads, a, a_scale, a_zero_point, b, b_scale, b_zero_point,
                                   y_scale, y_zero_point);
}

}  // namespace onnxhl::ops
