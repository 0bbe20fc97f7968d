#pragma once

// Integer dot products. A CPU may have AVX2 or AVX-512 with or without VNNI, so each has a nested namespace `vnni`.

#include <cstdlib>

#include "onnxhl/simd/primitives/byte_lanes.hpp"

#define ONNXHL_SIMD_BODY "onnxhl/simd/primitives/integer_dot.inl"
#include "onnxhl/simd/dispatch/each_dot_target.inl"

namespace onnxhl::simd {

#ifdef ONNXHL_DISPATCH
/// Whether the active instruction set has VNNI on this CPU, and the environment variable ONNXHL_NO_VNNI is not set.
[[gnu::noinline]] inline bool is_vnni_enabled() {
  static const bool is_enabled = [] {
    const char* setting = std::getenv("ONNXHL_NO_VNNI");
    if (setting != nullptr && *setting != '\0') return false;
    if (get_active_isa() == Isa::avx512) return static_cast<bool>(__builtin_cpu_supports("avx512vnni"));
    return get_active_isa() == Isa::avx2 && __builtin_cpu_supports("avxvnni");
  }();
  return is_enabled;
}
#endif

/// Calls `visitor` as `dispatch` does, with a VNNI Target if enabled. The body must be included by each_dot_target.inl.
template <class Visitor>
decltype(auto) dispatch_dot(const Visitor& visitor) {
#ifdef ONNXHL_DISPATCH
  if (is_vnni_enabled())
    return get_active_isa() == Isa::avx512 ? visitor(avx512::vnni::Target{}) : visitor(avx2::vnni::Target{});
#endif
  return dispatch(visitor);
}

}  // namespace onnxhl::simd
