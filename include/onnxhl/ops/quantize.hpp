#pragma once

#include <algorithm>
#include <cmath>

#include "onnxhl/kernels/cast/cast.hpp"
#include "onnxhl/kernels/elementwise/scalar_loop.hpp"
#include "onnxhl/kernels/quantize/quantize.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/quantize/scale_broadcast.hpp"

namespace onnxhl::ops {

struct QuantizeOptions {
  /// The axis that per-axis or per-block scales apply along.
  Index axis = 1;
  /// If positive, each scale applies to this many consecutive elements along `axis`.
  Index block_size = 0;
  /// If true, values that overflow an 8-bit float type saturate to its largest finite value.
  bool saturate = true;
};

inline constexpr DTypeSet quantized_types = DType::int8 | DType::uint8 | DType::int16 | DType::uint16 |
                                            types::tiny_integers | types::float8s | DType::float4e2m1;
inline constexpr DTypeSet dequantized_types = types::floats - DType::float64;

namespace detail {

/// Reads the dtype attribute `name`. It returns DType::undefined if the attribute is missing or 0.
[[gnu::cold]] inline DType read_optional_dtype(NodeReader& node, std::string_view name) {
  const Index code = node.integer(name, 0);
  return code == 0 ? DType::undefined : decode_dtype(code);
}

}  // namespace detail

struct QuantizeLinear {
  static constexpr Signature signature{
      .name = "QuantizeLinear", .types = dequantized_types | DType::int32, .inputs = {2, 3}, .since = 10};
  static constexpr DTypeSet scale_types = signature.types | DType::float8e8m0;
  QuantizeOptions options = {};
  /// The default is the dtype of the zero point, or uint8 if that is omitted.
  DType output_dtype = DType::undefined;
  /// The dtype of the division. The default is the dtype of the scale.
  DType precision = DType::undefined;

  void read(NodeReader& node) {
    options = {node.integer("axis", options.axis), node.integer("block_size", options.block_size),
               node.flag("saturate", options.saturate)};
    output_dtype = detail::read_optional_dtype(node, "output_dtype");
    precision = detail::read_optional_dtype(node, "precision");
    require(precision == DType::undefined || types::floats.contains(precision),
            "precision is {}, but must be a floating-point dtype", precision);
  }

  Kernel plan(Planner& planner) const {
    DType result_dtype = output_dtype;
    if (result_dtype == DType::undefined)
      result_dtype = planner.has_input(detail::QuantizeInput::zero_point)
                         ? planner.dtype(detail::QuantizeInput::zero_point)
                         : DType::uint8;
    if (!quantized_types.contains(result_dtype)) throw_dtype_error(result_dtype, quantized_types);
    planner.require_dtype(detail::QuantizeInput::scale, scale_types);
    planner.require_dtype(detail::QuantizeInput::zero_point, result_dtype);
    DType division_dtype = precision != DType::undefined ? precision : planner.dtype(detail::QuantizeInput::scale);
    if (division_dtype == DType::float8e8m0) division_dtype = DType::float32;
    const bool has_fast_path =
        division_dtype == DType::float32 && (result_dtype == DType::uint8 || result_dtype == DType::int8);
    const DType compute_dtype = has_fast_path ? DType::float32 : DType::float64;
    ElementwiseSpec spec{.result = result_dtype, .cost = has_fast_path ? 8 : 60};
    for (std::size_t i = 0; i < 2; ++i)
      spec.conversions.inputs[i] = kernels::find_direct_cast_loop(compute_dtype, planner.dtype(i));
    if (has_fast_path) {
      spec.loop = result_dtype == DType::uint8 ? kernels::choose_quantize_loop<std::uint8_t>()
                                               : kernels::choose_quantize_loop<std::int8_t>();
    } else {
      const GenericQuantizer quantizer = make_generic_quantizer(result_dtype, division_dtype);
      std::memcpy(&spec.parameters, &quantizer, sizeof quantizer);
      spec.loop = kernels::run_scalar_loop<GenericQuantizer, double, false, 0, 1, 2>;
      spec.conversions.inputs[2] = kernels::find_direct_cast_loop(compute_dtype, result_dtype);
      spec.conversions.output = kernels::find_direct_cast_loop(result_dtype, compute_dtype);
    }
    return detail::plan_scale_broadcast(planner, spec, result_dtype, options.axis, options.block_size);
  }

 private:
  /// Quantises one element, for the dtypes that have no SIMD loop.
  struct GenericQuantizer {
    /// This member must be first, because the output conversion reads the loop's parameters as CastOptions.
    kernels::CastOptions cast;
    DType division_dtype = DType::float32;
    /// `min_value` and `max_value` are both 0 if the result has a floating-point dtype.
    std::int32_t min_value = 0;
    std::int32_t max_value = 0;

    [[gnu::noinline]] double round_to_precision(double x) const {
      if (division_dtype == DType::float32) return static_cast<float>(x);
      if (division_dtype == DType::float16) return Float16(x);
      if (division_dtype == DType::bfloat16) return BFloat16(x);
      return x;
    }

    double operator()(double x, double scale, double zero_point) const {
      const double ratio = round_to_precision(round_to_precision(x) / round_to_precision(scale));
      if (min_value == max_value) return get_magnitude_bits(zero_point) == 0 ? ratio : ratio + zero_point;
      return is_nan(ratio) ? min_value : std::clamp<double>(std::nearbyint(ratio) + zero_point, min_value, max_value);
    }
  };

  GenericQuantizer make_generic_quantizer(DType result_dtype, DType division_dtype) const {
    GenericQuantizer quantizer{.cast = {.saturate = options.saturate}, .division_dtype = division_dtype};
    if (types::tiny_floats.contains(result_dtype)) return quantizer;
    const auto value_count = static_cast<std::int32_t>(Index{1} << kernels::get_bit_width(result_dtype));
    if ((types::signed_integers | DType::int4 | DType::int2).contains(result_dtype))
      quantizer.min_value = -value_count / 2;
    quantizer.max_value = quantizer.min_value + value_count - 1;
    return quantizer;
  }
};

struct DequantizeLinear {
  static constexpr Signature signature{
      .name = "DequantizeLinear", .types = quantized_types | DType::int32, .inputs = {2, 3}, .since = 10};
  static constexpr DTypeSet scale_types = dequantized_types | DType::float8e8m0;
  QuantizeOptions options = {};
  /// The default is the dtype of the scale.
  DType output_dtype = DType::undefined;

  void read(NodeReader& node) {
    options = {.axis = node.integer("axis", options.axis),
               .block_size = node.integer("block_size", options.block_size)};
    output_dtype = detail::read_optional_dtype(node, "output_dtype");
  }

  Kernel plan(Planner& planner) const {
    const DType input_dtype = planner.dtype(detail::QuantizeInput::x);
    planner.require_dtype(detail::QuantizeInput::scale, scale_types);
    planner.require_same_dtype(detail::QuantizeInput::zero_point, detail::QuantizeInput::x);
    const DType result_dtype =
        output_dtype != DType::undefined ? output_dtype : planner.dtype(detail::QuantizeInput::scale);
    if (!dequantized_types.contains(result_dtype)) throw_dtype_error(result_dtype, dequantized_types);
    ElementwiseSpec spec{.result = result_dtype,
                         .cost = 4,
                         .conversions = {.output = kernels::find_direct_cast_loop(result_dtype, DType::float32)}};
    spec.conversions.inputs[1] =
        kernels::find_direct_cast_loop(DType::float32, planner.dtype(detail::QuantizeInput::scale));
    if (input_dtype == DType::uint8 || input_dtype == DType::int8) {
      spec.loop = input_dtype == DType::uint8 ? kernels::choose_dequantize_loop<std::uint8_t>()
                                              : kernels::choose_dequantize_loop<std::int8_t>();
    } else {
      spec.loop = kernels::run_scalar_loop<GenericDequantizer, float, true, 0, 1, 2>;
      spec.conversions.inputs[0] = spec.conversions.inputs[2] =
          kernels::find_direct_cast_loop(DType::float32, input_dtype);
    }
    return detail::plan_scale_broadcast(planner, spec, input_dtype, options.axis, options.block_size);
  }

 private:
  struct GenericDequantizer {
    float operator()(float x, float scale, float zero_point) const { return (x - zero_point) * scale; }
  };
};

/// Computes round(x / scale) + zero_point, saturated to the dtype of `zero_point`.
template <TensorOf<QuantizeLinear::signature.types> X, TensorOf<QuantizeLinear::scale_types> Scale,
          TensorOf<quantized_types> ZeroPoint>
Array<element_t<ZeroPoint>> quantize_linear(const X& x, const Scale& scale, const ZeroPoint& zero_point,
                                            QuantizeOptions options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<X>, element_t<ZeroPoint>>(QuantizeLinear{options}, threads, x, scale, zero_point);
}

template <TensorOf<QuantizeLinear::signature.types> X, TensorOf<QuantizeLinear::scale_types> Scale,
          TensorOf<quantized_types> ZeroPoint, WritableTensor<element_t<ZeroPoint>> Out>
void quantize_linear_into(Out&& out, const X& x, const Scale& scale, const ZeroPoint& zero_point,
                          QuantizeOptions options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, QuantizeLinear{options}, threads, x, scale, zero_point);
}

/// Computes (x - zero_point) * scale in the dtype of `scale`.
template <TensorOf<DequantizeLinear::signature.types> X, TensorOf<dequantized_types> Scale,
          OptionalTensorLike<X> ZeroPoint = Omitted>
Array<element_t<Scale>> dequantize_linear(const X& x, const Scale& scale, const ZeroPoint& zero_point = {},
                                          QuantizeOptions options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<X>, element_t<Scale>>(DequantizeLinear{options}, threads, x, scale, zero_point);
}

/// The result has the dtype of `out`.
template <TensorOf<dequantized_types> Out, TensorOf<DequantizeLinear::signature.types> X,
          TensorOf<DequantizeLinear::scale_types> Scale, OptionalTensorLike<X> ZeroPoint = Omitted>
void dequantize_linear_into(Out&& out, const X& x, const Scale& scale, const ZeroPoint& zero_point = {},
                            QuantizeOptions options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, DequantizeLinear{options, dtype_of<element_t<Out>>}, threads, x, scale, zero_point);
}

}  // namespace onnxhl::ops
