#pragma once

// Batched matrix multiplication, which MatMul, Gemm and Einsum share.

#include <optional>

#include "onnxhl/kernels/gemm/gemm.hpp"
#include "onnxhl/operator/prepared_weights.hpp"

namespace onnxhl::ops::detail {

/// The accumulator type for products of T. Integer arithmetic wraps around, so 64 bits are correct for every width.
template <class T>
using matmul_compute_t =
    std::conditional_t<std::integral<T>, std::conditional_t<std::is_signed_v<T>, Index, std::uint64_t>,
                       arithmetic_t<T>>;

/// The layouts of c = a b + addend. Each is a batch of matrices that broadcasts to the batch shape of `c`. The rows of
/// all operands except `b` are contiguous.
struct MatMulOperands {
  Tensor a = {};
  Tensor b = {};
  Tensor c = {};
  /// A default-constructed tensor means that there is no addend.
  Tensor addend = {};
  /// The input index of `b`, if `b` is a view of the row-major contents of a constant input.
  std::optional<std::size_t> constant_b = {};
};

using MatMulKernel = Function<void(const Frame&, const void* a, const void* b, const void* addend, void* c)>;
using MatMulPlanFunction = MatMulKernel (*)(Planner&, const MatMulOperands&);

inline bool has_contiguous_rows(const Shape& shape, const Strides& strides) {
  return shape.empty() || shape.back() <= 1 || strides.back() == 1;
}

/// Returns the layout of input `input_index`, which is copied only if its last axis is not contiguous.
[[gnu::noinline]] inline const Tensor& require_contiguous_rows(Planner& planner, std::size_t input_index) {
  return planner.require_input_layout(
      input_index, make_all_axes(planner.rank(input_index)),
      [&](const Strides& strides) { return has_contiguous_rows(planner.shape(input_index), strides); });
}

/// Declares output `output_index` with `shape`, the operator's own element type and a contiguous last axis.
[[gnu::noinline]] inline const Tensor& declare_contiguous_rows_output(Planner& planner, std::size_t output_index,
                                                                      const Shape& shape) {
  return planner.strided_output(output_index, DType::undefined, shape, make_all_axes(shape.size()),
                                [&](const Strides& strides) { return has_contiguous_rows(shape, strides); });
}

/// Returns the layout from which the right-hand operand, input `input_index`, is packed. For a constant it is
/// row-major.
[[gnu::noinline]] inline Tensor get_rhs_layout(Planner& planner, std::size_t input_index) {
  if (!planner.is_constant(input_index)) return planner.strided(input_index);
  planner.skip(input_index);
  return {planner.dtype(input_index), planner.shape(input_index), nullptr};
}

/// Returns the key of the packed `operands.constant_b`. It omits leading axes of extent 1, which broadcasting adds.
[[gnu::noinline]] inline PackingKey make_gemm_packing_key(const Planner& planner, const MatMulOperands& operands) {
  const Tensor& b = operands.b;
  std::size_t first_axis = 0;
  while (first_axis + 2 < b.rank() && b.shape()[first_axis] == 1) ++first_axis;
  return planner.make_packing_key("gemm", {static_cast<Index>(operands.constant_b.value_or(0))})
      .add_layout(b.as_strided(b.shape().slice(first_axis), b.strides().slice(first_axis)));
}

/// The loop over a batch of matrix products, with axes merged. Matrices that share their `b` become rows of one
/// product.
struct MatMulLoop {
  enum Operand : std::uint8_t { a, b, c, addend, operand_count };

  /// If `b_is_packed` is true, the offsets of `b` are in matrices instead of elements.
  [[gnu::noinline]] MatMulLoop(const MatMulOperands& operands, bool b_is_packed)
      : batch_shape(operands.c.shape().slice(0, operands.c.rank() - 1)) {
    const Tensor* layouts[] = {&operands.a, &operands.b, &operands.c, &operands.addend};
    for (std::size_t i = 0; i < operand_count; ++i) {
      Shape outer_shape = layouts[i]->shape().slice(0, layouts[i]->rank() - 1);
      if (i == b) outer_shape.back() = 1;
      const bool is_matrix_indexed = i == b && b_is_packed;
      strides[i] = broadcast_strides(
          outer_shape, is_matrix_indexed ? make_contiguous_strides(outer_shape) : layouts[i]->strides(), batch_shape);
    }
    merge_axes(batch_shape, strides, make_all_axes(batch_shape.size()));
    if (strides[b].back() != 0) return;
    row_count = batch_shape.back();
    batch_shape.pop_back();
    for (std::size_t i = 0; i < operand_count; ++i) row_strides[i] = strides[i].back();
  }

  [[gnu::noinline]] Index get_offset(Operand operand, Index batch_index) const {
    return get_element_offset(batch_index, batch_shape, strides[operand], batch_shape.size());
  }

  Shape batch_shape;
  Strides strides[operand_count];
  Index row_count = 1;
  Index row_strides[operand_count] = {};
};

template <class T>
class BatchedMatMul {
 public:
  BatchedMatMul(Planner& planner, const MatMulOperands& operands)
      : loop_(operands, operands.constant_b.has_value()), batch_count_(multiply_dims(loop_.batch_shape)) {
    const Tensor& b = operands.b;
    const std::size_t depth_axis = b.rank() - 2;
    gemm_ = kernels::Gemm<T>(b.shape()[depth_axis], b.shape().back());
    b_row_stride_ = b.strides()[depth_axis];
    b_column_stride_ = b.strides().back();
    packed_element_count_ = gemm_.packed_element_count();
    const Index matrix_bytes = packed_element_count_ * Index{sizeof(T)};
    is_batch_parallel_ =
        batch_count_ >= 2 * planner.threads().size() || gemm_.estimate_cycles(loop_.row_count) < 30'000;
    if (!operands.constant_b) {
      scratch_ =
          is_batch_parallel_ && batch_count_ > 1 ? planner.worker_scratch(matrix_bytes) : planner.scratch(matrix_bytes);
      return;
    }
    const Index matrix_count = multiply_dims(b.shape(), 0, depth_axis);
    const PackingKey key = make_gemm_packing_key(planner, operands);
    packed_ = get_packed_buffer(planner, key, multiply_checked(matrix_count, matrix_bytes), [&](void* packed) {
      const Tensor contents = planner.contents(*operands.constant_b);
      for (Index i = 0; i < matrix_count; ++i) {
        const T* matrix =
            reinterpret_cast<T*>(contents.raw_data()) + get_element_offset(i, b.shape(), b.strides(), depth_axis);
        gemm_.pack(static_cast<T*>(packed) + i * packed_element_count_, matrix, b_row_stride_, b_column_stride_,
                   planner.threads());
      }
    });
  }

  void operator()(const Frame& frame, const void* a, const void* b, const void* addend, void* c) const {
    const auto multiply = [&](Index begin, Index end, int worker) {
      for (Index i = begin; i < end; ++i) {
        const kernels::GemmArguments<T> arguments = make_gemm_arguments(i, a, addend, c);
        const T* packed = get_packed_b(frame, static_cast<const T*>(b), i, worker);
        is_batch_parallel_ ? gemm_.multiply(arguments, packed) : gemm_.multiply(arguments, packed, frame.threads());
      }
    };
    frame.threads().parallel_for(batch_count_, is_batch_parallel_ ? gemm_.estimate_cycles(loop_.row_count) : 0,
                                 multiply);
  }

 private:
  kernels::GemmArguments<T> make_gemm_arguments(Index i, const void* a, const void* addend, void* c) const {
    const T* residual = static_cast<const T*>(addend);
    if (residual != nullptr) residual += loop_.get_offset(MatMulLoop::addend, i);
    return {.a = static_cast<const T*>(a) + loop_.get_offset(MatMulLoop::a, i),
            .a_stride = loop_.row_strides[MatMulLoop::a],
            .row_count = loop_.row_count,
            .segment_length = gemm_.depth(),
            .c = static_cast<T*>(c) + loop_.get_offset(MatMulLoop::c, i),
            .c_stride = loop_.row_strides[MatMulLoop::c],
            .epilogue = {.residual = residual, .residual_stride = loop_.row_strides[MatMulLoop::addend]}};
  }

  const T* get_packed_b(const Frame& frame, const T* b, Index i, int worker) const {
    const Index offset = loop_.get_offset(MatMulLoop::b, i);
    if (packed_) return packed_->data<T>() + offset * packed_element_count_;
    T* packed = frame.scratch<T>(scratch_, worker);
    if (is_batch_parallel_) {
      gemm_.pack(packed, b + offset, b_row_stride_, b_column_stride_, 0, gemm_.panel_count());
    } else {
      gemm_.pack(packed, b + offset, b_row_stride_, b_column_stride_, frame.threads());
    }
    return packed;
  }

  MatMulLoop loop_;
  Index batch_count_;
  kernels::Gemm<T> gemm_;
  Index b_row_stride_ = 0;
  Index b_column_stride_ = 0;
  Index packed_element_count_ = 0;
  /// True if each thread multiplies whole matrices, and false if the threads split each product.
  bool is_batch_parallel_ = false;
  Scratch scratch_;
  std::shared_ptr<const Buffer> packed_;
};

/// The MatMulPlanFunction for float, double or a 64-bit integer. `operands.c` must not be empty.
template <class T>
MatMulKernel plan_batched_matmul(Planner& planner, const MatMulOperands& operands) {
  return BatchedMatMul<std::conditional_t<std::integral<T>, std::uint64_t, T>>(planner, operands);
}

}  // namespace onnxhl::ops::detail
