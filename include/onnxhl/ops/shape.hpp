#pragma once

#include <algorithm>

#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct ShapeOptions {
  /// The result covers the axes [start, end). Negative values count from the last axis, and both are clamped to the
  /// rank.
  Index start = 0;
  Index end = max_element_count;
};

struct ShapeOf {
  static constexpr Signature signature{.name = "Shape", .types = types::all};
  ShapeOptions options = {};

  void read(NodeReader& node) { options = {node.integer("start", options.start), node.integer("end", options.end)}; }

  Kernel plan(Planner& planner) const {
    const auto rank = static_cast<Index>(planner.rank(0));
    const auto clamp_axis = [&](Index axis) {
      return static_cast<std::size_t>(std::clamp<Index>(axis < 0 ? axis + rank : axis, 0, rank));
    };
    planner.set_precomputed_output(
        0, Tensor::copy_from_range(planner.shape(0).slice(clamp_axis(options.start), clamp_axis(options.end))));
    return {};
  }
};

struct SizeOf {
  static constexpr Signature signature{.name = "Size", .types = types::all};

  static Kernel plan(Planner& planner) {
    planner.set_precomputed_output(0, Tensor::scalar(planner.size(0)));
    return {};
  }
};

/// Returns the extents of `data` as a tensor.
template <TensorOf<ShapeOf::signature.types> Data>
Array<Index> shape(const Data& data, ShapeOptions options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>, Index>(ShapeOf{options}, threads, data);
}

template <TensorOf<ShapeOf::signature.types> Data, WritableTensor<Index> Out>
void shape_into(Out&& out, const Data& data, ShapeOptions options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, ShapeOf{options}, threads, data);
}

/// Returns the element count of `data` as a tensor of rank 0.
template <TensorOf<SizeOf::signature.types> Data>
Array<Index> size(const Data& data, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>, Index>(SizeOf{}, threads, data);
}

template <TensorOf<SizeOf::signature.types> Data, WritableTensor<Index> Out>
void size_into(Out&& out, const Data& data, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, SizeOf{}, threads, data);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wc++26-extensions"
/// These overloads are deleted, because `size(data, 1)` would be mistaken for the extent of an axis.
template <TensorOf<SizeOf::signature.types> Data, std::convertible_to<int> Number = int>
void size(const Data&, Number) = delete ("size takes no axis: use ops::shape, or onnxhl::ThreadPool(n) for threads");
template <TensorOf<SizeOf::signature.types> Data, class Out, std::convertible_to<int> Number = int>
void size_into(Out&&, const Data&,
               Number) = delete ("size_into takes no axis: use ops::shape_into, or onnxhl::ThreadPool(n) for threads");
#pragma GCC diagnostic pop

}  // namespace onnxhl::ops
