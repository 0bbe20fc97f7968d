#pragma once

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/quantize/integer_conv.hpp"

namespace onnxhl::ops {

struct QuantizedConvOptions {
  WindowOptions window = {};
  Index group = 1;
};

struct ConvInteger {
  static constexpr Signature signature{
      .name = "ConvInteger", .types = kernels::byte_types, .inputs = {2, 4}, .since = 10};
  QuantizedConvOptions options = {};

  void read(NodeReader& node) { options = {detail::read_window(node), node.integer("group", options.group)}; }

  Kernel plan(Planner& planner) const {
    return detail::IntegerConv::plan(planner, detail::integer_inputs, options.window, options.group, DType::int32,
                                     [](Index /*filter_count*/) { return detail::RescalingProvider(); });
  }
};

struct QLinearConv {
  static constexpr Signature signature{
      .name = "QLinearConv", .types = kernels::byte_types, .inputs = {8, 9}, .since = 10};
  using Input = detail::QLinearInput;
  QuantizedConvOptions options = {};

  void read(NodeReader& node) { options = {detail::read_window(node), node.integer("group", options.group)}; }

  Kernel plan(Planner& planner) const {
    for (const std::size_t scale : {Input::x_scale, Input::w_scale, Input::y_scale})
      planner.require_dtype(scale, DType::float32);
    planner.require_dtype(Input::y_zero_point, kernels::byte_types);
    planner.require_dtype(Input::bias, DType::int32);
    require(planner.size(Input::x_scale) == 1 && planner.size(Input::y_scale) == 1 &&
                planner.size(Input::y_zero_point) == 1,
            "x_scale, y_scale and y_zero_point must each hold one value, but have the shapes {}, {} and {}",
            planner.shape(Input::x_scale), planner.shape(Input::y_scale), planner.shape(Input::y_zero_point));
    const Shape filter_shape = planner.shape(detail::qlinear_inputs.w).slice(0, 1);
    if (planner.size(Input::w_scale) != 1) planner.require_shape(Input::w_scale, "w_scale", filter_shape);
    planner.require_shape(Input::bias, "the bias B", filter_shape);
    return detail::IntegerConv::plan(planner, detail::qlinear_inputs, options.window, options.group,
                                     planner.dtype(Input::y_zero_point),
                                     [&](Index /*filter_count*/) { return plan_requantization(planner); });
  }

 private:
  static detail::RescalingProvider plan_requantization(Planner& planner) {
    const Index scale_count = planner.size(Input::w_scale);
    return [scale_count, memory = planner.scratch(scale_count * Index{sizeof(float)})](const Frame& frame) {
      auto* multipliers = frame.scratch<float>(memory);
      const auto compute_multiplier = [x = *frame.in<float>(Input::x_scale),
                                       y = *frame.in<float>(Input::y_scale)](float w) { return x * w / y; };
      simd::transform(multipliers, scale_count, compute_multiplier, frame.in<float>(Input::w_scale));
      const auto zero_point = static_cast<std::uint8_t>(*frame.input(Input::y_zero_point).raw_data());
      return kernels::RequantizeParameters{
          .bias = frame.in<std::int32_t>(Input::bias),
          .scales = multipliers,
          .has_per_column_scales = scale_count > 1,
          .unsigned_zero_point = static_cast<std::uint8_t>(
              zero_point ^ kernels::get_sign_offset(frame.input(Input::y_zero_point).dtype()))};
    };
  }
};

/// Convolves x - x_zero_point with w - w_zero_point, exactly. `w_zero_point` may have one value for each filter.
template <TensorOf<kernels::byte_types> X, TensorOf<kernels::byte_types> W, OptionalTensorLike<X> XZeroPoint = Omitted,
          OptionalTensorLike<W> WZeroPoint = Omitted>
Array<std::int32_t> conv_integer(const X& x, const W& w, const XZeroPoint& x_zero_point = {},
                                 const WZeroPoint& w_zero_point = {}, const QuantizedConvOptions& options = {},
                                 const ThreadPool& threads = {}) {
  return evaluate<element_t<X>, std::int32_t>(ConvInteger{options}, threads, x, w, x_zero_point, w_zero_point);
}

template <WritableTensor<std::int32_t> Out, TensorOf<kernels::byte_types> X, TensorOf<kernels::byte_types> W,
          OptionalTensorLike<X> XZeroPoint = Omitted, OptionalTensorLike<W> WZeroPoint = Omitted>
void conv_integer_into(Out&& out, const X& x, const W& w, const XZeroPoint& x_zero_point = {},
                       const WZeroPoint& w_zero_point = {}, const QuantizedConvOptions& options = {},
                       const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, ConvInteger{options}, threads, x, w, x_zero_point, w_zero_point);
}

/// Convolves quantised tensors. The result has the dtype of `y_zero_point`. `w_scale` and `w_zero_point` may have one
/// value for each filter.
template <TensorOf<kernels::byte_types> X, TensorOf<kernels::byte_types> W, TensorOf<DType::float32> WScale,
          TensorLike<W> WZeroPoint, ElementOf<kernels::byte_types> Y, OptionalTensorOf<DType::int32> Bias = Omitted>
Array<Y> qlinear_conv(const X& x, float x_scale, element_t<X> x_zero_point, const W& w, const WScale& w_scale,
                      const WZeroPoint& w_zero_point, float y_scale, Y y_zero_point, const Bias& bias = {},
                      const QuantizedConvOptions& options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<X>, Y>(QLinearConv{options}, threads, x, x_scale, x_zero_point, w, w_scale, w_zero_point,
                                   y_scale, y_zero_point, bias);
}

template <ElementOf<kernels::byte_types> Y, WritableTensor<Y> Out, TensorOf<kernels::byte_types> X,
          TensorOf<kernels::byte_types> W, TensorOf<DType::float32> WScale, TensorLike<W> WZeroPoint,
          OptionalTensorOf<DType::int32> Bias = Omitted>
void qlinear_conv_into(Out&& out, const X& x, float x_scale, element_t<X> x_zero_point, const W& w,
                       const WScale& w_scale, const WZeroPoint& w_zero_point, float y_scale, Y y_zero_point,
                       const Bias& bias = {}, const QuantizedConvOptions& options = {},
                       const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, QLinearConv{options}, threads, x, x_scale, x_zero_point, w, w_scale, w_zero_point,
                              y_scale, y_zero_point, bias);
}

}  // namespace onnxhl::ops
