#pragma once

// Random layouts and iteration by coordinates, for the reference implementations of data movement operators.

#include "support/layouts.hpp"

namespace onnxhl::test {

/// Returns a tensor of random values whose axes may be permuted, reversed or non-contiguous.
template <Element T>
Tensor make_random_strided(Random& random, const Shape& shape) {
  return copy_with_random_layout(random.make_array<T>(shape, 0, 250), random);
}

template <Element T>
T& at(const Tensor& tensor, const Dims& coordinates) {
  Index offset = 0;
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) offset += coordinates[axis] * tensor.strides()[axis];
  return tensor.data<T>()[offset];
}

/// Calls `visit` with the coordinates of every element of `shape`, in row-major order.
inline void for_each_coordinate(const Shape& shape, FunctionRef<void(const Dims&)> visit) {
  Dims coordinates(shape.size(), 0);
  for (Index remaining_count = multiply_dims(shape); remaining_count > 0; --remaining_count) {
    visit(coordinates);
    for (std::size_t axis = shape.size(); axis-- > 0 && ++coordinates[axis] == shape[axis];) coordinates[axis] = 0;
  }
}

template <Element T>
Tensor generate_tensor(const Shape& shape, FunctionRef<T(const Dims&)> get_element) {
  Tensor result(dtype_of<T>, shape);
  for_each_coordinate(shape, [&](const Dims& coordinates) { at<T>(result, coordinates) = get_element(coordinates); });
  return result;
}

/// Returns a shape with small extents. If `iteration` is a multiple of `period`, one axis is long enough to exercise
/// the vectorised, tiled and multithreaded code paths.
inline Shape make_test_shape(Random& random, int iteration, Index min_rank, Index min_extent, int period = 6) {
  Shape shape = random.make_shape(random.next_int(min_rank, 4), min_extent, 4);
  if (iteration % period == 0 && !shape.empty()) {
    const Index last_axis = static_cast<Index>(shape.size()) - 1;
    shape[random.next_int(0, last_axis)] = random.next_int(16, 40);
    shape[random.next_bool() ? 0 : random.next_int(0, last_axis)] =
        random.next_int(400, 24000 / std::max<Index>(multiply_dims(shape), 24) + 400);
  }
  return shape;
}

}  // namespace onnxhl::test
