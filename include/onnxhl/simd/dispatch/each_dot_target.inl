// Includes ONNXHL_SIMD_BODY as each_target.inl does, and also in the namespaces avx512::vnni and avx2::vnni, with
// ONNXHL_VNNI defined.

#ifdef ONNXHL_DISPATCH
#define ONNXHL_VNNI
#define ONNXHL_REGION 512
#include "onnxhl/simd/dispatch/vnni_region_begin.inl"
namespace onnxhl::simd::avx512::vnni {
#include ONNXHL_SIMD_BODY
}
#include "onnxhl/simd/dispatch/region_end.inl"

#define ONNXHL_REGION 256
#include "onnxhl/simd/dispatch/vnni_region_begin.inl"
namespace onnxhl::simd::avx2::vnni {
#include ONNXHL_SIMD_BODY
}
#include "onnxhl/simd/dispatch/region_end.inl"
#undef ONNXHL_VNNI
#endif

#include "onnxhl/simd/dispatch/each_target.inl"
