#pragma once

#include <algorithm>

#include "onnxhl/kernels/reduce/reduce_kernel.hpp"
#include "onnxhl/simd/math/vector_math.hpp"

namespace onnxhl::kernels {

enum class ReduceKind : std::uint8_t {
  sum,
  sum_of_magnitudes,
  sum_of_squares,
  product,
  minimum,
  maximum,
  maximum_ignoring_nan,  ///< A faster maximum that ignores NaN.
};

/// Reducing one row is a long dependency chain. Interleaving up to this many rows lets the CPU overlap their chains.
inline constexpr Index max_interleave_count = 32;
constexpr Index get_interleave_count(Index length) {
  return std::clamp<Index>(2048 / (length + 1), 1, max_interleave_count);
}

/// Returns the reduction that combines the partial results of `kind`.
constexpr ReduceKind get_partial_reduce_kind(ReduceKind kind) {
  return kind <= ReduceKind::sum_of_squares ? ReduceKind::sum : kind;
}

/// Returns the result of the reduction `kind` over zero elements.
template <class T>
constexpr T get_identity(ReduceKind kind) {
  if (kind >= ReduceKind::maximum) return get_min_value<T>();
  if (kind != ReduceKind::minimum) return kind == ReduceKind::product ? 1 : 0;
  if constexpr (std::floating_point<T>) {
    return std::bit_cast<T>(infinity_bits<T>);
  } else {
    return std::numeric_limits<T>::max();
  }
}

}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/reduce/reduce_loops.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::kernels {

template <ReduceKind Kind, class T>
[[gnu::noinline]] Reducer make_reducer() {
  return simd::dispatch<std::same_as<T, float>>([](auto target) {
    return Reducer{get_reduce_loops<Kind, T>(target), get_reduce_loops<get_partial_reduce_kind(Kind), T>(target)};
  });
}

}  // namespace onnxhl::kernels
