#pragma once

#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct ConstantOfShape {
  static constexpr Signature signature{.name = "ConstantOfShape", .since = 9};
  Tensor value = Tensor::scalar(0.0F);

  void read(NodeReader& node) {
    if (node.has("value")) value = node.tensor("value");
    require(value.size() == 1, "attribute 'value' is {}, but must have one element", value);
  }

  Kernel plan(Planner& planner) const {
    require(planner.rank(0) <= 1, "input has the shape {}, but must have rank 1", planner.shape(0));
    const Shape shape = planner.integers(0);
    planner.output(0, value.dtype(), shape);
    const kernels::CopyKernel fill(value.dtype(), shape, make_contiguous_strides(shape), Strides(shape.size(), 0));
    return [fill, source = value](const Frame& frame) {
      fill(frame.output(0).raw_data(), source.raw_data(), frame.threads());
    };
  }
};

/// Returns a tensor of `shape` that is filled with `value`.
template <Element T>
Array<T> constant_of_shape(const Ints& shape, const T& value, const ThreadPool& threads = {}) {
  return evaluate<T>(ConstantOfShape{Tensor::scalar(value)}, threads, shape);
}

template <Element T, WritableTensor<T> Out>
void constant_of_shape_into(Out&& out, const Ints& shape, const T& value, const ThreadPool& threads = {}) {
  evaluate_into<T>(out, ConstantOfShape{Tensor::scalar(value)}, threads, shape);
}

}  // namespace onnxhl::ops
