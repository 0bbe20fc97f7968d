// The entry point of the unit tests. In addition to doctest's options, it accepts `--expect-isa NAME` and
// `--expect-vnni on|off`, which are checked before any test case runs.

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "onnxhl/simd/primitives/integer_dot.hpp"
#include "support/isa_check.hpp"

namespace onnxhl::test {
namespace {

/// Returns 0 if the state of VNNI equals `is_expected`, `skip_exit_code` if it is expected but unavailable for the
/// active instruction set, and EXIT_FAILURE otherwise.
int check_vnni_state(bool is_expected) {
#ifdef ONNXHL_DISPATCH
  const bool is_available = simd::get_active_isa() == simd::Isa::avx512 ? __builtin_cpu_supports("avx512vnni")
                                                                        : __builtin_cpu_supports("avxvnni");
  const bool is_enabled = simd::is_vnni_enabled();
#else
  const bool is_available = false;
  const bool is_enabled = false;
#endif
  if (is_expected && !is_available) {
    std::puts("skipped: VNNI is not available on this CPU or in this build");
    return skip_exit_code;
  }
  std::printf("VNNI is %s, expected %s\n", is_enabled ? "on" : "off", is_expected ? "on" : "off");
  return is_enabled == is_expected ? 0 : EXIT_FAILURE;
}

}  // namespace
}  // namespace onnxhl::test

int main(int argc, char** argv) {
  for (int i = 1; i + 1 < argc; ++i) {
    const std::string option = argv[i];
    const std::string value = argv[i + 1];
    int exit_code = 0;
    if (option == "--expect-isa") exit_code = onnxhl::test::check_active_isa(value);
    if (option == "--expect-vnni") exit_code = onnxhl::test::check_vnni_state(value == "on");
    if (exit_code != 0) return exit_code;
  }
  // Otherwise a test that forks would print the buffered lines twice.
  std::fflush(stdout);
  return doctest::Context(argc, argv).run();
}
