// Until region_end.inl, functions are compiled for the instruction set ONNXHL_REGION (256 or 512).
// Include no standard or xtensor header in between: the linker could select its inline functions for older CPUs too.

// clang-format off
#if defined(__clang__) && ONNXHL_REGION == 512
#pragma clang attribute push(__attribute__((target("avx512f,avx512cd,avx512dq,avx512bw,avx512vl,avx2,fma,f16c"))), apply_to = function)
#elif defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma,f16c"))), apply_to = function)
#elif ONNXHL_REGION == 512
#pragma GCC push_options
#pragma GCC target("avx512f,avx512cd,avx512dq,avx512bw,avx512vl,avx2,fma,f16c")
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma,f16c")
#endif
// clang-format on
