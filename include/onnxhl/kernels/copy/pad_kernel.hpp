#pragma once

#include <algorithm>
#include <cstdint>

#include "onnxhl/kernels/copy/tiled_copy.hpp"

namespace onnxhl::kernels {

enum class PaddingMode : std::uint8_t { constant, reflect, edge, wrap };

/// Fills the padding around an interior region of a tensor. Axes are padded from innermost to outermost, each from the
/// elements that are already written.
class PadKernel {
 public:
  /// The interior has `interior_shape`, and starts at the coordinates `origin` of `destination`.
  [[gnu::noinline]] PadKernel(const Tensor& destination, const Shape& interior_shape, const Dims& origin)
      : shape_(destination.shape()),
        strides_(destination.strides()),
        filled_shape_(interior_shape),
        origin_(origin),
        tiled_copy_(destination.dtype(), interior_shape, strides_) {
    for (std::size_t axis = 0; axis < interior_shape.size(); ++axis) filled_offset_ += origin[axis] * strides_[axis];
  }

  /// Adds a copy into the interior from the input, which has `strides` and starts at element `offset`.
  void add_input_copy(const Strides& strides, Index offset) {
    tiled_copy_.add(filled_shape_, filled_offset_, input, strides, offset);
  }

  /// Adds the padding of all axes. If the interior is empty, `mode` must be PaddingMode::constant.
  [[gnu::noinline]] void add_padding(PaddingMode mode) {
    const Dims order = get_memory_order(shape_, strides_);
    for (std::size_t i = order.size(); i-- > 0;) {
      const auto axis = static_cast<std::size_t>(order[i]);
      tiled_copy_.set_tiling_axis(axis);
      pad_side(mode, axis, origin_[axis], -1);
      pad_side(mode, axis, shape_[axis] - origin_[axis] - filled_shape_[axis], 1);
      filled_offset_ -= origin_[axis] * strides_[axis];
      filled_shape_[axis] = shape_[axis];
    }
  }

  void operator()(std::byte* destination, const std::byte* source, const std::byte* value,
                  const ThreadPool& threads) const {
    const std::byte* const sources[] = {source, value, destination};
    tiled_copy_(destination, [&](std::size_t source_index) { return sources[source_index]; }, threads);
  }

 private:
  enum Source : std::uint8_t { input, constant, output };

  /// Adds `width` indices of padding to `axis`, before it if `direction` is -1 and after it if 1. The reflect and wrap
  /// modes repeatedly double the filled extent.
  [[gnu::noinline]] void pad_side(PaddingMode mode, std::size_t axis, Index width, Index direction) {
    const Index extent = filled_shape_[axis];
    const Index stride = strides_[axis];
    if (mode == PaddingMode::reflect && extent == 1) mode = PaddingMode::edge;
    Shape tile = filled_shape_;
    for (Index padded_count = 0; padded_count < width; padded_count += tile[axis]) {
      const Index filled_extent = extent + padded_count;
      const Index edge_index = direction > 0 ? filled_extent - 1 : -padded_count;
      Index count = width - padded_count;
      if (mode == PaddingMode::reflect) count = std::min(count, filled_extent - 1);
      if (mode == PaddingMode::wrap) count = std::min(count, filled_extent);
      tile[axis] = count;
      const Index first = direction > 0 ? edge_index + 1 : edge_index - count;
      Strides source_strides = strides_;
      Index source_index = first - direction * filled_extent;
      if (mode == PaddingMode::reflect) {
        source_strides[axis] = -stride;
        source_index = 2 * edge_index - first;
      } else if (mode == PaddingMode::edge) {
        source_strides[axis] = 0;
        source_index = edge_index;
      }
      if (mode == PaddingMode::constant) {
        tiled_copy_.add(tile, filled_offset_ + first * stride, constant, Strides(tile.size(), 0), 0);
      } else {
        tiled_copy_.add(tile, filled_offset_ + first * stride, output, source_strides,
                        filled_offset_ + source_index * stride);
      }
    }
  }

  Shape shape_;
  Strides strides_;
  /// The shape of the region that the tiles added so far fill, and the offset of its first element.
  Shape filled_shape_;
  Index filled_offset_ = 0;
  Dims origin_;
  TiledCopy tiled_copy_;
};

}  // namespace onnxhl::kernels
