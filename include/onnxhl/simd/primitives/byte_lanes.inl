// Conversions between bytes in memory and 32-bit lanes, which xsimd performs one element at a time.

/// Loads one byte for each lane from `source`, zero-extended.
[[gnu::always_inline]] inline Vec<std::int32_t> load_bytes(const std::uint8_t* source) {
#if defined(ONNXHL_REGION) && ONNXHL_REGION == 512
  return _mm512_cvtepu8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(source)));
#elif defined(ONNXHL_REGION)
  return _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(source)));
#elif defined(__SSE2__) && !defined(__AVX__)
  std::int32_t word = 0;
  std::memcpy(&word, source, sizeof word);
  return _mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_cvtsi32_si128(word), _mm_setzero_si128()), _mm_setzero_si128());
#else
  return Vec<std::int32_t>::load_unaligned(source);
#endif
}

/// Loads the first `count` lanes in the same way, and reads no memory past them.
[[gnu::always_inline]] inline Vec<std::int32_t> load_bytes(const std::uint8_t* source, Index count) {
  if (count == lanes<std::int32_t>) return load_bytes(source);
  std::uint8_t padded[lanes<std::uint8_t>];
  store(padded, load_partial(source, count));
  return load_bytes(padded);
}

/// Stores the low bytes of the first `count` lanes.
[[gnu::always_inline]] inline void store_bytes(std::uint8_t* destination, Vec<std::int32_t> values, Index count) {
#if defined(ONNXHL_REGION) && ONNXHL_REGION == 512
  const __m128i bytes = _mm512_cvtepi32_epi8(values);
  if (count == 16) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(destination), bytes);
  } else {
    _mm_mask_storeu_epi8(destination, static_cast<__mmask16>((1U << count) - 1), bytes);
  }
#else
  std::uint8_t bytes[lanes<std::uint8_t>];
#if defined(ONNXHL_REGION)
  const __m256i packed_words = _mm256_shuffle_epi8(values, _mm256_set1_epi32(0x0C080400));
  const __m128i low_bytes =
      _mm_unpacklo_epi32(_mm256_castsi256_si128(packed_words), _mm256_extracti128_si256(packed_words, 1));
  _mm_storel_epi64(reinterpret_cast<__m128i*>(count == 8 ? destination : bytes), low_bytes);
  if (count == 8) return;
#elif defined(__SSE2__) && !defined(__AVX__)
  const __m128i words = _mm_packs_epi32(values & Vec<std::int32_t>(255), _mm_setzero_si128());
  _mm_storeu_si128(reinterpret_cast<__m128i*>(bytes), _mm_packus_epi16(words, words));
#else
  values.store_unaligned(bytes);
#endif
#pragma GCC unroll 16
  for (Index i = 0; i < lanes<std::int32_t>; ++i) {
    if (i < count) destination[i] = bytes[i];
  }
#endif
}
