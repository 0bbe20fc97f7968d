#pragma once

#include "onnxhl/ops/detail/elementwise/elementwise_op.hpp"
#include "onnxhl/ops/detail/reduce/integer_mean.hpp"
#include "onnxhl/ops/detail/reduce/reduce_stages.hpp"

namespace onnxhl::ops {

struct ReduceOptions {
  bool keep_dims = true;
  /// If true, an empty list of axes reduces no axis. Otherwise it reduces all axes.
  bool noop_with_empty_axes = false;
};

/// The base of the Reduce operators, with their attributes and planning.
struct Reduction {
  static constexpr DTypeSet summable = types::floats | types::indices | DType::uint32 | DType::uint64;
  static constexpr DTypeSet ordered = summable | DType::int8 | DType::uint8 | DType::boolean;
  static constexpr Signature make_signature(std::string_view name, DTypeSet permitted = summable) {
    return {.name = name, .types = permitted, .inputs = {1, 2}};
  }
  template <class T>
  using Compute = std::conditional_t<dtype_of<T> == DType::uint32, std::uint64_t,
                                     std::conditional_t<std::same_as<T, bool>, std::uint8_t, arithmetic_t<T>>>;
  /// The compute type of reductions with a real-valued result. Integers use double, so that no sum wraps around, and
  /// the result is truncated.
  template <class T>
  using RealCompute = std::conditional_t<std::integral<T>, double, arithmetic_t<T>>;

  ReduceOptions options = {};
  /// Before opset 18, or 13 for ReduceSum, the axes are an attribute.
  Dims fixed_axes = {};

  [[gnu::cold, gnu::noinline]] void read(NodeReader& node) {
    options = {.keep_dims = node.flag("keepdims", options.keep_dims),
               .noop_with_empty_axes = node.flag("noop_with_empty_axes")};
    fixed_axes = node.integers("axes");
    require(fixed_axes.empty() || node.input_count() == 1,
            "axes is both an attribute ({}) and an input, but must be only one of them", fixed_axes);
  }

 protected:
  [[gnu::noinline]] Dims resolve_axes(Planner& planner) const {
    const Dims axes = planner.has_input(1) ? planner.integers(1) : fixed_axes;
    return axes.empty() && !options.noop_with_empty_axes ? make_all_axes(planner.rank(0)) : axes;
  }

  [[gnu::noinline]] Kernel plan_fold(Planner& planner, kernels::Reducer (*reducer)(),
                                     detail::FinalizeFunction finish = nullptr) const {
    return detail::plan_reduction(planner, resolve_axes(planner), options.keep_dims,
                                  {.reducer = reducer(), .finish = finish});
  }
};

struct ReduceSum : Reduction {
  static constexpr Signature signature = make_signature("ReduceSum");
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_fold(planner, kernels::make_reducer<kernels::ReduceKind::sum, T>);
  }
};

struct ReduceMean : Reduction {
  static constexpr Signature signature = make_signature("ReduceMean");
  template <class T>
  using Compute = std::conditional_t<ElementOf<T, types::signed_integers>, std::int64_t, Reduction::Compute<T>>;

  template <class T>
  Kernel plan(Planner& planner) const {
    if constexpr (std::integral<T>) {
      return detail::plan_integer_mean<T>(planner, resolve_axes(planner), options.keep_dims);
    } else {
      return detail::plan_reduction(planner, resolve_axes(planner), options.keep_dims, detail::make_mean_stages<T>());
    }
  }
};

struct ReduceProd : Reduction {
  static constexpr Signature signature = make_signature("ReduceProd");
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_fold(planner, kernels::make_reducer<kernels::ReduceKind::product, T>);
  }
};

struct ReduceMin : Reduction {
  static constexpr Signature signature = make_signature("ReduceMin", ordered);
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_fold(planner, kernels::make_reducer<kernels::ReduceKind::minimum, T>);
  }
};

struct ReduceMax : Reduction {
  static constexpr Signature signature = make_signature("ReduceMax", ordered);
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_fold(planner, kernels::make_reducer<kernels::ReduceKind::maximum, T>);
  }
};

struct ReduceL1 : Reduction {
  static constexpr Signature signature = make_signature("ReduceL1");
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_fold(planner, kernels::make_reducer<kernels::ReduceKind::sum_of_magnitudes, T>);
  }
};

struct ReduceL2 : Reduction {
  static constexpr Signature signature = make_signature("ReduceL2");
  template <class T>
  using Compute = RealCompute<T>;

  template <class T>
  Kernel plan(Planner& planner) const {
    return detail::plan_reduction(planner, resolve_axes(planner), options.keep_dims, detail::make_l2_norm_stages<T>());
  }
};

struct ReduceSumSquare : Reduction {
  static constexpr Signature signature = make_signature("ReduceSumSquare");
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_fold(planner, kernels::make_reducer<kernels::ReduceKind::sum_of_squares, T>);
  }
};

struct ReduceLogSum : Reduction {
  static constexpr Signature signature = make_signature("ReduceLogSum");
  template <class T>
  using Compute = RealCompute<T>;

  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_fold(planner, kernels::make_reducer<kernels::ReduceKind::sum, T>,
                     detail::apply_to_values<T, detail::finalize_log>);
  }
};

template <class Op>
struct ReduceFunction {
  template <detail::OperandOf<Op> X>
  Array<element_t<X>> operator()(const X& x, const Ints& axes = {}, ReduceOptions options = {},
                                 const ThreadPool& threads = {}) const {
    return evaluate<element_t<X>>(Op{{.options = options, .fixed_axes = axes}}, threads, x);
  }
};

template <class Op>
struct ReduceIntoFunction {
  template <detail::OperandOf<Op> X, WritableTensor<element_t<X>> Out>
  void operator()(Out&& out, const X& x, const Ints& axes = {}, ReduceOptions options = {},
                  const ThreadPool& threads = {}) const {
    evaluate_into<element_t<X>>(out, Op{{.options = options, .fixed_axes = axes}}, threads, x);
  }
};

/// Computes the sum over `axes`.
inline constexpr ReduceFunction<ReduceSum> reduce_sum;
inline constexpr ReduceIntoFunction<ReduceSum> reduce_sum_into;
/// Computes the mean over `axes`. An integer mean is rounded towards zero.
inline constexpr ReduceFunction<ReduceMean> reduce_mean;
inline constexpr ReduceIntoFunction<ReduceMean> reduce_mean_into;
/// Computes the product over `axes`.
inline constexpr ReduceFunction<ReduceProd> reduce_prod;
inline constexpr ReduceIntoFunction<ReduceProd> reduce_prod_into;
/// Computes the minimum over `axes`. NaN propagates.
inline constexpr ReduceFunction<ReduceMin> reduce_min;
inline constexpr ReduceIntoFunction<ReduceMin> reduce_min_into;
/// Computes the maximum over `axes`. NaN propagates.
inline constexpr ReduceFunction<ReduceMax> reduce_max;
inline constexpr ReduceIntoFunction<ReduceMax> reduce_max_into;
/// Computes the sum of absolute values over `axes`.
inline constexpr ReduceFunction<ReduceL1> reduce_l1;
inline constexpr ReduceIntoFunction<ReduceL1> reduce_l1_into;
/// Computes the Euclidean norm over `axes`.
inline constexpr ReduceFunction<ReduceL2> reduce_l2;
inline constexpr ReduceIntoFunction<ReduceL2> reduce_l2_into;
/// Computes the sum of squares over `axes`.
inline constexpr ReduceFunction<ReduceSumSquare> reduce_sum_square;
inline constexpr ReduceIntoFunction<ReduceSumSquare> reduce_sum_square_into;
/// Computes the logarithm of the sum over `axes`.
inline constexpr ReduceFunction<ReduceLogSum> reduce_log_sum;
inline constexpr ReduceIntoFunction<ReduceLogSum> reduce_log_sum_into;

}  // namespace onnxhl::ops
