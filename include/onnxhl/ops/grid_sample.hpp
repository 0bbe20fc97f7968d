#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>

#include "onnxhl/kernels/resample/tap_table.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/resample/sampling_layout.hpp"

namespace onnxhl::ops {

enum class GridMode : std::uint8_t { linear, nearest, cubic };
enum class GridPadding : std::uint8_t { zeros, border, reflection };

struct GridSampleOptions {
  GridMode mode = GridMode::linear;
  GridPadding padding = GridPadding::zeros;
  /// If true, -1 and 1 refer to the centres of the corner pixels. Otherwise they refer to their outer edges.
  bool align_corners = false;
};

namespace detail {

class GridSampleKernel {
 public:
  [[gnu::noinline]] GridSampleKernel(Planner& planner, const GridSampleOptions& options, kernels::TapBlendLoop blend)
      : options_(options), blend_(blend) {
    const Shape& image = planner.shape(0);
    const Shape& grid = planner.shape(1);
    require(
        image.size() >= 3 && grid.size() == image.size() && grid[0] == image[0] && grid.back() == std::ssize(image) - 2,
        "grid has the shape {}, but must be [N, positions..., spatial rank] with the rank and batch size of X (shape "
        "{}), whose rank must be at least 3",
        grid, image);
    require(planner.dtype(0) != DType::string || options.mode == GridMode::nearest,
            "X has the dtype string, which cannot be interpolated: mode must be 'nearest'");
    planner.output(0, image.slice(0, 2).append(grid.slice(1, grid.size() - 1)));
    point_count_ = multiply_dims(grid, 1, grid.size() - 1);
    require_sampling_layout(planner, point_count_);
    compute_coordinates_ = dispatch<types::floats>(planner.dtype(1), []<class T>() { return &compute_coordinates<T>; });
    const Index axis_tap_count = options.mode == GridMode::nearest ? 1 : options.mode == GridMode::linear ? 2 : 4;
    tap_scratch_ = planner.worker_scratch(kernels::TapTable::get_scratch_bytes(axis_tap_count, image.size() - 2));
    coordinate_scratch_ = planner.worker_scratch(grid.back() * block_size * Index{sizeof(double)});
  }

  void operator()(const Frame& frame) const {
    const Tensor& image = frame.input(0);
    const Index channel_count = image.shape()[1];
    const Index element_bytes = get_element_bytes(image.dtype());
    const Index block_count = divide_up(point_count_, block_size);
    frame.threads().parallel_for(
        image.shape()[0] * block_count, block_size * (channel_count * 8 + 40), [&](Index begin, Index end, int worker) {
          for (Index item = begin; item < end; ++item) {
            const Index n = item / block_count;
            const Index first = item % block_count * block_size;
            kernels::TapTable table(frame.scratch<kernels::Tap>(tap_scratch_, worker));
            add_samples(table, frame.scratch<double>(coordinate_scratch_, worker), image, frame.input(1).raw_data(),
                        n * point_count_ + first, std::min(block_size, point_count_ - first));
            std::byte* out = frame.output(0).raw_data() + (n * channel_count * point_count_ + first) * element_bytes;
            blend_(table, out, image.raw_data() + n * image.strides()[0] * element_bytes,
                   {channel_count, image.strides()[1], point_count_});
          }
        });
  }

 private:
  static constexpr Index block_size = kernels::TapTable::capacity;

  /// Converts one coordinate of `count` points to pixel units. It is at `offset` in `grid`, with a stride of
  /// `axis_count`. The arithmetic uses the precision of the grid, because ties in mode `nearest` depend on it.
  template <class T>
  static void compute_coordinates(double* coordinates, const void* grid, Index offset, Index axis_count, Index count,
                                  Index extent, bool align_corners) {
    using Real = arithmetic_t<T>;
    for (Index i = 0; i < count; ++i) {
      const Real shifted = static_cast<Real>(static_cast<const T*>(grid)[offset + i * axis_count]) + 1;
      coordinates[i] = kernels::clamp_coordinate(align_corners ? shifted / 2 * static_cast<Real>(extent - 1)
                                                               : (shifted * static_cast<Real>(extent) - 1) / 2);
    }
  }

  /// Evaluates Keys' cubic convolution kernel, with a = -0.75, at `distance`.
  static double compute_cubic_weight(double distance) {
    if (distance <= 1) return (1.25 * distance - 2.25) * distance * distance + 1;
    return -0.75 * (((distance - 5) * distance + 8) * distance - 4);
  }

  Index apply_padding(Index position, Index extent) const {
    if (options_.padding == GridPadding::zeros || extent == 0 || (position >= 0 && position < extent)) return position;
    if (options_.padding == GridPadding::border || extent == 1) return std::clamp<Index>(position, 0, extent - 1);
    const Index repeated_edge = options_.align_corners ? 0 : 1;
    const Index period = 2 * (extent - 1 + repeated_edge);
    const Index phase = (position % period + period) % period;
    return phase < extent ? phase : period - phase - repeated_edge;
  }

  kernels::AxisTaps make_axis_taps(double x, Index extent, Index stride) const {
    kernels::AxisTaps taps;
    const Index lower_index = kernels::floor_to_index(x);
    const double fraction = x - static_cast<double>(lower_index);
    const auto add_tap = [&](Index tap_offset, double weight) {
      taps.add(apply_padding(lower_index + tap_offset, extent), weight, extent, stride);
    };
    if (options_.mode == GridMode::nearest) {
      add_tap(fraction > 0.5 || (fraction == 0.5 && lower_index % 2 != 0) ? 1 : 0, 1);
    } else if (options_.mode == GridMode::linear) {
      add_tap(0, 1 - fraction);
      add_tap(1, fraction);
    } else {
      for (int tap_offset = -1; tap_offset <= 2; ++tap_offset)
        add_tap(tap_offset, compute_cubic_weight(std::abs(fraction - tap_offset)));
    }
    return taps;
  }

  [[gnu::always_inline]] kernels::LinearNeighbors get_neighbors(double x, Index extent, Index stride) const {
    const Index lower_index = kernels::floor_to_index(x);
    return {{apply_padding(lower_index, extent), apply_padding(lower_index + 1, extent)},
            x - static_cast<double>(lower_index),
            extent,
            stride};
  }

  /// Adds to `table` the samples of `count` points of `grid`, starting at point `first`. A point lists its coordinates
  /// from the last axis to the first. `coordinates` is scratch memory for `block_size` values on each axis.
  void add_samples(kernels::TapTable& table, double* coordinates, const Tensor& image, const void* grid, Index first,
                   Index count) const {
    const Index axis_count = std::ssize(image.shape()) - 2;
    const Index* extents = image.shape().data() + 2;
    const Index* strides = image.strides().data() + 2;
    for (Index axis = 0; axis < axis_count; ++axis) {
      compute_coordinates_(coordinates + axis * block_size, grid, (first + 1) * axis_count - 1 - axis, axis_count,
                           count, extents[axis], options_.align_corners);
    }
    if (axis_count == 2 && options_.mode == GridMode::linear) {
      const Index height = extents[0];
      const Index width = extents[1];
      for (Index i = 0; i < count; ++i)
        table.add_sample(1, get_neighbors(coordinates[i], height, strides[0]),
                         get_neighbors(coordinates[block_size + i], width, strides[1]));
      return;
    }
    for (Index i = 0; i < count; ++i) {
      table.add_sample(1);
      for (Index axis = axis_count; axis-- > 0;)
        table.expand_last_sample(make_axis_taps(coordinates[axis * block_size + i], extents[axis], strides[axis]));
    }
  }

  GridSampleOptions options_;
  kernels::TapBlendLoop blend_;
  decltype(&compute_coordinates<float>) compute_coordinates_ = nullptr;
  Index point_count_ = 0;
  Scratch tap_scratch_;
  Scratch coordinate_scratch_;
};

[[gnu::noinline]] inline Kernel plan_grid_sample(Planner& planner, const GridSampleOptions& options,
                                                 kernels::TapBlendLoop blend) {
  return GridSampleKernel(planner, options, blend);
}

}  // namespace detail

struct GridSample {
  static constexpr Signature signature{.name = "GridSample",
                                       .types = types::numbers | types::complexes | DType::boolean | DType::string,
                                       .inputs = {2},
                                       .since = 16};
  GridSampleOptions options = {};

  void read(NodeReader& node) {
    // Opset 20 renamed two modes, but converters do not always update them, so both names are accepted.
    const bool has_legacy_name = node.has("mode") && node.string("mode").starts_with("bi");
    options = {has_legacy_name ? node.choice("mode", {"bilinear", "nearest", "bicubic"}, options.mode)
                               : node.choice("mode", {"linear", "nearest", "cubic"}, options.mode),
               node.choice("padding_mode", {"zeros", "border", "reflection"}, options.padding),
               node.flag("align_corners", options.align_corners)};
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    return detail::plan_grid_sample(planner, options, kernels::TapTable::blend<T>);
  }
};

/// Samples `data` [N, C, spatial...] at the points of `grid` [N, positions..., spatial rank], whose coordinates range
/// from -1 to 1.
template <TensorOf<GridSample::signature.types> Data, TensorOf<types::floats> Grid>
Array<element_t<Data>> grid_sample(const Data& data, const Grid& grid, const GridSampleOptions& options = {},
                                   const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(GridSample{options}, threads, data, grid);
}

template <TensorOf<GridSample::signature.types> Data, TensorOf<types::floats> Grid, WritableTensor<element_t<Data>> Out>
void grid_sample_into(Out&& out, const Data& data, const Grid& grid, const GridSampleOptions& options = {},
                      const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, GridSample{options}, threads, data, grid);
}

}  // namespace onnxhl::ops
