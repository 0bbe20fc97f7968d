// Begins a region as region_begin.inl does, with VNNI enabled. g++ accumulates target pragmas; clang uses only one.

// clang-format off
#if defined(__clang__) && ONNXHL_REGION == 512
#pragma clang attribute push(__attribute__((target("avx512vnni,avx512f,avx512cd,avx512dq,avx512bw,avx512vl,avx2,fma,f16c"))), apply_to = function)
#elif defined(__clang__)
#pragma clang attribute push(__attribute__((target("avxvnni,avx2,fma,f16c"))), apply_to = function)
#elif ONNXHL_REGION == 512
#include "onnxhl/simd/dispatch/region_begin.inl"
#pragma GCC target("avx512vnni")
#else
#include "onnxhl/simd/dispatch/region_begin.inl"
#pragma GCC target("avxvnni")
#endif
// clang-format on
