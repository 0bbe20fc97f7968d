#pragma once

// Depthwise convolution and pooling, for any number of spatial axes, with vectors across the channels.

#include <algorithm>
#include <cstdint>
#include <limits>

#include "onnxhl/core/numeric/float_bits.hpp"
#include "onnxhl/kernels/conv/conv_kernel.hpp"
#include "onnxhl/kernels/reduce/long_sum.hpp"

namespace onnxhl::kernels {

enum class StencilKind : std::uint8_t { weighted, maximum, mean };

/// Selects whether the divisor of a mean counts only input taps, or padding taps too.
enum class MeanDivisor : std::uint8_t { input_taps, padded_taps };

/// Returns true if a pool whose last axis is `axis` is efficient on one channel at a time.
inline bool is_planar_pool_profitable(const WindowAxis& axis) {
  const Index interior_count = axis.get_interior_range().size();
  return axis.stride <= 2 && interior_count >= 16 && axis.output - interior_count <= interior_count / 8;
}

/// One line of the output along the last spatial axis, and the input lines that its windows read.
template <class T>
struct StencilLine {
  struct Source {
    const T* pixels;
    const T* weights;
  };

  const Source* sources = nullptr;
  Index source_count = 0;
  WindowAxis axis = {};
  Index channel_count = 0;
  Index input_pixel_stride = 0;
  Index weight_stride = 0;
  T* output = nullptr;
  Index output_pixel_stride = 0;
  Epilogue<T> epilogue = {};
  MeanDivisor divisor = MeanDivisor::input_taps;
  /// The product of the divisor's tap counts on the other axes.
  Index outer_tap_count = 1;
  /// Minus infinity, passed as data because -ffast-math may remove such a constant from a kernel.
  T lowest = get_min_value<T>();

  static Index count_taps(const WindowAxis& window_axis, Index position, MeanDivisor mean_divisor) {
    const bool includes_padding = mean_divisor == MeanDivisor::padded_taps;
    return window_axis
        .get_tap_range(position, includes_padding ? -window_axis.pad_begin : 0,
                       window_axis.input + (includes_padding ? window_axis.pad_end : 0))
        .size();
  }
  /// Returns the divisor of the mean at output `x`. Its rounded reciprocal would change the mean of equal values.
  T count_terms(Index x) const {
    if constexpr (std::integral<T>) {
      return 1;  // Integer pools never compute a mean.
    } else {
      return static_cast<T>(std::max<Index>(outer_tap_count * count_taps(axis, x, divisor), 1));
    }
  }
};

template <class T>
using StencilLoop = void (*)(const StencilLine<T>&);

}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/conv/stencil_kernel.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::kernels {

/// A depthwise convolution or a pool. The window must have at least two axes.
template <class T>
class StencilKernel final : public ConvKernel<T> {
 public:
  template <StencilKind Kind>
  static StencilLoop<T> choose_loop(const WindowGeometry& shape) {
    return simd::dispatch<!std::same_as<T, double>>(
        [&](auto target) { return choose_stencil_loop<Kind, T>(target, shape); });
  }

  StencilKernel(const WindowGeometry& shape, StencilLoop<T> loop, MeanDivisor divisor = MeanDivisor::input_taps)
      : ConvKernel<T>(shape),
        loop_(loop),
        divisor_(divisor),
        weight_stride_(round_up(shape.input_channel_count, max_lane_count)) {
    Index line_count = 1;
    for (std::size_t i = 0; i + 1 < shape.window.size(); ++i)
      line_count *= std::min(shape.window[i].kernel, shape.window[i].input);
    WindowKernel::Traits& traits = this->mutable_traits();
    traits.scratch_bytes = line_count * static_cast<Index>(sizeof(Source));
    const Index tap_count = line_count * std::min(shape.window.back().kernel, shape.window.back().input);
    traits.row_cycles =
        multiply_checked(shape.row_pixel_count() * weight_stride_ / max_lane_count,
                         tap_count + 6 * std::min<Index>(shape.window[0].stride * shape.window.back().stride, 4));
    traits.supports_streaming = shape.window.size() == 2;
  }

  Index packed_element_count() const override { return multiply_checked(this->shape().tap_count(), weight_stride_); }

  void pack(T* packed, const T* weights, const ThreadPool& /*threads*/) const override {
    pack_filters(packed, weight_stride_, weights, this->shape().input_channel_count, 1, this->shape().tap_count());
  }

  void run_rows(const RowTask& task) const override {
    const WindowGeometry& shape = this->shape();
    const Index width = shape.window.back().output;
    const Index line_count = shape.row_pixel_count() / width;
    auto* sources = reinterpret_cast<Source*>(task.scratch);
    StencilLine<T> line{.sources = sources,
                        .axis = shape.window.back(),
                        .channel_count = shape.input_channel_count,
                        .input_pixel_stride = shape.input_pixel_stride,
                        .weight_stride = weight_stride_,
                        .output_pixel_stride = shape.output_pixel_stride,
                        .divisor = divisor_};
    for (Index y = task.rows.begin; y < task.rows.end; ++y) {
      for (Index i = 0; i < line_count; ++i) {
        collect_sources(line, sources, task.input, y, i);
        line.output = task.output.at<T>(y) + i * width * shape.output_pixel_stride;
        line.epilogue = this->epilogue().offset_by(shape.get_first_pixel_index(task.image, y) + i * width, 0);
        loop_(line);
      }
    }
  }

 private:
  using Source = typename StencilLine<T>::Source;
  static constexpr Index max_lane_count = 16;

  /// Fills `sources` with the input lines that line `index` of output row `y` reads.
  void collect_sources(StencilLine<T>& line, Source* sources, const ImageRows& input, Index y, Index index) const {
    const WindowGeometry& shape = this->shape();
    Index count = 0;
    const auto get_tap_weights = [&](const T* base, Index tap, std::size_t axis) {
      return base == nullptr ? nullptr
                             : base + tap * shape.multiply_extents(&WindowAxis::kernel, axis + 1) * weight_stride_;
    };
    const WindowAxis& row_axis = shape.window[0];
    const IndexRange row_taps = row_axis.get_tap_range(y);
    for (Index tap = row_taps.begin; tap < row_taps.end; ++tap) {
      sources[count++] = {input.at<T>(row_axis.get_input_start(y) + tap * row_axis.dilation),
                          get_tap_weights(this->packed(), tap, 0)};
    }
    line.outer_tap_count = line.count_taps(row_axis, y, divisor_);
    for (std::size_t i = shape.window.size() - 2; i > 0; index /= shape.window[i--].output) {
      const WindowAxis& axis = shape.window[i];
      const Index position = index % axis.output;
      const IndexRange taps = axis.get_tap_range(position);
      const Index input_stride = shape.multiply_extents(&WindowAxis::input, i + 1) * shape.input_pixel_stride;
      // The list is expanded in place, in reverse order so that the original entries are overwritten last.
      for (Index k = count * taps.size(); k-- > 0;) {
        const Index tap = taps.begin + k / count;
        const Source& outer = sources[k % count];
        sources[k] = {outer.pixels + (axis.get_input_start(position) + tap * axis.dilation) * input_stride,
                      get_tap_weights(outer.weights, tap, i)};
      }
      count *= taps.size();
      line.outer_tap_count *= line.count_taps(axis, position, divisor_);
    }
    line.source_count = count;
  }

  StencilLoop<T> loop_;
  MeanDivisor divisor_;
  Index weight_stride_;
};

}  // namespace onnxhl::kernels
