#pragma once

#include <utility>

#include "onnxhl/core/support/function.hpp"
#include "onnxhl/core/tensor.hpp"

namespace onnxhl::kernels {

/// The taps of one axis. Output index i is a weighted sum of the `width` source elements starting at `first[i]`.
struct Taps {
  Index width = 1;
  Dims first = {0};
  /// There are `width` weights for each output index. Nearest sampling does not use them.
  SmallVector<double, 8> weights = {1.0};
};

/// An axis of a SampleGrid. Its strides are in bytes, and its default extent is 1.
struct SampledAxis {
  Taps taps;
  Index source_extent = 1;
  Index destination_stride = 0;
  Index source_stride = 0;

  Index extent() const { return static_cast<Index>(taps.first.size()); }
};

/// Two tensors that differ on one or two axes, viewed as a batch of images with rows, columns and contiguous channels.
struct SampleGrid {
  SampledAxis rows;
  SampledAxis columns;
  Index channel_count = 1;
  Shape batch_shape;
  Strides batch_strides[2];

  /// Computes the `taps` of `axis`.
  using TapGenerator = FunctionRef<void(Taps& taps, Index axis)>;
  using RowsVisitor =
      FunctionRef<void(std::byte* destination_image, const std::byte* source_image, Index first, Index last)>;

  /// `axes` lists the resampled axes, innermost first.
  [[gnu::noinline]] SampleGrid(const Tensor& destination, const Tensor& source, const Dims& axes,
                               TapGenerator generate_taps)
      : batch_shape(destination.shape()), batch_strides{destination.strides(), source.strides()} {
    for (const Index axis : axes) batch_shape[axis] = 1;
    merge_axes(batch_shape, batch_strides, get_memory_order(batch_shape, destination.strides()));
    if (batch_strides[0].back() == 1 && batch_strides[1].back() == 1)
      channel_count = std::exchange(batch_shape.back(), 1);
    if (batch_shape.back() == 1 && batch_shape.size() > 1) batch_shape.pop_back();
    for (Index& stride : batch_strides[0]) stride *= get_element_bytes(destination.dtype());
    for (Index& stride : batch_strides[1]) stride *= get_element_bytes(source.dtype());
    // A pixel with many channels is long enough to be processed as a row.
    constexpr Index min_row_channel_count = 64;
    SampledAxis* sampled_axis = axes.size() == 1 && channel_count >= min_row_channel_count ? &rows : &columns;
    for (const Index axis : axes) {
      generate_taps(sampled_axis->taps, axis);
      sampled_axis->source_extent = source.shape()[axis];
      sampled_axis->destination_stride = destination.strides()[axis] * get_element_bytes(destination.dtype());
      sampled_axis->source_stride = source.strides()[axis] * get_element_bytes(source.dtype());
      sampled_axis = &rows;
    }
  }
  SampleGrid(const SampleGrid&) = delete;
  SampleGrid& operator=(const SampleGrid&) = delete;
  [[gnu::noinline]] ~SampleGrid() = default;

  Index total_row_count() const { return multiply_dims(batch_shape) * rows.extent(); }

  /// Calls `visit` once for each image that intersects the rows [begin, end), which are numbered across all images.
  [[gnu::noinline]] void for_each_row_range(std::byte* destination, const std::byte* source, Index begin, Index end,
                                            RowsVisitor visit) const {
    const Index height = rows.extent();
    for (Index image = begin / height, first = begin % height; image * height < end; ++image, first = 0) {
      visit(destination + get_element_offset(image, batch_shape, batch_strides[0], batch_shape.size()),
            source + get_element_offset(image, batch_shape, batch_strides[1], batch_shape.size()), first,
            std::min(height, end - image * height));
    }
  }
};

}  // namespace onnxhl::kernels
