#pragma once

// The invariants that both fuzz targets check in addition to the sanitizers.

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <sys/time.h>

#include "onnxhl/core/value.hpp"
#include "onnxhl/kernels/copy/copy_kernel.hpp"

namespace onnxhl::fuzz {

inline void check_invariant(bool condition, const char* message) {
  if (condition) return;
  std::fprintf(stderr, "SUMMARY: %s\n", message);
  std::abort();
}

/// Reads every element of `tensor`, so that the sanitizers detect an invalid data pointer.
inline void check_tensor(const Tensor& tensor) {
  check_invariant(tensor.is_contiguous(), "a result is not row-major");
  const Tensor copy = kernels::clone(tensor, 1);
  if (copy.dtype() != DType::boolean) return;
  const auto is_bool = [](std::byte byte) { return byte <= std::byte{1}; };
  check_invariant(std::all_of(copy.raw_data(), copy.raw_data() + copy.bytes(), is_bool), "a bool is neither 0 nor 1");
}

inline void check_value(const Value& value) {
  if (value.is_tensor()) check_tensor(value.tensor());
  if (!value.is_sequence()) return;
  for (const Tensor& element : value.sequence().tensors) check_tensor(element);
}

inline void check_error(const Error& error) {
  const std::string_view message = error.what();
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; };
  check_invariant(!message.empty() && std::none_of(message.begin(), message.end(), is_control),
                  "a message is not printable");
}

/// Aborts the process if an input exceeds a CPU time limit. libFuzzer's own timeout measures wall time, so it fires
/// spuriously on a loaded machine.
inline void start_watchdog() {
  constexpr int timeout_seconds = 10;
  std::signal(SIGPROF, [](int) { std::abort(); });
  const itimerval limit{.it_interval = {}, .it_value = {.tv_sec = timeout_seconds, .tv_usec = 0}};
  setitimer(ITIMER_PROF, &limit, nullptr);
}

inline void stop_watchdog() {
  const itimerval disabled_timer{};
  setitimer(ITIMER_PROF, &disabled_timer, nullptr);
}

}  // namespace onnxhl::fuzz
