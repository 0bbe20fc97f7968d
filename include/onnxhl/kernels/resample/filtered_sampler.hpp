#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "onnxhl/kernels/resample/blend_lines.hpp"
#include "onnxhl/kernels/resample/sample_grid.hpp"

namespace onnxhl::kernels {

/// Resamples a grid with weighted taps, in batches of rows that fit in the cache. When rows are upsampled, each source
/// row is filtered once and stored in a ring buffer for the rows that blend it. Otherwise the source rows are blended
/// before they are filtered.
class FilteredSampler {
 public:
  /// `destination` and `source` each have either the dtype of `traits` or its real dtype.
  [[gnu::noinline]] FilteredSampler(const Tensor& destination, const Tensor& source, const Dims& axes,
                                    SampleGrid::TapGenerator generate_taps, const ResampleTraits& traits)
      : grid_(destination, source, axes, generate_taps) {
    const SampledAxis& columns = grid_.columns;
    const SampledAxis& rows = grid_.rows;
    const Index real_bytes = get_element_bytes(traits.real_dtype);
    const Index real_pixel_bytes = grid_.channel_count * real_bytes;
    load_runs_ = make_line_runs(columns.source_extent, real_pixel_bytes, columns.source_stride,
                                columns.source_stride / get_element_bytes(source.dtype()));
    store_runs_ = make_line_runs(columns.extent(), columns.destination_stride, real_pixel_bytes,
                                 columns.destination_stride / get_element_bytes(destination.dtype()));
    const LineLoops load_loops = traits.choose_loops(load_runs_.length);
    const LineLoops store_loops = traits.choose_loops(store_runs_.length);
    load_ = source.dtype() == traits.real_dtype ? load_loops.blend_real : load_loops.load;
    store_ = destination.dtype() == traits.real_dtype ? store_loops.blend_real : store_loops.store;

    const Index padding_bytes = line_padding_count * real_bytes;
    const Index packed_row_bytes = columns.source_extent * real_pixel_bytes;
    source_bytes_ = round_up(packed_row_bytes + padding_bytes, buffer_alignment);
    line_bytes_ = round_up(columns.extent() * real_pixel_bytes + padding_bytes, buffer_alignment);
    filters_first_ = rows.extent() > rows.source_extent && rows.taps.width <= 4 &&
                     std::is_sorted(rows.taps.first.begin(), rows.taps.first.end());
    constexpr Index batch_bytes = 16 << 10;
    const Index max_batch_row_count = std::clamp<Index>(max_list_length / rows.taps.width, 1, 32);
    batch_row_count_ = std::clamp<Index>(batch_bytes / (source_bytes_ + line_bytes_),
                                         filters_first_ ? rows.taps.width : 1, max_batch_row_count);
    batch_row_count_ = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(batch_row_count_)));
    // The following source rows provide the padding that a vector load may read.
    if (source.dtype() == traits.real_dtype && load_runs_.count == 1 && rows.source_stride == packed_row_bytes) {
      in_place_row_count_ = rows.source_extent - divide_up(padding_bytes, packed_row_bytes);
    }
    plan_filter(traits);
  }

  /// Returns the scratch bytes that each thread needs.
  Index scratch_bytes() const {
    const Index list_length = std::max(batch_row_count_ * grid_.rows.taps.width, max_list_length);
    return batch_row_count_ * (source_bytes_ + line_bytes_) + list_length * Index{sizeof(WeightedLine)};
  }
  Index total_row_count() const { return grid_.total_row_count(); }
  /// Returns the estimated cycles for one row.
  Index estimate_row_cycles() const {
    return (filters_first_ ? 2 * line_bytes_ : source_bytes_ * grid_.rows.taps.width) / 24;
  }

  [[gnu::noinline]] void operator()(std::byte* destination, const std::byte* source, Index begin, Index end,
                                    std::byte* scratch) const {
    std::byte* lines = scratch + batch_row_count_ * source_bytes_;
    const Workspace workspace{scratch, lines, reinterpret_cast<WeightedLine*>(lines + batch_row_count_ * line_bytes_)};
    // Vector loads read the padding, so it is zeroed: stale bits could be subnormal numbers, which are slow.
    constexpr Index padding_bytes = 2 * buffer_alignment;
    for (Index i = 1; source_bytes_ >= padding_bytes && i <= batch_row_count_; ++i)
      std::memset(scratch + i * source_bytes_ - padding_bytes, 0, padding_bytes);
    grid_.for_each_row_range(destination, source, begin, end,
                             [&](std::byte* destination_image, const std::byte* source_image, Index first, Index last) {
                               filters_first_
                                   ? filter_then_blend(destination_image, source_image, first, last, workspace)
                                   : blend_then_filter(destination_image, source_image, first, last, workspace);
                             });
  }

 private:
  static constexpr Index max_list_length = 128;
  static constexpr Index no_ring_mask = -1;

  /// The scratch memory: a batch of unfiltered lines, a batch of filtered lines, and the line list of a blend.
  struct Workspace {
    std::byte* sources;
    std::byte* lines;
    WeightedLine* list;
  };

  /// Returns the contiguous runs of a line of `pixel_count` pixels. `pixel_stride` is the tensor's, in elements.
  LineRuns make_line_runs(Index pixel_count, Index destination_stride, Index source_stride, Index pixel_stride) const {
    const Index channel_count = grid_.channel_count;
    return pixel_stride == channel_count ? LineRuns{1, pixel_count * channel_count, 0, 0}
                                         : LineRuns{pixel_count, channel_count, destination_stride, source_stride};
  }

  [[gnu::noinline]] void plan_filter(const ResampleTraits& traits) {
    Taps& taps = grid_.columns.taps;
    const Index channel_count = grid_.channel_count;
    const Index pixel_count = grid_.columns.extent();
    const bool is_linear = taps.width == 2;
    LineLoops loops = traits.choose_loops(channel_count == 1 || channel_count > 8 ? 16 : 8);
    if (channel_count == 1 && loops.convolve_nearby != nullptr && try_plan_nearby_offsets(loops.lane_count)) {
      convolve_ = is_linear ? loops.convolve_linear_nearby : loops.convolve_nearby;
    } else if (channel_count == 1) {
      loops = traits.choose_loops(8);
      convolve_ = loops.convolve_plane;
    } else if (channel_count <= 4) {
      convolve_ = is_linear ? loops.convolve_linear_short_pixels : loops.convolve_short_pixels;
    }
    if (convolve_ == nullptr) convolve_ = loops.convolve_pixels;

    const Index group_size = channel_count == 1 ? loops.lane_count : 1;
    const Index padded_count = round_up(pixel_count, group_size);
    for (Index& first : taps.first) first *= channel_count;
    taps.first.resize(static_cast<std::size_t>(padded_count), taps.first.back());
    if (traits.real_dtype == DType::float32) {
      grouped_weights_.reserve(padded_count * taps.width * Index{sizeof(float)});
      for (Index pixel = 0; pixel < padded_count; ++pixel) {
        const Index group_start = pixel & -group_size;
        float* grouped = grouped_weights_.data<float>() + group_start * taps.width + (pixel - group_start);
        const double* weights = taps.weights.data() + std::min(pixel, pixel_count - 1) * taps.width;
        for (Index k = 0; k < taps.width; ++k) grouped[k * group_size] = static_cast<float>(weights[k]);
      }
    }
    filter_ = {pixel_count,
               channel_count,
               taps.width,
               taps.first.data(),
               taps.weights.data(),
               grouped_weights_.data<float>(),
               nearby_offsets_.data<std::int32_t>()};
  }

  /// Fills `nearby_offsets_`. Returns false unless the first taps of each group of `group_size` pixels are within
  /// `group_size` elements of the group's first tap.
  bool try_plan_nearby_offsets(Index group_size) {
    const Index* first = grid_.columns.taps.first.data();
    const Index pixel_count = grid_.columns.extent();
    const Index padded_count = round_up(pixel_count, group_size);
    nearby_offsets_.reserve(padded_count * Index{sizeof(std::int32_t)});
    for (Index pixel = 0; pixel < padded_count; ++pixel) {
      const Index distance = first[std::min(pixel, pixel_count - 1)] - first[pixel & -group_size];
      if (distance < 0 || distance >= group_size) return false;
      nearby_offsets_.data<std::int32_t>()[pixel] = static_cast<std::int32_t>(distance);
    }
    return true;
  }

  /// Writes to `list` the lines that the rows [first, last) blend, except those of weight zero. Source row i is line `i
  /// & ring_mask` of `lines`.
  [[gnu::noinline]] void list_weighted_lines(WeightedLine* list, Index first, Index last, const std::byte* lines,
                                             Index line_stride, Index ring_mask) const {
    const Taps& taps = grid_.rows.taps;
    const Index width = taps.width;
    const Index* source_rows = taps.first.data();
    const double* weight = taps.weights.data() + first * width;
    for (Index row = first; row < last; ++row) {
      WeightedLine* first_line = list;
      const Index end = source_rows[row] + width;
      for (Index source_row = source_rows[row]; source_row < end; ++source_row, ++weight) {
        if (*weight == 0 && (list != first_line || source_row + 1 < end)) continue;
        *list++ = {lines + (source_row & ring_mask) * line_stride, *weight, static_cast<float>(*weight), 0, 0};
      }
      first_line->count = list - first_line;
      if (ring_mask == no_ring_mask && row + 1 < grid_.rows.extent())
        first_line->prefetch_offset = (source_rows[row + 1] - source_rows[row]) * line_stride;
    }
  }

  /// Writes to `list` `count` rows that each consist of one line of weight 1.
  static const WeightedLine* list_single_lines(WeightedLine* list, const std::byte* lines, Index line_stride,
                                               Index count) {
    for (Index i = 0; i < count; ++i) list[i] = {lines + i * line_stride, 1, 1, 1, 0};
    return list;
  }

  void blend_then_filter(std::byte* destination, const std::byte* source, Index first, Index last,
                         const Workspace& workspace) const {
    for (Index row = first; row < last; row += batch_row_count_) {
      const Index count = std::min(batch_row_count_, last - row);
      list_weighted_lines(workspace.list, row, row + count, source, grid_.rows.source_stride, no_ring_mask);
      load_(workspace.sources, source_bytes_, count, workspace.list, load_runs_);
      convolve_({workspace.lines, line_bytes_, workspace.sources, source_bytes_, count}, filter_);
      store_(destination + row * grid_.rows.destination_stride, grid_.rows.destination_stride, count,
             list_single_lines(workspace.list, workspace.lines, line_bytes_, count), store_runs_);
    }
  }

  void filter_then_blend(std::byte* destination, const std::byte* source, Index first, Index last,
                         const Workspace& workspace) const {
    const Index* source_rows = grid_.rows.taps.first.data();
    const Index width = grid_.rows.taps.width;
    const Index source_row_stride = grid_.rows.source_stride;
    const Index ring_mask = batch_row_count_ - 1;
    for (Index row = first, filtered_end = 0; row < last;) {
      filtered_end = std::max(filtered_end, source_rows[row]);
      const Index end = std::min(source_rows[row] + batch_row_count_, source_rows[last - 1] + width);
      while (filtered_end < end) {
        LineRows rows{workspace.lines + (filtered_end & ring_mask) * line_bytes_, line_bytes_,
                      source + filtered_end * source_row_stride, source_row_stride,
                      std::min(end - filtered_end, batch_row_count_ - (filtered_end & ring_mask))};
        if (filtered_end < in_place_row_count_) {
          rows.count = std::min(rows.count, in_place_row_count_ - filtered_end);
        } else {
          load_(workspace.sources, source_bytes_, rows.count,
                list_single_lines(workspace.list, rows.source, source_row_stride, rows.count), load_runs_);
          rows.source = workspace.sources;
          rows.source_row_stride = source_bytes_;
        }
        convolve_(rows, filter_);
        filtered_end += rows.count;
      }
      Index row_end = row + 1;
      const Index limit = std::min(last, row + max_list_length / 4);
      while (row_end < limit && source_rows[row_end] + width <= end) ++row_end;
      list_weighted_lines(workspace.list, row, row_end, workspace.lines, line_bytes_, ring_mask);
      store_(destination + row * grid_.rows.destination_stride, grid_.rows.destination_stride, row_end - row,
             workspace.list, store_runs_);
      row = row_end;
    }
  }

  /// The column taps of the grid contain element offsets, and are padded to a multiple of the vector width.
  SampleGrid grid_;
  LineRuns load_runs_{};
  LineRuns store_runs_{};
  LineBlendLoop load_ = nullptr;
  LineBlendLoop store_ = nullptr;
  LineConvolutionLoop convolve_ = nullptr;
  LineFilter filter_{};
  bool filters_first_ = false;
  /// The number of lines in the scratch memory, which is a power of two.
  Index batch_row_count_ = 1;
  /// The number of leading source rows that can be filtered without a copy.
  Index in_place_row_count_ = 0;
  Index source_bytes_ = 0;
  Index line_bytes_ = 0;
  Buffer grouped_weights_;
  Buffer nearby_offsets_;
};

}  // namespace onnxhl::kernels
