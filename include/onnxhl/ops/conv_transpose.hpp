#pragma once

#include "onnxhl/kernels/conv/transposed_conv.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/operator/prepared_weights.hpp"
#include "onnxhl/ops/detail/common/precision.hpp"
#include "onnxhl/ops/detail/conv/window.hpp"

namespace onnxhl::ops {

/// The lists have the same format as in WindowOptions.
struct ConvTransposeOptions {
  Ints strides = {};
  Ints pads = {};
  Ints dilations = {};
  Index group = 1;
  AutoPad auto_pad = AutoPad::none;
  /// The extent that is added at the end of each spatial axis.
  Ints output_padding = {};
  /// The spatial extents of the result. If they are given, the pads are derived from them.
  Ints output_shape = {};
  Ints kernel_shape = {};
};

struct ConvTranspose {
  static constexpr Signature signature{.name = "ConvTranspose", .types = types::floats, .inputs = {2, 3}};
  ConvTransposeOptions options = {};

  [[gnu::cold]] void read(NodeReader& node) {
    const WindowOptions window = detail::read_window(node);
    options = {window.strides,
               window.pads,
               window.dilations,
               node.integer("group", options.group),
               window.auto_pad,
               node.integers("output_padding"),
               node.integers("output_shape"),
               window.kernel_shape};
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    if constexpr (std::same_as<T, float>) {
      // The kernel accumulates one term for each tap directly in the output.
      if (kernels::is_long_sum<T>(multiply_dims(planner.shape(Input::weights), 2)))
        return detail::plan_in_float64(*this, planner);
    }
    const kernels::TransposedConvGeometry geometry = plan_geometry(planner);
    if (geometry.batch_size == 0 || geometry.channel_count == 0) return {};
    const auto conv = std::make_shared<const kernels::TransposedConv<T>>(geometry);
    PreparedWeights weights(
        planner, {Input::weights, Input::bias}, PackingKey("conv_transpose").add({geometry.group_count}),
        conv->packed_element_count() * Index{sizeof(T)}, planner.size(Input::weights) * Index{sizeof(T)},
        [conv, reorder = plan_reordering(planner, geometry)](const PreparedWeights::PackArguments& arguments) {
          reorder(arguments.temporary, arguments.inputs[0], *arguments.threads);
          conv->pack(static_cast<T*>(arguments.destination), static_cast<const T*>(arguments.temporary),
                     static_cast<const T*>(arguments.inputs[1]));
        });
    return [conv, weights = std::move(weights),
            scratch = planner.worker_scratch(conv->scratch_element_count() * Index{sizeof(T)})](const Frame& frame) {
      const auto* packed = static_cast<const T*>(weights.get(frame));
      const T* x = frame.in<T>(Input::x);
      T* y = frame.out<T>();
      frame.threads().parallel_for(conv->chunk_count(), conv->estimate_chunk_cycles(),
                                   [&](Index begin, Index end, int worker) {
                                     for (Index i = begin; i < end; ++i)
                                       conv->compute_chunk(i, x, packed, y, frame.scratch<T>(scratch, worker));
                                   });
    };
  }

 private:
  struct Input {
    enum : std::uint8_t { x, weights, bias };
  };

  [[gnu::noinline]] kernels::TransposedConvGeometry plan_geometry(Planner& planner) const {
    planner.require_same_dtype(Input::weights, Input::x);
    planner.require_same_dtype(Input::bias, Input::x);
    const Shape& x = planner.shape(Input::x);
    const Shape& w = planner.shape(Input::weights);
    require(x.size() >= 3 && w.size() == x.size(),
            "X (shape {}) and W (shape {}) must have the same rank, which must be at least 3", x, w);
    require(w[0] == x[1], "X (shape {}) has {} channels, but W (shape {}) requires {}", x, x[1], w, w[0]);
    require(options.group >= 1 && x[1] % options.group == 0,
            "the channel count of X ({}) must be divisible by group ({}), which must be positive", x[1], options.group);
    const Index channel_count = multiply_checked(w[1], options.group);
    planner.require_shape(Input::bias, "B", {channel_count});
    const kernels::Window window = resolve_transposed_window(w.slice(2), x);

    const auto has_unit_channel_stride = [](const Strides& strides) { return strides[1] == 1; };
    const Dims order = make_channels_last_order(x.size());
    const Tensor& input = planner.require_input_layout(Input::x, order, has_unit_channel_stride);
    const Tensor& output =
        planner.strided_output(0, DType::undefined, detail::make_window_output_shape(x[0], channel_count, window),
                               order, has_unit_channel_stride);
    planner.set_flop_count(2 * static_cast<double>(input.size()) * static_cast<double>(multiply_dims(w, 1)));
    return {.window = window,
            .batch_size = output.size() > 0 ? x[0] : 0,
            .group_count = planner.size(Input::weights) > 0 ? options.group : 0,
            .group_input_count = x[1] / options.group,
            .group_output_count = w[1],
            .channel_count = channel_count,
            .input_strides = input.strides(),
            .output_strides = output.strides()};
  }

  kernels::Window resolve_transposed_window(const Shape& kernel, const Shape& input) const {
    const std::size_t rank = kernel.size();
    kernels::Window window =
        detail::make_window({options.kernel_shape, options.strides, options.pads, options.dilations}, kernel);
    const Dims output_padding = options.output_padding.empty() ? Dims(rank, 0) : Dims(options.output_padding);
    require(output_padding.size() == rank, "output_padding is {}, but must have {} entries", output_padding, rank);
    // Some exporters include the batch and channel axes in output_shape.
    const Shape requested_shape = options.output_shape.slice(options.output_shape.size() == rank + 2 ? 2 : 0);
    require(requested_shape.empty() || requested_shape.size() == rank, "output_shape is {}, but must have {} entries",
            requested_shape, rank);
    const bool is_same_padding = options.auto_pad == AutoPad::same_upper || options.auto_pad == AutoPad::same_lower;
    for (std::size_t i = 0; i < rank; ++i) {
      kernels::WindowAxis& axis = window[i];
      require(output_padding[i] >= 0, "output_padding is {}, but must not be negative", output_padding);
      axis.input = input[i + 2];
      const Index strided_extent = multiply_checked(axis.input, axis.stride);
      const Index full_extent =
          strided_extent - axis.stride + axis.dilated_kernel_extent() + check_size(output_padding[i]);
      if (options.auto_pad == AutoPad::valid) axis.pad_begin = axis.pad_end = 0;
      axis.output = !requested_shape.empty() ? check_size(requested_shape[i])
                    : is_same_padding        ? strided_extent
                                             : full_extent - axis.pad_begin - axis.pad_end;
      require(axis.output >= 0,
              "spatial axis {} of Y would have the extent {}, but pads must leave an extent of at least 0", i,
              axis.output);
      if (requested_shape.empty() && !is_same_padding) continue;
      // If the output is longer than `full_extent`, it is extended at its end.
      const Index total_padding = std::max<Index>(full_extent - axis.output, 0);
      axis.pad_begin = options.auto_pad == AutoPad::same_upper ? total_padding / 2 : total_padding - total_padding / 2;
    }
    return window;
  }

  /// Plans the copy of W from ONNX's [inputs, group outputs, taps] to the order that TransposedConv::pack reads.
  [[gnu::noinline]] static kernels::CopyKernel plan_reordering(const Planner& planner,
                                                               const kernels::TransposedConvGeometry& geometry) {
    const Shape& weights = planner.shape(Input::weights);
    const Shape shape{weights[0], geometry.group_output_count, multiply_dims(weights, 2)};
    const Dims order = geometry.is_depthwise() ? Dims{2, 0, 1} : Dims{0, 2, 1};
    return {planner.dtype(Input::weights), shape, make_contiguous_strides(shape, order),
            make_contiguous_strides(shape)};
  }
};

/// Returns the transposed convolution of `x` [N, C, spatial...] with `weights` [C, M / group, kernel...].
template <TensorOf<ConvTranspose::signature.types> X, TensorLike<X> W, OptionalTensorLike<X> B = Omitted>
Array<element_t<X>> conv_transpose(const X& x, const W& weights, const B& bias = {},
                                   const ConvTransposeOptions& options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<X>>(ConvTranspose{options}, threads, x, weights, bias);
}

template <TensorOf<ConvTranspose::signature.types> X, WritableTensor<element_t<X>> Out, TensorLike<X> W,
          OptionalTensorLike<X> B = Omitted>
void conv_transpose_into(Out&& out, const X& x, const W& weights, const B& bias = {},
                         const ConvTransposeOptions& options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, ConvTranspose{options}, threads, x, weights, bias);
}

}  // namespace onnxhl::ops
