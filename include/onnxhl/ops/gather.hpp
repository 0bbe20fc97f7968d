#pragma once

#include <utility>

#include "onnxhl/kernels/indexing/gather_kernel.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

namespace detail {

/// Returns a Kernel that gathers output 0 from input 0 at the indices in input 1.
[[gnu::noinline]] inline Kernel make_gather_kernel(kernels::GatherKernel kernel) {
  return [kernel = std::move(kernel)](const Frame& frame) {
    kernel(frame.output(0).raw_data(), frame.input(0).raw_data(), frame.input(1), frame.threads());
  };
}

}  // namespace detail

struct Gather {
  static constexpr Signature signature{.name = "Gather", .types = types::all, .inputs = {2}};
  Index axis = 0;

  void read(NodeReader& node) { axis = node.integer("axis", axis); }

  Kernel plan(Planner& planner) const {
    planner.require_dtype(1, types::indices);
    const Shape& data = planner.shape(0);
    const std::size_t axis_index = normalize_axis(axis, data.size());
    Shape shape;
    append_result_shape(shape, data, planner.shape(1), axis_index);
    if (planner.size(1) == 1) return plan_slice(planner, axis_index, shape);

    planner.output(0, shape);
    const Tensor& input = planner.require_input_layout(0, make_all_axes(data.size()), [&](const Strides& strides) {
      return kernels::find_row_stride(data, strides, axis_index).has_value();
    });
    return detail::make_gather_kernel(kernels::make_axis_gather_kernel(input, axis_index, planner.shape(1)));
  }

  bool run_small(SmallOperands in, SmallResult& out) const {
    if (in.size() != 2 || !in[1].has_integer_dtype()) return false;
    const Shape& data = in[0].shape;
    const std::size_t axis_index = normalize_axis(axis, data.size());
    append_result_shape(out.shape, data, in[1].shape, axis_index);
    if (!out.try_reserve(in[0].dtype)) return false;
    const Index block_bytes = multiply_dims(data, axis_index + 1) * get_element_bytes(in[0].dtype);
    Index offsets[SmallResult::capacity];
    for (Index i = 0; i < in[1].size; ++i)
      offsets[i] = kernels::normalize_index(in[1].integer(i), axis, data[axis_index]) * block_bytes;
    const kernels::IndexedBlocks blocks{.offsets = offsets,
                                        .count = in[1].size,
                                        .bytes = block_bytes,
                                        .row_count = multiply_dims(data, 0, axis_index),
                                        .destination_row_stride = in[1].size * block_bytes,
                                        .source_row_stride = data[axis_index] * block_bytes};
    kernels::choose_block_copy_loop<kernels::IndexedSide::source>(in[0].dtype, block_bytes)(out.data, in[0].data,
                                                                                            blocks);
    return true;
  }

 private:
  static void append_result_shape(Shape& shape, const Shape& data, const Shape& indices, std::size_t axis_index) {
    for (std::size_t i = 0; i < data.size(); ++i) {
      if (i == axis_index) {
        shape.append(indices);
      } else {
        shape.push_back(data[i]);
      }
    }
  }

  /// Plans a gather with a single index as a slice of data in any layout. With a constant index, the output is a view.
  static Kernel plan_slice(Planner& planner, std::size_t axis_index, const Shape& shape) {
    const Tensor& input = planner.strided(0);
    Strides strides = input.strides().slice(0, axis_index);
    strides.append(Strides(planner.rank(1), 0)).append(input.strides().slice(axis_index + 1));
    if (planner.is_constant(1)) {
      const Index index =
          kernels::normalize_index(planner.integer(1), static_cast<Index>(axis_index), input.shape()[axis_index]);
      planner.view_output(0, 0, shape, strides, index * input.strides()[axis_index]);
      return {};
    }
    const Tensor& output = planner.strided_output(0, input.dtype(), shape, get_memory_order(shape, strides));
    return [index_map = kernels::IndexMap(input, axis_index, 1, {}, 0),
            copy = kernels::CopyKernel(input.dtype(), shape, output.strides(), strides)](const Frame& frame) {
      Index offset = 0;
      index_map(&offset, frame.input(1), 0, 1);
      copy(frame.output(0).raw_data(), frame.input(0).raw_data() + offset, frame.threads());
    };
  }
};

/// Returns the slices of `data` at `indices` along `axis`. The axes of `indices` replace `axis`, so a scalar index
/// removes it.
template <TensorOf<Gather::signature.types> Data, TensorOf<types::indices> Indices>
Array<element_t<Data>> gather(const Data& data, const Indices& indices, Index axis = 0,
                              const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Gather{axis}, threads, data, indices);
}

template <TensorOf<Gather::signature.types> Data, TensorOf<types::indices> Indices, WritableTensor<element_t<Data>> Out>
void gather_into(Out&& out, const Data& data, const Indices& indices, Index axis = 0, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Gather{axis}, threads, data, indices);
}

}  // namespace onnxhl::ops
