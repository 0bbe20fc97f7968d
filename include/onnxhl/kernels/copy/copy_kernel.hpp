#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>

#include "onnxhl/core/tensor.hpp"
#include "onnxhl/core/threading/thread_pool.hpp"
#include "onnxhl/kernels/copy/plane_copy.hpp"

namespace onnxhl::kernels {

/// A planned copy between two strided layouts of the same shape and dtype. Source strides of zero make it a fill.
class CopyKernel {
 public:
  [[gnu::noinline]] CopyKernel(DType dtype, const Shape& shape, const Strides& destination_strides,
                               const Strides& source_strides)
      : outer_shape_(shape),
        strides_{destination_strides, source_strides},
        element_bytes_(get_element_bytes(dtype)),
        bytes_(multiply_dims(shape) * element_bytes_) {
    if (bytes_ == 0) return;
    merge_axes(outer_shape_, strides_, get_memory_order(shape, destination_strides), 2);
    choose_plane_axes();
    for (Strides& strides : strides_) {
      for (Index& stride : strides) stride *= element_bytes_;
    }
    const std::size_t row = outer_shape_.size() - 2;
    plane_ = PlaneCopy(dtype, {.row_count = outer_shape_[row],
                               .column_count = outer_shape_[row + 1],
                               .destination_row_stride = strides_[0][row],
                               .destination_column_stride = strides_[0][row + 1],
                               .source_row_stride = strides_[1][row],
                               .source_column_stride = strides_[1][row + 1]});
    outer_shape_.resize(row);
  }
  [[gnu::noinline]] CopyKernel(const CopyKernel&) = default;
  [[gnu::noinline]] CopyKernel(CopyKernel&&) noexcept = default;
  CopyKernel& operator=(const CopyKernel&) = default;
  CopyKernel& operator=(CopyKernel&&) noexcept = default;
  [[gnu::noinline]] ~CopyKernel() = default;

  /// Copies `source` to `destination`, which must not overlap.
  [[gnu::noinline]] void operator()(void* destination, const void* source, const ThreadPool& threads) const {
    if (bytes_ == 0) return;
    constexpr Index max_serial_bytes = 64 << 10;
    if (outer_shape_.size() > 1 || bytes_ > max_serial_bytes) {
      copy_in_parallel(static_cast<std::byte*>(destination), static_cast<const std::byte*>(source), threads);
      return;
    }
    const Index plane_count = outer_shape_.empty() ? 1 : outer_shape_[0];
    for (Index i = 0; i < plane_count; ++i) {
      plane_(static_cast<std::byte*>(destination) + i * strides_[0][0],
             static_cast<const std::byte*>(source) + i * strides_[1][0]);
    }
  }

 private:
  [[gnu::noinline]] void copy_in_parallel(std::byte* destination, const std::byte* source,
                                          const ThreadPool& threads) const {
    constexpr Index bytes_per_cycle = 16;
    const Plane& plane = plane_.plane();
    // The longer axis of the plane is split between the threads.
    const bool splits_rows = plane.row_count >= std::min<Index>(plane.column_count, 64);
    const Index extent = splits_rows ? plane.row_count : plane.column_count;
    constexpr Index chunk_length = 16;
    const Index destination_chunk_stride =
        chunk_length * (splits_rows ? plane.destination_row_stride : plane.destination_column_stride);
    const Index source_chunk_stride =
        chunk_length * (splits_rows ? plane.source_row_stride : plane.source_column_stride);
    // The last chunk includes the remainder.
    const Index chunk_count = std::max<Index>(extent / chunk_length, 1);
    const Index chunk_bytes = plane.row_count * plane.column_count * element_bytes_ / chunk_count;
    threads.parallel_for(
        multiply_dims(outer_shape_) * chunk_count, chunk_bytes / bytes_per_cycle + 1, [&](Index begin, Index end, int) {
          for (Index index = begin / chunk_count, first = begin % chunk_count; index * chunk_count < end;
               ++index, first = 0) {
            const Index last = end - index * chunk_count;
            const Index length = (last < chunk_count ? last * chunk_length : extent) - first * chunk_length;
            plane_(destination + get_element_offset(index, outer_shape_, strides_[0], outer_shape_.size()) +
                       first * destination_chunk_stride,
                   source + get_element_offset(index, outer_shape_, strides_[1], outer_shape_.size()) +
                       first * source_chunk_stride,
                   splits_rows ? length : plane.row_count, splits_rows ? plane.column_count : length);
          }
        });
  }

  /// Selects the two axes of the plane. For a transposition they are the innermost axes of the source and the
  /// destination. The inner loop is never over the short axis.
  void choose_plane_axes() {
    const std::size_t column = outer_shape_.size() - 1;
    const Strides& source_strides = strides_[1];
    if (strides_[0][column] == 1 && source_strides[column] == 1) return;
    // A small source stride already uses cache lines well, so the set-up cost of a small plane is not justified.
    const bool is_stride_small = std::abs(source_strides[column]) * element_bytes_ <= 16 && outer_shape_[column] >= 8;
    for (std::size_t axis = 0; axis + 1 < column; ++axis) {
      const bool is_plane_small = outer_shape_[axis] * outer_shape_[column] < 512;
      if (std::abs(source_strides[axis]) == 1 && !(is_stride_small && is_plane_small)) swap_axes(axis, column - 1);
    }
    const bool fills_vectors = strides_[0][column] == 1 && outer_shape_[column] * element_bytes_ >= 16 &&
                               (source_strides[column] == 0 || source_strides[column - 1] == 1);
    if (!fills_vectors && outer_shape_[column] < 8 && outer_shape_[column - 1] > outer_shape_[column])
      swap_axes(column - 1, column);
  }

  void swap_axes(std::size_t a, std::size_t b) {
    std::swap(outer_shape_[a], outer_shape_[b]);
    for (Strides& strides : strides_) std::swap(strides[a], strides[b]);
  }

  Shape outer_shape_;
  Strides strides_[2];
  Index element_bytes_;
  Index bytes_;
  PlaneCopy plane_;
};

/// Returns a pointer to the zero element of `dtype`: all bits clear, or the empty string.
inline const std::byte* get_zero_element(DType dtype) {
  alignas(16) static constexpr std::byte zeros[16] = {};
  static const std::string empty;
  return dtype == DType::string ? reinterpret_cast<const std::byte*>(&empty) : zeros;
}

/// Copies `source` to `destination`. They must have the same shape and dtype, and must not overlap.
[[gnu::noinline]] inline void copy(const Tensor& destination, const Tensor& source, const ThreadPool& threads) {
  require(destination.dtype() == source.dtype() && destination.shape() == source.shape(),
          "cannot copy {} to {}: the source and the destination must have the same dtype and shape", source,
          destination);
  CopyKernel(destination.dtype(), destination.shape(), destination.strides(), source.strides())(
      destination.raw_data(), source.raw_data(), threads);
}

/// Returns a row-major copy of `tensor` that owns its storage.
[[gnu::noinline]] inline Tensor clone(const Tensor& tensor, const ThreadPool& threads) {
  Tensor result(tensor.dtype(), tensor.shape());
  copy(result, tensor, threads);
  return result;
}

}  // namespace onnxhl::kernels
