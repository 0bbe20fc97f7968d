// Includes ONNXHL_SIMD_BODY once in each instruction set's namespace of light_targets.hpp. See each_target.inl.

#ifdef ONNXHL_DISPATCH
#define ONNXHL_REGION 512
#include "onnxhl/simd/dispatch/region_begin.inl"
namespace onnxhl::simd::light::avx512 {
#include ONNXHL_SIMD_BODY
}
#include "onnxhl/simd/dispatch/region_end.inl"

#define ONNXHL_REGION 256
#include "onnxhl/simd/dispatch/region_begin.inl"
namespace onnxhl::simd::light::avx2 {
#include ONNXHL_SIMD_BODY
}
#include "onnxhl/simd/dispatch/region_end.inl"
#endif

namespace onnxhl::simd::light::baseline {
#include ONNXHL_SIMD_BODY
}

#undef ONNXHL_SIMD_BODY
