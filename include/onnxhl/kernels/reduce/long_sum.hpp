#pragma once

// The rounding error of a sequential float32 sum grows with its length. A long sum is therefore split into blocks,
// whose float32 sums are added in float64.

#include <algorithm>
#include <concepts>

#include "onnxhl/core/support/function.hpp"
#include "onnxhl/kernels/index_range.hpp"

namespace onnxhl::kernels {

/// The maximum number of terms in one float32 accumulator. Its error is at most 2^-12 of their absolute sum.
inline constexpr Index max_float_sum_length = 4096;
/// The number of terms in each block of a longer sum.
inline constexpr Index sum_block_length = 1024;

template <class T>
constexpr bool is_long_sum(Index term_count) {
  return std::same_as<T, float> && term_count > max_float_sum_length;
}

/// Adds the terms `term_range` to the elements `element_range` of the sums.
using AddTerms = FunctionRef<void(IndexRange element_range, IndexRange term_range)>;

/// Adds `term_count` terms to each of the `element_count` values in `sums`, by calling `add_terms`.
template <std::floating_point T>
void accumulate_terms(T* sums, Index element_count, Index term_count, AddTerms add_terms) {
  if (!is_long_sum<T>(term_count)) return add_terms({0, element_count}, {0, term_count});
  constexpr Index max_width = 256;
  for (Index first = 0; first < element_count; first += max_width) {
    const Index width = std::min(max_width, element_count - first);
    double totals[max_width];
    std::copy_n(sums + first, width, totals);
    for (Index term = 0; term < term_count; term += sum_block_length) {
      std::fill_n(sums + first, width, T{0});
      add_terms({first, first + width}, {term, std::min(term + sum_block_length, term_count)});
      for (Index i = 0; i < width; ++i) totals[i] += sums[first + i];
    }
    for (Index i = 0; i < width; ++i) sums[first + i] = static_cast<T>(totals[i]);
  }
}

}  // namespace onnxhl::kernels
