#pragma once

#include <utility>

#include "onnxhl/kernels/copy/copy_kernel.hpp"
#include "support/tensors.hpp"

namespace onnxhl::test {

/// Returns a copy of `tensor` with its axes in a random memory order. If `allow_gaps` is true, some axes are also
/// padded or reversed.
inline Tensor copy_with_random_layout(const Tensor& tensor, Random& random, bool allow_gaps = true) {
  Dims order = make_all_axes(tensor.rank());
  for (Index axis = 1; axis < std::ssize(order); ++axis) {
    if (random.next_bool()) std::swap(order[axis], order[random.next_int(0, axis)]);
  }
  Strides strides(tensor.rank());
  Index span = 1;
  Index offset = 0;
  for (std::size_t i = order.size(); i-- > 0;) {
    const Index extent = std::max<Index>(tensor.shape()[order[i]], 1);
    const Index stride_kind = allow_gaps ? random.next_int(0, 7) : 7;
    if (stride_kind == 0) span += 1;
    strides[order[i]] = stride_kind == 1 ? -span : span;
    if (stride_kind == 1) offset += span * (extent - 1);
    span *= extent;
  }
  Tensor result = Tensor(tensor.dtype(), {span}).as_strided(tensor.shape(), strides, offset);
  kernels::copy(result, tensor, 1);
  return result;
}

/// Returns an xtensor view of `tensor`, for use with the typed functions.
template <Element T>
View<T> make_view(const Tensor& tensor) {
  return view(tensor.data<T>(), tensor.shape(), tensor.strides());
}

/// Returns a shape with `min_rank` to `max_rank` axes of widely varying extents, and at most `max_size` elements.
inline Shape make_mixed_shape(Random& random, Index min_rank, Index max_rank, Index max_size) {
  constexpr Index extents[] = {1, 2, 2, 3, 4, 5, 7, 8, 13, 16, 33, 64, 70, 300, 1100, 5000};
  for (;;) {
    Shape shape = random.make_shape(random.next_int(min_rank, max_rank), 0, std::ssize(extents) - 1);
    for (Index& extent : shape) extent = extents[extent];
    if (multiply_dims(shape) <= max_size) return shape;
  }
}

}  // namespace onnxhl::test
