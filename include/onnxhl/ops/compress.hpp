#pragma once

#include <optional>

#include "onnxhl/kernels/indexing/gather_kernel.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct Compress {
  static constexpr Signature signature{.name = "Compress", .types = types::all, .inputs = {2}, .since = 9};
  /// If `axis` is not set, the input is flattened.
  std::optional<Index> axis = {};

  void read(NodeReader& node) {
    if (node.has("axis")) axis = node.integer("axis");
  }

  Kernel plan(Planner& planner) const {
    planner.require_dtype(1, DType::boolean);
    require(planner.rank(1) == 1, "condition has the shape {}, but must have rank 1", planner.shape(1));
    const Tensor data(planner.dtype(0), axis ? planner.shape(0) : Shape{planner.size(0)}, nullptr);
    planner.dynamic_output(0);
    return [data, axis_index = normalize_axis(axis.value_or(0), data.rank()),
            indices_scratch = planner.scratch(planner.size(1) * get_element_bytes(DType::int64))](const Frame& frame) {
      auto* indices = frame.scratch<Index>(indices_scratch);
      const std::byte* condition = frame.input(1).raw_data();
      Index count = 0;
      for (Index i = 0, size = frame.input(1).size(); i < size; ++i) {
        indices[count] = i;
        count += static_cast<Index>(condition[i] != std::byte{0});
      }
      Shape shape = data.shape();
      if (count > 0) kernels::normalize_index(indices[count - 1], static_cast<Index>(axis_index), shape[axis_index]);
      shape[axis_index] = count;
      const Tensor& output = frame.allocate_output(0, data.dtype(), shape);
      if (output.size() == 0) return;
      kernels::make_axis_gather_kernel(data, axis_index, {count})(output.raw_data(), frame.input(0).raw_data(),
                                                                  {DType::int64, {count}, indices}, frame.threads());
    };
  }
};

/// Returns the slices of `data` along `axis` for which `condition` is true. Without `axis`, it selects elements.
template <TensorOf<Compress::signature.types> Data, TensorOf<DType::boolean> Condition>
Array<element_t<Data>> compress(const Data& data, const Condition& condition, std::optional<Index> axis = {},
                                const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Compress{axis}, threads, data, condition);
}

template <TensorOf<Compress::signature.types> Data, TensorOf<DType::boolean> Condition,
          WritableTensor<element_t<Data>> Out>
void compress_into(Out&& out, const Data& data, const Condition& condition, std::optional<Index> axis = {},
                   const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Compress{axis}, threads, data, condition);
}

}  // namespace onnxhl::ops
