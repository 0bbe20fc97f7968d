#pragma once

#include <algorithm>
#include <span>

#include "onnxhl/core/buffer.hpp"
#include "onnxhl/kernels/window/window_kernel.hpp"

namespace onnxhl::kernels {

/// Runs consecutive kernels row by row through small ring buffers, so that the intermediate tensors stay in the cache.
/// Each worker computes a band of the last kernel's rows, and recomputes the intermediate rows that bands share.
class RowPipeline {
 public:
  [[gnu::noinline]] explicit RowPipeline(std::span<const WindowKernel* const> stage_kernels) {
    for (std::size_t i = 0; i < stage_kernels.size(); ++i) {
      const WindowKernel& kernel = *stage_kernels[i];
      Stage stage{.kernel = &kernel, .scratch_offset = reserve_region(kernel.traits().scratch_bytes)};
      if (i + 1 < stage_kernels.size()) {
        stage.ring_row_count = get_ring_row_count(kernel, *stage_kernels[i + 1]);
        stage.ring_offset = reserve_region(stage.ring_row_count * kernel.shape().output.row_bytes);
      }
      stages_.push_back(stage);
      cycles_ += kernel.traits().row_cycles * kernel.shape().row_count();
    }
  }

  /// Returns the row count of the ring buffer between `producer` and `consumer`.
  static Index get_ring_row_count(const WindowKernel& producer, const WindowKernel& consumer) {
    const Index window_row_count = consumer.shape().window[0].get_input_extent(consumer.traits().row_granularity);
    return std::min(window_row_count + producer.traits().row_granularity - 1, producer.shape().row_count());
  }

  /// Estimates the fraction of the rows of `producer` that are computed twice because the bands of `consumer` overlap.
  static double estimate_recomputed_fraction(const WindowKernel& producer, const WindowKernel& consumer,
                                             int thread_count) {
    const WindowAxis& axis = consumer.shape().window[0];
    const Index overlap_row_count =
        axis.dilated_kernel_extent() > axis.stride
            ? round_up(axis.dilated_kernel_extent() - axis.stride, 2 * producer.traits().row_granularity)
            : 0;
    return static_cast<double>(overlap_row_count * (get_band_count(consumer.shape(), thread_count) - 1)) /
           static_cast<double>(axis.input);
  }

  Index worker_bytes() const { return worker_bytes_; }
  const onnxhl::detail::Redzones& worker_redzones() const { return redzones_; }

  [[gnu::noinline]] void run(std::byte* input, std::byte* output, WorkerMemory memory,
                             const ThreadPool& threads) const {
    const WindowGeometry& last = stages_.back().kernel->shape();
    const Index row_granularity = stages_.back().kernel->traits().row_granularity;
    const Index unit_count = divide_up(last.row_count(), row_granularity);
    const Index band_count = std::min(get_band_count(last, threads.size()), unit_count);
    threads.parallel_for(last.batch_size * band_count, cycles_ / band_count, [&](Index begin, Index end, int worker) {
      for (Index item = begin; item < end; ++item) {
        Band band{.input = stages_.front().kernel->shape().input.get_image_rows(input, item / band_count),
                  .output = last.output.get_image_rows(output, item / band_count),
                  .image = item / band_count,
                  .memory = memory.get_data(worker),
                  .next_rows = {}};
        std::fill_n(band.next_rows, max_stage_count, Index{-1});
        compute_rows(band, stages_.size() - 1,
                     {unit_count * (item % band_count) / band_count * row_granularity,
                      unit_count * (item % band_count + 1) / band_count * row_granularity});
      }
    });
  }

  static constexpr std::size_t max_stage_count = 16;

 private:
  struct Stage {
    const WindowKernel* kernel = nullptr;
    Index scratch_offset = 0;
    Index ring_offset = 0;
    Index ring_row_count = 0;
  };

  struct Band {
    ImageRows input;
    ImageRows output;
    Index image;
    std::byte* memory;
    /// For each stage, the index after the last row that it has computed.
    Index next_rows[max_stage_count];
  };

  static Index get_band_count(const WindowGeometry& shape, int thread_count) {
    return shape.batch_size % thread_count == 0 ? 1 : thread_count;
  }
  Index reserve_region(Index bytes) { return redzones_.add_region(worker_bytes_, bytes, buffer_alignment); }

  ImageRows get_ring_buffer(const Band& band, std::size_t i) const {
    return {band.memory + stages_[i].ring_offset, stages_[i].kernel->shape().output.row_bytes,
            stages_[i].ring_row_count};
  }

  /// Computes those of the `rows` of stage `i` that have not been computed yet.
  void compute_rows(Band& band, std::size_t i, IndexRange rows) const {
    const WindowKernel& kernel = *stages_[i].kernel;
    const WindowAxis& axis = kernel.shape().window[0];
    const Index row_granularity = kernel.traits().row_granularity;
    Index y = std::max(std::max<Index>(rows.begin, 0) / row_granularity * row_granularity, band.next_rows[i]);
    for (; y < std::min(rows.end, axis.output); y += row_granularity) {
      const IndexRange unit_rows{y, std::min(y + row_granularity, axis.output)};
      if (i > 0)
        compute_rows(band, i - 1,
                     {axis.get_input_start(y), axis.get_input_start(y) + axis.get_input_extent(row_granularity)});
      poll_stop(kernel.traits().row_cycles * row_granularity);
      kernel.run_rows({.input = i == 0 ? band.input : get_ring_buffer(band, i - 1),
                       .output = i + 1 == stages_.size() ? band.output : get_ring_buffer(band, i),
                       .image = band.image,
                       .rows = unit_rows,
                       .scratch = band.memory + stages_[i].scratch_offset,
                       .is_continuation = band.next_rows[i] == y});
      band.next_rows[i] = unit_rows.end;
    }
  }

  SmallVector<Stage, 4> stages_;
  Index worker_bytes_ = 0;
  onnxhl::detail::Redzones redzones_;
  Index cycles_ = 0;
};

}  // namespace onnxhl::kernels
