#pragma once

#include "onnxhl/simd/dispatch/targets.hpp"

namespace onnxhl::kernels {

/// The operands of `destination[row][i] += source[row][i] * (scales ? scales[i] : factor)`. The strides are row
/// strides.
template <class T>
struct AccumulateArguments {
  T* destination = nullptr;
  Index destination_stride = 0;
  const T* source = nullptr;
  Index source_stride = 0;
  Index row_count = 1;
  Index width = 0;
  const T* scales = nullptr;
  /// Whether the terms overwrite `destination` instead of being added to it.
  bool overwrite = false;
  T factor = 1;
};

}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/elementwise/accumulate.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::kernels {

template <class T>
[[gnu::noinline]] void accumulate(const AccumulateArguments<T>& arguments) {
  simd::dispatch<std::same_as<T, float>>([&](auto target) { accumulate_rows(target, arguments); });
}

}  // namespace onnxhl::kernels
