#pragma once

// The common interface of convolutions and pools, which compute rows of a channels-last image from rows of another. A
// row is one index along the first spatial axis.

#include <algorithm>
#include <cstddef>

#include "onnxhl/core/strides.hpp"
#include "onnxhl/core/threading/thread_pool.hpp"
#include "onnxhl/kernels/window/window.hpp"

namespace onnxhl::kernels {

/// Returns the pixel stride of an [N, C, spatial...] tensor whose channels are contiguous and whose pixels are evenly
/// spaced, or 0 for any other layout.
[[gnu::noinline]] inline Index find_pixel_stride(const Shape& shape, const Strides& strides) {
  if (shape[1] > 1 && strides[1] != 1) return 0;
  Shape pixel_shape = shape;
  pixel_shape[1] = 1;
  Strides merged_strides[] = {strides};
  merge_axes(pixel_shape, merged_strides, make_all_axes(shape.size()));
  if (pixel_shape.size() > 1) return 0;
  if (pixel_shape[0] == 1) return std::max<Index>(shape[1], 1);
  return merged_strides[0][0] >= shape[1] ? merged_strides[0][0] : 0;
}

/// The rows of one image. If `ring_row_count` is not 0, they form a ring buffer, with row y at index y %
/// ring_row_count.
struct ImageRows {
  std::byte* data = nullptr;
  Index row_bytes = 0;
  Index ring_row_count = 0;

  template <class T>
  T* at(Index y) const {
    return reinterpret_cast<T*>(data + (ring_row_count != 0 ? y % ring_row_count : y) * row_bytes);
  }
};

/// The byte strides between the images and between the rows of a tensor.
struct ImageStrides {
  Index image_bytes = 0;
  Index row_bytes = 0;

  ImageRows get_image_rows(std::byte* tensor, Index n) const { return {tensor + n * image_bytes, row_bytes}; }
};

struct WindowGeometry {
  Index batch_size = 1;
  Index input_channel_count = 1;
  Index output_channel_count = 1;
  Index group_count = 1;
  Window window = {};
  /// The pixel strides are in elements.
  Index input_pixel_stride = 0;
  Index output_pixel_stride = 0;
  ImageStrides input = {};
  ImageStrides output = {};

  Index multiply_extents(Index WindowAxis::* member, std::size_t first_axis = 0) const {
    Index count = 1;
    for (std::size_t axis = first_axis; axis < window.size(); ++axis) count *= window[axis].*member;
    return count;
  }
  Index tap_count() const { return multiply_extents(&WindowAxis::kernel); }
  Index row_count() const { return window[0].output; }
  Index row_pixel_count() const { return multiply_extents(&WindowAxis::output, 1); }
  /// Returns the element count of the input plus that of the output.
  Index total_element_count() const {
    return batch_size * (multiply_extents(&WindowAxis::input) * input_channel_count +
                         multiply_extents(&WindowAxis::output) * output_channel_count);
  }
  /// Returns the index, within the whole batch, of the first output pixel of `row` in `image`.
  Index get_first_pixel_index(Index image, Index row) const { return (image * row_count() + row) * row_pixel_count(); }
};

struct RowTask {
  ImageRows input;
  ImageRows output;
  Index image = 0;
  /// The output rows to compute. They start at a multiple of Traits::row_granularity.
  IndexRange rows = {};
  std::byte* scratch = nullptr;
  /// Whether `scratch` is unchanged since this kernel computed the rows that directly precede `rows`.
  bool is_continuation = false;
  /// The channel partition to compute, of Traits::partition_count. A streaming task computes all channels.
  Index partition_index = 0;

  bool is_streaming() const { return input.ring_row_count != 0 || output.ring_row_count != 0; }
};

class WindowKernel {
 public:
  struct Traits {
    Index scratch_bytes = 0;
    Index row_cycles = 1;
    /// `run` schedules bands of `band_row_count` rows, each split into `partition_count` channel partitions.
    Index band_row_count = 1;
    Index partition_count = 1;
    /// Whether the kernel is efficient on ring buffers, `row_granularity` rows at a time. `resident_bytes` is its cache
    /// footprint in that case.
    bool supports_streaming = false;
    Index row_granularity = 1;
    Index resident_bytes = 0;
  };

  explicit WindowKernel(const WindowGeometry& shape) : shape_(shape) {}
  WindowKernel(const WindowKernel&) = delete;
  WindowKernel& operator=(const WindowKernel&) = delete;
  WindowKernel(WindowKernel&&) = delete;
  WindowKernel& operator=(WindowKernel&&) = delete;
  virtual ~WindowKernel() = default;

  const WindowGeometry& shape() const { return shape_; }
  const Traits& traits() const { return traits_; }

  virtual void run_rows(const RowTask& task) const = 0;

  /// Computes the whole batch on `threads`.
  virtual void run(std::byte* input, std::byte* output, WorkerMemory scratch, const ThreadPool& threads) const {
    const Index band_row_count = traits_.band_row_count;
    const Index band_count = divide_up(shape_.row_count(), band_row_count);
    threads.parallel_for(
        traits_.partition_count * shape_.batch_size * band_count,
        traits_.row_cycles * band_row_count / traits_.partition_count, [&](Index begin, Index end, int worker) {
          while (begin < end) {
            const Index image = begin / band_count % shape_.batch_size;
            const Index first = begin % band_count;
            const Index count = std::min(end - begin, band_count - first);
            run_rows({.input = shape_.input.get_image_rows(input, image),
                      .output = shape_.output.get_image_rows(output, image),
                      .image = image,
                      .rows = {first * band_row_count, std::min((first + count) * band_row_count, shape_.row_count())},
                      .scratch = scratch.get_data(worker),
                      .partition_index = begin / band_count / shape_.batch_size});
            begin += count;
          }
        });
  }

 protected:
  Traits& mutable_traits() { return traits_; }

 private:
  WindowGeometry shape_;
  Traits traits_;
};

}  // namespace onnxhl::kernels
