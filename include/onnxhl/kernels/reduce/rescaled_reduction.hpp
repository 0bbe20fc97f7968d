#pragma once

// Scalar fallbacks for norms and means whose intermediate sums overflow or underflow although the result does not.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "onnxhl/core/numeric/float_bits.hpp"
#include "onnxhl/core/tensor.hpp"
#include "onnxhl/simd/primitives/transform.hpp"

namespace onnxhl::kernels {

/// Maps each result of a ReduceKernel to the offsets of the input elements that it reduces.
class ReductionIndexer {
 public:
  /// `input` must be contiguous in some axis order. `output_shape` is its shape with extent 1 for each reduced axis.
  [[gnu::noinline]] ReductionIndexer(const Tensor& input, const Shape& output_shape) {
    for (const Index axis : get_memory_order(input.shape(), input.strides())) {
      if (input.shape()[axis] == 1) continue;
      Axes& axes = output_shape[axis] == 1 ? reduced_ : kept_;
      axes.shape.push_back(input.shape()[axis]);
      axes.strides.push_back(input.strides()[axis]);
    }
  }

  /// Calls `visit(offset)` for each element of the result `result_index`, which counts in memory order.
  template <class Visit>
  void for_each_offset(Index result_index, const Visit& visit) const {
    const Index base = get_element_offset(result_index, kept_.shape, kept_.strides, kept_.shape.size());
    const std::size_t outer_rank = reduced_.shape.size() - 1;
    const Index row_count = multiply_dims(reduced_.shape, 0, outer_rank);
    const Index length = reduced_.shape.back();
    const Index stride = reduced_.strides.back();
    for (Index row = 0; row < row_count; ++row) {
      const Index start = base + get_element_offset(row, reduced_.shape, reduced_.strides, outer_rank);
      for (Index i = 0; i < length; ++i) visit(start + i * stride);
    }
  }

 private:
  struct Axes {
    Shape shape = {1};
    Strides strides = {0};
  };

  Axes kept_;
  Axes reduced_;
};

/// A p-norm as the product `scale * norm`, which may itself overflow.
struct ScaledNorm {
  double scale = 1;
  double norm = 0;
};

/// Returns the p-norm of the elements of `input` at the offsets for which `for_each_offset(visit)` calls `visit`.
template <std::floating_point T, class ForEachOffset>
ScaledNorm compute_scaled_norm(const T* input, double p, const ForEachOffset& for_each_offset) {
  float_bits_t<T> max_bits = 0;
  for_each_offset([&](Index offset) { max_bits = std::max(max_bits, get_magnitude_bits(input[offset])); });
  const double max_magnitude = std::bit_cast<T>(max_bits);
  if (max_bits == 0 || max_bits >= infinity_bits<T>) return {.norm = max_magnitude};
  double sum = 0;
  for_each_offset([&](Index offset) {
    const double ratio = std::abs(input[offset]) / max_magnitude;
    sum += p == 2 ? ratio * ratio : std::pow(ratio, p);
  });
  return {.scale = max_magnitude, .norm = std::pow(sum, 1 / p)};
}

/// Tests whether a p-norm, computed in T without scaling, may have been affected by overflow or underflow.
template <std::floating_point T>
class NormRangeTest {
 public:
  explicit NormRangeTest(double p) : min_bits_(get_magnitude_bits(static_cast<T>(std::pow(min_sum, 1 / p)))) {}

  bool operator()(T norm) const { return (get_magnitude_bits(norm) <= min_bits_) != is_infinite(norm); }

 private:
  /// For a sum of at least this value, subnormal terms are smaller than its rounding error.
  static constexpr double min_sum = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
  float_bits_t<T> min_bits_;
};

/// Calls `visit(index)` for each of the `count` values that satisfies `test`. It is vectorised where none does.
template <class T, class Test, class Visit>
void for_each_match(const T* values, Index count, const Test& test, const Visit& visit) {
  constexpr Index block_size = 32;
  for (Index i = 0; i < count;) {
    i += simd::skip_blocks<block_size>(values + i, count - i, test);
    for (const Index end = std::min(i + block_size, count); i < end; ++i) {
      if (test(values[i])) visit(i);
    }
  }
}

/// Recomputes those of the `count` p-norms in `results` that overflow or underflow may have affected.
template <std::floating_point T>
void rescale_norms(void* results, Index count, const void* input, const ReductionIndexer& indexer, double p) {
  auto* norms = static_cast<T*>(results);
  for_each_match(norms, count, NormRangeTest<T>(p), [&](Index k) {
    const auto [scale, norm] = compute_scaled_norm(static_cast<const T*>(input), p,
                                                   [&](const auto& visit) { indexer.for_each_offset(k, visit); });
    norms[k] = static_cast<T>(scale * norm);
  });
}

/// Recomputes those of the `count` means in `results` that are not finite. Each has `term_count` terms.
template <std::floating_point T>
void rescale_means(void* results, Index count, const void* input, const ReductionIndexer& indexer, double term_count) {
  constexpr double scale = 0x1p64;
  auto* means = static_cast<T*>(results);
  const auto is_non_finite = [](T mean) { return get_magnitude_bits(mean) >= infinity_bits<T>; };
  for_each_match(means, count, is_non_finite, [&](Index k) {
    double sum = 0;
    indexer.for_each_offset(k, [&](Index offset) { sum += static_cast<const T*>(input)[offset] / scale; });
    means[k] = static_cast<T>(sum / term_count * scale);
  });
}

}  // namespace onnxhl::kernels
