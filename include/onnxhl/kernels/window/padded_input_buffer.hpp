#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "onnxhl/kernels/copy/copy_kernel.hpp"
#include "onnxhl/kernels/gemm/prefetcher.hpp"
#include "onnxhl/kernels/window/window_kernel.hpp"
#include "onnxhl/simd/primitives/widening_load.hpp"

#define ONNXHL_SIMD_BODY "onnxhl/kernels/window/padded_input_buffer.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::kernels {

/// The memory layout and the preprocessing of a convolution's input.
struct ConvInput {
  /// The strides are arbitrary. The dtype is float32 or uint8 if the input is rescaled, and otherwise that of the
  /// convolution.
  Tensor layout;
  /// If not empty, these have an element for each channel of a 2-D input, and the convolution reads (x + shift) *
  /// scale.
  std::span<const float> scale = {};
  std::span<const float> shift = {};
};

/// A worker's cache-resident copy of the input rows that a band of windows reads, channels-last and zero-padded.
/// Windows then need no bounds checks. The copy also converts other layouts and uint8.
class PaddedInputBuffer {
 public:
  [[gnu::noinline]] PaddedInputBuffer(const WindowGeometry& shape, const ConvInput& source, DType dtype,
                                      Index band_row_count)
      : axis_(shape.window[0]),
        element_bytes_(get_element_bytes(dtype)),
        is_uint8_source_(source.layout.dtype() == DType::uint8) {
    const Index channel_count = shape.input_channel_count;
    Shape padded_shape{axis_.get_input_extent(band_row_count)};
    Shape copied_shape{1};
    for (std::size_t i = 1; i < shape.window.size(); ++i) {
      const WindowAxis& axis = shape.window[i];
      padded_shape.push_back(axis.get_input_extent(axis.output));
      copied_shape.push_back(std::clamp<Index>(padded_shape.back() - axis.pad_begin, 0, axis.input));
    }
    padded_shape.push_back(channel_count);
    copied_shape.push_back(channel_count);
    buffer_bytes_ = count_elements(padded_shape) * element_bytes_;
    strides_ = make_contiguous_strides(padded_shape);
    row_bytes_ = strides_[0] * element_bytes_;
    for (std::size_t i = 1; i < shape.window.size() && multiply_dims(copied_shape) > 0; ++i) {
      leading_pad_bytes_ += shape.window[i].pad_begin * strides_[i] * element_bytes_;
    }
    // With more than two spatial axes, padding is not only at the ends of a row, so the whole row is zeroed.
    run_bytes_ = shape.window.size() <= 2 ? multiply_dims(copied_shape) * element_bytes_ : 0;

    const Strides source_strides =
        permute_dims(source.layout.strides(), make_channels_last_order(source.layout.rank())).slice(1);
    if (!source.scale.empty()) plan_rescaling(source, copied_shape, source_strides);
    copy_.emplace(source.layout.dtype(), copied_shape, period_ != 0 ? make_contiguous_strides(copied_shape) : strides_,
                  source_strides);
    if (copied_shape.size() == 3) {
      const Index source_element_bytes = get_element_bytes(source.layout.dtype());
      const std::size_t inner_axis = source_strides[2] == 1 ? 2 : 1;
      if (source_strides[inner_axis] == 1)
        source_runs_ = {copied_shape[3 - inner_axis], copied_shape[inner_axis] * source_element_bytes,
                        source_strides[3 - inner_axis] * source_element_bytes};
    }
    has_contiguous_rows_ = run_bytes_ == row_bytes_ && period_ == 0 && is_contiguous(copied_shape, source_strides) &&
                           source_strides[0] == strides_[0];
  }

  /// Returns the element strides of the axes [row, other spatial axes..., channel].
  const Strides& strides() const { return strides_; }
  Index scratch_bytes() const { return header_bytes + buffer_bytes_ + gathered_bytes_; }

  /// Loads the input that the output `rows` read into `scratch`, and returns the address of their first window.
  [[gnu::noinline]] const std::byte* load(const ImageRows& input, IndexRange rows, std::byte* scratch,
                                          bool is_continuation) const {
    auto& loaded_rows = *reinterpret_cast<IndexRange*>(scratch);
    std::byte* buffer = scratch + header_bytes;
    const IndexRange required_rows{axis_.get_input_start(rows.begin),
                                   axis_.get_input_start(rows.begin) + axis_.get_input_extent(rows.size())};
    Index y = required_rows.begin;
    if (is_continuation && loaded_rows.end > y) {
      std::memmove(buffer, buffer + (y - loaded_rows.begin) * row_bytes_,
                   static_cast<std::size_t>((loaded_rows.end - y) * row_bytes_));
      y = loaded_rows.end;
    }
    loaded_rows = required_rows;
    while (y < required_rows.end) {
      std::byte* row = buffer + (y - required_rows.begin) * row_bytes_;
      if (y < 0 || y >= axis_.input) {
        const Index count = (y < 0 ? std::min<Index>(required_rows.end, 0) : required_rows.end) - y;
        fill_zeros(row, count * row_bytes_);
        y += count;
      } else if (has_contiguous_rows_ && input.ring_row_count == 0) {
        const Index count = std::min(required_rows.end, axis_.input) - y;
        std::memcpy(row, input.at<std::byte>(y), static_cast<std::size_t>(count * row_bytes_));
        y += count;
      } else {
        load_row(row, input.at<std::byte>(y++), buffer + buffer_bytes_);
      }
    }
    return buffer;
  }

  /// Adds to `prefetcher` the input that the `count` output rows from `row` onwards will load.
  void add_prefetch_ranges(Prefetcher& prefetcher, const ImageRows& input, Index row, Index count) const {
    const Index first = axis_.get_input_start(row - 1) + axis_.dilated_kernel_extent();
    for (Index y = std::max<Index>(first, 0); y < std::min(first + count * axis_.stride, axis_.input); ++y)
      prefetcher.add(input.at<std::byte>(y), source_runs_.count, source_runs_.bytes, source_runs_.stride);
  }

 private:
  struct Runs {
    Index count = 0;
    Index bytes = 0;
    Index stride = 0;
  };
  static constexpr Index header_bytes = 64;

  static void fill_zeros(std::byte* data, Index bytes) { std::memset(data, 0, static_cast<std::size_t>(bytes)); }

  void plan_rescaling(const ConvInput& source, const Shape& copied_shape, const Strides& source_strides) {
    constexpr Index max_lane_count = 16;
    period_ = copied_shape.back() * max_lane_count;
    for (const std::span<const float> values : {source.scale, source.shift}) {
      for (Index i = 0; i < max_lane_count; ++i) patterns_.insert(patterns_.end(), values.begin(), values.end());
    }
    if (!is_contiguous(copied_shape, source_strides))
      gathered_bytes_ = multiply_dims(copied_shape) * get_element_bytes(source.layout.dtype());
  }

  void load_row(std::byte* row, const std::byte* source, std::byte* gathered) const {
    fill_zeros(row, leading_pad_bytes_);
    fill_zeros(row + leading_pad_bytes_ + run_bytes_, row_bytes_ - leading_pad_bytes_ - run_bytes_);
    if (period_ == 0) {
      (*copy_)(row + leading_pad_bytes_, source, single_thread_);
      return;
    }
    if (gathered_bytes_ != 0) {
      (*copy_)(gathered, source, single_thread_);
      source = gathered;
    }
    simd::dispatch([&](auto target) {
      auto* destination = reinterpret_cast<float*>(row + leading_pad_bytes_);
      const float* scale = patterns_.data();
      const Index count = run_bytes_ / element_bytes_;
      if (is_uint8_source_) {
        rescale_input(target, destination, reinterpret_cast<const std::uint8_t*>(source), count, scale, scale + period_,
                      period_);
      } else {
        rescale_input(target, destination, reinterpret_cast<const float*>(source), count, scale, scale + period_,
                      period_);
      }
    });
  }

  WindowAxis axis_;
  Index element_bytes_;
  bool is_uint8_source_;
  Strides strides_;
  Index row_bytes_ = 0;
  Index buffer_bytes_ = 0;
  Index leading_pad_bytes_ = 0;
  Index run_bytes_ = 0;
  bool has_contiguous_rows_ = false;
  /// The memory layout of one row of a 2-D input.
  Runs source_runs_;
  std::optional<CopyKernel> copy_;
  ThreadPool single_thread_{1};
  Index period_ = 0;
  Index gathered_bytes_ = 0;
  std::vector<float> patterns_;
};

}  // namespace onnxhl::kernels
