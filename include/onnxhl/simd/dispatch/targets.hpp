#pragma once

// Defines one namespace for each instruction set, with its own copy of xsimd (`xs`), `Arch` and `Target`.

// All headers that xsimd includes must be included first, outside any target region.
#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <climits>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <memory>
#include <numeric>
#include <ostream>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>

#include <xsimd/xsimd.hpp>

#include "onnxhl/core/dtype.hpp"
#include "onnxhl/core/shape.hpp"
#include "onnxhl/simd/dispatch/isa.hpp"
#include "onnxhl/simd/primitives/prefetch.hpp"

#ifdef ONNXHL_DISPATCH
#include <immintrin.h>

#define ONNXHL_REGION 512
#define ONNXHL_XSIMD onnxhl_xsimd_avx512
#include "onnxhl/simd/dispatch/private_xsimd.inl"

namespace onnxhl::simd::avx512 {
namespace xs = ::onnxhl_xsimd_avx512;
using Arch = xs::avx512bw;
inline constexpr Isa isa = Isa::avx512;
}  // namespace onnxhl::simd::avx512

#define ONNXHL_REGION 256
#define ONNXHL_XSIMD onnxhl_xsimd_avx2
#include "onnxhl/simd/dispatch/private_xsimd.inl"

namespace onnxhl::simd::avx2 {
namespace xs = ::onnxhl_xsimd_avx2;
using Arch = xs::fma3<xs::avx2>;
inline constexpr Isa isa = Isa::avx2;
}  // namespace onnxhl::simd::avx2
#endif

namespace onnxhl::simd::baseline {
namespace xs = ::xsimd;
using Arch = xs::default_arch;
inline constexpr Isa isa = Isa::baseline;
}  // namespace onnxhl::simd::baseline

#define ONNXHL_SIMD_BODY "onnxhl/simd/primitives/vector.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::simd {

/// Calls `visitor` with the Target of the active instruction set. If `IsHot` is false, only the baseline is compiled.
template <bool IsHot = true, class Visitor>
decltype(auto) dispatch(const Visitor& visitor) {
#ifdef ONNXHL_DISPATCH
  if constexpr (IsHot) {
    const Isa isa = get_active_isa();
    if (isa == Isa::avx512) return visitor(avx512::Target{});
    if (isa == Isa::avx2) return visitor(avx2::Target{});
  }
#endif
  return visitor(baseline::Target{});
}

}  // namespace onnxhl::simd
