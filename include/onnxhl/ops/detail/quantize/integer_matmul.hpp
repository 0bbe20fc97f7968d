#pragma once

// The matrix multiplication of MatMulInteger and QLinearMatMul.

#include "onnxhl/ops/detail/matmul/batched_matmul.hpp"
#include "onnxhl/ops/detail/matmul/matmul_shapes.hpp"
#include "onnxhl/ops/detail/quantize/integer_gemm_input.hpp"
#include "onnxhl/ops/detail/quantize/quantized_operand.hpp"

namespace onnxhl::ops::detail {

/// Writes the row-major product (A - a_zero_point) (B - b_zero_point) to `sums`.
using CenteredMatMul = Function<void(const Frame&, void* sums)>;

/// Computes (A - a_zero_point) (B - b_zero_point) for 8-bit integers, and optionally requantises the sums.
class IntegerMatMul {
 public:
  /// `b` is a view of the row-major contents of the right operand. The product must not be empty.
  [[gnu::noinline]] IntegerMatMul(Planner& planner, const QuantizedInputs& inputs, const MatMulShapes& shapes,
                                  const Tensor& b)
      : inputs_(inputs),
        gemm_(1, shapes.depth, b.shape().back()),
        a_(planner.dtype(inputs.x), planner.shape(inputs.x), nullptr),
        gemm_input_(planner, a_.dtype(), gemm_, 1, a_.size()),
        loop_({.a = shapes.view_lhs(a_), .b = b, .c = shapes.view_result(Tensor(DType::int32, shapes.result, nullptr))},
              true),
        depth_(shapes.depth) {
    Dims order = make_all_axes(b.rank());
    std::swap(order.back(), order[order.size() - 2]);
    const Tensor column_major(DType::int16, b.shape(), make_contiguous_strides(b.shape(), order), nullptr);
    weights_ = plan_weight_packing(planner, inputs, gemm_, depth_ > 0 ? multiply_dims(b.shape(), 0, b.rank() - 2) : 1,
                                   column_major, 1, b);
    if (!planner.has_input(inputs.x_zero_point)) return;
    const Tensor zero_points = get_parameter_layout(planner, inputs.x_zero_point, a_.shape(), 2);
    require(zero_points.size() == 1 || zero_points.shape().back() == 1,
            "a_zero_point has the shape {}, but its last extent must be 1, because it cannot vary along a row",
            zero_points.shape());
    if (zero_points.size() > 1 && depth_ > 0)
      zero_point_strides_ = broadcast_strides(zero_points.shape(), zero_points.strides(), a_.shape());
  }

  /// Writes the row-major result to `output`. `output.stride` is ignored.
  [[gnu::noinline]] void operator()(const Frame& frame, kernels::IntegerGemmOutput output) const {
    constexpr Index block_row_count = kernels::AccumulatorBlock::row_count;
    const auto* zero_points = static_cast<const std::uint8_t*>(get_optional_input(frame, inputs_.x_zero_point));
    const std::uint8_t unsigned_zero_point = gemm_input_.read_zero_point(depth_ > 0 ? zero_points : nullptr);
    const std::uint8_t* a = gemm_input_.prepare(frame, frame.input(inputs_.x).raw_data(), unsigned_zero_point);
    const auto* packed = static_cast<const std::int32_t*>(weights_.get(frame));
    const Index block_count = divide_up(loop_.row_count, block_row_count);
    output.stride = loop_.row_strides[Loop::c];
    const auto multiply = [&](Index block, Index first, Index last) {
      const Index matrix = block / block_count;
      const Index row = block % block_count * block_row_count;
      const Index segment_offset = 0;
      Index offsets[block_row_count];
      std::int32_t row_zero_points[block_row_count];
      const kernels::IntegerRows rows{.data = a,
                                      .offsets = offsets,
                                      .count = std::min(block_row_count, loop_.row_count - row),
                                      .segment_offsets = &segment_offset,
                                      .unsigned_zero_point = unsigned_zero_point,
                                      .row_zero_points = zero_point_strides_.empty() ? nullptr : row_zero_points};
      for (Index r = 0, matrix_offset = loop_.get_offset(Loop::a, matrix); r < rows.count; ++r) {
        const Index row_offset = depth_ > 0 ? matrix_offset + (row + r) * loop_.row_strides[Loop::a] : 0;
        offsets[r] = row_offset * gemm_.element_bytes();
        if (rows.row_zero_points == nullptr) continue;
        row_zero_points[r] =
            gemm_input_.read_zero_point(zero_points +
                                        get_element_offset(row_offset, a_.shape(), zero_point_strides_, a_.rank())) -
            unsigned_zero_point;
      }
      kernels::IntegerGemmOutput matrix_output = output;
      matrix_output.data += loop_.get_offset(Loop::c, matrix) * get_element_bytes(output.dtype);
      const Index b_index = depth_ > 0 ? loop_.get_offset(Loop::b, matrix) : 0;
      gemm_.multiply(rows, packed + b_index * gemm_.packed_element_count(), first, last, matrix_output, row);
    };
    gemm_.parallel_for_blocks(frame.threads(), multiply_dims(loop_.batch_shape) * block_count,
                              std::min(block_row_count, loop_.row_count), 1, multiply);
  }

 private:
  using Loop = MatMulLoop;

  QuantizedInputs inputs_;
  kernels::IntegerGemm gemm_;
  Tensor a_;
  IntegerGemmInput gemm_input_;
  Loop loop_;
  Index depth_;
  PreparedWeights weights_;
  /// The strides are empty if all rows share one zero point.
  Strides zero_point_strides_;
};

/// Plans the product of 8-bit integer operands, accumulated in int32.
[[gnu::noinline]] inline CenteredMatMul plan_integer_matmul(Planner& planner, const QuantizedInputs& inputs,
                                                            const MatMulShapes& shapes) {
  const Tensor b = shapes.view_rhs(Tensor(planner.dtype(inputs.w), planner.shape(inputs.w), nullptr));
  return [multiply = IntegerMatMul(planner, inputs, shapes, b)](const Frame& frame, void* sums) {
    multiply(frame, {.data = static_cast<std::byte*>(sums)});
  };
}

/// Plans the product of 8-bit integer or float8 operands, accumulated in float32.
[[gnu::noinline]] inline CenteredMatMul plan_float8_matmul(Planner& planner, const QuantizedInputs& inputs,
                                                           const MatMulShapes& shapes) {
  const auto select_loop = [&](std::size_t i) {
    return dispatch<kernels::byte_types | types::float8s>(
        planner.dtype(i), []<class T>() { return &kernels::subtract_zero_points<float, T>; });
  };
  const Tensor a(DType::float32, planner.shape(inputs.x), nullptr);
  const Tensor b(DType::float32, planner.shape(inputs.w), nullptr);
  const Tensor c(DType::float32, shapes.result, nullptr);
  return [center_a = ZeroPointSubtraction(planner, a, planner.strided(inputs.x), inputs.x_zero_point, 2,
                                          select_loop(inputs.x)),
          center_b = ZeroPointSubtraction(planner, b, planner.strided(inputs.w), inputs.w_zero_point, 1,
                                          select_loop(inputs.w)),
          multiply = plan_batched_matmul<float>(
              planner, {.a = shapes.view_lhs(a), .b = shapes.view_rhs(b), .c = shapes.view_result(c)}),
          a_scratch = planner.scratch(a.bytes()), b_scratch = planner.scratch(b.bytes()),
          inputs](const Frame& frame, void* sums) {
    center_a(frame.scratch<float>(a_scratch), frame.input(inputs.x).raw_data(),
             get_optional_input(frame, inputs.x_zero_point), frame.threads());
    center_b(frame.scratch<float>(b_scratch), frame.input(inputs.w).raw_data(),
             get_optional_input(frame, inputs.w_zero_point), frame.threads());
    multiply(frame, frame.scratch<float>(a_scratch), frame.scratch<float>(b_scratch), nullptr, sums);
  };
}

}  // namespace onnxhl::ops::detail
