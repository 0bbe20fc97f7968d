#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "onnxhl/core/error.hpp"
#include "onnxhl/simd/dispatch/config.hpp"

namespace onnxhl::simd {

/// An instruction set. `baseline` is the one that the compiler flags select: SSE2 on plain x86-64, NEON on aarch64.
enum class Isa : std::uint8_t { baseline, avx2, avx512 };

constexpr std::string_view get_name(Isa isa) {
  if (isa == Isa::baseline) return "baseline";
  return isa == Isa::avx2 ? "avx2" : "avx512";
}

namespace detail {

[[gnu::cold]] inline Isa detect_isa() {
#ifdef ONNXHL_DISPATCH
  __builtin_cpu_init();
  // Every CPU with AVX2 and FMA also has F16C.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::baseline;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512vl");
  return has_avx512 ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

[[gnu::cold]] inline Isa read_max_isa() {
  const char* setting = std::getenv("ONNXHL_MAX_ISA");
  if (setting == nullptr || *setting == '\0') return Isa::avx512;
  for (const Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    if (get_name(isa) == setting) return isa;
  }
  fail(ErrorKind::invalid_argument, "ONNXHL_MAX_ISA is '{}': use baseline, avx2 or avx512", setting);
}

}  // namespace detail

/// Returns the widest instruction set that this CPU supports and the environment variable ONNXHL_MAX_ISA permits.
[[gnu::noinline]] inline Isa get_active_isa() {
  static const Isa isa = std::min(detail::detect_isa(), detail::read_max_isa());
  return isa;
}

}  // namespace onnxhl::simd
