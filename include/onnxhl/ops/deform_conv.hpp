#pragma once

#include <algorithm>
#include <iterator>

#include "onnxhl/kernels/gemm/gemm.hpp"
#include "onnxhl/kernels/resample/tap_table.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/conv/window.hpp"
#include "onnxhl/ops/detail/resample/sampling_layout.hpp"

namespace onnxhl::ops {

struct DeformConvOptions {
  Ints strides = {};
  Ints pads = {};
  Ints dilations = {};
  Index groups = 1;
  /// The number of groups of input channels. Each group has its own offsets and mask.
  Index offset_groups = 1;
};

namespace detail {

/// The input indices of DeformConv.
struct DeformConvInputIndex {
  enum : std::uint8_t { x, weights, offset, bias, mask };
};

/// Validates the operand shapes of a deformable convolution, and holds its dimensions.
struct DeformConvGeometry {
  kernels::Window window;
  Index group_count;
  Index offset_group_count;
  Index channel_count = 0;
  Index filter_count = 0;
  Index tap_count = 0;
  Index point_count = 0;

  [[gnu::noinline]] DeformConvGeometry(Planner& planner, const DeformConvOptions& options, const Dims& kernel_shape)
      : group_count(options.groups), offset_group_count(options.offset_groups) {
    using Input = DeformConvInputIndex;
    for (std::size_t i = 1; i < planner.input_count(); ++i) planner.require_same_dtype(i, Input::x);
    const Shape& images = planner.shape(Input::x);
    const Shape& weights = planner.shape(Input::weights);
    window = resolve_window({kernel_shape, options.strides, options.pads, options.dilations}, weights.slice(2), images);
    channel_count = images[1];
    filter_count = weights[0];
    require(group_count > 0 && multiply_checked(weights[1], group_count) == channel_count &&
                filter_count % group_count == 0,
            "W has the shape {}, but must be [M, C / group, kernel...] with M divisible by group, for C = {} channels "
            "of X and group = {}",
            weights, channel_count, group_count);
    require(offset_group_count > 0 && channel_count % offset_group_count == 0,
            "the channel count of X ({}) must be divisible by offset_group ({}), which must be positive", channel_count,
            offset_group_count);
    const Shape output = make_window_output_shape(images[0], filter_count, window);
    planner.output(0, output);
    tap_count = multiply_dims(weights, 2);
    point_count = multiply_dims(output, 2);
    require_sampling_layout(planner, multiply_checked(point_count, tap_count));
    const Index mask_count = multiply_checked(offset_group_count, tap_count);
    planner.require_shape(
        Input::offset, "offset",
        make_window_output_shape(images[0], multiply_checked(mask_count, std::ssize(window)), window));
    planner.require_shape(Input::bias, "B", {filter_count});
    planner.require_shape(Input::mask, "mask", make_window_output_shape(images[0], mask_count, window));
  }

  /// Adds to `table` one sample of `tap` for each of `count` output points, starting at point `first`. `masks` may be
  /// null, and `offsets` has one plane for each spatial axis.
  template <class T>
  void add_samples(kernels::TapTable& table, const Strides& strides, Index tap, Index first, Index count,
                   const T* masks, const T* offsets) const {
    const Index rank = std::ssize(window);
    Dims output_index(window.size());
    Dims tap_offsets(window.size());
    for (Index i = rank, point = first; i-- > 0; tap /= window[i].kernel, point /= window[i].output) {
      output_index[i] = point % window[i].output;
      tap_offsets[i] = tap % window[i].kernel * window[i].dilation;
    }
    for (Index point = first; point < first + count; ++point) {
      const auto get_neighbors = [&](Index i) -> kernels::LinearNeighbors {
        const double displacement = kernels::clamp_coordinate(offsets[i * point_count + point]);
        const Index integer_part = kernels::floor_to_index(displacement);
        const Index lower_index = window[i].get_input_start(output_index[i]) + tap_offsets[i] + integer_part;
        return {{lower_index, lower_index + 1},
                displacement - static_cast<double>(integer_part),
                window[i].input,
                strides[i + 2]};
      };
      const double mask = masks != nullptr ? masks[point] : 1;
      if (rank == 2) {
        table.add_sample(mask, get_neighbors(0), get_neighbors(1));
      } else {
        table.add_sample(mask);
        for (Index i = rank; i-- > 0;) table.expand_last_sample(get_neighbors(i).get_valid_taps());
      }
      for (Index i = rank; i-- > 0 && ++output_index[i] == window[i].output;) output_index[i] = 0;
    }
  }
};

/// Samples the windows of a block of output points into columns, and multiplies the weights by the columns.
template <class T>
class DeformConvKernel {
 public:
  DeformConvKernel(Planner& planner, const DeformConvGeometry& geometry)
      : geometry_(geometry),
        depth_(geometry.channel_count / geometry.group_count * geometry.tap_count),
        tap_scratch_(planner.worker_scratch(kernels::TapTable::get_scratch_bytes(2, geometry.window.size()))),
        column_scratch_(planner.worker_scratch(
            multiply_checked(multiply_checked(depth_, geometry.group_count), block_size * Index{sizeof(T)}))),
        packed_scratch_(
            planner.worker_scratch(kernels::Gemm<T>(depth_, block_size).packed_element_count() * Index{sizeof(T)})) {}

  void operator()(const Frame& frame) const {
    const Index block_count = divide_up(geometry_.point_count, block_size);
    const Index cost = block_size * geometry_.tap_count * (geometry_.channel_count * 8 + 100);
    frame.threads().parallel_for(
        frame.output(0).shape()[0] * block_count, cost, [&](Index begin, Index end, int worker) {
          for (Index item = begin; item < end; ++item) {
            const Index first = item % block_count * block_size;
            const Block block{item / block_count, first, std::min(block_size, geometry_.point_count - first), worker};
            sample_columns(frame, block);
            multiply_columns(frame, block);
          }
        });
  }

 private:
  using Input = DeformConvInputIndex;
  static constexpr Index block_size = kernels::TapTable::capacity;

  struct Block {
    Index image;
    Index first;
    Index count;
    int worker;
  };

  void sample_columns(const Frame& frame, const Block& block) const {
    const Strides& strides = frame.input(Input::x).strides();
    const T* image = frame.in<T>(Input::x) + block.image * strides[0];
    const T* offsets = frame.in<T>(Input::offset);
    const T* masks = frame.in<T>(Input::mask);
    T* columns = frame.scratch<T>(column_scratch_, block.worker);
    const Index group_channel_count = geometry_.channel_count / geometry_.offset_group_count;
    const Index plane_count = geometry_.offset_group_count * geometry_.tap_count;
    for (Index index = 0; index < plane_count; ++index) {
      const Index plane = block.image * plane_count + index;
      const Index tap = index % geometry_.tap_count;
      kernels::TapTable table(frame.scratch<kernels::Tap>(tap_scratch_, block.worker));
      geometry_.add_samples(table, strides, tap, block.first, block.count,
                            masks != nullptr ? masks + plane * geometry_.point_count : nullptr,
                            offsets + plane * std::ssize(geometry_.window) * geometry_.point_count);
      const Index c = index / geometry_.tap_count * group_channel_count;
      kernels::TapTable::blend<T>(table, columns + (c * geometry_.tap_count + tap) * block_size, image + c * strides[1],
                                  {group_channel_count, strides[1], geometry_.tap_count * block_size});
    }
  }

  void multiply_columns(const Frame& frame, const Block& block) const {
    const kernels::Gemm<T> gemm(depth_, block.count);
    const Index row_count = geometry_.filter_count / geometry_.group_count;
    T* packed = frame.scratch<T>(packed_scratch_, block.worker);
    T* out = frame.out<T>() + block.image * geometry_.filter_count * geometry_.point_count + block.first;
    for (Index group = 0; group < geometry_.group_count; ++group) {
      gemm.pack(packed, frame.scratch<T>(column_scratch_, block.worker) + group * depth_ * block_size, block_size, 1, 0,
                gemm.panel_count());
      gemm.multiply({.a = frame.in<T>(Input::weights) + group * row_count * depth_,
                     .a_stride = depth_,
                     .row_count = row_count,
                     .segment_length = depth_,
                     .c = out + group * row_count * geometry_.point_count,
                     .c_stride = geometry_.point_count},
                    packed);
    }
    const T* bias = frame.in<T>(Input::bias);
    for (Index filter = 0; bias != nullptr && filter < geometry_.filter_count; ++filter, out += geometry_.point_count) {
      for (Index i = 0; i < block.count; ++i) out[i] += bias[filter];
    }
  }

  DeformConvGeometry geometry_;
  Index depth_;
  Scratch tap_scratch_;
  Scratch column_scratch_;
  Scratch packed_scratch_;
};

}  // namespace detail

struct DeformConv {
  static constexpr Signature signature{.name = "DeformConv", .types = types::floats, .inputs = {3, 5}, .since = 19};
  DeformConvOptions options = {};
  Dims kernel_shape = {};

  void read(NodeReader& node) {
    options = {node.integers("strides"), node.integers("pads"), node.integers("dilations"),
               node.integer("group", options.groups), node.integer("offset_group", options.offset_groups)};
    kernel_shape = node.integers("kernel_shape");
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    return detail::DeformConvKernel<T>(planner, detail::DeformConvGeometry(planner, options, kernel_shape));
  }
};

/// Returns the convolution whose taps are displaced by `offsets` and scaled by `mask` at each output position.
template <TensorOf<types::floats> Data, TensorLike<Data> Weights, TensorLike<Data> Offsets,
          OptionalTensorLike<Data> Bias = Omitted, OptionalTensorLike<Data> Mask = Omitted>
Array<element_t<Data>> deform_conv(const Data& data, const Weights& weights, const Offsets& offsets,
                                   const Bias& bias = {}, const Mask& mask = {}, const DeformConvOptions& options = {},
                                   const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(DeformConv{options}, threads, data, weights, offsets, bias, mask);
}

template <TensorOf<types::floats> Data, TensorLike<Data> Weights, TensorLike<Data> Offsets,
          OptionalTensorLike<Data> Bias = Omitted, OptionalTensorLike<Data> Mask = Omitted,
          WritableTensor<element_t<Data>> Out>
void deform_conv_into(Out&& out, const Data& data, const Weights& weights, const Offsets& offsets,
                      const Bias& bias = {}, const Mask& mask = {}, const DeformConvOptions& options = {},
                      const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, DeformConv{options}, threads, data, weights, offsets, bias, mask);
}

}  // namespace onnxhl::ops
