#pragma once

// Loops over byte shuffles with run-time masks, which SSE2 lacks. Only these functions are compiled for SSSE3 and for
// AVX-512 VBMI, which takes far less compile time than including targets.hpp.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "onnxhl/core/shape.hpp"
#include "onnxhl/simd/dispatch/isa.hpp"
#include "onnxhl/simd/primitives/vector128.hpp"

#if defined(ONNXHL_DISPATCH) || defined(__SSSE3__)
#include <tmmintrin.h>
#endif

namespace onnxhl::simd {

inline constexpr Index max_shuffle_bytes = 64;
/// A mask holds the index in the input window of each result byte. This value means that the window supplies no byte.
inline constexpr std::uint8_t unused_byte_index = 0x80;

/// The byte addresses `offset + i * stride` within the source buffer with index `source`.
struct StridedBytes {
  std::size_t source;
  Index offset;
  Index stride;
};

/// A vector-sized input window, which advances by `start.stride` for each result, and its shuffle mask.
struct ShuffleWindow {
  std::uint8_t mask[max_shuffle_bytes];
  StridedBytes start;
};

/// Describes an output row of `bytes` bytes as consecutive vectors, of which the last is aligned to the end of the row.
/// Vector i applies its mask in `masks` to the window at `offsets[i]` in the source row.
struct RowWindows {
  Index bytes;
  const std::uint8_t* masks;
  const Index* offsets;
};

/// The shuffle loops for vectors of `bytes` bytes.
struct ByteShuffles {
  Index bytes;
  /// Indexed by the window count minus one. Stores the results [`first`, `last`), each merged from its shuffled
  /// windows.
  void (*merge_windows[4])(std::byte* destination, Index destination_stride, const std::byte* const* sources,
                           const ShuffleWindow* windows, Index first, Index last);
  /// Writes `row_count` rows, row i from the source row with index `source_rows[i]`.
  void (*shuffle_rows)(std::byte* destination, Index destination_row_stride, const std::byte* source,
                       Index source_row_stride, const Index* source_rows, Index row_count, RowWindows windows);
};

namespace narrow_shuffles {

#ifdef ONNXHL_DISPATCH
#define ONNXHL_SHUFFLES gnu::target("ssse3")
#else
#define ONNXHL_SHUFFLES
#endif

using Bytes = Vec128<std::uint8_t>;

[[gnu::always_inline]] inline Bytes load(const void* source) { return load128<std::uint8_t>(source); }
[[gnu::always_inline]] inline void store(std::byte* destination, Bytes values) { store128(destination, values); }

[[ONNXHL_SHUFFLES]] inline Bytes shuffle_bytes(const std::byte* source, Bytes mask) {
#if defined(ONNXHL_DISPATCH) || defined(__SSSE3__)
  return _mm_shuffle_epi8(load(source), mask);
#elif defined(__aarch64__)
  return vqtbl1q_u8(load(source), mask);
#else
  std::byte shuffled[16];
  for (std::size_t i = 0; i < 16; ++i) shuffled[i] = mask.get(i) < 16 ? source[mask.get(i)] : std::byte{};
  return load(shuffled);
#endif
}

[[ONNXHL_SHUFFLES]] inline Bytes merge_shuffled(Bytes previous, const std::byte* source, Bytes mask) {
  return previous | shuffle_bytes(source, mask);
}

#include "onnxhl/simd/primitives/byte_shuffle.inl"
#undef ONNXHL_SHUFFLES

}  // namespace narrow_shuffles

#ifdef ONNXHL_DISPATCH
namespace wide_shuffles {

#define ONNXHL_SHUFFLES gnu::target("avx512f,avx512bw,avx512vbmi")

using Bytes [[gnu::vector_size(max_shuffle_bytes)]] = signed char;

[[ONNXHL_SHUFFLES, gnu::always_inline]] inline Bytes load(const void* source) {
  Bytes values;
  std::memcpy(&values, source, sizeof values);
  return values;
}

[[ONNXHL_SHUFFLES, gnu::always_inline]] inline void store(std::byte* destination, Bytes values) {
  std::memcpy(destination, &values, sizeof values);
}

/// Result bytes for which `mask` is `unused_byte_index` are unspecified.
[[ONNXHL_SHUFFLES, gnu::always_inline]] inline Bytes shuffle_bytes(const std::byte* source, Bytes mask) {
#ifdef __clang__
  using Chars [[gnu::vector_size(max_shuffle_bytes)]] = char;
  return reinterpret_cast<Bytes>(
      __builtin_ia32_permvarqi512(reinterpret_cast<Chars>(load(source)), reinterpret_cast<Chars>(mask)));
#else
  return __builtin_shuffle(load(source), mask);
#endif
}

[[ONNXHL_SHUFFLES, gnu::always_inline]] inline Bytes merge_shuffled(Bytes previous, const std::byte* source,
                                                                    Bytes mask) {
  return mask < 0 ? previous : shuffle_bytes(source, mask);
}

#include "onnxhl/simd/primitives/byte_shuffle.inl"
#undef ONNXHL_SHUFFLES

}  // namespace wide_shuffles
#endif

/// Returns the loops with the widest vectors of at most `max_vector_bytes`, or null if none is faster than a scalar
/// copy.
[[gnu::noinline]] inline const ByteShuffles* select_byte_shuffles(Index max_vector_bytes) {
#ifdef ONNXHL_DISPATCH
  if (max_vector_bytes >= max_shuffle_bytes && get_active_isa() == Isa::avx512 &&
      __builtin_cpu_supports("avx512vbmi")) {
    return &wide_shuffles::loops;
  }
#endif
#if !defined(__SSSE3__) && !defined(__aarch64__)
  if (get_active_isa() == Isa::baseline) return nullptr;
#endif
  return max_vector_bytes >= narrow_shuffles::loops.bytes ? &narrow_shuffles::loops : nullptr;
}

}  // namespace onnxhl::simd
