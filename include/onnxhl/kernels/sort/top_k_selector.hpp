#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "onnxhl/core/numeric/float_bits.hpp"
#include "onnxhl/kernels/sort/sort_keys.hpp"
#include "onnxhl/simd/primitives/transform.hpp"

namespace onnxhl::kernels {

/// Selects the `k` smallest or largest of `count` values in one pass. Most values need only one comparison.
struct TopKSelector {
  KeyReader read;
  Index count;
  /// The distance between consecutive values, in bytes.
  Index stride_bytes;
  Index k;
  bool largest;
  /// Whether the values are contiguous float32, so that SIMD vectors of them can be skipped at once.
  bool is_contiguous_float32 = false;

  /// The number of entries that the `candidates` buffer must have.
  Index capacity() const { return std::min(count, 2 * k); }

  /// Writes the top `k` of `values` to `candidates` in sorted order. Among equal values, the lower index comes first.
  [[gnu::noinline]] void operator()(KeyIndexPair* candidates, const std::byte* values) const {
    constexpr Index max_chunk_length = 256;
    const Index chunk_length = is_contiguous_float32 ? float_block_length : max_chunk_length;
    constexpr Index max_insertion_sort_k = 16;
    const Index order_mask = largest ? -1 : 0;
    Index keys[max_chunk_length];
    Index candidate_count = 0;
    bool has_bound = false;
    Index bound = 0;
    for (Index first = 0; first < count; first += chunk_length) {
      if (has_bound && is_contiguous_float32)
        first += count_skippable(values + first * stride_bytes, count - first, bound);
      const Index size = std::min(chunk_length, count - first);
      read(keys, values + first * stride_bytes, stride_bytes, size);
      for (Index i = 0; i < size; ++i) {
        const Index key = keys[i] ^ order_mask;
        if (has_bound && key >= bound) continue;
        if (k <= max_insertion_sort_k) {
          candidate_count = std::min(candidate_count + 1, k);
          Index slot = candidate_count - 1;
          for (; slot > 0 && candidates[slot - 1].key > key; --slot) candidates[slot] = candidates[slot - 1];
          candidates[slot] = {key, first + i};
          if (candidate_count < k) continue;
        } else {
          candidates[candidate_count++] = {key, first + i};
          if (candidate_count < capacity()) continue;
          candidate_count = retain_top_k(candidates, candidate_count);
        }
        has_bound = true;
        bound = candidates[k - 1].key;
      }
    }
    if (k > max_insertion_sort_k) sort_by_key(candidates, retain_top_k(candidates, candidate_count));
  }

  static constexpr Index float_block_length = 16;

  /// Returns the number of leading `values`, in blocks, whose keys are not below `bound`. It computes the keys that
  /// `read` would give, in 32 bits.
  Index count_skippable(const std::byte* values, Index remaining_count, Index bound) const {
    using Range = std::numeric_limits<std::int32_t>;
    const auto limit = static_cast<std::int32_t>(std::clamp<Index>(bound, Range::min(), Range::max()));
    return simd::skip_blocks<float_block_length>(reinterpret_cast<const float*>(values), remaining_count,
                                                 [limit, order_mask = largest ? -1 : 0](float x) {
                                                   const std::int32_t sign = std::bit_cast<std::int32_t>(x) >> 31;
                                                   const std::int32_t key = (get_magnitude_bits(x) ^ sign) - sign;
                                                   return ((is_nan(x) ? Range::max() : key) ^ order_mask) < limit;
                                                 });
  }

  [[gnu::noinline]] Index retain_top_k(KeyIndexPair* candidates, Index candidate_count) const {
    poll_stop(20 * candidate_count);
    std::nth_element(candidates, candidates + k - 1, candidates + candidate_count);
    return k;
  }
};

}  // namespace onnxhl::kernels
