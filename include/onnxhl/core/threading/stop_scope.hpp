#pragma once

// This header allows a run's deadline and cancellation flag to interrupt long kernels.

#include "onnxhl/core/shape.hpp"
#include "onnxhl/core/support/function.hpp"

namespace onnxhl {

/// The estimated cycles of work between two checks of a run's Stop: about a millisecond.
inline constexpr Index stop_interval_cycles = Index{1} << 22;

namespace detail {

/// Throws an Error if the run must end. Several threads may call it at once.
using StopCheck = FunctionRef<void()>;

struct StopState {
  const StopCheck* check = nullptr;
  Index remaining_cycles = stop_interval_cycles;
};

inline constinit thread_local StopState stop_state;

/// While it exists, `poll_stop` on this thread calls `check`. A null `check` keeps that of the enclosing scope.
class StopScope {
 public:
  explicit StopScope(const StopCheck* check) noexcept : outer_check_(stop_state.check) {
    if (check != nullptr) stop_state.check = check;
  }
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;
  ~StopScope() { stop_state.check = outer_check_; }

 private:
  const StopCheck* outer_check_;
};

[[gnu::noinline]] inline void count_stop_cycles(Index cycles) {
  stop_state.remaining_cycles -= cycles;
  if (stop_state.remaining_cycles > 0) return;
  stop_state.remaining_cycles = stop_interval_cycles;
  (*stop_state.check)();
}

}  // namespace detail

/// Returns true if this thread is executing a run that has a deadline or a cancellation flag.
inline bool has_stop() noexcept { return detail::stop_state.check != nullptr; }

/// Records an estimated `cycles` of work. Every `stop_interval_cycles` it checks the run's Stop, which may throw.
/// ThreadPool::parallel_for calls it between items, so a kernel needs it only if a single item can take long.
inline void poll_stop(Index cycles) {
  if (has_stop()) [[unlikely]]
    detail::count_stop_cycles(cycles);
}

}  // namespace onnxhl
