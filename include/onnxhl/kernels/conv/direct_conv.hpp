#pragma once

#include <algorithm>

#include "onnxhl/kernels/conv/conv_kernel.hpp"
#include "onnxhl/kernels/conv/window_reader.hpp"
#include "onnxhl/kernels/gemm/gemm.hpp"

namespace onnxhl::kernels {

/// Computes any convolution as a matrix product whose rows are the windows.
template <class T>
class DirectConv final : public ConvKernel<T> {
 public:
  DirectConv(const WindowGeometry& shape, const ConvInput& source, int thread_count)
      : ConvKernel<T>(shape),
        gemm_(shape.tap_count() * shape.input_channel_count / shape.group_count,
              shape.output_channel_count / shape.group_count),
        reader_(shape, source, dtype_of<T>, thread_count) {
    if (shape.group_count == 1) gemm_.try_enable_pairing(reader_.segment_length());
    WindowKernel::Traits& traits = this->mutable_traits();
    traits.scratch_bytes = reader_.scratch_bytes();
    traits.row_cycles = shape.group_count * gemm_.estimate_cycles(shape.row_pixel_count());
    traits.band_row_count = reader_.band_row_count();
    const Index band_count = shape.batch_size * divide_up(shape.row_count(), traits.band_row_count);
    if (band_count < thread_count)
      traits.partition_count = std::min(divide_up(thread_count, band_count), shape.group_count * gemm_.panel_count());
    traits.resident_bytes = traits.scratch_bytes + packed_element_count() * static_cast<Index>(sizeof(T));
    traits.supports_streaming = reader_.supports_streaming(shape);
    is_pointwise_ = !reader_.has_input_buffer() && shape.group_count == 1;
    for (const WindowAxis& axis : shape.window) is_pointwise_ = is_pointwise_ && axis.kernel == 1 && axis.stride == 1;
  }

  Index packed_element_count() const override {
    return multiply_checked(this->shape().group_count, gemm_.packed_element_count());
  }

  Index packing_id() const override { return gemm_.paired_row_count(); }

  void pack(T* packed, const T* weights, const ThreadPool& threads) const override {
    const WindowGeometry& shape = this->shape();
    threads.parallel_for(shape.group_count * gemm_.panel_count(), gemm_.packed_element_count() / gemm_.panel_count(),
                         [&](Index begin, Index end, int) {
                           for (Index item = begin; item < end; ++item) {
                             const Index group = item / gemm_.panel_count();
                             const Index column = gemm_.get_panel_column(item % gemm_.panel_count());
                             const Index width = gemm_.get_panel_column(item % gemm_.panel_count() + 1) - column;
                             pack_filters(packed + group * gemm_.packed_element_count() + column * gemm_.depth(), width,
                                          weights + (group * gemm_.column_count() + column) * gemm_.depth(),
                                          std::min(width, gemm_.column_count() - column),
                                          shape.input_channel_count / shape.group_count, shape.tap_count());
                           }
                         });
    gemm_.interleave_row_pairs(packed);
  }

  void run(std::byte* input, std::byte* output, WorkerMemory scratch, const ThreadPool& threads) const override {
    if (!is_pointwise_) return WindowKernel::run(input, output, scratch, threads);
    const WindowGeometry& shape = this->shape();
    gemm_.multiply({.a = reinterpret_cast<const T*>(input),
                    .a_stride = shape.input_pixel_stride,
                    .row_count = shape.get_first_pixel_index(shape.batch_size, 0),
                    .segment_length = shape.input_channel_count,
                    .c = reinterpret_cast<T*>(output),
                    .c_stride = shape.output_pixel_stride,
                    .epilogue = this->epilogue()},
                   this->packed(), threads);
  }

  void run_rows(const RowTask& task) const override {
    const WindowGeometry& shape = this->shape();
    const Index partition_count = task.is_streaming() ? 1 : this->traits().partition_count;
    const Index panel_count = shape.group_count * gemm_.panel_count();
    const bool needs_prefetch = reader_.needs_prefetch() && shape.group_count == 1;
    const PrefetchedOperands prefetched{needs_prefetch && task.input.ring_row_count == 0 && !reader_.has_input_buffer(),
                                        needs_prefetch && task.output.ring_row_count == 0,
                                        needs_prefetch && this->epilogue().residual != nullptr};
    reader_.for_each_band(shape, task, this->epilogue(), [&](GemmArguments<T> arguments) {
      if (arguments.prefetcher != nullptr)
        arguments.prefetcher = arguments.prefetcher->distribute_over(
            shape.group_count * gemm_.estimate_tile_count(arguments.row_count) / partition_count);
      for (Index row = 0; row < arguments.row_count; row += gemm_.block_row_count()) {
        multiply(arguments.slice_rows(row, gemm_.block_row_count()),
                 panel_count * task.partition_index / partition_count,
                 panel_count * (task.partition_index + 1) / partition_count, prefetched);
      }
    });
  }

 private:
  /// Multiplies `block` by the panels [`first`, `last`), which are numbered consecutively across all groups.
  void multiply(const GemmArguments<T>& block, Index first, Index last, PrefetchedOperands prefetched) const {
    const Index panel_count = gemm_.panel_count();
    for (Index group = first / panel_count; group * panel_count < last; ++group) {
      GemmArguments<T> arguments = block;
      arguments.a += group * (this->shape().input_channel_count / this->shape().group_count);
      arguments.c += group * gemm_.column_count();
      arguments.epilogue = block.epilogue.offset_by(0, group * gemm_.column_count());
      gemm_.multiply(arguments, this->packed() + group * gemm_.packed_element_count(),
                     std::max<Index>(first - group * panel_count, 0), std::min(last - group * panel_count, panel_count),
                     prefetched);
    }
  }

  Gemm<T> gemm_;
  WindowReader reader_;
  bool is_pointwise_ = false;
};

}  // namespace onnxhl::kernels
