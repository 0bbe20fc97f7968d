#pragma once

// Selects and plans the algorithm of a convolution, for both Conv and the graph's FusedConv.

#include <algorithm>
#include <limits>
#include <memory>
#include <vector>

#include "onnxhl/kernels/conv/direct_conv.hpp"
#include "onnxhl/kernels/conv/dot_conv.hpp"
#include "onnxhl/kernels/conv/filter_analysis.hpp"
#include "onnxhl/kernels/conv/stencil_kernel.hpp"
#include "onnxhl/kernels/conv/winograd/winograd_conv.hpp"
#include "onnxhl/kernels/conv/winograd/winograd_conv_1d.hpp"
#include "onnxhl/operator/window_operator.hpp"
#include "onnxhl/ops/detail/conv/window.hpp"

namespace onnxhl::ops::detail {

/// The input indices of Conv. Only FusedConv has `residual`.
struct ConvInputIndex {
  enum : std::uint8_t { x, weights, bias, residual };
};

/// Describes the operations that are fused into a convolution.
struct ConvFusion {
  bool winograd = false;
  kernels::Activation activation = kernels::Activation::none;
  float low = 0;
  float high = 0;
  /// The slopes of the activation: one for all channels, or one for each channel.
  std::vector<float> slopes = {};
  /// With `input_shift`, normalises each channel of a 2-D input, which may then be uint8, to (x + shift) * scale.
  std::vector<float> input_scale = {};
  std::vector<float> input_shift = {};
  /// True if the residual input, which has the shape of the output, is added before the activation.
  bool residual = false;
};

struct ConvGeometry {
  kernels::Window window;
  Shape output;
  Index group_count;
};

/// Validates the shapes of X, W and B, and computes the window and the output shape.
[[gnu::noinline]] inline ConvGeometry resolve_conv_geometry(const Planner& planner, const WindowOptions& options,
                                                            Index group_count) {
  const Shape& input = planner.shape(ConvInputIndex::x);
  const Shape& weights = planner.shape(ConvInputIndex::weights);
  require(weights.size() >= 3, "W has the shape {}, but must have a rank of at least 3", weights);
  const kernels::Window window = resolve_window(options, weights.slice(2), input);
  require(group_count > 0 && weights[0] % group_count == 0,
          "the filter count of W ({}) must be divisible by group ({}), which must be positive", weights[0],
          group_count);
  require(input[1] == multiply_checked(weights[1], group_count),
          "X (shape {}) has {} channels, but W (shape {}) with group = {} requires {}", input, input[1], weights,
          group_count, weights[1] * group_count);
  if (planner.has_input(ConvInputIndex::bias)) {
    require(planner.size(ConvInputIndex::bias) == weights[0], "B has the shape {}, but must have {} elements",
            planner.shape(ConvInputIndex::bias), weights[0]);
  }
  planner.require_same_dtype(ConvInputIndex::bias, ConvInputIndex::weights);
  return {window, make_window_output_shape(input[0], weights[0], window), group_count};
}

enum class ConvMethod : std::uint8_t { direct, dot, depthwise, winograd, winograd_1d };

/// Returns true if the weights, which must be constant and float32, tolerate the rounding of Winograd's algorithm.
[[gnu::noinline]] inline bool has_learned_filters(Planner& planner) {
  return *planner.get_packed<bool>(planner.make_packing_key("filter analysis", {ConvInputIndex::weights}), 0, [&] {
    const Tensor weights = planner.contents(ConvInputIndex::weights);
    const Shape& shape = weights.shape();
    return kernels::are_learned_filters(weights.data<float>(), shape[0], shape[1], multiply_dims(shape, 2));
  });
}

[[gnu::noinline]] inline ConvMethod choose_conv_method(Planner& planner, const ConvGeometry& geometry,
                                                       const ConvFusion& fusion) {
  const Shape& input = planner.shape(ConvInputIndex::x);
  const kernels::WindowGeometry shape{input[0], input[1], geometry.output[1], geometry.group_count, geometry.window};
  const bool is_float = planner.dtype(ConvInputIndex::weights) == DType::float32;
  if (is_float && kernels::DotConv::is_profitable(shape)) return ConvMethod::dot;
  if (!fusion.input_scale.empty()) return ConvMethod::direct;
  if (geometry.group_count == input[1] && geometry.group_count == geometry.output[1]) return ConvMethod::depthwise;
  // Winograd requires constant weights, because transforming them in each run would cost more than it saves.
  if (!fusion.winograd || !planner.is_constant(ConvInputIndex::weights) || !is_float) return ConvMethod::direct;
  const bool is_1d = kernels::WinogradConv1d::is_profitable(shape);
  if (!(is_1d || kernels::WinogradConv::is_profitable(shape)) || !has_learned_filters(planner))
    return ConvMethod::direct;
  return is_1d ? ConvMethod::winograd_1d : ConvMethod::winograd;
}

template <class T>
std::unique_ptr<kernels::ConvKernel<T>> make_conv_kernel(Planner& planner, ConvMethod method,
                                                         const ConvGeometry& geometry, const ConvFusion& fusion,
                                                         const Tensor& output) {
  // With fewer channels than this, gathering from any layout is faster than a conversion, with or without padding.
  constexpr Index min_channels_last_count = 8;
  const bool accepts_any_strides =
      (method == ConvMethod::direct || method == ConvMethod::dot) &&
      (planner.shape(ConvInputIndex::x)[1] < min_channels_last_count || !fusion.input_scale.empty());
  const Tensor& input = accepts_any_strides ? planner.strided(ConvInputIndex::x)
                                            : require_channels_last_input(planner, ConvInputIndex::x);
  if (method == ConvMethod::depthwise) {
    using Depthwise = kernels::StencilKernel<T>;
    const kernels::WindowGeometry shape =
        make_window_geometry(input, output, promote_to_2d(geometry.window), geometry.group_count);
    return std::make_unique<Depthwise>(shape, Depthwise::template choose_loop<kernels::StencilKind::weighted>(shape));
  }
  const kernels::WindowGeometry shape = make_window_geometry(input, output, geometry.window, geometry.group_count);
  const kernels::ConvInput source{input, fusion.input_scale, fusion.input_shift};
  if constexpr (std::same_as<T, float>) {
    if (method == ConvMethod::dot) return std::make_unique<kernels::DotConv>(shape, source, planner.threads().size());
    if (method == ConvMethod::winograd_1d) {
      return std::make_unique<kernels::WinogradConv1d>(shape, planner.threads().size());
    }
    if (method == ConvMethod::winograd) return std::make_unique<kernels::WinogradConv>(shape, planner.threads().size());
  }
  return std::make_unique<kernels::DirectConv<T>>(shape, source, planner.threads().size());
}

struct ConstantWeights {
  Buffer packed;
  /// The original weights. They share the model's memory, unless they had to be converted.
  Tensor unpacked;
};

/// Binds the weights, bias and residual of a run to a convolution kernel.
template <class T>
class ConvBinding {
 public:
  ConvBinding(Planner& planner, kernels::ConvKernel<T>& kernel, ConvMethod method, const ConvFusion& fusion)
      : kernel_(&kernel),
        channel_count_(kernel.shape().output_channel_count),
        channel_parameters_(static_cast<std::size_t>(2 * get_padded_channel_count()), T{0}),
        epilogue_{.activation = fusion.activation, .low = fusion.low, .high = fusion.high} {
    for (Index c = 0; c < channel_count_ && !fusion.slopes.empty(); ++c) {
      channel_parameters_[get_padded_channel_count() + c] =
          fusion.slopes[static_cast<std::size_t>(c) % fusion.slopes.size()];
    }
    if (fusion.residual) {
      const Tensor& residual = require_channels_last_input(planner, ConvInputIndex::residual);
      epilogue_.residual_stride = kernels::find_pixel_stride(residual.shape(), residual.strides());
      // A depthwise tile may be computed twice. In place, it would then read its own result as the residual.
      if (method != ConvMethod::depthwise) planner.allow_in_place(0, ConvInputIndex::residual);
    }
    const Index packed_bytes = kernel.packed_element_count() * static_cast<Index>(sizeof(T));
    check_memory(planner.limits(), packed_bytes);
    if (!planner.is_constant(ConvInputIndex::weights)) {
      scratch_ = planner.scratch(packed_bytes);
      return;
    }
    // Winograd's filter transform depends on the stride.
    const Index stride = method == ConvMethod::winograd ? kernel.shape().window[0].stride : 0;
    PackingKey key = planner.make_packing_key("conv", {ConvInputIndex::weights});
    key.add({static_cast<Index>(method), kernel.packing_id(), kernel.shape().group_count, stride});
    weights_ = planner.get_packed<ConstantWeights>(key, packed_bytes, [&] {
      ConstantWeights weights{Buffer(packed_bytes), planner.contents(ConvInputIndex::weights)};
      kernel.pack(weights.packed.template data<T>(), weights.unpacked.template data<T>(), planner.threads());
      if (method != ConvMethod::winograd && method != ConvMethod::winograd_1d) weights.unpacked = {};
      return weights;
    });
    planner.skip(ConvInputIndex::weights);
  }

  void operator()(const Frame& frame) {
    if (!weights_) kernel_->pack(frame.scratch<T>(scratch_), frame.in<T>(ConvInputIndex::weights), frame.threads());
    if (frame.has_input(ConvInputIndex::bias))
      std::copy_n(frame.in<T>(ConvInputIndex::bias), channel_count_, channel_parameters_.data());
    epilogue_.bias = channel_parameters_.data();
    epilogue_.slopes = channel_parameters_.data() + get_padded_channel_count();
    if (epilogue_.residual_stride != 0) epilogue_.residual = frame.in<T>(ConvInputIndex::residual);
    if (weights_) {
      kernel_->bind(weights_->packed.data<T>(), reinterpret_cast<const T*>(weights_->unpacked.raw_data()), epilogue_);
    } else {
      kernel_->bind(frame.scratch<T>(scratch_), nullptr, epilogue_);
    }
  }

 private:
  Index get_padded_channel_count() const { return channel_count_ + buffer_alignment / static_cast<Index>(sizeof(T)); }

  kernels::ConvKernel<T>* kernel_;
  Index channel_count_;
  /// Holds the bias, followed by the slopes.
  SmallVector<T, 1> channel_parameters_;
  kernels::Epilogue<T> epilogue_;
  std::shared_ptr<const ConstantWeights> weights_;
  Scratch scratch_;
};

template <class T>
RowKernel plan_conv_rows(Planner& planner, const ConvGeometry& geometry, const ConvFusion& fusion,
                         const Tensor& output) {
  const ConvMethod method = choose_conv_method(planner, geometry, fusion);
  std::unique_ptr<kernels::ConvKernel<T>> kernel = make_conv_kernel<T>(planner, method, geometry, fusion, output);
  ConvBinding<T> binding(planner, *kernel, method, fusion);
  planner.set_flop_count(2 * static_cast<double>(output.size()) *
                         static_cast<double>(multiply_dims(planner.shape(ConvInputIndex::weights), 1)));
  return {std::move(kernel), std::move(binding)};
}

template <class T>
Kernel plan_conv(Planner& planner, const ConvGeometry& geometry, const ConvFusion& fusion) {
  const Tensor& output = declare_channels_last_output(planner, geometry.output);
  if (output.size() == 0) return {};
  return plan_window_kernel(planner, plan_conv_rows<T>(planner, geometry, fusion, output),
                            planner.is_constant(ConvInputIndex::weights));
}

}  // namespace onnxhl::ops::detail
