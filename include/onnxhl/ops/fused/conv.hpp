#pragma once

#include "onnxhl/ops/conv.hpp"
#include "onnxhl/ops/fused/activation.hpp"

namespace onnxhl::detail {

/// The Conv that the optimiser creates: activation(conv((X + input_shift) * input_scale, W) + B + residual).
struct FusedConv {
  static constexpr Signature signature{
      .name = "Conv", .types = types::floats, .inputs = {2, 4}, .typed_input = 1, .domain = internal_domain};
  enum Operand : std::uint8_t { x, w, b, residual };
  ops::Conv conv = {};
  ops::detail::ConvFusion fusion = {};

  void read(NodeReader& node) {
    conv.read(node);
    fusion = {.winograd = node.flag("winograd"),
              .activation = read_activation(node),
              .low = node.real("low", 0),
              .high = node.real("high", 0),
              .slopes = node.reals("slopes"),
              .input_scale = node.reals("input_scale"),
              .input_shift = node.reals("input_shift")};
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    const ops::detail::ConvGeometry geometry = resolve_geometry(planner);
    ops::detail::ConvFusion planned = fusion;
    planned.residual = planner.has_input(residual) && planner.shape(residual) == geometry.output;
    if (planned.residual || !planner.has_input(residual)) return ops::detail::plan_conv<T>(planner, geometry, planned);

    // The optimiser may not know the shapes, so the residual may broadcast. It is then added in a separate loop.
    const Shape shape = broadcast_shapes(geometry.output, planner.shape(residual));
    const Tensor& output = planner.strided_output(0, DType::undefined, shape, make_channels_last_order(shape.size()));
    if (output.size() == 0) return {};
    const Tensor sums(output.dtype(), geometry.output,
                      make_contiguous_strides(geometry.output, make_channels_last_order(geometry.output.size())),
                      nullptr);
    const Tensor* addends[] = {&sums, &planner.strided(residual)};
    planned.activation = kernels::Activation::none;
    RowKernel rows = ops::detail::plan_conv_rows<T>(planner, geometry, planned, sums);
    const Scratch worker_scratch_memory = planner.worker_scratch(rows.window_kernel->traits().scratch_bytes);
    return [this, rows = std::move(rows), worker_scratch_memory, sum_memory = planner.scratch(sums.bytes()),
            add_kernel = kernels::ElementwiseKernel(output, addends, add_and_activate<T>, 8)](const Frame& frame) {
      rows.bind(frame);
      rows.window_kernel->run(frame.input(x).raw_data(), frame.scratch<std::byte>(sum_memory),
                              frame.get_worker_memory(worker_scratch_memory), frame.threads());
      const void* data[] = {frame.scratch<std::byte>(sum_memory), frame.input(residual).raw_data()};
      add_kernel(frame.output(0).raw_data(), data, &fusion, frame.threads());
    };
  }

 private:
  [[gnu::noinline]] ops::detail::ConvGeometry resolve_geometry(const Planner& planner) const {
    planner.require_same_dtype(residual, w);
    ops::detail::ConvGeometry geometry = ops::detail::resolve_conv_geometry(planner, conv.window, conv.group);
    if (fusion.input_scale.empty()) {
      planner.require_same_dtype(x, w);
      return geometry;
    }
    planner.require_dtype(x, DType::float32 | DType::uint8);
    planner.require_dtype(w, DType::float32);
    require(planner.rank(x) == 4 && std::cmp_equal(fusion.input_scale.size(), planner.shape(x)[1]) &&
                fusion.input_shift.size() == fusion.input_scale.size(),
            "input_scale ({} values) and input_shift ({} values) must have one value for each channel of a rank-4 X, "
            "but X has shape {}",
            fusion.input_scale.size(), fusion.input_shift.size(), planner.shape(x));
    return geometry;
  }

  /// Adds the residual and applies the activation. With a residual, a leaky activation has one slope for all channels.
  template <class T>
  static void add_and_activate(void* output, const void* const* inputs, Index count, const void* parameters) {
    namespace base = simd::baseline;
    const auto& fusion = *static_cast<const ops::detail::ConvFusion*>(parameters);
    T slopes[base::lanes<T>];
    std::fill_n(slopes, base::lanes<T>, fusion.slopes.empty() ? 0 : fusion.slopes[0]);
    const kernels::Epilogue<T> epilogue{.residual = static_cast<const T*>(inputs[1]),
                                        .residual_stride = 1,
                                        .activation = fusion.activation,
                                        .low = fusion.low,
                                        .high = fusion.high,
                                        .slopes = slopes};
    for (Index i = 0; i < count; i += base::lanes<T>) {
      const Index width = std::min(base::lanes<T>, count - i);
      const base::Vec<T> sum = base::load_up_to(static_cast<const T*>(inputs[0]) + i, width);
      base::apply_epilogue_partial(&sum, 1, width, epilogue, i, 0, static_cast<T*>(output) + i, 0);
    }
  }
};

}  // namespace onnxhl::detail
