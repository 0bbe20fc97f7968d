#pragma once

// This is the only header that makes system calls.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <memory>
#include <thread>

#include "onnxhl/platform/cgroup.hpp"

#ifdef __linux__
#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>
// onnx's headers have an enumerator of this name.
#pragma push_macro("MAP_TYPE")
#include <sys/mman.h>
#pragma pop_macro("MAP_TYPE")
#endif

namespace onnxhl::os {

namespace detail {

#ifdef __linux__
/// The value is 0 until `get_process_id` has run in this process.
inline constinit std::atomic<int> cached_process_id = 0;
/// This mutex is locked by a ForkGuard, and during fork().
inline constinit pthread_mutex_t fork_mutex = PTHREAD_MUTEX_INITIALIZER;

inline void lock_fork_mutex() noexcept { pthread_mutex_lock(&fork_mutex); }
inline void unlock_fork_mutex() noexcept { pthread_mutex_unlock(&fork_mutex); }
inline void reset_after_fork() noexcept {
  cached_process_id = 0;
  unlock_fork_mutex();
}
inline const int fork_handler_status = pthread_atfork(lock_fork_mutex, unlock_fork_mutex, reset_after_fork);
#else
inline void lock_fork_mutex() noexcept {}
inline void unlock_fork_mutex() noexcept {}
#endif

}  // namespace detail

/// Delays another thread's fork() while it exists, so that no child inherits a container in the middle of an
/// insertion. Guards must not nest.
class ForkGuard {
 public:
  ForkGuard() noexcept { detail::lock_fork_mutex(); }
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard() { detail::unlock_fork_mutex(); }
};

/// Returns the process ID. Only the first call in each process, or after fork(), makes a system call.
inline int get_process_id() noexcept {
#ifdef __linux__
  if (detail::cached_process_id.load(std::memory_order_relaxed) == 0) detail::cached_process_id = getpid();
  return detail::cached_process_id.load(std::memory_order_relaxed);
#else
  return 0;
#endif
}

/// Returns the number of CPUs that the affinity mask and the cgroup quotas allow this process to use.
[[gnu::cold]] inline int get_cpu_count() {
  auto cpu_count = static_cast<std::int64_t>(std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t affinity_mask;
  if (sched_getaffinity(0, sizeof affinity_mask, &affinity_mask) == 0) cpu_count = CPU_COUNT(&affinity_mask);
  cpu_count = std::min(cpu_count, detail::read_cgroup_cpu_count());
#endif
  return static_cast<int>(std::max<std::int64_t>(cpu_count, 1));
}

/// Requests huge pages for the `bytes` at `data`, which makes the first access several times faster. The operating
/// system may ignore the request.
inline void advise_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;
  if (std::align(huge_page_bytes, huge_page_bytes, data, bytes) != nullptr)
    madvise(data, bytes - bytes % huge_page_bytes, MADV_HUGEPAGE);
#endif
}

/// Returns the physical memory or the cgroup limit in bytes, whichever is smaller, or 64 GiB if both are unknown.
[[gnu::noinline]] inline std::int64_t get_memory_limit() {
#ifdef __linux__
  // This is not a guarded static, because a fork during its initialisation would leave the guard locked in the child.
  static constinit std::atomic<std::int64_t> bytes = 0;
  if (bytes == 0) {
    bytes = std::min(std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE), detail::read_cgroup_memory_bytes());
  }
  return bytes;
#else
  return std::int64_t{64} << 30;
#endif
}

/// Returns the peak resident memory of this process in bytes, or 0 if it is unknown.
[[gnu::cold]] inline std::int64_t get_peak_memory_bytes() {
  long long kibibytes = 0;
  // getrusage would include the peak of the parent process.
  if (std::FILE* file = std::fopen("/proc/self/status", "r")) {
    char line[256];
    while (kibibytes == 0 && std::fgets(line, sizeof line, file) != nullptr) {
      if (std::strncmp(line, "VmHWM:", 6) == 0) kibibytes = std::strtoll(line + 6, nullptr, 10);
    }
    std::fclose(file);
  }
  return kibibytes * 1024;
}

/// Returns true if standard error is a terminal.
inline bool is_stderr_terminal() {
#ifdef __linux__
  return isatty(STDERR_FILENO) != 0;
#else
  return false;
#endif
}

/// Sets the owner and the group of the file `destination` to those of `source`, as far as permissions allow.
template <class Character>
void copy_file_owner([[maybe_unused]] const Character* source, [[maybe_unused]] const Character* destination) {
#ifdef __linux__
  struct stat status = {};
  if (stat(source, &status) != 0 || chown(destination, status.st_uid, status.st_gid) == 0) return;
  [[maybe_unused]] const int result = chown(destination, static_cast<uid_t>(-1), status.st_gid);
#endif
}

/// Maps the first `bytes` of the file at `path` copy-on-write. Returns null if the mapping fails.
template <class Character>
std::shared_ptr<void> map_file([[maybe_unused]] const Character* path, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  if (std::FILE* file = std::fopen(path, "rbe")) {
    void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fileno(file), 0);
    std::fclose(file);
    if (start != MAP_FAILED) return {start, [bytes](void* mapped) { munmap(mapped, bytes); }};
  }
#endif
  return nullptr;
}

}  // namespace onnxhl::os
