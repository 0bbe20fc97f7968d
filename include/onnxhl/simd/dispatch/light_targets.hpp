#pragma once

// A small set of float vector operations for each instruction set. The typed operators use it instead of targets.hpp,
// which is slow to compile: that parses xsimd two more times, and all of <immintrin.h>.

#include <cstdint>
#include <cstring>

#include "onnxhl/core/dtype.hpp"
#include "onnxhl/core/shape.hpp"
#include "onnxhl/simd/dispatch/isa.hpp"
#include "onnxhl/simd/primitives/float16.hpp"
#include "onnxhl/simd/primitives/vector128.hpp"

namespace onnxhl::simd::light::baseline {

struct Target {};
/// A vector of four floats.
using Quad = Vec128<float>;
/// The widest float vector of this instruction set. Its lane count is a multiple of four.
using Floats = Quad;
inline constexpr Index lanes = 4;
/// The dtypes that `load` and `store` convert from and to.
inline constexpr DTypeSet loadable_types = DType::float32 | DType::uint8;

template <class V = Floats>
[[gnu::always_inline]] inline V splat(float value) {
  return V(value);
}

template <class V = Floats>
[[gnu::always_inline]] inline V load(const float* source) {
  return V::load_unaligned(source);
}

[[gnu::always_inline]] inline void store(float* destination, Floats values) { values.store_unaligned(destination); }

[[gnu::always_inline]] inline Floats load(const std::uint8_t* source) {
  std::int32_t word = 0;
  std::memcpy(&word, source, sizeof word);
  const auto bytes = xsimd::bitwise_cast<std::uint8_t>(Vec128<std::int32_t>(word));
  const auto shorts = xsimd::bitwise_cast<std::uint16_t>(xsimd::zip_lo(bytes, Vec128<std::uint8_t>(0)));
  return xsimd::to_float(xsimd::bitwise_cast<std::int32_t>(xsimd::zip_lo(shorts, Vec128<std::uint16_t>(0))));
}

/// Rounds to nearest, ties to even, and saturates.
[[gnu::always_inline]] inline void store(std::uint8_t* destination, Floats values) {
#if XSIMD_WITH_SSE2
  const __m128i shorts = _mm_packs_epi32(_mm_cvtps_epi32(values), _mm_setzero_si128());
  const int word = _mm_cvtsi128_si32(_mm_packus_epi16(shorts, shorts));
  std::memcpy(destination, &word, sizeof word);
#else
  std::int32_t integers[4];
  store128(integers, xsimd::nearbyint_as_int(xsimd::clip(values, splat(0), splat(255))));
  for (std::size_t i = 0; i < 4; ++i) destination[i] = static_cast<std::uint8_t>(integers[i]);
#endif
}

/// Sets lane i of `columns[k]` to `source[starts[i] + k]`.
[[gnu::always_inline]] inline void load_columns(Floats (&columns)[4], const float* source, const Index* starts) {
#pragma GCC unroll 4
  for (Index i = 0; i < 4; ++i) columns[i] = load(source + starts[i]);
  transpose(columns);
}

/// Returns a vector whose lane i is `source[indices[i]]`. Each index must be less than `lanes`, and `lanes` elements of
/// `source` must be readable.
[[gnu::always_inline]] inline Floats load_permuted(const float* source, const std::int32_t* indices) {
  return {source[indices[0]], source[indices[1]], source[indices[2]], source[indices[3]]};
}

}  // namespace onnxhl::simd::light::baseline

#ifdef ONNXHL_DISPATCH
#define ONNXHL_REGION 512
#include "onnxhl/simd/dispatch/region_begin.inl"
namespace onnxhl::simd::light::avx512 {
#include "onnxhl/simd/dispatch/light_wide.inl"
}
#include "onnxhl/simd/dispatch/region_end.inl"

#define ONNXHL_REGION 256
#include "onnxhl/simd/dispatch/region_begin.inl"
namespace onnxhl::simd::light::avx2 {
#include "onnxhl/simd/dispatch/light_wide.inl"
}
#include "onnxhl/simd/dispatch/region_end.inl"
#endif

namespace onnxhl::simd::light {

/// Calls `visitor` with the widest permitted Target that has at most `max_lane_count` lanes, or else with the baseline.
template <class Visitor>
decltype(auto) dispatch([[maybe_unused]] Index max_lane_count, const Visitor& visitor) {
#ifdef ONNXHL_DISPATCH
  if (get_active_isa() == Isa::avx512 && max_lane_count >= avx512::lanes) return visitor(avx512::Target{});
  if (get_active_isa() != Isa::baseline && max_lane_count >= avx2::lanes) return visitor(avx2::Target{});
#endif
  return visitor(baseline::Target{});
}

}  // namespace onnxhl::simd::light
