#pragma once

#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct Expand {
  static constexpr Signature signature{.name = "Expand", .types = types::all, .inputs = {2}, .since = 8};

  static Kernel plan(Planner& planner) {
    require(planner.rank(1) <= 1, "input 'shape' has rank {}, but must have rank 1", planner.rank(1));
    const Shape target = planner.integers(1);
    count_elements(target);
    const Tensor& input = planner.strided(0);
    const Shape shape = broadcast_shapes(input.shape(), target);
    planner.view_output(0, 0, shape, broadcast_strides(input.shape(), input.strides(), shape));
    return {};
  }
};

/// Broadcasts `data` and `shape` against each other.
template <TensorOf<Expand::signature.types> Data>
Array<element_t<Data>> expand(const Data& data, const Ints& shape, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Expand{}, threads, data, shape);
}

template <TensorOf<Expand::signature.types> Data, WritableTensor<element_t<Data>> Out>
void expand_into(Out&& out, const Data& data, const Ints& shape, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Expand{}, threads, data, shape);
}

}  // namespace onnxhl::ops
