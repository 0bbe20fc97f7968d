// The vector types and operations that kernels use, with small wrappers for what xsimd lacks.

#include "onnxhl/simd/math/correctly_rounded.inl"

/// A tag that selects this instruction set by argument-dependent lookup.
struct Target {};

template <class T>
using Vec = xs::batch<T, Arch>;

template <class T>
inline constexpr Index lanes = static_cast<Index>(sizeof(typename Vec<float>::register_type) / sizeof(T));

#ifdef __aarch64__
inline constexpr int vector_register_count = 32;
#else
inline constexpr int vector_register_count = lanes<float> == 16 ? 32 : 16;
#endif

template <class T>
[[gnu::always_inline]] inline Vec<T> load(const T* source) {
  return Vec<T>::load_unaligned(source);
}

template <class T>
[[gnu::always_inline]] inline void store(T* destination, Vec<T> values) {
  values.store_unaligned(destination);
}

#if defined(ONNXHL_REGION) && ONNXHL_REGION == 512
/// Returns a mask of the 32-bit words of the first `count` elements. Unlike `make_byte_mask` it has no branch, so the
/// compiler hoists it out of loops.
template <class T>
[[gnu::always_inline]] inline __mmask16 make_word_mask(Index count) {
  return static_cast<__mmask16>((1U << (count * static_cast<Index>(sizeof(T) / 4))) - 1);
}

template <class T>
[[gnu::always_inline]] inline __mmask64 make_byte_mask(Index count) {
  return count == lanes<T> ? ~0ULL : (1ULL << (count * static_cast<Index>(sizeof(T)))) - 1;
}
#endif

/// Loads `count` elements, from 0 to lanes<T>, and zeroes the other lanes. It reads no memory past them.
template <class T>
[[gnu::always_inline]] inline Vec<T> load_partial(const T* source, Index count) {
#if defined(ONNXHL_REGION) && ONNXHL_REGION == 512
  if constexpr (sizeof(T) >= 4) {
    return xs::bitwise_cast<T>(Vec<float>(_mm512_maskz_loadu_ps(make_word_mask<T>(count), source)));
  } else {
    return xs::bitwise_cast<T>(Vec<std::uint8_t>(_mm512_maskz_loadu_epi8(make_byte_mask<T>(count), source)));
  }
#else
#if defined(ONNXHL_REGION) && ONNXHL_REGION == 256
  if constexpr (sizeof(T) >= 4) {
    const __m256i words = _mm256_set1_epi32(static_cast<int>(count) * static_cast<int>(sizeof(T) / 4));
    const __m256i mask = _mm256_cmpgt_epi32(words, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    return xs::bitwise_cast<T>(Vec<float>(_mm256_maskload_ps(reinterpret_cast<const float*>(source), mask)));
  }
#endif
  T padded[lanes<T>] = {};
  std::memcpy(padded, source, static_cast<std::size_t>(count) * sizeof(T));
  return load(padded);
#endif
}

/// Stores the first `count` lanes, from 0 to lanes<T>.
template <class T>
[[gnu::always_inline]] inline void store_partial(T* destination, Vec<T> values, Index count) {
#if defined(ONNXHL_REGION) && ONNXHL_REGION == 512
  if constexpr (sizeof(T) >= 4) {
    _mm512_mask_storeu_ps(destination, make_word_mask<T>(count), xs::bitwise_cast<float>(values));
  } else {
    _mm512_mask_storeu_epi8(destination, make_byte_mask<T>(count), xs::bitwise_cast<std::uint8_t>(values));
  }
#else
  // The store is split into power-of-two chunks, since the masked store of AVX2 is microcoded on AMD.
  T elements[lanes<T>];
  store(elements, values);
  Index stored_count = 0;
#pragma GCC unroll 8
  for (Index chunk_size = lanes<T>; chunk_size > 0; chunk_size /= 2) {
    if ((count & chunk_size) != 0) {
      std::memcpy(destination + stored_count, elements + (stored_count & (lanes<T> - chunk_size)),
                  static_cast<std::size_t>(chunk_size) * sizeof(T));
      stored_count += chunk_size;
    }
  }
#endif
}

/// Whether loads and stores of partial vectors cost no more than those of full vectors.
inline constexpr bool has_native_masks = isa == Isa::avx512;

/// Loads `count` elements as `load_partial` does, with a fast path for a full vector.
template <class T>
[[gnu::always_inline]] inline Vec<T> load_up_to(const T* source, Index count) {
  return !has_native_masks && count == lanes<T> ? load(source) : load_partial(source, count);
}

template <class T>
[[gnu::always_inline]] inline void store_up_to(T* destination, Vec<T> values, Index count) {
  if (!has_native_masks && count == lanes<T>) {
    store(destination, values);
  } else {
    store_partial(destination, values, count);
  }
}

template <std::uint32_t... Lane>
[[gnu::always_inline]] inline Vec<float> select_even_then_odd_lanes(
    Vec<float> low, Vec<float> high, std::integer_sequence<std::uint32_t, Lane...> /*lanes*/) {
  return xs::shuffle(low, high,
                     xs::batch_constant<std::uint32_t, Arch, (2 * Lane + (2 * Lane < sizeof...(Lane) ? 0 : 1))...>());
}

/// Returns the even lanes of `low`, followed by the odd lanes of `high`.
[[gnu::always_inline]] inline Vec<float> select_even_then_odd_lanes(Vec<float> low, Vec<float> high) {
  return select_even_then_odd_lanes(low, high, std::make_integer_sequence<std::uint32_t, lanes<float>>());
}

/// Returns the sums of adjacent lanes of `low`, followed by those of `high`.
[[gnu::always_inline]] inline Vec<float> add_pairs(Vec<float> low, Vec<float> high) {
#if defined(ONNXHL_REGION) && ONNXHL_REGION == 512
  const __m512i even = _mm512_set_epi32(30, 28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0);
  const __m512i odd = _mm512_set_epi32(31, 29, 27, 25, 23, 21, 19, 17, 15, 13, 11, 9, 7, 5, 3, 1);
  return Vec<float>(_mm512_permutex2var_ps(low, even, high)) + Vec<float>(_mm512_permutex2var_ps(low, odd, high));
#else
  float elements[2 * lanes<float>];
  store(elements, low);
  store(elements + lanes<float>, high);
  for (Index i = 0; i < lanes<float>; ++i) elements[i] = elements[2 * i] + elements[2 * i + 1];
  return load(elements);
#endif
}
