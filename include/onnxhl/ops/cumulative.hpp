#pragma once

#include <algorithm>
#include <functional>

#include "onnxhl/kernels/reduce/long_sum.hpp"
#include "onnxhl/ops/detail/elementwise/elementwise_op.hpp"
#include "onnxhl/ops/detail/reduce/reduction.hpp"

namespace onnxhl::ops {

struct CumulativeOptions {
  /// If true, each result excludes the element at its own index.
  bool exclusive = false;
  bool reverse = false;
};

/// Implements the attributes and the kernel that CumSum and CumProd share.
struct Cumulative {
  static constexpr DTypeSet permitted_dtypes = types::floats | types::indices | DType::uint32 | DType::uint64;
  CumulativeOptions options = {};

  void read(NodeReader& node) {
    options = {.exclusive = node.flag("exclusive", options.exclusive),
               .reverse = node.flag("reverse", options.reverse)};
  }

 protected:
  using ScanFunction = void (*)(void* output, const void* input, const detail::AxisSplit& split,
                                CumulativeOptions options);

  /// Continues the scan from the first row of `output`, with the running results in float64. Each of the
  /// `row_count` later rows combines the row before it with one row of `input`.
  template <class T, class Combine>
  static void scan_long_axis(T* output, const T* input, Index row_count, Index row_stride) {
    constexpr Index max_width = 256;
    for (Index first = 0; first < std::abs(row_stride); first += max_width) {
      const Index width = std::min(max_width, std::abs(row_stride) - first);
      double totals[max_width];
      std::copy_n(output + first, width, totals);
      const auto round_total = [](double total) { return static_cast<T>(total); };
      for (Index offset = first; offset != first + row_count * row_stride; offset += row_stride) {
        simd::transform(totals, width, Combine{}, totals, input + offset);
        simd::transform(output + offset + row_stride, width, round_total, totals);
      }
    }
  }

  template <class T, class Combine, int Identity>
  static void scan_blocks(void* output, const void* input, const detail::AxisSplit& split, CumulativeOptions options) {
    const auto [outer, length, inner] = split;
    const Index row_stride = options.reverse ? -inner : inner;
    const Index source_offset = options.exclusive ? 0 : row_stride;
    for (Index k = 0; k < outer; ++k) {
      const Index start = (k * length + (options.reverse ? length - 1 : 0)) * inner;
      T* destination = static_cast<T*>(output) + start;
      const T* source = static_cast<const T*>(input) + start;
      for (Index i = 0; i < inner; ++i) destination[i] = options.exclusive ? Identity : source[i];
      if constexpr (std::same_as<T, float>) {
        if (inner > 1 && kernels::is_long_sum<T>(length)) {
          scan_long_axis<T, Combine>(destination, source + source_offset, length - 1, row_stride);
          continue;
        }
      }
      if (inner == 1) {
        std::conditional_t<std::floating_point<T>, double, T> total = *destination;
        for (Index offset = 0; offset != (length - 1) * row_stride; offset += row_stride)
          destination[offset + row_stride] = static_cast<T>(total = Combine{}(total, source[offset + source_offset]));
        continue;
      }
      for (Index offset = 0; offset != (length - 1) * row_stride; offset += row_stride) {
        simd::transform<std::same_as<T, float>>(destination + offset + row_stride, inner, Combine{},
                                                destination + offset, source + offset + source_offset);
      }
    }
  }

  [[gnu::noinline]] Kernel plan_scan(Planner& planner, ScanFunction loop) const {
    const std::size_t axis = normalize_axis(planner.integer(1), planner.rank(0));
    const Tensor& input = planner.require_packed_input(0);
    detail::declare_output_like(planner, 0, input);
    return [loop, split = detail::split_at_axis(input, axis), kernel_options = options](const Frame& frame) {
      const Index block_bytes = frame.input(0).bytes() / split.outer;
      frame.threads().parallel_for(split.outer, block_bytes / 2, [&](Index begin, Index end, int) {
        loop(frame.output(0).raw_data() + begin * block_bytes, frame.input(0).raw_data() + begin * block_bytes,
             {end - begin, split.length, split.inner}, kernel_options);
      });
    };
  }
};

struct CumSum : Cumulative {
  static constexpr Signature signature = detail::make_binary_signature("CumSum", permitted_dtypes, 11);
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_scan(planner, scan_blocks<detail::wrapping_t<T>, std::plus<>, 0>);
  }
};

struct CumProd : Cumulative {
  static constexpr Signature signature = detail::make_binary_signature("CumProd", permitted_dtypes, 26);
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_scan(planner, scan_blocks<detail::wrapping_t<T>, std::multiplies<>, 1>);
  }
};

template <class Op>
struct CumulativeFunction {
  template <detail::OperandOf<Op> X>
  Array<element_t<X>> operator()(const X& x, Index axis, CumulativeOptions options = {},
                                 const ThreadPool& threads = {}) const {
    return evaluate<element_t<X>>(Op{{options}}, threads, x, axis);
  }
};

template <class Op>
struct CumulativeIntoFunction {
  template <detail::OperandOf<Op> X, WritableTensor<element_t<X>> Out>
  void operator()(Out&& out, const X& x, Index axis, CumulativeOptions options = {},
                  const ThreadPool& threads = {}) const {
    evaluate_into<element_t<X>>(out, Op{{options}}, threads, x, axis);
  }
};

/// Returns the cumulative sums along `axis`. Integers wrap around.
inline constexpr CumulativeFunction<CumSum> cum_sum;
inline constexpr CumulativeIntoFunction<CumSum> cum_sum_into;
/// Returns the cumulative products along `axis`. Integers wrap around.
inline constexpr CumulativeFunction<CumProd> cum_prod;
inline constexpr CumulativeIntoFunction<CumProd> cum_prod_into;

}  // namespace onnxhl::ops
