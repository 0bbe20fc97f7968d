#pragma once

// Channels-last transposed convolution. Each chunk of an output row gathers from the input rows that contribute to it:
// one matrix product computes the terms of all taps along the row, which are then added to their output positions.

#include "onnxhl/core/strides.hpp"
#include "onnxhl/core/support/function.hpp"
#include "onnxhl/kernels/elementwise/accumulate.hpp"
#include "onnxhl/kernels/gemm/gemm.hpp"
#include "onnxhl/kernels/window/window.hpp"

namespace onnxhl::kernels {

/// On each WindowAxis, tap k of input position i contributes to the output position `get_input_start(i) + k *
/// dilation`.
struct TransposedConvGeometry {
  Window window = {};
  Index batch_size = 0;
  /// The group count is zero if the weights are empty.
  Index group_count = 0;
  /// The input and output channel counts of one group.
  Index group_input_count = 0;
  Index group_output_count = 0;
  Index channel_count = 0;
  /// The strides of the axes [N, C, spatial...]. The stride of C is 1.
  Strides input_strides = {};
  Strides output_strides = {};

  static constexpr Index chunk_input_count = 192;
  using Visit = FunctionRef<void(Index input_offset, Index tap_row)>;

  bool is_depthwise() const { return group_input_count == 1 && group_output_count == 1; }
  /// Returns true if each output depends on one input pixel, and the outputs of each row of taps are contiguous.
  bool is_tiled() const {
    for (const WindowAxis& axis : window) {
      if (axis.kernel != axis.stride || axis.dilated_kernel_extent() != axis.kernel || axis.pad_begin != 0)
        return false;
      if (axis.output % axis.stride != 0 || axis.output / axis.stride != axis.input) return false;
    }
    return group_count == 1 && !is_depthwise() && output_strides.back() == channel_count;
  }
  Index get_chunk_width() const {
    return multiply_checked(std::min(window.back().stride, window.back().output), chunk_input_count);
  }
  Index row_chunk_count() const { return divide_up(window.back().output, get_chunk_width()); }

  /// Returns the product of `field` over all axes but the last.
  Index multiply_outer_extents(Index WindowAxis::* field) const {
    Index count = 1;
    for (std::size_t i = 0; i + 1 < window.size(); ++i) count *= window[i].*field;
    return count;
  }

  /// Returns the first input position of a row whose `tap` contributes to the position `output` or a later one.
  Index find_first_input(Index output, Index tap) const {
    const WindowAxis& axis = window.back();
    const Index distance = std::max<Index>(output + axis.pad_begin - tap * axis.dilation, 0);
    return std::min(axis.stride == 1 ? distance : divide_up(distance, axis.stride), axis.input);
  }

  [[gnu::noinline]] Index get_row_offset(Index row) const {
    Index offset = 0;
    for (std::size_t i = window.size() - 1; i-- > 0; row /= window[i].output) {
      offset += row % window[i].output * output_strides[i + 2];
    }
    return offset + row * output_strides[0];
  }

  /// Calls `visit` with the offset of each input row that contributes to output `row`, and the index of its row of
  /// taps.
  void for_each_source(Index row, Visit visit) const {
    if (group_count > 0 && window.back().input > 0) visit_sources(window.size() - 1, row, 0, 0, 1, visit);
  }

 private:
  [[gnu::noinline]] void visit_sources(std::size_t axis_count, Index row, Index offset, Index tap_row, Index tap_stride,
                                       Visit visit) const {
    if (axis_count == 0) return visit(offset + row * input_strides[0], tap_row);
    const WindowAxis& axis = window[axis_count - 1];
    const Index position = row % axis.output + axis.pad_begin;
    for (Index tap = 0; tap < axis.kernel && tap * axis.dilation <= position; ++tap) {
      const Index distance = position - tap * axis.dilation;
      if (distance % axis.stride != 0 || distance / axis.stride >= axis.input) continue;
      visit_sources(axis_count - 1, row / axis.output, offset + distance / axis.stride * input_strides[axis_count + 1],
                    tap_row + tap * tap_stride, tap_stride * axis.kernel, visit);
    }
  }
};

template <class T>
class TransposedConv {
 public:
  explicit TransposedConv(const TransposedConvGeometry& geometry)
      : geometry_(geometry),
        row_axis_(geometry.window.back()),
        tap_row_count_(geometry.multiply_outer_extents(&WindowAxis::kernel)),
        gemm_(geometry.group_input_count,
              geometry.group_count > 0 ? row_axis_.kernel * geometry.group_output_count : 0),
        matrix_element_count_(geometry_.is_depthwise() ? row_axis_.kernel : gemm_.packed_element_count()),
        is_tiled_(geometry_.is_tiled()) {}

  /// Returns the element count of the bias and the packed weights.
  Index packed_element_count() const {
    return bias_element_count() + multiply_checked(geometry_.group_count * tap_row_count_, matrix_element_count_);
  }
  /// Returns the element count of one worker's scratch memory.
  Index scratch_element_count() const {
    const Index max_input_count =
        TransposedConvGeometry::chunk_input_count + row_axis_.dilated_kernel_extent() / row_axis_.stride + 2;
    return geometry_.is_depthwise()
               ? 0
               : multiply_checked(std::min(max_input_count, row_axis_.input), gemm_.column_count());
  }

  /// `weights` are [taps, channels] if depthwise, and otherwise [inputs, taps, group outputs]. `bias` may be null.
  void pack(T* packed, const T* weights, const T* bias) const {
    for (Index c = 0; c < bias_element_count(); ++c)
      packed[c] = bias != nullptr ? bias[c % geometry_.channel_count] : T{0};
    packed += bias_element_count();
    if (geometry_.is_depthwise()) {
      std::copy_n(weights, geometry_.group_count * tap_row_count_ * row_axis_.kernel, packed);
      return;
    }
    const Index stride = tap_row_count_ * gemm_.column_count();
    for (Index i = 0; i < geometry_.group_count * tap_row_count_; ++i) {
      const T* matrix = weights + i / tap_row_count_ * geometry_.group_input_count * stride +
                        i % tap_row_count_ * gemm_.column_count();
      gemm_.pack(packed + i * matrix_element_count_, matrix, stride, 1, 0, gemm_.panel_count());
    }
  }

  Index chunk_count() const {
    return geometry_.batch_size * geometry_.multiply_outer_extents(&WindowAxis::output) * geometry_.row_chunk_count();
  }
  Index estimate_chunk_cycles() const {
    const Index input_count = std::min(row_axis_.input, TransposedConvGeometry::chunk_input_count);
    const Index row_cycles =
        geometry_.is_depthwise() ? input_count * row_axis_.kernel / 8 : gemm_.estimate_cycles(input_count);
    return multiply_checked(tap_row_count_ * geometry_.group_count, row_cycles) / 2 + 100;
  }

  void compute_chunk(Index chunk_index, const T* x, const T* packed, T* y, T* scratch) const {
    const Index row = chunk_index / geometry_.row_chunk_count();
    const Index begin = chunk_index % geometry_.row_chunk_count() * geometry_.get_chunk_width();
    const IndexRange outputs{begin, std::min(begin + geometry_.get_chunk_width(), row_axis_.output)};
    const Index y_stride = geometry_.output_strides.back();
    y += geometry_.get_row_offset(row);
    if (is_tiled_) {
      geometry_.for_each_source(row, [&](Index offset, Index tap_row) {
        gemm_.multiply({.a = x + offset + begin / row_axis_.stride * geometry_.input_strides.back(),
                        .a_stride = geometry_.input_strides.back(),
                        .row_count = outputs.size() / row_axis_.stride,
                        .segment_length = geometry_.group_input_count,
                        .c = y + begin * y_stride,
                        .c_stride = gemm_.column_count(),
                        .epilogue = {.bias = packed}},
                       packed + bias_element_count() + tap_row * matrix_element_count_);
      });
      return;
    }
    accumulate<T>({y + begin * y_stride, y_stride, packed, 0, outputs.size(), geometry_.channel_count, nullptr, true});
    geometry_.for_each_source(row, [&](Index offset, Index tap_row) {
      add_source(outputs, x + offset, packed + bias_element_count(), tap_row, y, scratch);
    });
  }

 private:
  /// Returns the element count of the packed bias, which is repeated for each tap of a row.
  Index bias_element_count() const {
    return round_up(std::max(geometry_.channel_count, gemm_.column_count()), buffer_alignment);
  }

  void add_source(IndexRange outputs, const T* x, const T* weights, Index tap_row, T* y, T* scratch) const {
    const Index x_stride = geometry_.input_strides.back();
    const Index first = geometry_.find_first_input(outputs.begin, row_axis_.kernel - 1);
    if (geometry_.is_depthwise()) {
      const T* scales = weights + tap_row * row_axis_.kernel * geometry_.channel_count;
      add_taps(outputs, first,
               {.destination = y,
                .source = x + first * x_stride,
                .source_stride = x_stride,
                .width = geometry_.channel_count,
                .scales = scales});
      return;
    }
    for (Index group = 0; group < geometry_.group_count; ++group) {
      gemm_.multiply({.a = x + first * x_stride + group * geometry_.group_input_count,
                      .a_stride = x_stride,
                      .row_count = geometry_.find_first_input(outputs.end, 0) - first,
                      .segment_length = geometry_.group_input_count,
                      .c = scratch,
                      .c_stride = gemm_.column_count()},
                     weights + (group * tap_row_count_ + tap_row) * matrix_element_count_);
      add_taps(outputs, first,
               {.destination = y + group * geometry_.group_output_count,
                .source = scratch,
                .source_stride = gemm_.column_count(),
                .width = geometry_.group_output_count});
    }
  }

  /// Adds `terms`, which start at input position `first`, to `outputs`. Each tap has its own scales if `terms` has
  /// scales, and otherwise its own columns of the source.
  [[gnu::noinline]] void add_taps(IndexRange outputs, Index first, const AccumulateArguments<T>& terms) const {
    const Index y_stride = geometry_.output_strides.back();
    for (Index tap = 0; tap < row_axis_.kernel; ++tap) {
      const Index input = geometry_.find_first_input(outputs.begin, tap);
      AccumulateArguments<T> arguments = terms;
      arguments.row_count = geometry_.find_first_input(outputs.end, tap) - input;
      poll_stop(arguments.row_count * arguments.width + 1);
      if (arguments.row_count == 0) continue;
      arguments.destination += (row_axis_.get_input_start(input) + tap * row_axis_.dilation) * y_stride;
      arguments.destination_stride = arguments.row_count > 1 ? row_axis_.stride * y_stride : 0;
      arguments.source += (input - first) * arguments.source_stride;
      (arguments.scales != nullptr ? arguments.scales : arguments.source) += tap * arguments.width;
      accumulate(arguments);
    }
  }

  TransposedConvGeometry geometry_;
  WindowAxis row_axis_;
  Index tap_row_count_;
  Gemm<T> gemm_;
  Index matrix_element_count_;
  bool is_tiled_;
};

}  // namespace onnxhl::kernels
