// Includes a private copy of xsimd, in the namespace ONNXHL_XSIMD, for the instruction set ONNXHL_REGION.
// The user's own xsimd and its macros are left as they were.

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
#include "onnxhl/generated/xsimd_hide_macros.inl"
#include "onnxhl/simd/dispatch/region_begin.inl"

#define NDEBUG
#define __SSE2__ 1
#define __SSE3__ 1
#define __SSSE3__ 1
#define __SSE4_1__ 1
#define __SSE4_2__ 1
#define __AVX__ 1
#define __AVX2__ 1
#define __FMA__ 1
#if ONNXHL_REGION == 512
#define __AVX512F__ 1
#define __AVX512CD__ 1
#define __AVX512DQ__ 1
#define __AVX512BW__ 1
#endif
#define xsimd ONNXHL_XSIMD
#include <xsimd/xsimd.hpp>
#undef xsimd
#undef ONNXHL_XSIMD

#include "onnxhl/generated/xsimd_restore_macros.inl"
#include "onnxhl/simd/dispatch/region_end.inl"

// xsimd has included this under NDEBUG, which would turn off the user's own assertions.
#include <cassert>
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
