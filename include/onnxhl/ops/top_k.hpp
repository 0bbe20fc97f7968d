#pragma once

#include <optional>
#include <tuple>

#include "onnxhl/kernels/indexing/copy_blocks.hpp"
#include "onnxhl/kernels/sort/top_k_selector.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct TopKOptions {
  Index axis = -1;
  bool largest = true;
};

struct TopK {
  static constexpr Signature signature{.name = "TopK", .types = types::numbers, .inputs = {1, 2}, .outputs = {1, 2}};
  TopKOptions options = {};
  /// Before opset 10, `k` is an attribute.
  std::optional<Index> k = {};

  void read(NodeReader& node) {
    options = {node.integer("axis", options.axis), node.flag("largest", options.largest)};
    node.ignore("sorted");  // A sorted result is also valid for sorted=0.
    if (node.opset() < 10) k = node.integer("k");
  }

  Kernel plan(Planner& planner) const {
    Shape shape = planner.shape(0);
    const std::size_t axis = normalize_axis(options.axis, shape.size());
    const Index extent = std::exchange(shape[axis], k ? *k : planner.integer(1));
    require(shape[axis] >= 0 && shape[axis] <= extent, "k is {}, but axis {} has {} elements", shape[axis], axis,
            extent);
    planner.output(0, shape);
    planner.output(1, DType::int64, shape);
    const DType dtype = planner.dtype(0);
    const Index inner_count = multiply_dims(shape, axis + 1);
    const kernels::TopKSelector selector{kernels::choose_key_reader(dtype),
                                         extent,
                                         inner_count * get_element_bytes(dtype),
                                         shape[axis],
                                         options.largest,
                                         dtype == DType::float32 && inner_count == 1};
    const Scratch entries =
        planner.worker_scratch(selector.capacity() * static_cast<Index>(sizeof(kernels::KeyIndexPair)));
    const Scratch offsets = planner.worker_scratch(selector.k * get_element_bytes(DType::int64));
    return [=, line_count = multiply_dims(shape, 0, axis) * inner_count](const Frame& frame) {
      frame.threads().parallel_for(
          line_count, 3 * selector.count + 40 * selector.k, [&](Index begin, Index end, int worker) {
            select_lines(frame, selector, begin, end, frame.scratch<kernels::KeyIndexPair>(entries, worker),
                         frame.scratch<Index>(offsets, worker));
          });
    };
  }

 private:
  static void select_lines(const Frame& frame, const kernels::TopKSelector& selector, Index begin, Index end,
                           kernels::KeyIndexPair* selected, Index* offsets) {
    const Tensor& data = frame.input(0);
    const Index element_bytes = get_element_bytes(data.dtype());
    const Index inner_count = selector.stride_bytes / element_bytes;
    const kernels::BlockCopyLoop gather =
        kernels::choose_block_copy_loop<kernels::IndexedSide::source>(data.dtype(), element_bytes);
    std::byte* values = frame.has_output(0) ? frame.output(0).raw_data() : nullptr;
    auto* indices = frame.out<Index>(1);
    for (Index line = begin; line < end; ++line) {
      const std::byte* line_data =
          data.raw_data() + (line / inner_count * selector.count * inner_count + line % inner_count) * element_bytes;
      const Index output_offset = line / inner_count * selector.k * inner_count + line % inner_count;
      selector(selected, line_data);
      for (Index i = 0; i < selector.k; ++i) {
        offsets[i] = selected[i].index * selector.stride_bytes;
        if (indices != nullptr) indices[output_offset + i * inner_count] = selected[i].index;
      }
      if (values != nullptr)
        gather(values + output_offset * element_bytes, line_data,
               {offsets, selector.k, element_bytes, selector.stride_bytes});
    }
  }
};

/// Returns the `k` largest elements along `options.axis` in descending order, or the smallest in ascending order, and
/// their indices. NaN counts as the largest value.
template <TensorOf<TopK::signature.types> Data>
std::tuple<Array<element_t<Data>>, Array<Index>> top_k(const Data& data, Index k, TopKOptions options = {},
                                                       const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>, element_t<Data>, Index>(TopK{options, k}, threads, data);
}

template <TensorOf<TopK::signature.types> Data, WritableTensor<element_t<Data>> Values, WritableTensor<Index> Indices>
void top_k_into(Values&& values, Indices&& indices, const Data& data, Index k, TopKOptions options = {},
                const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(std::tie(values, indices), TopK{options, k}, threads, data);
}

}  // namespace onnxhl::ops
