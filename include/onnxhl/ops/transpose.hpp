#pragma once

#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct Transpose {
  static constexpr Signature signature{.name = "Transpose", .types = types::all};
  Dims permutation = {};

  void read(NodeReader& node) { permutation = node.integers("perm"); }

  Kernel plan(Planner& planner) const {
    const Tensor& input = planner.strided(0);
    Dims order = normalize_axes(permutation, input.rank());
    for (std::size_t axis = input.rank(); permutation.empty() && axis-- > 0;) order.push_back(static_cast<Index>(axis));
    require(order.size() == input.rank(),
            "the permutation perm is {}, but must have one entry for each axis of the data shape {}", permutation,
            input.shape());
    planner.view_output(0, 0, permute_dims(input.shape(), order), permute_dims(input.strides(), order));
    return {};
  }
};

/// Axis `i` of the result is axis `permutation[i]` of `data`. An empty permutation reverses the axes.
template <TensorOf<Transpose::signature.types> Data>
Array<element_t<Data>> transpose(const Data& data, const Ints& permutation = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Transpose{permutation}, threads, data);
}

template <TensorOf<Transpose::signature.types> Data, WritableTensor<element_t<Data>> Out>
void transpose_into(Out&& out, const Data& data, const Ints& permutation = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Transpose{permutation}, threads, data);
}

}  // namespace onnxhl::ops
