#pragma once

#include "onnxhl/kernels/reduce/reduce_loops.hpp"
#include "onnxhl/ops/detail/elementwise/typed_functions.hpp"
#include "onnxhl/ops/detail/reduce/reduction.hpp"
#include "onnxhl/simd/primitives/transform.hpp"

namespace onnxhl::ops {

namespace detail {

/// For each column of each block of `split`, writes to `indices` the first row that equals the column's entry in
/// `extremes`, or the last such row if `select_last` is true. NaN counts as the extreme.
template <class T>
void find_extremes(Index* indices, const void* input, const void* extremes, const AxisSplit& split, bool select_last) {
  const auto* block = static_cast<const T*>(input);
  const auto* block_extremes = static_cast<const T*>(extremes);
  const auto [outer, length, inner] = split;
  const auto select_index = [](Index current_index, Index row, T value, T extreme) {
    return current_index ^ ((current_index ^ row) & -(Index{value == extreme} | Index{is_nan(value)}));
  };
  for (Index k = 0; k < outer; ++k, block += length * inner, block_extremes += inner, indices += inner) {
    if (inner == 1 && length > 16) {
      // The extreme of a line is NaN only if the line contains NaN.
      const bool has_nan = is_nan(*block_extremes);
      Index index = select_last ? length - 1 : 0;
      if (!select_last && !has_nan)
        index = simd::skip_blocks<32>(block, length - 1, [extreme = *block_extremes](T x) { return x == extreme; });
      for (Index remaining_count = select_last ? length : length - index;
           remaining_count > 1 && !(has_nan ? is_nan(block[index]) : block[index] == *block_extremes);
           --remaining_count)
        index += select_last ? -1 : 1;
      *indices = index;
      continue;
    }
    if (inner == 1) {
      Index index = 0;
      for (Index step = 0; step < length; ++step) {
        const Index row = select_last ? step : length - 1 - step;
        index = select_index(index, row, block[row], *block_extremes);
      }
      *indices = index;
      continue;
    }
    std::fill_n(indices, inner, 0);
    for (Index step = 0; step < length; ++step) {
      const Index row = select_last ? step : length - 1 - step;
      const T* values = block + row * inner;
      for (Index i = 0; i < inner; ++i) indices[i] = select_index(indices[i], row, values[i], block_extremes[i]);
    }
  }
}

/// Computes the extremes with a vectorised reduction, and then searches for their indices.
class ExtremeSearch {
 public:
  using FindFunction = void (*)(Index* indices, const void* input, const void* extremes, const AxisSplit& split,
                                bool select_last);

  [[gnu::noinline]] ExtremeSearch(Planner& planner, const Tensor& input, const Tensor& reduced_layout,
                                  const AxisSplit& split, const kernels::Reducer& reducer, FindFunction find)
      : reduction_(planner, input, reduced_layout, reducer),
        extremes_(planner.scratch(reduced_layout.bytes())),
        split_(split),
        find_(find) {}

  [[gnu::noinline]] void operator()(const Frame& frame, Index* indices, bool select_last) const {
    const Tensor& input = frame.input(0);
    auto* extremes = frame.scratch<std::byte>(extremes_);
    reduction_(frame, extremes, input.raw_data());
    const Index row_bytes = split_.inner * get_element_bytes(input.dtype());
    frame.threads().parallel_for(split_.outer, split_.length * split_.inner, [&](Index begin, Index end, int) {
      find_(indices + begin * split_.inner, input.raw_data() + begin * split_.length * row_bytes,
            extremes + begin * row_bytes, {end - begin, split_.length, split_.inner}, select_last);
    });
  }

 private:
  PlannedReduction reduction_;
  Scratch extremes_;
  AxisSplit split_;
  FindFunction find_;
};

}  // namespace detail

struct ArgOptions {
  bool keep_dims = true;
  /// If true, the last of equal extremes is selected instead of the first.
  bool select_last_index = false;
};

/// Implements the attributes and the planning that ArgMin and ArgMax share.
struct ArgExtreme {
  template <class T>
  using Compute = detail::common_compute_t<T>;
  Index axis = 0;
  ArgOptions options = {};

  [[gnu::cold, gnu::noinline]] void read(NodeReader& node) {
    axis = node.integer("axis", axis);
    options = {.keep_dims = node.flag("keepdims", options.keep_dims),
               .select_last_index = node.flag("select_last_index", options.select_last_index)};
  }

 protected:
  [[gnu::noinline]] Kernel plan_search(Planner& planner, kernels::Reducer (*make_reducer)(),
                                       detail::ExtremeSearch::FindFunction find) const {
    const Tensor& input = planner.require_packed_input(0);
    const Tensor reduced_layout = detail::make_reduced_layout(input, {axis});
    require(input.size() > 0 || reduced_layout.size() == 0,
            "axis {} of data (shape {}) is empty, but must have at least one element", axis, input.shape());
    detail::declare_reduced_output(planner, reduced_layout, {axis}, options.keep_dims, DType::int64);
    const detail::AxisSplit split = detail::split_at_axis(input, normalize_axis(axis, input.rank()));
    return [search = detail::ExtremeSearch(planner, input, reduced_layout, split, make_reducer(), find),
            select_last = options.select_last_index](const Frame& frame) {
      search(frame, frame.out<Index>(), select_last);
    };
  }
};

struct ArgMin : ArgExtreme {
  static constexpr Signature signature = detail::make_unary_signature("ArgMin", types::numbers);
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_search(planner, kernels::make_reducer<kernels::ReduceKind::minimum, T>, detail::find_extremes<T>);
  }
};

struct ArgMax : ArgExtreme {
  static constexpr Signature signature = detail::make_unary_signature("ArgMax", types::numbers);
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_search(planner, kernels::make_reducer<kernels::ReduceKind::maximum, T>, detail::find_extremes<T>);
  }
};

template <class Op>
struct ArgExtremeFunction {
  template <detail::OperandOf<Op> X>
  Array<Index> operator()(const X& x, Index axis = 0, ArgOptions options = {}, const ThreadPool& threads = {}) const {
    return evaluate<element_t<X>, Index>(Op{{axis, options}}, threads, x);
  }
};

template <class Op>
struct ArgExtremeIntoFunction {
  template <detail::OperandOf<Op> X, WritableTensor<Index> Out>
  void operator()(Out&& out, const X& x, Index axis = 0, ArgOptions options = {},
                  const ThreadPool& threads = {}) const {
    evaluate_into<element_t<X>>(out, Op{{axis, options}}, threads, x);
  }
};

/// Returns the index of the minimum along `axis`, or the index of a NaN if there is one.
inline constexpr ArgExtremeFunction<ArgMin> arg_min;
inline constexpr ArgExtremeIntoFunction<ArgMin> arg_min_into;
/// Returns the index of the maximum along `axis`, or the index of a NaN if there is one.
inline constexpr ArgExtremeFunction<ArgMax> arg_max;
inline constexpr ArgExtremeIntoFunction<ArgMax> arg_max_into;

}  // namespace onnxhl::ops
