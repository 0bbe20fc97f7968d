// Includes the file named by ONNXHL_SIMD_BODY once in each instruction set's namespace:
//
//   #define ONNXHL_SIMD_BODY "onnxhl/kernels/example.inl"
//   #include "onnxhl/simd/dispatch/each_target.inl"
//
// The body must include no header. The first parameter of each entry point is a `Target`, so that argument-dependent
// lookup finds it from simd::dispatch.

#ifdef ONNXHL_DISPATCH
#define ONNXHL_REGION 512
#include "onnxhl/simd/dispatch/region_begin.inl"
namespace onnxhl::simd::avx512 {
#include ONNXHL_SIMD_BODY
}
#include "onnxhl/simd/dispatch/region_end.inl"

#define ONNXHL_REGION 256
#include "onnxhl/simd/dispatch/region_begin.inl"
namespace onnxhl::simd::avx2 {
#include ONNXHL_SIMD_BODY
}
#include "onnxhl/simd/dispatch/region_end.inl"
#endif

namespace onnxhl::simd::baseline {
#include ONNXHL_SIMD_BODY
}

#undef ONNXHL_SIMD_BODY
