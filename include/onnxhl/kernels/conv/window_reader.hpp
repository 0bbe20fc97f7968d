#pragma once

#include <optional>

#include "onnxhl/kernels/gemm/gemm.hpp"
#include "onnxhl/kernels/window/padded_input_buffer.hpp"

namespace onnxhl::kernels {

/// Locates the windows of a direct convolution: in the input itself, or in a PaddedInputBuffer if the input must be
/// padded or converted.
class WindowReader {
 public:
  [[gnu::noinline]] WindowReader(const WindowGeometry& shape, const ConvInput& source, DType dtype, int thread_count)
      : band_row_count_(choose_band_row_count(shape, thread_count)),
        needs_prefetch_(exceeds_l2_cache(shape.total_element_count() * get_element_bytes(dtype) / thread_count)) {
    bool reads_in_place = shape.input_pixel_stride != 0 && source.scale.empty();
    for (const WindowAxis& axis : shape.window)
      reads_in_place = reads_in_place && axis.pad_begin == 0 && axis.get_input_extent(axis.output) <= axis.input;
    if (!reads_in_place) input_buffer_.emplace(shape, source, dtype, band_row_count_);
    const Strides strides = reads_in_place ? source.layout.strides().slice(2) : input_buffer_->strides();

    segment_length_ = shape.input_channel_count / shape.group_count;
    bool is_contiguous_segment = shape.group_count == 1;
    for (std::size_t i = shape.window.size(); i-- > 0;) {
      const WindowAxis& axis = shape.window[i];
      add_outer_axis(pixel_offsets_, i == 0 ? band_row_count_ : axis.output, axis.stride, strides[i]);
      // Taps that are adjacent in memory form one segment.
      is_contiguous_segment =
          is_contiguous_segment && (axis.kernel == 1 || axis.dilation * strides[i] == segment_length_);
      if (is_contiguous_segment) {
        segment_length_ *= axis.kernel;
      } else {
        add_outer_axis(segment_offsets_, axis.kernel, axis.dilation, strides[i]);
      }
    }
    if (segment_offsets_.size() > 1 || pixel_offsets_.size() < 2) return;
    window_stride_ = pixel_offsets_[1];
    for (std::size_t i = 2; i < pixel_offsets_.size() && window_stride_ != 0; ++i) {
      if (pixel_offsets_[i] - pixel_offsets_[i - 1] != window_stride_) window_stride_ = 0;
    }
  }

  Index band_row_count() const { return band_row_count_; }
  Index segment_length() const { return segment_length_; }
  bool supports_streaming(const WindowGeometry& shape) const {
    return shape.row_pixel_count() >= Gemm<float>::base_block_row_count &&
           (has_input_buffer() || shape.window[0].kernel == 1);
  }
  bool needs_prefetch() const { return needs_prefetch_; }
  bool has_input_buffer() const { return input_buffer_.has_value(); }
  Index scratch_bytes() const { return input_buffer_ ? input_buffer_->scratch_bytes() : 0; }

  /// Calls `visit` with the GemmArguments of each band of the rows of `task`. If the input of the next band needs
  /// prefetching, their `prefetcher` is set, and `visit` must call `distribute_over` on it.
  template <class T, class Visitor>
  void for_each_band(const WindowGeometry& shape, const RowTask& task, const Epilogue<T>& epilogue,
                     const Visitor& visit) const {
    const Index band_height = task.is_streaming() ? 1 : band_row_count_;
    for (Index y = task.rows.begin; y < task.rows.end; y += band_height) {
      GemmArguments<T> arguments = make_gemm_arguments<T>(shape, task, {y, std::min(y + band_height, task.rows.end)},
                                                          task.is_continuation || y > task.rows.begin);
      arguments.c = task.output.at<T>(y);
      arguments.c_stride = shape.output_pixel_stride;
      arguments.epilogue = epilogue.offset_by(shape.get_first_pixel_index(task.image, y), 0);
      Prefetcher prefetcher;
      if (input_buffer_ && needs_prefetch_ && task.input.ring_row_count == 0) {
        input_buffer_->add_prefetch_ranges(prefetcher, task.input, y + band_height, band_height);
        arguments.prefetcher = &prefetcher;
      }
      visit(arguments);
    }
  }

 private:
  /// Returns a band height that covers several blocks of pixels, so that few register tiles are partial.
  static Index choose_band_row_count(const WindowGeometry& shape, int thread_count) {
    const Index preferred_row_count = divide_up(4 * Gemm<float>::base_block_row_count, shape.row_pixel_count());
    const Index band_count = divide_up(shape.row_count(), preferred_row_count);
    const bool splits_image = shape.batch_size < thread_count &&
                              shape.get_first_pixel_index(1, 0) >= thread_count * Gemm<float>::base_block_row_count;
    return divide_up(shape.row_count(), splits_image ? round_up(band_count, thread_count) : band_count);
  }

  template <class T>
  GemmArguments<T> make_gemm_arguments(const WindowGeometry& shape, const RowTask& task, IndexRange rows,
                                       bool is_continuation) const {
    return {.a = input_buffer_
                     ? reinterpret_cast<const T*>(input_buffer_->load(task.input, rows, task.scratch, is_continuation))
                     : task.input.at<T>(shape.window[0].get_input_start(rows.begin)),
            .a_stride = window_stride_,
            .row_count = rows.size() * shape.row_pixel_count(),
            .segment_length = segment_length_,
            .segment_count = static_cast<Index>(segment_offsets_.size()),
            .segment_offsets = segment_offsets_.data(),
            .row_offsets = window_stride_ != 0 ? nullptr : pixel_offsets_.data()};
  }

  /// Extends `offsets` with an outer axis of `count` indices, which are `multiplier * stride` apart.
  static void add_outer_axis(Dims& offsets, Index count, Index multiplier, Index stride) {
    const auto inner_count = static_cast<Index>(offsets.size());
    offsets.resize(static_cast<std::size_t>(inner_count * count));
    for (Index i = inner_count; i < inner_count * count; ++i)
      offsets[i] = offsets[i - inner_count] + multiplier * stride;
  }

  Index band_row_count_;
  bool needs_prefetch_;
  std::optional<PaddedInputBuffer> input_buffer_;
  Dims pixel_offsets_{0};
  Dims segment_offsets_{0};
  Index segment_length_ = 0;
  /// The stride between windows if each is one segment and they are evenly spaced, and otherwise 0.
  Index window_stride_ = 0;
};

}  // namespace onnxhl::kernels
