#pragma once

// The loops before and after an integer product, which convert its operands and requantise its sums.

#include "onnxhl/kernels/gemm/epilogue.hpp"
#include "onnxhl/kernels/quantize/quantize.hpp"

namespace onnxhl::kernels {

/// A block of the sums of a product, sized to stay in the L1 cache.
struct AccumulatorBlock {
  /// The row count is a multiple of the height of every tile.
  static constexpr Index row_count = 48;
  static constexpr Index column_count = 64;
  alignas(64) std::int32_t sums[row_count * column_count];
};

/// Converts the sums of a product to activation(float(sum + bias) * scale + epilogue.bias). An 8-bit result is that
/// value, rounded, plus `unsigned_zero_point`. An int32 result is sum + bias.
struct RequantizeParameters {
  /// The bias has an element for each column, or is null.
  const std::int32_t* bias = nullptr;
  const float* scales = nullptr;
  bool has_per_column_scales = false;
  /// The bias of the epilogue is optional, and its residual must be null.
  Epilogue<float> epilogue = {};
  std::uint8_t unsigned_zero_point = 0;
};

/// The output matrix of an integer product.
struct IntegerGemmOutput {
  DType dtype = DType::int32;
  std::byte* data = nullptr;
  /// The row stride, in elements.
  Index stride = 0;
  RequantizeParameters rescaling = {};
};

/// Writes the first `row_count` x `column_count` sums of a block to `output`, starting at `row` and `column`.
using AccumulatorStoreLoop = void (*)(const AccumulatorBlock&, Index row_count, Index column_count,
                                      const IntegerGemmOutput& output, Index row, Index column);

/// Converts 8-bit `values` to the range [0, 255], in elements of one or two bytes. `offset` is their get_sign_offset.
using UnsignedConversionLoop = void (*)(void* destination, const std::uint8_t* values, Index count,
                                        std::uint8_t offset);

}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/quantize/requantize.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::kernels {

/// Computes `inputs[0] - inputs[1]` in the type Wide.
template <class Wide, class T>
void subtract_zero_points(void* output, const void* const* inputs, Index count, const void* /*parameters*/) {
  simd::transform<std::integral<Wide>>(
      static_cast<Wide*>(output), count, [](T x, T zero_point) { return static_cast<Wide>(x - zero_point); },
      static_cast<const T*>(inputs[0]), static_cast<const T*>(inputs[1]));
}

/// Returns the loop that subtracts zero points from values of `dtype`, with an int16 result.
inline ElementwiseLoop choose_zero_point_subtraction_loop(DType dtype) {
  return dispatch<byte_types>(dtype, []<class T>() { return &subtract_zero_points<std::int16_t, T>; });
}

inline UnsignedConversionLoop choose_unsigned_conversion_loop(Index element_bytes) {
  return simd::dispatch([&](auto output) { return get_unsigned_conversion_loop(output, element_bytes); });
}

/// Returns the store loop for an output of `dtype`, which is int32, float32, int8 or uint8.
inline AccumulatorStoreLoop choose_accumulator_store_loop(DType dtype) {
  return simd::dispatch([&](auto output) { return get_accumulator_store_loop(output, dtype); });
}

/// Returns the loop whose inputs are int32 sums, their float multipliers, and zero points of the output `dtype`.
inline ElementwiseLoop choose_requantize_loop(DType dtype) {
  return simd::dispatch([&](auto output) { return get_requantize_loop(output, dtype); });
}

}  // namespace onnxhl::kernels
