#pragma once

// The stages that the normalisation operators share. They work on any axes, in the input's memory order.

#include "onnxhl/kernels/cast/convert.hpp"
#include "onnxhl/kernels/elementwise/vector_loop.hpp"
#include "onnxhl/ops/arithmetic.hpp"
#include "onnxhl/ops/detail/reduce/reduce_stages.hpp"

namespace onnxhl::ops::detail {

/// The elementwise operation x * scale + bias.
struct Affine {};

/// Returns the ElementwiseKernel that applies Affine with `loop` to operands of these layouts.
[[gnu::noinline]] inline kernels::ElementwiseKernel make_affine_kernel(
    const Tensor& output, const Tensor& x, const Tensor& scale, const Tensor& bias, kernels::ElementwiseLoop loop,
    const kernels::OperandConversions& conversions = {}) {
  const Tensor* layouts[] = {&x, &scale, &bias};
  return {output, layouts, loop, 3, conversions};
}

[[gnu::noinline]] inline void run_affine(const kernels::ElementwiseKernel& kernel, const Frame& frame, const void* x,
                                         const void* scale, const void* bias) {
  const void* operands[] = {x, scale, bias};
  kernel(frame.output(0).raw_data(), operands, nullptr, frame.threads());
}

/// The bias operand of an Affine without a bias. Its bits are zero in every floating-point type.
inline constexpr double zero_bias = 0;
inline Tensor make_zero_bias_layout(DType dtype) { return {dtype, {}, nullptr}; }

/// Returns the loop that converts from the floating-point dtype `other` to T, or from T if `to_other` is true. It is
/// null if `other` is T.
template <class T>
[[gnu::noinline]] kernels::ElementwiseLoop select_float_conversion(DType other, bool to_other) {
  return dispatch<types::floats>(other, [=]<class Other>() -> kernels::ElementwiseLoop {
    if constexpr (std::same_as<Other, T>) {
      return nullptr;
    } else {
      return to_other ? kernels::convert<Other, T> : kernels::convert<T, Other>;
    }
  });
}

/// Copies the row-major floating-point `tensor` to `values`, or `values` to `tensor` if `to_tensor` is true.
template <class T>
[[gnu::noinline]] void transfer_floats(T* values, const Tensor& tensor, bool to_tensor) {
  void* destination = to_tensor ? static_cast<void*>(tensor.raw_data()) : values;
  const void* source = to_tensor ? static_cast<void*>(values) : tensor.raw_data();
  if (const kernels::ElementwiseLoop loop = select_float_conversion<T>(tensor.dtype(), to_tensor)) {
    loop(destination, &source, tensor.size(), nullptr);
  } else {
    std::copy_n(static_cast<const T*>(source), tensor.size(), static_cast<T*>(destination));
  }
}

/// Writes x - mean to output 0, which has the layout of input 0, and leaves the means and variances in scratch memory.
/// Subtracting the mean first keeps the variance accurate when the mean is large.
class MeanVarianceKernel {
 public:
  struct Loops {
    kernels::Reducer sum;
    kernels::Reducer sum_of_squares;
    kernels::ElementwiseLoop subtract;
    FinalizeFunction divide;
  };

  template <class T>
  [[gnu::noinline]] static Loops make_loops() {
    return {kernels::make_reducer<kernels::ReduceKind::sum, T>(),
            kernels::make_reducer<kernels::ReduceKind::sum_of_squares, T>(), kernels::choose_simd_loop<Sub, T, 0, 1>(),
            divide_values<T>};
  }

  /// `reduced` is the result of make_reduced_layout for `input`, which must not be empty.
  [[gnu::noinline]] MeanVarianceKernel(Planner& planner, const Tensor& input, const Tensor& reduced, const Loops& loops)
      : sum_(planner, input, reduced, loops.sum),
        sum_of_squares_(planner, input, reduced, loops.sum_of_squares),
        subtract_(input, std::array{&input, &reduced}, loops.subtract, 2),
        divide_(loops.divide),
        group_count_(reduced.size()),
        means_(planner.scratch(reduced.bytes())),
        variances_(planner.scratch(reduced.bytes())) {}

  [[gnu::noinline]] void operator()(const Frame& frame) const {
    const Index group_size = frame.input(0).size() / group_count_;
    const void* operands[] = {frame.input(0).raw_data(), means<std::byte>(frame)};
    sum_(frame, means<std::byte>(frame), operands[0]);
    divide_(means<std::byte>(frame), group_count_, static_cast<double>(group_size));
    const LegacyBroadcast options;
    subtract_(frame.output(0).raw_data(), operands, &options, frame.threads());
    sum_of_squares_(frame, variances<std::byte>(frame), frame.output(0).raw_data());
    divide_(variances<std::byte>(frame), group_count_, static_cast<double>(group_size));
  }

  Index count() const { return group_count_; }
  template <class T>
  T* means(const Frame& frame) const {
    return frame.scratch<T>(means_);
  }
  template <class T>
  T* variances(const Frame& frame) const {
    return frame.scratch<T>(variances_);
  }

 private:
  PlannedReduction sum_;
  PlannedReduction sum_of_squares_;
  kernels::ElementwiseKernel subtract_;
  FinalizeFunction divide_;
  Index group_count_;
  Scratch means_;
  Scratch variances_;
};

}  // namespace onnxhl::ops::detail

#define ONNXHL_SIMD_BODY "onnxhl/ops/detail/reduce/normalization.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
