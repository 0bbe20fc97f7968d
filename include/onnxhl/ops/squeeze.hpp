#pragma once

#include <optional>

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/operator/views.hpp"

namespace onnxhl::ops {

struct Squeeze {
  static constexpr Signature signature{.name = "Squeeze", .types = types::all, .inputs = {1, 2}};
  /// The axes are an attribute before opset 13, and an input since then.
  Dims axes = {};

  void read(NodeReader& node) {
    if (node.opset() < 13) axes = node.integers("axes");
  }

  Kernel plan(Planner& planner) const {
    const Shape& input = planner.shape(0);
    const bool has_axes = planner.has_input(1) || !axes.empty();
    Dims is_removed(input.size(), 0);
    for (const Index axis : planner.has_input(1) ? planner.integers(1) : axes) {
      const std::size_t axis_index = normalize_axis(axis, input.size());
      require(input[axis_index] == 1, "axis {} of the data shape {} must have extent 1", axis, input);
      is_removed[axis_index] = 1;
    }
    Shape shape;
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
      if (has_axes ? is_removed[axis] == 0 : input[axis] != 1) shape.push_back(input[axis]);
    }
    return plan_reshape_view(planner, shape);
  }
};

struct Unsqueeze {
  static constexpr Signature signature{.name = "Unsqueeze", .types = types::all, .inputs = {1, 2}};
  /// The axes are an attribute before opset 13, and an input since then.
  std::optional<Dims> axes = {};

  void read(NodeReader& node) {
    if (node.opset() < 13 && node.has("axes")) axes = node.integers("axes");
  }

  Kernel plan(Planner& planner) const {
    require(axes || planner.has_input(1), "axes is required, as an attribute or as an input");
    const Dims inserted_axes = axes ? *axes : planner.integers(1);
    Shape shape(planner.rank(0) + inserted_axes.size(), 0);
    for (const Index axis : normalize_axes(inserted_axes, shape.size())) shape[axis] = 1;
    const Index* next_extent = planner.shape(0).begin();
    for (Index& extent : shape) {
      if (extent == 0) extent = *next_extent++;
    }
    return plan_reshape_view(planner, shape);
  }
};

/// Removes `axes`, which must have extent 1. An empty `axes` removes every axis of extent 1.
template <TensorOf<Squeeze::signature.types> Data>
Array<element_t<Data>> squeeze(const Data& data, const Ints& axes = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Squeeze{axes}, threads, data);
}

template <TensorOf<Squeeze::signature.types> Data, WritableTensor<element_t<Data>> Out>
void squeeze_into(Out&& out, const Data& data, const Ints& axes = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Squeeze{axes}, threads, data);
}

/// Inserts axes of extent 1, which become the `axes` of the result.
template <TensorOf<Unsqueeze::signature.types> Data>
Array<element_t<Data>> unsqueeze(const Data& data, const Ints& axes, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Unsqueeze{}, threads, data, axes);
}

template <TensorOf<Unsqueeze::signature.types> Data, WritableTensor<element_t<Data>> Out>
void unsqueeze_into(Out&& out, const Data& data, const Ints& axes, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Unsqueeze{}, threads, data, axes);
}

}  // namespace onnxhl::ops
