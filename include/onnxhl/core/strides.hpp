#pragma once

#include <cstdlib>
#include <span>

#include "onnxhl/core/shape.hpp"

namespace onnxhl {

/// Returns the contiguous row-major strides of `shape`.
[[gnu::noinline]] inline Strides make_contiguous_strides(const Shape& shape) {
  Strides strides(shape.size());
  Index stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return strides;
}

/// Returns the contiguous strides of `shape` with its axes stored in `order`, outermost first.
[[gnu::noinline]] inline Strides make_contiguous_strides(const Shape& shape, const Dims& order) {
  Strides strides(shape.size());
  Index stride = 1;
  for (std::size_t i = order.size(); i-- > 0; stride *= shape[order[i]]) strides[order[i]] = stride;
  return strides;
}

/// Returns true if the strides `a` and `b` address the same elements of `shape`. Axes of extent 1 are ignored.
[[gnu::noinline]] inline bool has_same_strides(const Shape& shape, const Strides& a, const Strides& b) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && a[axis] != b[axis]) return multiply_dims(shape) == 0;
  }
  return true;
}

[[gnu::noinline]] inline bool is_contiguous(const Shape& shape, const Strides& strides) {
  Index stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] > 1 && strides[axis] != stride) return multiply_dims(shape) == 0;
  }
  return true;
}

/// Returns the axes from outermost to innermost in memory. Axes of extent 1 and broadcast axes are not reordered.
[[gnu::noinline]] inline Dims get_memory_order(const Shape& shape, const Strides& strides) {
  Dims order = make_all_axes(shape.size());
  const auto is_sortable = [&](std::size_t axis) { return shape[axis] > 1 && strides[axis] != 0; };
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (std::size_t j = i + 1; is_sortable(i) && j < order.size(); ++j) {
      if (is_sortable(j) && std::abs(strides[order[j]]) > std::abs(strides[order[i]])) std::swap(order[i], order[j]);
    }
  }
  return order;
}

/// Returns the axis order (N, spatial axes, C) of an NC... tensor of `rank`.
[[gnu::noinline]] inline Dims make_channels_last_order(std::size_t rank) {
  Dims order = make_all_axes(rank);
  if (rank > 2) {
    order.erase_at(1);
    order.push_back(1);
  }
  return order;
}

/// Returns the strides that broadcast a tensor with `shape` and `strides` to `target`. Throws if that is impossible.
[[gnu::noinline]] inline Strides broadcast_strides(const Shape& shape, const Strides& strides, const Shape& target) {
  require(shape.size() <= target.size(), "the shape {} does not broadcast to {}", shape, target);
  Strides result(target.size(), 0);
  const std::size_t leading_axis_count = target.size() - shape.size();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    require(shape[axis] == target[leading_axis_count + axis], "the shape {} does not broadcast to {}", shape, target);
    result[leading_axis_count + axis] = strides[axis];
  }
  return result;
}

/// Reduces a loop nest over `shape` to the fewest axes: it permutes the axes by `order`, removes those of extent 1, and
/// merges adjacent axes that have a uniform stride in all `operands`. At least `min_rank` axes remain.
[[gnu::noinline]] inline void merge_axes(Shape& shape, std::span<Strides> operands, const Dims& order,
                                         std::size_t min_rank = 1) {
  shape = permute_dims(shape, order);
  for (Strides& strides : operands) strides = permute_dims(strides, order);
  std::size_t rank = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool can_merge = rank > 0;
    for (const Strides& strides : operands) can_merge = can_merge && strides[rank - 1] == strides[axis] * shape[axis];
    const Index extent = can_merge ? shape[rank - 1] * shape[axis] : shape[axis];
    if (!can_merge) ++rank;
    shape[rank - 1] = extent;
    for (Strides& strides : operands) strides[rank - 1] = strides[axis];
  }
  shape.resize(rank);
  for (Strides& strides : operands) strides.resize(rank);
  while (shape.size() < min_rank) {
    shape.insert_at(0, 1);
    for (Strides& strides : operands) strides.insert_at(0, 0);
  }
}

/// Returns the offset of the element at row-major `index` within the first `rank` axes. It uses integer division, so
/// call it once for each row or block, not for each element.
inline Index get_element_offset(Index index, const Shape& shape, const Strides& strides, std::size_t rank) {
  Index offset = 0;
  for (std::size_t axis = rank; axis > 1 && index != 0; --axis) {
    offset += index % shape[axis - 1] * strides[axis - 1];
    index /= shape[axis - 1];
  }
  return index == 0 ? offset : offset + index * strides[0];
}

}  // namespace onnxhl
