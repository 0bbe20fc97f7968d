#pragma once

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct SliceOptions {
  /// An empty list means the leading axes.
  Ints axes = {};
  /// An empty list means steps of 1.
  Ints steps = {};
};

struct Slice {
  /// The input positions.
  struct Input {
    static constexpr std::size_t data = 0;
    static constexpr std::size_t starts = 1;
    static constexpr std::size_t ends = 2;
    static constexpr std::size_t axes = 3;
    static constexpr std::size_t steps = 4;
  };

  static constexpr Signature signature{.name = "Slice", .types = types::all, .inputs = {1, 5}};

  struct Bounds {
    Dims starts;
    Dims ends;
    Dims axes;
    Dims steps;
  };
  /// The bounds are attributes before opset 10, and inputs since then.
  std::optional<Bounds> bounds = {};

  void read(NodeReader& node) {
    if (node.opset() < 10) bounds = {node.integers("starts"), node.integers("ends"), node.integers("axes"), {}};
  }

  Kernel plan(Planner& planner) const {
    if (bounds) return plan_view(planner, *bounds);
    require(planner.has_input(Input::starts) && planner.has_input(Input::ends),
            "the inputs 'starts' and 'ends' are required");
    return plan_view(planner, {planner.integers(Input::starts), planner.integers(Input::ends),
                               planner.integers(Input::axes), planner.integers(Input::steps)});
  }

 private:
  struct AxisRange {
    Index first;
    Index count;
  };

  static AxisRange resolve_range(Index extent, Index start, Index end, Index step) {
    if (extent == 0) return {0, 0};
    const auto normalize_index = [&](Index position) { return position < 0 ? position + extent : position; };
    const Index max_index = step > 0 ? extent : extent - 1;
    const Index first = std::clamp<Index>(normalize_index(start), 0, max_index);
    const Index last = std::clamp<Index>(normalize_index(end), max_index - extent, max_index);
    return {first, divide_up(std::max<Index>(step > 0 ? last - first : first - last, 0), std::abs(step))};
  }

  static Kernel plan_view(Planner& planner, const Bounds& slice_bounds) {
    const Tensor& input = planner.strided(Input::data);
    const std::size_t axis_count = slice_bounds.starts.size();
    const Dims axes =
        normalize_axes(slice_bounds.axes.empty() ? make_all_axes(axis_count) : slice_bounds.axes, input.rank());
    require(slice_bounds.ends.size() == axis_count && axes.size() == axis_count &&
                (slice_bounds.steps.empty() || slice_bounds.steps.size() == axis_count),
            "starts {}, ends {}, axes {} and steps {} must have the same length", slice_bounds.starts,
            slice_bounds.ends, slice_bounds.axes, slice_bounds.steps);
    Shape shape = input.shape();
    Strides strides = input.strides();
    Index offset = 0;
    for (std::size_t i = 0; i < axis_count; ++i) {
      const Index step =
          slice_bounds.steps.empty() ? 1 : std::clamp(slice_bounds.steps[i], -max_element_count, max_element_count);
      require(step != 0, "steps is {}, but must not contain zero", slice_bounds.steps);
      const AxisRange range = resolve_range(shape[axes[i]], slice_bounds.starts[i], slice_bounds.ends[i], step);
      shape[axes[i]] = range.count;
      offset += range.first * strides[axes[i]];
      if (range.count > 1) strides[axes[i]] *= step;
    }
    planner.view_output(0, 0, shape, strides, offset);
    return {};
  }
};

/// Returns the part of `data` from `starts` up to but excluding `ends`. Negative indices count from the end, and all
/// are clamped.
template <TensorOf<Slice::signature.types> Data>
Array<element_t<Data>> slice(const Data& data, const Ints& starts, const Ints& ends, const SliceOptions& options = {},
                             const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Slice{}, threads, data, starts, ends, options.axes, options.steps);
}

template <TensorOf<Slice::signature.types> Data, WritableTensor<element_t<Data>> Out>
void slice_into(Out&& out, const Data& data, const Ints& starts, const Ints& ends, const SliceOptions& options = {},
                const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Slice{}, threads, data, starts, ends, options.axes, options.steps);
}

}  // namespace onnxhl::ops
