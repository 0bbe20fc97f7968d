#pragma once

#include <utility>

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/operator/views.hpp"

namespace onnxhl::ops {

struct Flatten {
  static constexpr Signature signature{.name = "Flatten", .types = types::all};
  Index axis = 1;

  void read(NodeReader& node) { axis = node.integer("axis", axis); }

  Kernel plan(Planner& planner) const {
    const Shape& input = planner.shape(0);
    const std::size_t split_axis =
        std::cmp_equal(axis, input.size()) ? input.size() : normalize_axis(axis, input.size());
    return plan_reshape_view(planner, {multiply_dims(input, 0, split_axis), multiply_dims(input, split_axis)});
  }
};

/// Reshapes `data` to a matrix. The axes before `axis` form the rows, and the remaining axes form the columns.
template <TensorOf<Flatten::signature.types> Data>
Array<element_t<Data>> flatten(const Data& data, Index axis = 1, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Flatten{axis}, threads, data);
}

template <TensorOf<Flatten::signature.types> Data, WritableTensor<element_t<Data>> Out>
void flatten_into(Out&& out, const Data& data, Index axis = 1, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Flatten{axis}, threads, data);
}

}  // namespace onnxhl::ops
