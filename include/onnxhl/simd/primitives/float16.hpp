#pragma once

// float16 conversions with F16C. Every operator includes them, so they use compiler builtins instead of <immintrin.h>,
// which is slow to parse.

#include <cstring>

#include "onnxhl/core/numeric/small_float.hpp"
#include "onnxhl/core/shape.hpp"
#include "onnxhl/simd/dispatch/isa.hpp"

namespace onnxhl::simd {

#ifdef ONNXHL_DISPATCH
namespace detail {

using Float32x8 [[gnu::vector_size(32)]] = float;
using Int16x8 [[gnu::vector_size(16)]] = short;

[[gnu::target("avx,f16c"), gnu::always_inline]] inline Float32x8 load_float16x8(const Float16* source) {
#ifdef __clang__
  using Stored [[gnu::vector_size(16)]] = _Float16;
  Stored halves;
  std::memcpy(&halves, source, sizeof halves);
  return __builtin_convertvector(halves, Float32x8);
#else
  Int16x8 halves;
  std::memcpy(&halves, source, sizeof halves);
  return __builtin_ia32_vcvtph2ps256(halves);
#endif
}

[[gnu::target("avx,f16c"), gnu::always_inline]] inline void store_float16x8(Float16* destination, Float32x8 values) {
  const Int16x8 halves = __builtin_ia32_vcvtps2ph256(values, /*destination nearest*/ 0);
  std::memcpy(static_cast<void*>(destination), &halves, sizeof halves);
}

[[gnu::target("avx,f16c")]] inline void convert_vectors(float* destination, const Float16* source, Index count) {
#pragma GCC unroll 4
  for (Index i = 0; i < count; i += 8) {
    const Float32x8 values = load_float16x8(source + i);
    std::memcpy(destination + i, &values, sizeof values);
  }
}

[[gnu::target("avx,f16c")]] inline void convert_vectors(Float16* destination, const float* source, Index count) {
#pragma GCC unroll 4
  for (Index i = 0; i < count; i += 8) {
    Float32x8 values;
    std::memcpy(&values, source + i, sizeof values);
    store_float16x8(destination + i, values);
  }
}

}  // namespace detail
#endif

/// Converts a prefix of the `count` elements between float and Float16 with SIMD, and returns its length, which may be
/// 0.
template <class Destination, class Source>
Index convert_float16([[maybe_unused]] Destination* destination, [[maybe_unused]] const Source* source,
                      [[maybe_unused]] Index count) {
#ifdef ONNXHL_DISPATCH
  if (count >= 8 && get_active_isa() != Isa::baseline) {
    detail::convert_vectors(destination, source, count - count % 8);
    return count - count % 8;
  }
#endif
  return 0;
}

}  // namespace onnxhl::simd
