#pragma once

// Conversions between float32 and 8-bit integers. They map both 8-bit dtypes to unsigned values in [0, 255].

#include "onnxhl/kernels/elementwise/elementwise_kernel.hpp"
#include "onnxhl/simd/math/vector_math.hpp"
#include "onnxhl/simd/primitives/byte_lanes.hpp"
#include "onnxhl/simd/primitives/transform.hpp"

namespace onnxhl::kernels {

inline constexpr DTypeSet byte_types = DType::int8 | DType::uint8;

/// Returns the unsigned value that represents 0 in `dtype`. An XOR with it converts to and from the unsigned range.
constexpr std::uint8_t get_sign_offset(DType dtype) { return dtype == DType::int8 ? 128 : 0; }

struct ValueRange {
  float low = 0;
  float high = 0;
};

/// The parameters of `choose_quantized_add_loop`: quantize(clamp(dequantize(a) + dequantize(b))).
/// Each array describes a, b and the result, in that order.
struct QuantizedAddParameters {
  float scales[3] = {};
  /// The zero points, converted to the unsigned range.
  std::uint8_t unsigned_zero_points[3] = {};
  /// The range that the sum is clamped to before it is quantised.
  ValueRange bounds = {};
  /// The get_sign_offset of each dtype.
  std::uint8_t offsets[3] = {};
};

}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/quantize/quantize.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::kernels {

/// Returns the loop over (x, scale, zero_point) that computes round(x / scale) + zero_point, saturated. NaN gives the
/// lowest value.
template <ElementOf<byte_types> Byte>
ElementwiseLoop choose_quantize_loop() {
  return simd::dispatch([](auto target) { return choose_quantize_bytes<Byte>(target); });
}

/// Returns the loop over (x, scale, zero_point) that computes (x - zero_point) * scale.
template <ElementOf<byte_types> Byte>
ElementwiseLoop choose_dequantize_loop() {
  return simd::dispatch([](auto target) { return choose_dequantize_bytes<Byte>(target); });
}

inline ElementwiseLoop choose_quantized_add_loop() {
  return simd::dispatch([](auto target) { return get_quantized_add_loop(target); });
}

/// Quantises `values` as choose_quantize_loop does, with one `scale` and `zero_point`.
inline void quantize_per_tensor(std::uint8_t* output, const float* values, Index count, float scale,
                                std::uint8_t zero_point) {
  simd::dispatch([&](auto target) { quantize_run(target, output, values, count, scale, zero_point); });
}

/// Extends `range`, which must contain 0, to contain `values`. After a NaN, one of its bounds stays NaN.
inline void update_min_max(ValueRange& range, const float* values, Index count) {
  simd::dispatch([&](auto target) { update_min_max_run(target, range, values, count); });
}

}  // namespace onnxhl::kernels
