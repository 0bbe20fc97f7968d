#pragma once

#include <cstdint>

#include "onnxhl/core/numeric/float_bits.hpp"
#include "onnxhl/simd/dispatch/targets.hpp"

namespace onnxhl::kernels {

enum class Activation : std::uint8_t {
  none,
  clamp,       ///< Clamps to [low, high], for Relu and Clip.
  leaky_relu,  ///< Multiplies negative values by the slope of their channel, for LeakyRelu and PRelu.
  hard_swish,  ///< Computes x * clamp(x / 6 + 1 / 2, 0, 1).
};

/// The operations applied to sums while they are in registers: activation(sum + bias + residual). `bias` and `slopes`
/// have an element for each column, and must be readable up to the next multiple of the vector width.
template <class T>
struct Epilogue {
  const T* bias = nullptr;
  /// The residual may alias the output.
  const T* residual = nullptr;
  Index residual_stride = 0;
  Activation activation = Activation::none;
  T low = 0;
  T high = 0;
  const T* slopes = nullptr;

  /// Returns the epilogue of the submatrix that starts at `row` and `column`.
  Epilogue offset_by(Index row, Index column) const {
    Epilogue result = *this;
    if (bias != nullptr) result.bias += column;
    if (slopes != nullptr) result.slopes += column;
    if (residual != nullptr) result.residual += row * residual_stride + column;
    return result;
  }
};

}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/gemm/epilogue.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
