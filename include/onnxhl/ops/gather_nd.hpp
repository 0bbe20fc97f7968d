#pragma once

#include <utility>

#include "onnxhl/ops/gather.hpp"

namespace onnxhl::ops {

struct GatherND {
  static constexpr Signature signature{.name = "GatherND", .types = types::all, .inputs = {2}, .since = 11};
  Index batch_dims = 0;

  void read(NodeReader& node) { batch_dims = node.integer("batch_dims", batch_dims); }

  Kernel plan(Planner& planner) const {
    planner.require_dtype(1, types::indices);
    const Shape& data = planner.shape(0);
    const Shape& indices = planner.shape(1);
    const auto batch_rank = static_cast<std::size_t>(batch_dims);
    require(batch_rank < indices.size() && batch_rank < data.size() &&
                indices.slice(0, batch_rank) == data.slice(0, batch_rank),
            "data (shape {}) and indices (shape {}) must have equal extents on the first batch_dims ({}) axes, and "
            "ranks greater than batch_dims",
            data, indices, batch_dims);
    require(std::cmp_less_equal(indices.back(), data.size() - batch_rank),
            "the last axis of indices (shape {}) must not exceed the rank of data (shape {}) minus batch_dims ({})",
            indices, data, batch_dims);
    const auto tuple_length = static_cast<std::size_t>(indices.back());
    const Shape outer_shape = indices.slice(0, indices.size() - 1);
    planner.output(0, Shape(outer_shape).append(data.slice(batch_rank + tuple_length)));
    return detail::make_gather_kernel(
        {kernels::IndexMap(Tensor(planner.dtype(0), data, nullptr), batch_rank, tuple_length, outer_shape, batch_rank),
         planner.dtype(0), multiply_dims(data, batch_rank + tuple_length)});
  }
};

/// Returns the elements or slices of `data` that the index tuples in the last axis of `indices` select. The first
/// `batch_dims` axes of both are batch axes.
template <TensorOf<GatherND::signature.types> Data, TensorOf<types::indices> Indices>
Array<element_t<Data>> gather_nd(const Data& data, const Indices& indices, Index batch_dims = 0,
                                 const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(GatherND{batch_dims}, threads, data, indices);
}

template <TensorOf<GatherND::signature.types> Data, TensorOf<types::indices> Indices,
          WritableTensor<element_t<Data>> Out>
void gather_nd_into(Out&& out, const Data& data, const Indices& indices, Index batch_dims = 0,
                    const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, GatherND{batch_dims}, threads, data, indices);
}

}  // namespace onnxhl::ops
