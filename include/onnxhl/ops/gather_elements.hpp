#pragma once

#include <cstring>
#include <utility>

#include "onnxhl/ops/detail/indexing/element_indices.hpp"
#include "onnxhl/ops/gather.hpp"

namespace onnxhl::ops {

struct GatherElements {
  static constexpr Signature signature{.name = "GatherElements", .types = types::all, .inputs = {2}, .since = 11};
  Index axis = 0;

  void read(NodeReader& node) { axis = node.integer("axis", axis); }

  Kernel plan(Planner& planner) const {
    planner.require_dtype(1, types::indices);
    planner.output(0, planner.shape(1));
    const Tensor& data = planner.strided(0);
    kernels::IndexMap index_map = detail::make_element_index_map(data, planner.shape(1), axis);
    const Index element_bytes = get_element_bytes(data.dtype());
    constexpr Index min_row_length = 16;
    if (planner.shape(1).back() < min_row_length || (element_bytes != 4 && element_bytes != 8))
      return detail::make_gather_kernel({std::move(index_map), data.dtype(), 1});
    const auto axis_index = static_cast<Index>(normalize_axis(axis, data.rank()));
    if (planner.dtype(1) == DType::int32)
      return element_bytes == 4 ? plan_rows<4, std::int32_t>(data, axis_index)
                                : plan_rows<8, std::int32_t>(data, axis_index);
    return element_bytes == 4 ? plan_rows<4, Index>(data, axis_index) : plan_rows<8, Index>(data, axis_index);
  }

 private:
  /// Plans a gather that reads the indices directly. Each index selects one element, so precomputed offsets would only
  /// slow long rows down.
  template <Index ElementBytes, class Integer>
  static Kernel plan_rows(const Tensor& data, Index axis_index) {
    Strides strides = data.strides();
    const Index index_stride = std::exchange(strides[axis_index], 0);
    return [strides, index_stride, axis_index, extent = data.shape()[axis_index]](const Frame& frame) {
      const Shape& shape = frame.input(1).shape();
      const Index width = shape.back();
      frame.threads().parallel_for(frame.input(1).size() / width, 3 * width, [&](Index begin, Index end, int) {
        for (Index row = begin; row < end; ++row) {
          gather_row<ElementBytes>(
              frame.output(0).raw_data() + row * width * ElementBytes,
              frame.input(0).raw_data() + get_element_offset(row, shape, strides, shape.size() - 1) * ElementBytes,
              frame.in<Integer>(1) + row * width, width, strides.back() * ElementBytes, index_stride * ElementBytes,
              axis_index, extent);
        }
      });
    };
  }

  template <Index ElementBytes, class Integer>
  static void gather_row(std::byte* destination, const std::byte* source, const Integer* indices, Index width,
                         Index column_stride, Index index_stride, Index axis_index, Index extent) {
#pragma GCC unroll 2
    for (Index i = 0; i < width; ++i) {
      const Index offset = i * column_stride + kernels::normalize_index(indices[i], axis_index, extent) * index_stride;
      std::memcpy(destination + i * ElementBytes, source + offset, ElementBytes);
    }
  }
};

/// Returns, for each element of `indices`, the element of `data` at the same coordinates, with the coordinate on `axis`
/// replaced by that index.
template <TensorOf<GatherElements::signature.types> Data, TensorOf<types::indices> Indices>
Array<element_t<Data>> gather_elements(const Data& data, const Indices& indices, Index axis = 0,
                                       const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(GatherElements{axis}, threads, data, indices);
}

template <TensorOf<GatherElements::signature.types> Data, TensorOf<types::indices> Indices,
          WritableTensor<element_t<Data>> Out>
void gather_elements_into(Out&& out, const Data& data, const Indices& indices, Index axis = 0,
                          const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, GatherElements{axis}, threads, data, indices);
}

}  // namespace onnxhl::ops
