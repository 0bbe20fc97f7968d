#pragma once

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/conv/conv_plan.hpp"

namespace onnxhl::ops {

/// Each list has one entry for each spatial axis, except `pads`, which has all begin values and then all end values. An
/// empty list selects the default.
struct ConvOptions {
  Ints strides = {};
  Ints pads = {};
  Ints dilations = {};
  Index group = 1;
  AutoPad auto_pad = AutoPad::none;
};

struct Conv {
  static constexpr Signature signature{.name = "Conv", .types = types::floats, .inputs = {2, 3}};
  WindowOptions window = {};
  Index group = 1;

  static Conv from_options(const ConvOptions& options) {
    return {{.strides = options.strides,
             .pads = options.pads,
             .dilations = options.dilations,
             .auto_pad = options.auto_pad},
            options.group};
  }

  void read(NodeReader& node) {
    window = detail::read_window(node);
    group = node.integer("group", group);
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    planner.require_same_dtype(detail::ConvInputIndex::weights, detail::ConvInputIndex::x);
    return detail::plan_conv<T>(planner, detail::resolve_conv_geometry(planner, window, group), {});
  }
};

/// Convolves `input` [N, C, spatial...] with `weights` [M, C / group, kernel...]. `bias` is [M], or Omitted{}.
template <TensorOf<Conv::signature.types> Input, TensorLike<Input> Weights, OptionalTensorLike<Input> Bias = Omitted>
Array<element_t<Input>> conv(const Input& input, const Weights& weights, const Bias& bias = {},
                             const ConvOptions& options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<Input>>(Conv::from_options(options), threads, input, weights, bias);
}

template <TensorOf<Conv::signature.types> Input, WritableTensor<element_t<Input>> Out, TensorLike<Input> Weights,
          OptionalTensorLike<Input> Bias = Omitted>
void conv_into(Out&& out, const Input& input, const Weights& weights, const Bias& bias = {},
               const ConvOptions& options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Input>>(out, Conv::from_options(options), threads, input, weights, bias);
}

}  // namespace onnxhl::ops
