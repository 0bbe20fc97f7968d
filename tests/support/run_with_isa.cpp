// Runs PROGRAM if the instruction set ISA is active. Otherwise it exits with the result of check_active_isa.
// usage: run_with_isa ISA PROGRAM [ARGUMENT...]

#include <cstdio>
#include <cstdlib>

#include <unistd.h>

#include "support/isa_check.hpp"

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::fputs("usage: run_with_isa ISA PROGRAM [ARGUMENT...]\n", stderr);
    return EXIT_FAILURE;
  }
  if (const int exit_code = onnxhl::test::check_active_isa(argv[1]); exit_code != 0) return exit_code;
  std::fflush(stdout);
  execv(argv[2], argv + 2);
  std::perror(argv[2]);
  return EXIT_FAILURE;
} catch (const std::exception& error) {
  std::puts(error.what());
  return EXIT_FAILURE;
}
