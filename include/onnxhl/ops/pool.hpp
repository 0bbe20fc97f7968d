#pragma once

// This header defines MaxPool, AveragePool and LpPool.

#include <cmath>
#include <limits>
#include <memory>
#include <tuple>

#include "onnxhl/kernels/conv/stencil_kernel.hpp"
#include "onnxhl/kernels/reduce/rescaled_reduction.hpp"
#include "onnxhl/kernels/window/for_each_tap.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/operator/window_operator.hpp"
#include "onnxhl/ops/detail/conv/window.hpp"

namespace onnxhl::ops {

namespace detail {

struct PoolGeometry {
  [[gnu::noinline]] PoolGeometry(const Planner& planner, const WindowOptions& options)
      : window(resolve_window(options, options.kernel_shape, planner.shape(0))),
        output(make_window_output_shape(planner.shape(0)[0], planner.shape(0)[1], window)),
        input_plane(planner.shape(0).slice(2)) {}

  kernels::Window window;
  Shape output;
  Shape input_plane;
};

[[gnu::cold]] inline WindowOptions read_pool_window(NodeReader& node) {
  WindowOptions options = read_window(node);
  options.ceil_mode = node.flag("ceil_mode");
  require(!options.kernel_shape.empty(), "attribute 'kernel_shape' is required");
  return options;
}

/// Returns the layout of a row-major tensor of `shape`, viewed as a batch of single-channel images.
template <class T>
Tensor as_planes(const Shape& shape) {
  return {dtype_of<T>, Shape{multiply_dims(shape, 0, 2), 1}.append(shape.slice(2)), nullptr};
}

template <kernels::StencilKind Kind, class T>
Kernel plan_pool(Planner& planner, const WindowOptions& options, kernels::MeanDivisor divisor) {
  const PoolGeometry geometry(planner, options);
  // Transposing a row-major input would take several times as long as pooling it.
  const bool is_planar = std::same_as<T, float> && planner.shape(0)[1] > 1 && planner.is_row_major(0) &&
                         planner.shape(0).back() > 1 && kernels::is_planar_pool_profitable(geometry.window.back());
  if (is_planar) planner.output(0, geometry.output);
  const Tensor output =
      is_planar ? as_planes<T>(geometry.output) : declare_channels_last_output(planner, geometry.output);
  if (output.size() == 0) return {};
  const kernels::WindowGeometry shape =
      make_window_geometry(is_planar ? as_planes<T>(planner.shape(0)) : require_channels_last_input(planner, 0), output,
                           promote_to_2d(geometry.window), 1);
  using Pool = kernels::StencilKernel<T>;
  return plan_window_kernel(planner, {std::make_unique<Pool>(shape, Pool::template choose_loop<Kind>(shape), divisor)},
                            !is_planar);
}

/// Calls its argument with the input offset of each tap of one window.
using TapIterator = FunctionRef<void(FunctionRef<void(Index)>)>;

/// Plans a row-major output whose element `output_index` is written by `reduce(frame, output_index, for_each_tap)`.
[[gnu::noinline]] inline Kernel plan_window_scan(
    Planner& planner, const PoolGeometry& geometry,
    Function<void(const Frame&, Index output_index, TapIterator for_each_tap)> reduce) {
  planner.output(0, geometry.output);
  return [geometry, strides = make_contiguous_strides(geometry.input_plane),
          reduce = std::move(reduce)](const Frame& frame) {
    const Index window_count = multiply_dims(geometry.output, 2);
    frame.threads().parallel_for(multiply_dims(geometry.output), 100, [&](Index begin, Index end, int) {
      for (Index output_index = begin; output_index < end; ++output_index) {
        const Index plane_offset = output_index / window_count * multiply_dims(geometry.input_plane);
        reduce(frame, output_index, [&](FunctionRef<void(Index)> visit) {
          kernels::for_each_tap(geometry.window, strides, output_index % window_count,
                                [&](Index offset) { visit(plane_offset + offset); });
        });
      }
    });
  };
}

/// Converts the row-major input `offset` to one that is column-major within its plane, whose shape is `plane`.
[[gnu::noinline]] inline Index to_column_major_offset(Index offset, const Shape& plane) {
  const Index plane_offset = offset - offset % multiply_dims(plane);
  Index result = 0;
  for (std::size_t axis = plane.size(); axis-- > 0; offset /= plane[axis])
    result = result * plane[axis] + offset % plane[axis];
  return plane_offset + result;
}

}  // namespace detail

struct MaxPool {
  static constexpr Signature signature{
      .name = "MaxPool", .types = types::floats | DType::int8 | DType::uint8, .outputs = {1, 2}};
  WindowOptions window = {};
  bool column_major = false;

  void read(NodeReader& node) {
    window = detail::read_pool_window(node);
    column_major = node.flag("storage_order");
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    if (!planner.has_output(1))
      return detail::plan_pool<kernels::StencilKind::maximum, T>(planner, window, kernels::MeanDivisor::input_taps);
    const detail::PoolGeometry geometry(planner, window);
    planner.output(1, DType::int64, geometry.output);
    const Shape plane = column_major ? geometry.input_plane : Shape();
    return detail::plan_window_scan(
        planner, geometry, [plane](const Frame& frame, Index output_index, detail::TapIterator for_each_tap) {
          const T* input = frame.in<T>(0);
          Index max_offset = -1;
          for_each_tap([&](Index offset) {
            if (max_offset < 0 || input[offset] > input[max_offset] ||
                (is_nan(input[offset]) && !is_nan(input[max_offset])))
              max_offset = offset;
          });
          if (T* values = frame.out<T>(0))
            values[output_index] = max_offset < 0 ? get_min_value<T>() : input[max_offset];
          frame.out<Index>(1)[output_index] =
              max_offset < 0 ? max_offset : detail::to_column_major_offset(max_offset, plane);
        });
  }
};

struct AveragePool {
  static constexpr Signature signature{.name = "AveragePool", .types = types::floats};
  WindowOptions window = {};
  bool count_include_pad = false;

  void read(NodeReader& node) {
    window = detail::read_pool_window(node);
    count_include_pad = node.flag("count_include_pad");
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    using kernels::MeanDivisor;
    return detail::plan_pool<kernels::StencilKind::mean, T>(
        planner, window, count_include_pad ? MeanDivisor::padded_taps : MeanDivisor::input_taps);
  }
};

struct LpPool {
  static constexpr Signature signature{.name = "LpPool", .types = types::floats};
  template <class T>
  using Compute = double;
  WindowOptions window = {};
  double p = 2;

  void read(NodeReader& node) {
    window = detail::read_pool_window(node);
    p = node.real("p", static_cast<float>(p));
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    require(p > 0, "p is {}, but must be positive", p);
    return detail::plan_window_scan(planner, {planner, window},
                                    [power = p, needs_scaling = kernels::NormRangeTest<T>(p)](
                                        const Frame& frame, Index output_index, detail::TapIterator for_each_tap) {
                                      const T* input = frame.in<T>(0);
                                      T sum = 0;
                                      for_each_tap([&](Index offset) {
                                        sum += power == 2 ? input[offset] * input[offset]
                                                          : std::pow(std::abs(input[offset]), power);
                                      });
                                      kernels::ScaledNorm result{.norm = std::pow(sum, 1 / power)};
                                      if (needs_scaling(result.norm))
                                        result = kernels::compute_scaled_norm(input, power, for_each_tap);
                                      frame.out<T>()[output_index] = result.scale * result.norm;
                                    });
  }
};

/// Returns the maximum of each window of `input` [N, C, spatial...]. NaN propagates, and padding is ignored.
template <TensorOf<MaxPool::signature.types> Input>
Array<element_t<Input>> max_pool(const Input& input, const WindowOptions& window, const ThreadPool& threads = {}) {
  return evaluate<element_t<Input>>(MaxPool{window}, threads, input);
}

template <TensorOf<MaxPool::signature.types> Input, WritableTensor<element_t<Input>> Out>
void max_pool_into(Out&& out, const Input& input, const WindowOptions& window, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Input>>(out, MaxPool{window}, threads, input);
}

/// Returns the maximum of each window, and the row-major index in `input` of its first occurrence.
template <TensorOf<MaxPool::signature.types> Input>
std::tuple<Array<element_t<Input>>, Array<Index>> max_pool_with_indices(const Input& input, const WindowOptions& window,
                                                                        const ThreadPool& threads = {}) {
  return evaluate<element_t<Input>, element_t<Input>, Index>(MaxPool{window}, threads, input);
}

/// `out` is a std::tie of the values and the indices.
template <class Out, TensorOf<MaxPool::signature.types> Input>
void max_pool_with_indices_into(Out&& out, const Input& input, const WindowOptions& window,
                                const ThreadPool& threads = {}) {
  evaluate_into<element_t<Input>>(out, MaxPool{window}, threads, input);
}

/// Returns the mean of each window. If `count_include_pad` is true, padding counts as zeros.
template <TensorOf<AveragePool::signature.types> Input>
Array<element_t<Input>> average_pool(const Input& input, const WindowOptions& window, bool count_include_pad = false,
                                     const ThreadPool& threads = {}) {
  return evaluate<element_t<Input>>(AveragePool{window, count_include_pad}, threads, input);
}

template <TensorOf<AveragePool::signature.types> Input, WritableTensor<element_t<Input>> Out>
void average_pool_into(Out&& out, const Input& input, const WindowOptions& window, bool count_include_pad = false,
                       const ThreadPool& threads = {}) {
  evaluate_into<element_t<Input>>(out, AveragePool{window, count_include_pad}, threads, input);
}

/// Returns the `p`-norm of each window.
template <TensorOf<LpPool::signature.types> Input>
Array<element_t<Input>> lp_pool(const Input& input, const WindowOptions& window, double p = 2,
                                const ThreadPool& threads = {}) {
  return evaluate<element_t<Input>>(LpPool{window, p}, threads, input);
}

template <TensorOf<LpPool::signature.types> Input, WritableTensor<element_t<Input>> Out>
void lp_pool_into(Out&& out, const Input& input, const WindowOptions& window, double p = 2,
                  const ThreadPool& threads = {}) {
  evaluate_into<element_t<Input>>(out, LpPool{window, p}, threads, input);
}

}  // namespace onnxhl::ops
