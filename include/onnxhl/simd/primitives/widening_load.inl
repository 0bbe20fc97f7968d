// Widening loads, which xsimd does one element at a time.

[[gnu::always_inline]] inline Vec<float> load_as_float(const float* source) { return load(source); }

[[gnu::always_inline]] inline Vec<float> load_as_float(const std::uint8_t* source) {
#if defined(ONNXHL_REGION) && ONNXHL_REGION == 512
  return light::avx512::load(source);
#elif defined(ONNXHL_REGION)
  return light::avx2::load(source);
#else
  return Vec<float>::load_unaligned(source);
#endif
}
