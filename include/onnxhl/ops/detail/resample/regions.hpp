#pragma once

// The planning and iteration code that RoiAlign and MaxRoiPool share.

#include <algorithm>

#include "onnxhl/operator/planner.hpp"

namespace onnxhl::ops::detail {

/// One cell of the grid that a region of interest is pooled to. Each pointer addresses `channel_count` contiguous
/// elements.
template <class T>
struct RegionCell {
  const Tensor* images;
  Index channel_count;
  Index region_index;
  /// The cell's row and column, and the grid's row count and column count.
  Index grid_index[2];
  Index grid_shape[2];
  T* out;

  /// Returns the first pixel of image `batch_index`. The index comes from an input tensor, so it is checked.
  const T* get_image(double batch_index) const {
    require(batch_index >= 0 && batch_index < static_cast<double>(images->shape()[0]),
            "the batch index of region {} is {}, but must be in [0, {})", region_index, batch_index,
            images->shape()[0]);
    return images->data<T>() + static_cast<Index>(batch_index) * images->strides()[0];
  }
};

/// Checks that X is [N,C,H,W] and `rois` is [R,`column_count`], and declares the output. X and the output have
/// contiguous channels.
[[gnu::noinline]] inline void plan_regions(Planner& planner, Index column_count, Index height, Index width) {
  planner.require_same_dtype(1, 0);
  const Shape& images = planner.shape(0);
  const Shape& rois = planner.shape(1);
  require(images.size() == 4 && rois.size() == 2 && rois[1] == column_count,
          "X has the shape {} and rois {}, but they must be [N,C,H,W] and [R,{}]", images, rois, column_count);
  require(height > 0 && width > 0, "the output height and width are {} x {}, but must be positive", height, width);
  const auto has_contiguous_channels = [&](const Strides& strides) { return images[1] == 1 || strides[1] == 1; };
  planner.require_input_layout(0, make_channels_last_order(4), has_contiguous_channels);
  planner.strided_output(0, DType::undefined, {rois[0], images[1], height, width}, make_channels_last_order(4),
                         has_contiguous_channels);
}

template <class T>
void for_each_cell(const Frame& frame, FunctionRef<void(const RegionCell<T>&)> pool) {
  const Shape& shape = frame.output(0).shape();
  const Strides& strides = frame.output(0).strides();
  frame.threads().parallel_for(shape[0] * shape[2], shape[3] * (shape[1] * 16 + 100), [&](Index begin, Index end, int) {
    for (Index row = begin; row < end; ++row) {
      RegionCell<T> cell{&frame.input(0), shape[1], row / shape[2], {row % shape[2], 0}, {shape[2], shape[3]}, nullptr};
      T* row_output = frame.out<T>() + cell.region_index * strides[0] + cell.grid_index[0] * strides[2];
      for (; cell.grid_index[1] < shape[3]; ++cell.grid_index[1]) {
        cell.out = row_output + cell.grid_index[1] * strides[3];
        std::fill_n(cell.out, cell.channel_count, T{0});
        pool(cell);
      }
    }
  });
}

}  // namespace onnxhl::ops::detail
