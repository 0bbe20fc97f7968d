// The operations of light_targets.hpp for AVX2 and AVX-512, implemented with the compilers' vector extensions.

struct Target {};
inline constexpr Index lanes = ONNXHL_REGION / 32;
inline constexpr DTypeSet loadable_types = DType::float32 | DType::uint8 | DType::float16;
using Quad [[gnu::vector_size(16)]] = float;
using Floats [[gnu::vector_size(4 * lanes)]] = float;
using Int32s [[gnu::vector_size(4 * lanes)]] = int;
using Int16s [[gnu::vector_size(2 * lanes)]] = short;
using Int8x16 [[gnu::vector_size(16)]] = char;
inline constexpr std::uint16_t all_lanes_mask = 0xFFFF;

template <class V = Floats>
[[gnu::always_inline]] inline V splat(float value) {
  return value - V{};
}

template <class V = Floats>
[[gnu::always_inline]] inline V load(const void* source) {
  V values;
  std::memcpy(&values, source, sizeof values);
  return values;
}

template <class V>
[[gnu::always_inline]] inline void store(float* destination, V values) {
  std::memcpy(destination, &values, sizeof values);
}

[[gnu::always_inline]] inline Floats load(const std::uint8_t* source) {
#ifdef __clang__
  using Bytes [[gnu::vector_size(lanes)]] = std::uint8_t;
  const auto integers = __builtin_convertvector(load<Bytes>(source), Int32s);
#elif ONNXHL_REGION == 512
  const Int32s integers = __builtin_ia32_pmovzxbd512_mask(load<Int8x16>(source), Int32s{}, all_lanes_mask);
#else
  const __m128i bytes = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(source));
  const Int32s integers = __builtin_ia32_pmovzxbd256(reinterpret_cast<Int8x16>(bytes));
#endif
  return __builtin_convertvector(integers, Floats);
}

[[gnu::always_inline]] inline Floats load(const Float16* source) {
#if ONNXHL_REGION == 256
  return detail::load_float16x8(source);
#elif defined(__clang__)
  using Stored [[gnu::vector_size(2 * lanes)]] = _Float16;
  return __builtin_convertvector(load<Stored>(source), Floats);
#else
  return __builtin_ia32_vcvtph2ps512_mask(load<Int16s>(source), Floats{}, all_lanes_mask, /*current rounding*/ 4);
#endif
}

[[gnu::always_inline]] inline void store(Float16* destination, Floats values) {
#if ONNXHL_REGION == 256
  detail::store_float16x8(destination, values);
#else
  const Int16s halves = __builtin_ia32_vcvtps2ph512_mask(values, /*to nearest*/ 0, Int16s{}, all_lanes_mask);
  std::memcpy(static_cast<void*>(destination), &halves, sizeof halves);
#endif
}

[[gnu::always_inline]] inline void store(std::uint8_t* destination, Floats values) {
#if ONNXHL_REGION == 512
  const Int32s integers = __builtin_ia32_cvtps2dq512_mask(values, Int32s{}, all_lanes_mask, /*current rounding*/ 4);
  const Int8x16 bytes = __builtin_ia32_pmovusdb512_mask(integers > 0 ? integers : 0, Int8x16{}, all_lanes_mask);
  std::memcpy(destination, &bytes, sizeof bytes);
#else
  const __m128i shorts = _mm_packs_epi32(_mm_cvtps_epi32(__builtin_shufflevector(values, values, 0, 1, 2, 3)),
                                         _mm_cvtps_epi32(__builtin_shufflevector(values, values, 4, 5, 6, 7)));
  _mm_storel_epi64(reinterpret_cast<__m128i*>(destination), _mm_packus_epi16(shorts, shorts));
#endif
}

[[gnu::always_inline]] inline Floats load_permuted(const float* source, const std::int32_t* indices) {
#ifndef __clang__
  return __builtin_shuffle(load(source), load<Int32s>(indices));
#elif ONNXHL_REGION == 512
  return __builtin_ia32_permvarsf512(load(source), load<Int32s>(indices));
#else
  return __builtin_ia32_permvarsf256(load(source), load<Int32s>(indices));
#endif
}

// There is no AVX-512 version: the 16-byte loads are the bottleneck, so 16 lanes would be no faster.
#if ONNXHL_REGION == 256
[[gnu::always_inline]] inline void load_columns(Floats (&columns)[4], const float* source, const Index* starts) {
  Floats rows[4];
#pragma GCC unroll 4
  for (Index i = 0; i < 4; ++i) {
    rows[i] = __builtin_shufflevector(load<Quad>(source + starts[i]), load<Quad>(source + starts[i + 4]), 0, 1, 2, 3, 4,
                                      5, 6, 7);
  }
  const Floats low[] = {__builtin_shufflevector(rows[0], rows[1], 0, 8, 1, 9, 4, 12, 5, 13),
                        __builtin_shufflevector(rows[2], rows[3], 0, 8, 1, 9, 4, 12, 5, 13)};
  const Floats high[] = {__builtin_shufflevector(rows[0], rows[1], 2, 10, 3, 11, 6, 14, 7, 15),
                         __builtin_shufflevector(rows[2], rows[3], 2, 10, 3, 11, 6, 14, 7, 15)};
  columns[0] = __builtin_shufflevector(low[0], low[1], 0, 1, 8, 9, 4, 5, 12, 13);
  columns[1] = __builtin_shufflevector(low[0], low[1], 2, 3, 10, 11, 6, 7, 14, 15);
  columns[2] = __builtin_shufflevector(high[0], high[1], 0, 1, 8, 9, 4, 5, 12, 13);
  columns[3] = __builtin_shufflevector(high[0], high[1], 2, 3, 10, 11, 6, 7, 14, 15);
}
#endif
