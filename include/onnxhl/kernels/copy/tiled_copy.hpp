#pragma once

#include <algorithm>

#include "onnxhl/core/support/owned_list.hpp"
#include "onnxhl/kernels/copy/copy_kernel.hpp"

namespace onnxhl::kernels {

/// A sequence of copies (tiles) that together fill one tensor, in the order they were added. Tiles that span the
/// outermost axis run one band of that axis at a time, so that they write to the same cached region instead of each
/// traversing the entire tensor.
class TiledCopy {
 public:
  using SourceGetter = FunctionRef<const std::byte*(std::size_t source)>;

  /// `shape` is the region that the banded tiles span, and `strides` are those of the destination.
  [[gnu::noinline]] TiledCopy(DType dtype, const Shape& shape, const Strides& strides)
      : dtype_(dtype), strides_(strides) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Index axis_stride = std::abs(strides[axis]) * get_element_bytes(dtype);
      if (shape[axis] <= 1 || axis_stride <= axis_stride_) continue;
      axis_ = axis;
      extent_ = shape[axis];
      axis_stride_ = axis_stride;
    }
    constexpr Index band_bytes = 16 << 10;
    if (axis_stride_ > 0) band_count_ = extent_ / std::max<Index>(band_bytes / axis_stride_, 1);
    is_banding_ = band_count_ >= 2;
    if (is_banding_) band_extent_ = divide_up(extent_, band_count_);
    if (is_banding_) band_count_ = divide_up(extent_, band_extent_);
  }

  /// Declares that the following tiles are adjacent along `axis`. If that is the band axis, they are not banded.
  void set_tiling_axis(std::size_t axis) { is_banding_ = is_banding_ && axis != axis_; }

  /// Adds a tile of `shape` from element `source_offset` of `source` to element `destination_offset` of the
  /// destination.
  [[gnu::noinline]] void add(Shape shape, Index destination_offset, std::size_t source, const Strides& source_strides,
                             Index source_offset) {
    if (multiply_dims(shape) == 0) return;
    const Index element_bytes = get_element_bytes(dtype_);
    const Index source_stride = is_banding_ ? source_strides[axis_] * element_bytes : 0;
    // A band of a transposed source would use only part of each cache line.
    if (source_stride != 0 && std::abs(source_stride * band_extent_) < 4 * buffer_alignment) is_banding_ = false;
    if (is_banding_) {
      shape[axis_] = band_extent_;
      ++banded_tile_count_;
    }
    tiles_.add(source, destination_offset * element_bytes, source_offset * element_bytes, source_stride,
               CopyKernel(dtype_, shape, strides_, source_strides));
  }

  /// Copies all tiles to `destination`. A tile whose source address equals its destination address is skipped.
  [[gnu::noinline]] void operator()(std::byte* destination, SourceGetter get_source, const ThreadPool& threads) const {
    if (banded_tile_count_ > 0) {
      // The last band overlaps the previous one, so the same thread must copy both.
      const bool has_overlap = band_count_ * band_extent_ > extent_;
      const Index task_count = has_overlap ? band_count_ - 1 : band_count_;
      threads.parallel_for(task_count, band_extent_ * axis_stride_ / 16, [&](Index begin, Index end, int) {
        for (Index band = begin; band < (end == task_count ? band_count_ : end); ++band) {
          copy_tiles(destination, get_source, threads, 0, banded_tile_count_,
                     std::min(band * band_extent_, extent_ - band_extent_));
        }
      });
    }
    copy_tiles(destination, get_source, threads, banded_tile_count_, tiles_.size(), 0);
  }

 private:
  struct Tile {
    std::size_t source;
    Index destination_offset;
    Index source_offset;
    Index source_stride;
    CopyKernel copy;
  };

  /// Copies the tiles [first, last), starting at index `band_start` of the band axis.
  [[gnu::noinline]] void copy_tiles(std::byte* destination, SourceGetter get_source, const ThreadPool& threads,
                                    std::size_t first, std::size_t last, Index band_start) const {
    const Index band_offset = band_start == 0 ? 0 : band_start * strides_[axis_] * get_element_bytes(dtype_);
    for (std::size_t i = first; i < last; ++i) {
      const Tile& tile = tiles_[i];
      const std::byte* source_data = get_source(tile.source) + tile.source_offset;
      if (destination + tile.destination_offset != source_data)
        tile.copy(destination + tile.destination_offset + band_offset, source_data + band_start * tile.source_stride,
                  threads);
    }
  }

  DType dtype_;
  Strides strides_;
  std::size_t axis_ = 0;
  Index extent_ = 0;
  Index axis_stride_ = 0;
  Index band_extent_ = 1;
  Index band_count_ = 0;
  bool is_banding_ = false;
  onnxhl::detail::OwnedList<Tile> tiles_;
  std::size_t banded_tile_count_ = 0;
};

}  // namespace onnxhl::kernels
