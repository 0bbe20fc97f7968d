#pragma once

#include <cmath>
#include <limits>

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/matmul/batched_matmul.hpp"
#include "onnxhl/ops/detail/matmul/matmul_shapes.hpp"
#include "onnxhl/simd/primitives/transform.hpp"

namespace onnxhl::ops {

struct GemmOptions {
  float alpha = 1;
  float beta = 1;
  bool transpose_a = false;
  bool transpose_b = false;
};

namespace detail {

/// The input positions of Gemm. MatMul has the first two.
struct GemmInput {
  static constexpr std::size_t a = 0;
  static constexpr std::size_t b = 1;
  static constexpr std::size_t c = 2;
};

inline constexpr DTypeSet matmul_types = types::floats | types::indices | DType::uint32 | DType::uint64;

/// Returns alpha x + beta y. An integer result is exact if `alpha` and `beta` are integers, and otherwise is truncated
/// and saturated.
template <class T>
T compute_weighted_sum(float alpha, T x, float beta, T y) {
  if constexpr (std::integral<T>) {
    const auto is_integer = [](float factor) { return std::abs(factor) < 0x1p62F && std::trunc(factor) == factor; };
    const auto multiply_wrapping = [](float factor, T value) {
      return static_cast<std::uint64_t>(static_cast<Index>(factor)) * static_cast<std::uint64_t>(value);
    };
    if (is_integer(alpha) && is_integer(beta))
      return static_cast<T>(multiply_wrapping(alpha, x) + multiply_wrapping(beta, y));
    const long double sum = alpha * static_cast<long double>(x) + beta * static_cast<long double>(y);
    if (sum >= static_cast<long double>(std::numeric_limits<T>::max())) return std::numeric_limits<T>::max();
    return sum > std::numeric_limits<T>::min() ? static_cast<T>(sum) : std::numeric_limits<T>::min();
  } else {
    return alpha * x + beta * y;
  }
}

/// An ElementwiseLoop over compute_weighted_sum. `parameters` points to GemmOptions.
template <class T>
void compute_weighted_sums(void* output, const void* const* inputs, Index count, const void* parameters) {
  const auto options = *static_cast<const GemmOptions*>(parameters);
  const auto* x = static_cast<const T*>(inputs[0]);
  const auto* y = static_cast<const T*>(inputs[1]);
  simd::transform<std::same_as<T, float>>(
      static_cast<T*>(output), count, [&](T a, T b) { return compute_weighted_sum(options.alpha, a, options.beta, b); },
      x, y);
}

/// Plans alpha A B + beta C for inputs A, B and an optional C, which broadcasts with the product.
class MatMulPlanner {
 public:
  template <class T>
  static Kernel plan(Planner& planner, const GemmOptions& options) {
    return MatMulPlanner(planner, options, plan_batched_matmul<T>, compute_weighted_sums<T>).plan();
  }

 private:
  MatMulPlanner(Planner& planner, const GemmOptions& options, MatMulPlanFunction multiply, kernels::ElementwiseLoop add)
      : planner_(&planner), options_(options), multiply_(multiply), add_(add) {}

  static Tensor transpose_if(bool transpose, const Tensor& matrix) {
    return transpose ? matrix.as_strided(permute_dims(matrix.shape(), {1, 0}), permute_dims(matrix.strides(), {1, 0}))
                     : matrix;
  }

  Tensor require_lhs_layout() const {
    if (!options_.transpose_a) return require_contiguous_rows(*planner_, GemmInput::a);
    return transpose_if(true, planner_->require_input_layout(GemmInput::a, {1, 0},
                                                             [](const Strides& strides) { return strides[0] == 1; }));
  }

  [[gnu::noinline]] Kernel plan() const {
    Planner& planner = *planner_;
    planner.require_same_dtype(GemmInput::b, GemmInput::a);
    planner.require_same_dtype(GemmInput::c, GemmInput::a);
    MatMulOperands operands{.a = require_lhs_layout(),
                            .b = transpose_if(options_.transpose_b, get_rhs_layout(planner, GemmInput::b))};
    const MatMulShapes shapes(operands.a.shape(), operands.b.shape());
    operands.a = shapes.view_lhs(operands.a);
    operands.b = shapes.view_rhs(operands.b);
    if (planner.is_constant(GemmInput::b)) operands.constant_b = 1;
    const Shape shape =
        planner.has_input(GemmInput::c) ? broadcast_shapes(shapes.result, planner.shape(GemmInput::c)) : shapes.result;
    const Tensor& output = declare_contiguous_rows_output(planner, 0, shape);
    if (output.size() == 0) return {};
    planner.set_flop_count(shapes.count_flops());

    const bool has_addend = planner.has_input(GemmInput::c) && options_.beta != 0;
    if (has_addend) {
      const Tensor& addend = require_contiguous_rows(planner, GemmInput::c);
      const Strides strides = broadcast_strides(addend.shape(), addend.strides(), shape);
      if (options_.alpha != 1 || options_.beta != 1 || shape != shapes.result || !has_contiguous_rows(shape, strides)) {
        return plan_in_two_passes(operands, shapes, output, &addend);
      }
      operands.addend = shapes.view_result(addend.as_strided(shape, strides));
    } else if (options_.alpha != 1) {
      return plan_in_two_passes(operands, shapes, output, nullptr);
    }
    operands.c = shapes.view_result(output);
    return [multiply = multiply_(planner, operands), has_addend](const Frame& frame) {
      multiply(frame, frame.input(GemmInput::a).raw_data(), frame.input(GemmInput::b).raw_data(),
               has_addend ? frame.input(GemmInput::c).raw_data() : nullptr, frame.output(0).raw_data());
    };
  }

  /// Handles the cases that the GEMM epilogue cannot: `alpha` or `beta` other than 1, and an `addend` that enlarges the
  /// product or is broadcast along its rows.
  Kernel plan_in_two_passes(MatMulOperands& operands, const MatMulShapes& shapes, const Tensor& output,
                            const Tensor* addend) const {
    static constexpr std::uint64_t zero = 0;
    const Tensor sums(output.dtype(), shapes.result, nullptr);
    const Tensor zero_layout(output.dtype(), {}, nullptr);
    const Tensor* terms[] = {&sums, addend != nullptr ? addend : &zero_layout};
    operands.c = shapes.view_result(sums);
    return [scratch = planner_->scratch(sums.bytes()), multiply = multiply_(*planner_, operands),
            add = kernels::ElementwiseKernel(output, terms, add_, 8), options = options_,
            has_addend = addend != nullptr](const Frame& frame) {
      auto* product = frame.scratch<std::byte>(scratch);
      multiply(frame, frame.input(GemmInput::a).raw_data(), frame.input(GemmInput::b).raw_data(), nullptr, product);
      const void* data[] = {product,
                            has_addend ? static_cast<const void*>(frame.input(GemmInput::c).raw_data()) : &zero};
      add(frame.output(0).raw_data(), data, &options, frame.threads());
    };
  }

  Planner* planner_;
  GemmOptions options_;
  MatMulPlanFunction multiply_;
  kernels::ElementwiseLoop add_;
};

}  // namespace detail

struct MatMul {
  static constexpr Signature signature{.name = "MatMul", .types = detail::matmul_types, .inputs = {2}};
  template <class T>
  using Compute = detail::matmul_compute_t<T>;

  template <class T>
  Kernel plan(Planner& planner) const {
    return detail::MatMulPlanner::plan<T>(planner, {});
  }
};

struct Gemm {
  static constexpr Signature signature{.name = "Gemm", .types = detail::matmul_types, .inputs = {2, 3}};
  template <class T>
  using Compute = detail::matmul_compute_t<T>;
  GemmOptions options = {};

  void read(NodeReader& node) {
    options = {node.real("alpha", options.alpha), node.real("beta", options.beta), node.flag("transA"),
               node.flag("transB")};
    if (node.opset() < 7) node.ignore("broadcast");
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    check_shapes(planner);
    return detail::MatMulPlanner::plan<T>(planner, options);
  }

 private:
  [[gnu::noinline]] void check_shapes(const Planner& planner) const {
    const Shape& a = planner.shape(detail::GemmInput::a);
    const Shape& b = planner.shape(detail::GemmInput::b);
    require(a.size() == 2 && b.size() == 2, "A and B must be matrices, but have the shapes {} and {}", a, b);
    if (!planner.has_input(detail::GemmInput::c)) return;
    // Unlike the operands of Add, C cannot enlarge the result.
    const Shape result{a[options.transpose_a ? 1 : 0], b[options.transpose_b ? 0 : 1]};
    broadcast_strides(planner.shape(detail::GemmInput::c), make_contiguous_strides(planner.shape(detail::GemmInput::c)),
                      result);
  }
};

/// Computes NumPy's matmul: leading axes broadcast, and a vector counts as one row on the left or one column on the
/// right.
template <TensorOf<MatMul::signature.types> A, TensorLike<A> B>
Array<element_t<A>> matmul(const A& a, const B& b, const ThreadPool& threads = {}) {
  return evaluate<element_t<A>>(MatMul{}, threads, a, b);
}

template <TensorOf<MatMul::signature.types> A, WritableTensor<element_t<A>> Out, TensorLike<A> B>
void matmul_into(Out&& out, const A& a, const B& b, const ThreadPool& threads = {}) {
  evaluate_into<element_t<A>>(out, MatMul{}, threads, a, b);
}

/// Computes alpha a b + beta c for the matrices `a` and `b`. `c` is broadcast to the shape of their product.
template <TensorOf<Gemm::signature.types> A, TensorLike<A> B, OptionalTensorLike<A> C = Omitted>
Array<element_t<A>> gemm(const A& a, const B& b, const C& c = {}, const GemmOptions& options = {},
                         const ThreadPool& threads = {}) {
  return evaluate<element_t<A>>(Gemm{options}, threads, a, b, c);
}

template <TensorOf<Gemm::signature.types> A, WritableTensor<element_t<A>> Out, TensorLike<A> B,
          OptionalTensorLike<A> C = Omitted>
void gemm_into(Out&& out, const A& a, const B& b, const C& c = {}, const GemmOptions& options = {},
               const ThreadPool& threads = {}) {
  evaluate_into<element_t<A>>(out, Gemm{options}, threads, a, b, c);
}

}  // namespace onnxhl::ops
