#pragma once

#include <algorithm>

#include "onnxhl/kernels/reduce/softmax.hpp"
#include "onnxhl/ops/arg_extreme.hpp"

namespace onnxhl::ops {

/// The base of Softmax, LogSoftmax and Hardmax, with their attributes and planning.
struct SoftmaxBase {
  Index axis = -1;
  /// If true, as before opset 13, the axes from `axis` on are flattened into one.
  bool flattens = false;

  void read(NodeReader& node) {
    flattens = node.opset() < 13;
    axis = node.integer("axis", flattens ? 1 : -1);
  }

 protected:
  /// Chooses the input's layout, and declares the output with the same layout.
  [[gnu::noinline]] detail::AxisSplit plan_layout(Planner& planner) const {
    const Shape& shape = planner.shape(0);
    const bool is_past_end = flattens && std::cmp_equal(axis, shape.size());
    const std::size_t axis_index = is_past_end ? shape.size() : normalize_axis(axis, shape.size());
    planner.set_flop_count(5 * static_cast<double>(planner.size(0)));
    if (is_past_end || (flattens && multiply_dims(shape, axis_index + 1) != 1)) {
      planner.output(0, shape);
      return {.outer = multiply_dims(shape, 0, axis_index), .length = multiply_dims(shape, axis_index)};
    }
    const Tensor& input = planner.require_packed_input(0);
    detail::declare_output_like(planner, 0, input);
    return detail::split_at_axis(input, axis_index);
  }

  template <class T>
  [[gnu::noinline]] Kernel plan_softmax(Planner& planner, bool logarithm) const {
    const detail::AxisSplit split = plan_layout(planner);
    planner.allow_in_place(0, 0);
    return [split, logarithm](const Frame& frame) {
      kernels::compute_softmax(frame.out<T>(), frame.in<T>(0), split.outer, split.length, split.inner, logarithm,
                               frame.threads());
    };
  }
};

struct Softmax : SoftmaxBase {
  static constexpr Signature signature = detail::make_unary_signature("Softmax", types::floats);
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_softmax<T>(planner, false);
  }
};

struct LogSoftmax : SoftmaxBase {
  static constexpr Signature signature = detail::make_unary_signature("LogSoftmax", types::floats);
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_softmax<T>(planner, true);
  }
};

struct Hardmax : SoftmaxBase {
  static constexpr Signature signature = detail::make_unary_signature("Hardmax", types::floats);

  template <class T>
  Kernel plan(Planner& planner) const {
    const detail::AxisSplit split = plan_layout(planner);
    if (planner.size(0) == 0) return {};
    const Tensor input(dtype_of<T>, {split.outer, split.length, split.inner}, nullptr);
    const Tensor reduced = detail::make_reduced_layout(input, {1});
    return
        [search =
             detail::ExtremeSearch(planner, input, reduced, split,
                                   kernels::make_reducer<kernels::ReduceKind::maximum, T>(), detail::find_extremes<T>),
         index_scratch = planner.scratch(reduced.size() * get_element_bytes(DType::int64)), split](const Frame& frame) {
          auto* max_index = frame.scratch<Index>(index_scratch);
          search(frame, max_index, false);
          T* block = frame.out<T>();
          std::fill_n(block, frame.output(0).size(), T{0});
          for (Index k = 0; k < split.outer; ++k, block += split.length * split.inner) {
            for (Index i = 0; i < split.inner; ++i) block[*max_index++ * split.inner + i] = 1;
          }
        };
  }
};

template <class Op>
struct SoftmaxFunction {
  template <detail::OperandOf<Op> X>
  Array<element_t<X>> operator()(const X& x, Index axis = -1, const ThreadPool& threads = {}) const {
    return evaluate<element_t<X>>(Op{{.axis = axis}}, threads, x);
  }
};

template <class Op>
struct SoftmaxIntoFunction {
  template <detail::OperandOf<Op> X, WritableTensor<element_t<X>> Out>
  void operator()(Out&& out, const X& x, Index axis = -1, const ThreadPool& threads = {}) const {
    evaluate_into<element_t<X>>(out, Op{{.axis = axis}}, threads, x);
  }
};

/// Computes e^x divided by its sum along `axis`.
inline constexpr SoftmaxFunction<Softmax> softmax;
inline constexpr SoftmaxIntoFunction<Softmax> softmax_into;
/// Computes the logarithm of softmax.
inline constexpr SoftmaxFunction<LogSoftmax> log_softmax;
inline constexpr SoftmaxIntoFunction<LogSoftmax> log_softmax_into;
/// Returns 1 at the first maximum along `axis`, and 0 elsewhere.
inline constexpr SoftmaxFunction<Hardmax> hardmax;
inline constexpr SoftmaxIntoFunction<Hardmax> hardmax_into;

}  // namespace onnxhl::ops
