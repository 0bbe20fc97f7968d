#pragma once

#include "onnxhl/kernels/reduce/reduce_loops.hpp"

namespace onnxhl::kernels {

template <class T>
struct RowStatistics {
  T mean = 0;
  T inverse_std_dev = 1;
};

/// The loops of normalisations over contiguous rows. `output` may equal the input.
template <class T>
struct NormalizationLoops {
  /// Computes the statistics of `count` adjacent rows, where `count` is at most `get_interleave_count(length)`. The
  /// mean is zero unless `subtract_mean` is true.
  void (*compute_statistics)(RowStatistics<T>* results, const T* rows, Index count, Index length, bool subtract_mean,
                             float epsilon);
  /// Computes `(x - mean) * inverse_std_dev * scales[i] + biases[i]`. `biases`, or both `scales` and `biases`, may be
  /// null.
  void (*apply)(T* output, const T* row, Index length, RowStatistics<T> statistics, const T* scales, const T* biases);
  /// Computes `(x - mean) * factor + bias`.
  void (*apply_uniform)(T* output, const T* row, Index length, T mean, T factor, T bias);
};

}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/reduce/normalization_loops.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::kernels {

template <std::floating_point T>
[[gnu::noinline]] NormalizationLoops<T> choose_normalization_loops() {
  return simd::dispatch<std::same_as<T, float>>([](auto target) { return get_normalization_loops<T>(target); });
}

}  // namespace onnxhl::kernels
