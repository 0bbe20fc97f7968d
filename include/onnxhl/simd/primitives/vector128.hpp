#pragma once

// 16-byte vectors of the baseline instruction set, for kernels that are memory-bound or must compile quickly.

#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include <xsimd/xsimd.hpp>

namespace onnxhl::simd {

#include "onnxhl/simd/math/correctly_rounded.inl"

template <class T>
using Vec128 = xsimd::batch<T, xsimd::make_sized_batch_t<float, 4>::arch_type>;

template <class T>
[[gnu::always_inline]] inline Vec128<T> load128(const void* source) {
  return xsimd::bitwise_cast<T>(Vec128<std::uint8_t>::load_unaligned(static_cast<const std::uint8_t*>(source)));
}

template <class T>
[[gnu::always_inline]] inline void store128(void* destination, Vec128<T> values) {
  xsimd::bitwise_cast<std::uint8_t>(values).store_unaligned(static_cast<std::uint8_t*>(destination));
}

/// Loads the 32-bit words 0, 2, 4 and 6 of `source`, and reads no memory past them.
[[gnu::always_inline]] inline Vec128<float> load_even_words(const std::byte* source) {
  return xsimd::shuffle(load128<float>(source), load128<float>(source + 12),
                        xsimd::batch_constant<std::uint32_t, Vec128<float>::arch_type, 0, 2, 5, 7>());
}

/// Transposes the N x N matrix `rows` in place.
template <class T, std::size_t N>
[[gnu::always_inline]] inline void transpose(Vec128<T> (&rows)[N]) {
#pragma GCC unroll 4
  for (std::size_t round = 1; round < N; round *= 2) {
    Vec128<T> zipped[N];
#pragma GCC unroll 8
    for (std::size_t i = 0; i < N / 2; ++i) {
      zipped[2 * i] = xsimd::zip_lo(rows[i], rows[i + N / 2]);
      zipped[2 * i + 1] = xsimd::zip_hi(rows[i], rows[i + N / 2]);
    }
#pragma GCC unroll 16
    for (std::size_t i = 0; i < N; ++i) rows[i] = zipped[i];
  }
}

}  // namespace onnxhl::simd
