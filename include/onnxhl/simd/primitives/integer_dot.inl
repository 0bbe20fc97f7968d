// Dot products of the integers packed in 32-bit words, accumulated in 32-bit lanes. The products are exact, and the
// sums wrap around.

using Sums = Vec<std::int32_t>;

#ifdef ONNXHL_VNNI
struct Target {};
/// The number of factors in a word for `multiply_add_words`: four bytes with VNNI, and otherwise two int16.
inline constexpr Index word_factor_count = 4;
#else
inline constexpr Index word_factor_count = 2;
#endif

/// Returns the 32-bit word at `source` in every lane.
[[gnu::always_inline]] inline Sums broadcast_word(const std::uint8_t* source) {
  std::int32_t word = 0;
  std::memcpy(&word, source, sizeof word);
  return Sums(word);
}

/// Adds the dot product of `a` and `b` to `sums` in each lane. Each word holds two int16.
[[gnu::always_inline]] inline Sums multiply_add_pairs(Sums a, Sums b, Sums sums) {
#if defined(ONNXHL_VNNI) && ONNXHL_REGION == 512
  return _mm512_dpwssd_epi32(sums, a, b);
#elif defined(ONNXHL_VNNI)
  return _mm256_dpwssd_avx_epi32(sums, a, b);
#elif defined(ONNXHL_REGION) && ONNXHL_REGION == 512
  return sums + Sums(_mm512_madd_epi16(a, b));
#elif defined(ONNXHL_REGION)
  return sums + Sums(_mm256_madd_epi16(a, b));
#elif defined(__SSE2__) && !defined(__AVX__)
  return sums + Sums(_mm_madd_epi16(a, b));
#else
  return sums + ((a << 16) >> 16) * ((b << 16) >> 16) + (a >> 16) * (b >> 16);
#endif
}

/// Adds the dot product of `a` and `b` to `sums` in each lane. Each word holds `word_factor_count` factors. Bytes are
/// unsigned in `a` and signed in `b`.
[[gnu::always_inline]] inline Sums multiply_add_words(Sums a, Sums b, Sums sums) {
#if defined(ONNXHL_VNNI) && ONNXHL_REGION == 512
  return _mm512_dpbusd_epi32(sums, a, b);
#elif defined(ONNXHL_VNNI)
  return _mm256_dpbusd_avx_epi32(sums, a, b);
#else
  return multiply_add_pairs(a, b, sums);
#endif
}
