#pragma once

// Checks that a test runs on the instruction set that its name states. These functions query the CPU themselves, so
// that a fault in the library's detection fails the test instead of skipping it.

#include <cstdio>
#include <cstdlib>
#include <string>

#include "onnxhl/simd/dispatch/isa.hpp"

namespace onnxhl::test {

/// The value of SKIP_RETURN_CODE in tests/CMakeLists.txt.
inline constexpr int skip_exit_code = 77;

/// Returns true if this CPU supports `isa`, and the build is configured to select kernels at run time.
inline bool is_isa_available(const std::string& isa) {
#if defined(__x86_64__) && !defined(ONNXHL_NO_DISPATCH)
  if (isa == "avx2") return __builtin_cpu_supports("x86-64-v3");
  if (isa == "avx512") return __builtin_cpu_supports("x86-64-v4");
#endif
  return isa == "baseline";
}

/// Returns 0 if `expected_isa` is active, `skip_exit_code` if it is unavailable, and EXIT_FAILURE otherwise.
inline int check_active_isa(const std::string& expected_isa) {
  if (!is_isa_available(expected_isa)) {
    std::printf("skipped: %s is not available on this CPU or in this build\n", expected_isa.c_str());
    return skip_exit_code;
  }
  const std::string active_isa(simd::get_name(simd::get_active_isa()));
  std::printf("the active instruction set is %s, expected %s\n", active_isa.c_str(), expected_isa.c_str());
  return active_isa == expected_isa ? 0 : EXIT_FAILURE;
}

}  // namespace onnxhl::test
