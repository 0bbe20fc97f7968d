#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include <xsimd/xsimd.hpp>

#include "onnxhl/kernels/reduce/long_sum.hpp"
#include "onnxhl/kernels/resample/tap_table.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/resample/regions.hpp"

namespace onnxhl::ops {

enum class RoiPooling : std::uint8_t { average, max };

struct RoiAlignOptions {
  Index height = 1;
  Index width = 1;
  /// The factor that converts region coordinates to image coordinates.
  float spatial_scale = 1;
  /// The sample count along each side of a cell. 0 selects about one sample per pixel.
  Index sampling_ratio = 0;
  RoiPooling mode = RoiPooling::average;
  /// If true, pixel centres are at half-integer coordinates. False is the behaviour before opset 16.
  bool half_pixel = true;
};

namespace detail {

/// Returns the larger of `maximum` and `value`, or NaN if either is NaN.
template <std::floating_point T>
T propagate_max(T maximum, T value) {
  return is_nan(value) ? value : std::max(maximum, value);
}

/// The sample coordinates of one RoiAlign cell along one axis.
struct RoiSamples {
  double start = 0;
  double spacing = 0;
  Index count = 0;
  Index extent;
  Index stride;

  RoiSamples(const Tensor& images, std::size_t axis) : extent(images.shape()[axis]), stride(images.strides()[axis]) {}

  template <class T>
  void set_cell(T low, T high, Index cell, Index cell_count, const RoiAlignOptions& options) {
    const T shift = options.half_pixel ? T{0.5} : 0;
    low = low * options.spatial_scale - shift;
    const T length = high * options.spatial_scale - shift - low;
    const double cell_size = (options.half_pixel ? length : std::max<T>(length, 1)) / static_cast<T>(cell_count);
    count = options.sampling_ratio > 0 ? options.sampling_ratio
                                       : -kernels::floor_to_index(-kernels::clamp_coordinate(cell_size));
    constexpr Index max_sample_count = Index{1} << 14;
    if (count > max_sample_count)
      fail(ErrorKind::limit, "rois and sampling_ratio give a cell {} samples per side, but the maximum is {}", count,
           max_sample_count);
    spacing = cell_size / static_cast<double>(std::max<Index>(count, 1));
    start = low + static_cast<double>(cell) * cell_size + spacing / 2;
  }

  /// Returns the two taps of `sample`, or none if it is more than one pixel outside the image.
  [[gnu::noinline]] kernels::AxisTaps get_taps(Index sample) const {
    kernels::AxisTaps result;
    const double x = kernels::clamp_coordinate(start + static_cast<double>(sample) * spacing);
    if (x < -1 || x > static_cast<double>(extent) || extent == 0) return result;
    const double clamped = std::clamp(x, 0.0, static_cast<double>(extent - 1));
    const auto lower_index = static_cast<Index>(clamped);
    const double fraction = clamped - static_cast<double>(lower_index);
    result.add(lower_index, 1 - fraction, extent, stride);
    result.add(std::min(lower_index + 1, extent - 1), fraction, extent, stride);
    return result;
  }
};

}  // namespace detail

struct RoiAlign {
  /// The input positions.
  struct Input {
    static constexpr std::size_t x = 0;
    static constexpr std::size_t rois = 1;
    static constexpr std::size_t batch_indices = 2;
  };

  static constexpr Signature signature{.name = "RoiAlign", .types = types::floats, .inputs = {3}, .since = 10};
  RoiAlignOptions options = {};

  void read(NodeReader& node) {
    options = {node.integer("output_height", options.height),
               node.integer("output_width", options.width),
               node.real("spatial_scale", options.spatial_scale),
               node.integer("sampling_ratio", options.sampling_ratio),
               node.choice("mode", {"avg", "max"}, options.mode),
               node.choice("coordinate_transformation_mode", {"output_half_pixel", "half_pixel"}, node.opset() >= 16)};
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    detail::plan_regions(planner, 4, options.height, options.width);
    planner.require_dtype(Input::batch_indices, DType::int64);
    require(planner.size(Input::batch_indices) == planner.shape(Input::rois)[0],
            "batch_indices has {} elements, but must have one for each of the {} regions in rois",
            planner.size(Input::batch_indices), planner.shape(Input::rois)[0]);
    return [*this](const Frame& frame) {
      detail::for_each_cell<T>(frame, [&](const detail::RegionCell<T>& cell) { pool_cell(frame, cell); });
    };
  }

 private:
  template <class T>
  void pool_cell(const Frame& frame, const detail::RegionCell<T>& cell) const {
    const T* image = cell.get_image(static_cast<double>(frame.in<Index>(Input::batch_indices)[cell.region_index]));
    const T* box = frame.in<T>(Input::rois) + 4 * cell.region_index;
    detail::RoiSamples axis_samples[] = {{*cell.images, 2}, {*cell.images, 3}};
    for (int i = 0; i < 2; ++i)
      axis_samples[i].set_cell(box[1 - i], box[3 - i], cell.grid_index[i], cell.grid_shape[i], options);
    const detail::RoiSamples& rows = axis_samples[0];
    const detail::RoiSamples& columns = axis_samples[1];
    const Index sample_count = multiply_checked(rows.count, columns.count);
    if (rows.count <= 0 || columns.count <= 0) return;
    const auto add_samples = [&](kernels::IndexRange channels, kernels::IndexRange samples) {
      detail::RegionCell<T> part = cell;
      part.out += channels.begin;
      part.channel_count = channels.size();
      for (Index y = samples.begin / columns.count; y * columns.count < samples.end; ++y) {
        poll_stop(columns.count * (cell.channel_count + 50));
        const kernels::AxisTaps vertical = rows.get_taps(y);
        const Index end = std::min(samples.end - y * columns.count, columns.count);
        for (Index x = std::max<Index>(samples.begin - y * columns.count, 0); x < end; ++x)
          add_sample(part, image + channels.begin, vertical, columns.get_taps(x), sample_count, x + y == 0);
      }
    };
    if (options.mode == RoiPooling::max) return add_samples({0, cell.channel_count}, {0, sample_count});
    kernels::accumulate_terms(cell.out, cell.channel_count, sample_count, add_samples);
  }

  /// Accumulates one sample into `cell.out`. As in ONNX's test vectors, the mode `max` takes the maximum of the four
  /// weighted terms instead of their sum.
  template <class T>
  void add_sample(const detail::RegionCell<T>& cell, const T* image, const kernels::AxisTaps& y,
                  const kernels::AxisTaps& x, Index sample_count, bool is_first) const {
    const bool is_average = options.mode == RoiPooling::average;
    if (y.count == 0 || x.count == 0) {
      for (Index c = 0; !is_average && c < cell.channel_count; ++c)
        cell.out[c] = detail::propagate_max<T>(cell.out[c], 0);
      return;
    }
    const T* pixels[4];
    T weights[4];
    for (int i = 0; i < 4; ++i) {
      pixels[i] = image + y.taps[i / 2].offset + x.taps[i % 2].offset;
      weights[i] = static_cast<T>(y.taps[i / 2].weight * x.taps[i % 2].weight /
                                  static_cast<double>(is_average ? sample_count : 1));
    }
    using Batch = xsimd::batch<T>;
    constexpr auto lane_count = static_cast<Index>(Batch::size);
    Index c = 0;
    for (; is_average && c + lane_count <= cell.channel_count; c += lane_count) {
      const auto term = [&](int i) { return weights[i] * Batch::load_unaligned(pixels[i] + c); };
      (Batch::load_unaligned(cell.out + c) + (term(0) + term(1) + term(2) + term(3))).store_unaligned(cell.out + c);
    }
    for (; c < cell.channel_count; ++c) {
      const auto term = [&](int i) { return weights[i] * pixels[i][c]; };
      if (is_average) {
        cell.out[c] += term(0) + term(1) + term(2) + term(3);
      } else {
        T maximum = is_first ? term(0) : cell.out[c];
        for (int i = 0; i < 4; ++i) maximum = detail::propagate_max(maximum, term(i));
        cell.out[c] = maximum;
      }
    }
  }
};

struct MaxRoiPool {
  static constexpr Signature signature{.name = "MaxRoiPool", .types = types::floats, .inputs = {2}};
  Dims pooled_shape = {};
  float spatial_scale = 1;

  void read(NodeReader& node) { *this = {node.integers("pooled_shape"), node.real("spatial_scale", spatial_scale)}; }

  template <class T>
  Kernel plan(Planner& planner) const {
    require(pooled_shape.size() == 2, "pooled_shape is {}, but must be [height, width]", pooled_shape);
    detail::plan_regions(planner, 5, pooled_shape[0], pooled_shape[1]);
    return [scale = spatial_scale](const Frame& frame) {
      detail::for_each_cell<T>(frame, [&](const detail::RegionCell<T>& cell) {
        pool_cell(cell, frame.in<T>(1) + 5 * cell.region_index, scale);
      });
    };
  }

 private:
  /// Returns the pixel range [begin, end) of `cell` along one axis. The edges are computed in float32, as in Caffe.
  [[gnu::noinline]] static std::pair<Index, Index> get_pixel_range(double low, double high, Index cell,
                                                                   Index cell_count, Index extent) {
    const double start = std::round(kernels::clamp_coordinate(low));
    const double length = std::max(std::round(kernels::clamp_coordinate(high)) - start + 1, 1.0);
    const float cell_size = static_cast<float>(length) / static_cast<float>(cell_count);
    const auto to_pixel_index = [&](float edge) {
      return std::clamp<Index>(static_cast<Index>(start + edge), 0, extent);
    };
    return {to_pixel_index(std::floor(static_cast<float>(cell) * cell_size)),
            to_pixel_index(std::ceil(static_cast<float>(cell + 1) * cell_size))};
  }

  template <class T>
  static void pool_cell(const detail::RegionCell<T>& cell, const T* box, float scale) {
    const T* image = cell.get_image(kernels::clamp_coordinate(box[0]));
    const auto get_axis_range = [&](int i) {
      return get_pixel_range(box[2 - i] * scale, box[4 - i] * scale, cell.grid_index[i], cell.grid_shape[i],
                             cell.images->shape()[2 + i]);
    };
    const auto [top, bottom] = get_axis_range(0);
    const auto [left, right] = get_axis_range(1);
    for (Index y = top; y < bottom; ++y) {
      poll_stop(std::max<Index>(right - left, 1) * cell.channel_count);
      for (Index x = left; x < right; ++x) {
        const T* pixel = image + y * cell.images->strides()[2] + x * cell.images->strides()[3];
        const T* maxima = y == top && x == left ? pixel : cell.out;
        for (Index c = 0; c < cell.channel_count; ++c) cell.out[c] = detail::propagate_max(maxima[c], pixel[c]);
      }
    }
  }
};

/// Pools bilinear samples of each region (x1, y1, x2, y2) from the NCHW image that `batch_indices` selects.
template <TensorOf<types::floats> Data, TensorLike<Data> Regions>
Array<element_t<Data>> roi_align(const Data& data, const Regions& regions, const Ints& batch_indices,
                                 const RoiAlignOptions& options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(RoiAlign{options}, threads, data, regions, batch_indices);
}

template <TensorOf<types::floats> Data, TensorLike<Data> Regions, WritableTensor<element_t<Data>> Out>
void roi_align_into(Out&& out, const Data& data, const Regions& regions, const Ints& batch_indices,
                    const RoiAlignOptions& options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, RoiAlign{options}, threads, data, regions, batch_indices);
}

/// Returns the maximum of each cell of each region (batch index, x1, y1, x2, y2) of the NCHW images `data`.
template <TensorOf<types::floats> Data, TensorLike<Data> Regions>
Array<element_t<Data>> max_roi_pool(const Data& data, const Regions& regions, const Ints& pooled_shape,
                                    float spatial_scale = 1, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(MaxRoiPool{pooled_shape, spatial_scale}, threads, data, regions);
}

template <TensorOf<types::floats> Data, TensorLike<Data> Regions, WritableTensor<element_t<Data>> Out>
void max_roi_pool_into(Out&& out, const Data& data, const Regions& regions, const Ints& pooled_shape,
                       float spatial_scale = 1, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, MaxRoiPool{pooled_shape, spatial_scale}, threads, data, regions);
}

}  // namespace onnxhl::ops
