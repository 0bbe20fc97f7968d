#pragma once

#include <cstring>
#include <utility>

#include "onnxhl/ops/detail/indexing/scatter_kernel.hpp"

namespace onnxhl::ops {

struct ScatterNDOptions {
  /// With `none`, the last of several updates to the same index takes effect.
  ScatterReduction reduction = ScatterReduction::none;
};

struct ScatterND {
  static constexpr Signature signature{.name = "ScatterND", .types = detail::scatter_types, .inputs = {3}, .since = 11};
  template <class T>
  using Compute = T;
  ScatterNDOptions options = {};

  void read(NodeReader& node) { options.reduction = detail::read_reduction(node); }

  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_with_loops(planner, kernels::choose_block_scatter_loop<T>(options.reduction),
                           kernels::choose_element_scatter_loop<T>(options.reduction));
  }

  /// Handles only the reduction `none`.
  bool run_small(SmallOperands in, SmallResult& out) const {
    if (in.size() != 3 || !in[1].has_integer_dtype() || in[2].dtype != in[0].dtype) return false;
    const Shape& data = in[0].shape;
    if (options.reduction != ScatterReduction::none || in[0].bytes() > SmallResult::capacity ||
        in[2].bytes() > SmallResult::capacity) {
      return false;
    }
    const std::size_t depth = get_checked_depth(data, in[1].shape, in[2].shape);
    out.shape = data;
    out.bytes = in[0].bytes();
    std::memcpy(out.data, in[0].data, static_cast<std::size_t>(out.bytes));
    const Index block_bytes = multiply_dims(data, depth) * get_element_bytes(in[0].dtype);
    for (Index update_offset = 0, next_index = 0; update_offset < in[2].bytes(); update_offset += block_bytes) {
      Index block_index = 0;
      for (std::size_t k = 0; k < depth; ++k)
        block_index = block_index * data[k] + kernels::normalize_index(in[1].integer(next_index++), 0, data[k]);
      std::memcpy(out.data + block_index * block_bytes, in[2].data + update_offset,
                  static_cast<std::size_t>(block_bytes));
    }
    return true;
  }

 private:
  /// Returns the length of an index tuple. It throws unless the shapes `data`, `indices` and `updates` are consistent.
  [[gnu::noinline]] static std::size_t get_checked_depth(const Shape& data, const Shape& indices,
                                                         const Shape& updates) {
    require(!indices.empty() && std::cmp_less_equal(indices.back(), data.size()),
            "indices has the shape {}, but must have a last axis whose extent is at most the rank of the data {}",
            indices, data);
    const auto depth = static_cast<std::size_t>(indices.back());
    Shape expected = indices;
    expected.pop_back();
    for (std::size_t axis = depth; axis < data.size(); ++axis) expected.push_back(data[axis]);
    require(updates == expected, "updates has the shape {}, but must have {}", updates, expected);
    return depth;
  }

  [[gnu::noinline]] Kernel plan_with_loops(Planner& planner, kernels::BlockCopyLoop combine,
                                           kernels::ElementScatterLoop combine_elements) const {
    const Shape& data = planner.shape(detail::ScatterInput::data);
    const Shape& indices = planner.shape(detail::ScatterInput::indices);
    const std::size_t depth = get_checked_depth(data, indices, planner.shape(detail::ScatterInput::updates));
    const Shape tuple_grid_shape = indices.slice(0, indices.size() - 1);
    const Tensor& output = detail::declare_scatter_output(planner);
    return detail::make_scatter_kernel(planner, output, kernels::IndexMap(output, 0, depth, tuple_grid_shape, 0),
                                       multiply_dims(data, depth), options.reduction, combine, combine_elements);
  }
};

/// Returns `data` with `updates` written to the elements or slices that the tuples on the last axis of `indices`
/// address.
template <TensorOf<ScatterND::signature.types> Data, TensorOf<types::indices> Indices, TensorLike<Data> Updates>
Array<element_t<Data>> scatter_nd(const Data& data, const Indices& indices, const Updates& updates,
                                  ScatterNDOptions options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(ScatterND{options}, threads, data, indices, updates);
}

/// `out` may be `data` itself, which is then not copied.
template <TensorOf<ScatterND::signature.types> Data, TensorOf<types::indices> Indices, TensorLike<Data> Updates,
          WritableTensor<element_t<Data>> Out>
void scatter_nd_into(Out&& out, const Data& data, const Indices& indices, const Updates& updates,
                     ScatterNDOptions options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, ScatterND{options}, threads, data, indices, updates);
}

/// Updates `data` in place and moves its storage into the result.
template <ElementOf<ScatterND::signature.types> T, TensorOf<types::indices> Indices, TensorLike<T> Updates>
Array<T> scatter_nd(Array<T>&& data, const Indices& indices, const Updates& updates, ScatterNDOptions options = {},
                    const ThreadPool& threads = {}) {
  scatter_nd_into(data, data, indices, updates, options, threads);
  return std::move(data);
}

}  // namespace onnxhl::ops
