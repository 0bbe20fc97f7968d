#pragma once

#include "onnxhl/core/tensor.hpp"

namespace onnxhl::ops::detail {

/// Returns a view of `tensor` with an axis of extent 1 inserted at `axis`.
[[gnu::noinline]] inline Tensor insert_unit_axis(const Tensor& tensor, std::size_t axis) {
  Shape shape = tensor.shape();
  Strides strides = tensor.strides();
  shape.insert_at(axis, 1);
  strides.insert_at(axis, 0);
  return tensor.as_strided(shape, strides);
}

/// The shape rule of NumPy's matmul, with views of its operands as batches of matrices.
struct MatMulShapes {
  [[gnu::noinline]] MatMulShapes(const Shape& a, const Shape& b)
      : a_is_vector(a.size() == 1), b_is_vector(b.size() == 1) {
    require(!a.empty() && !b.empty(), "cannot multiply the shapes {} and {}: A and B must have rank 1 or more", a, b);
    const std::size_t a_batch_rank = a_is_vector ? 0 : a.size() - 2;
    const std::size_t b_batch_rank = b_is_vector ? 0 : b.size() - 2;
    depth = a.back();
    require(depth == b[b_batch_rank],
            "cannot multiply the shapes {} and {}: the column count of A ({}) must equal the row count of B ({})", a, b,
            depth, b[b_batch_rank]);
    result = broadcast_shapes(a.slice(0, a_batch_rank), b.slice(0, b_batch_rank));
    if (!a_is_vector) result.push_back(a[a_batch_rank]);
    if (!b_is_vector) result.push_back(b.back());
    count_elements(result);
  }

  Tensor view_lhs(const Tensor& a) const { return a_is_vector ? insert_unit_axis(a, 0) : a; }
  Tensor view_rhs(const Tensor& b) const { return b_is_vector ? insert_unit_axis(b, 1) : b; }
  /// Returns a view of `c`, which has the shape `result`, as a batch of matrices.
  [[gnu::noinline]] Tensor view_result(const Tensor& c) const {
    const Tensor with_columns = b_is_vector ? insert_unit_axis(c, c.rank()) : c;
    return a_is_vector ? insert_unit_axis(with_columns, with_columns.rank() - 1) : with_columns;
  }
  double count_flops() const { return 2 * static_cast<double>(multiply_dims(result)) * static_cast<double>(depth); }

  bool a_is_vector;
  bool b_is_vector;
  Index depth = 0;
  Shape result;
};

}  // namespace onnxhl::ops::detail
