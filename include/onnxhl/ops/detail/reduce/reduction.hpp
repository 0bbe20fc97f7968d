#pragma once

// Planning functions that reductions and normalisations share. They work in the input's memory order.

#include "onnxhl/kernels/reduce/reduce_kernel.hpp"
#include "onnxhl/operator/planner.hpp"

namespace onnxhl::ops::detail {

/// Declares output `output_index` with exactly the shape and strides of `layout`, which must be packed.
[[gnu::noinline]] inline const Tensor& declare_output_like(Planner& planner, std::size_t output_index,
                                                           const Tensor& layout, DType dtype = DType::undefined) {
  const auto has_layout_strides = [&](const Strides& strides) {
    return has_same_strides(layout.shape(), strides, layout.strides());
  };
  return planner.strided_output(output_index, dtype, layout.shape(), get_memory_order(layout.shape(), layout.strides()),
                                has_layout_strides);
}

/// Returns the layout of the result of reducing `input` over `axes`, with those axes kept at extent 1.
[[gnu::noinline]] inline Tensor make_reduced_layout(const Tensor& input, const Dims& axes) {
  Shape shape = input.shape();
  for (const Index axis : normalize_axes(axes, input.rank())) shape[axis] = 1;
  count_elements(shape);
  return {input.dtype(), shape, make_contiguous_strides(shape, get_memory_order(input.shape(), input.strides())),
          nullptr};
}

/// Declares output 0 with the layout `reduced`, from make_reduced_layout. `axes` are removed unless `keep_dims` is
/// true.
[[gnu::noinline]] inline void declare_reduced_output(Planner& planner, const Tensor& reduced, const Dims& axes,
                                                     bool keep_dims, DType dtype = DType::undefined) {
  Dims is_dropped(reduced.rank(), 0);
  for (const Index axis : normalize_axes(axes, reduced.rank())) is_dropped[axis] = keep_dims ? 0 : 1;
  Dims output_axes;
  for (const Index axis : make_all_axes(reduced.rank())) {
    if (is_dropped[axis] == 0) output_axes.push_back(axis);
  }
  declare_output_like(
      planner, 0,
      reduced.as_strided(permute_dims(reduced.shape(), output_axes), permute_dims(reduced.strides(), output_axes)),
      dtype);
}

/// Returns the axes in [first, rank).
inline Dims make_axis_range(std::size_t first, std::size_t rank) { return make_all_axes(rank).slice(first); }

/// The extents of a packed tensor viewed as [outer, length, inner] in memory, where `length` is the extent of one axis.
struct AxisSplit {
  Index outer = 0;
  Index length = 0;
  Index inner = 1;
};

[[gnu::noinline]] inline AxisSplit split_at_axis(const Tensor& packed, std::size_t axis) {
  if (packed.size() == 0) return {};
  const Index length = packed.shape()[axis];
  const Index inner = length == 1 ? packed.size() : packed.strides()[axis];
  return {.outer = packed.size() / length / inner, .length = length, .inner = inner};
}

/// A ReduceKernel together with its scratch memory.
class PlannedReduction {
 public:
  [[gnu::noinline]] PlannedReduction(Planner& planner, const Tensor& input, const Tensor& reduced,
                                     const kernels::Reducer& reducer)
      : kernel_(input, reduced.shape(), reducer), scratch_(planner.scratch(kernel_.scratch_bytes())) {}

  [[gnu::noinline]] void operator()(const Frame& frame, void* output, const void* input) const {
    kernel_(output, input, frame.scratch<std::byte>(scratch_), frame.threads());
  }

 private:
  kernels::ReduceKernel kernel_;
  Scratch scratch_;
};

}  // namespace onnxhl::ops::detail
