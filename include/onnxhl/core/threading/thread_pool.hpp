#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <memory>

#include "onnxhl/core/threading/process_local.hpp"
#include "onnxhl/core/threading/stop_scope.hpp"
#include "onnxhl/core/threading/worker_threads.hpp"
#include "onnxhl/platform/os.hpp"

namespace onnxhl {

/// Scratch memory for each worker of a pool.
struct WorkerMemory {
  std::byte* data = nullptr;
  Index stride = 0;

  std::byte* get_data(int worker) const { return data + worker * stride; }
};

/// A shareable handle to worker threads. If they are busy, a job runs on the calling thread. A forked child process
/// starts its own threads.
class ThreadPool {
 public:
  using Range = FunctionRef<void(Index begin, Index end, int worker)>;
  static constexpr int max_threads = 1024;

  /// Refers to the process-wide pool, which has one thread for each usable CPU.
  ThreadPool() = default;
  /// Creates a pool of `thread_count` threads, including the caller, so 1 starts none. 0 selects the process-wide pool.
  [[gnu::noinline]] ThreadPool(int thread_count) {
    require(thread_count >= 0 && thread_count <= max_threads,
            "cannot use {} threads: the thread count must be in [1, {}], or 0 for all CPUs", thread_count, max_threads);
    if (thread_count > 0) private_state_ = std::make_shared<State>(thread_count);
  }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wc++26-extensions"
  /// Prevents an operator's parameter, as in `leaky_relu(x, 0.2F)`, from converting to a thread count.
  template <class T>
    requires std::floating_point<T> || std::same_as<T, bool>
  ThreadPool(T) = delete ("a thread count must be an integer; pass an operator's options by name, as in {.alpha = 2}");
#pragma GCC diagnostic pop

  int size() const { return get_state().thread_count; }

  /// Calls `body` on disjoint ranges that cover [0, count), and rethrows what it throws. `worker` is below size().
  /// `item_cost` is the estimated cycles for each item. A job too small to benefit runs on the calling thread.
  /// In a run that has a Stop, long ranges are split further, and the Stop is checked between them.
  [[gnu::noinline]] void parallel_for(Index count, Index item_cost, Range body) const {
    if (count <= 0) return;
    if (has_stop()) [[unlikely]] {
      distribute_with_stop(count, item_cost, body);
    } else {
      distribute_ranges(count, item_cost, body);
    }
  }

 private:
  struct State {
    explicit State(int count) : thread_count(count) {}

    const int thread_count;
    detail::ProcessLocal<detail::WorkerThreads> workers;
  };

  [[gnu::noinline]] void distribute_with_stop(Index count, Index item_cost, Range body) const {
    const detail::StopCheck* const check = detail::stop_state.check;
    const Index item_cycles = std::clamp<Index>(item_cost, 1, stop_interval_cycles);
    const Index max_chunk_size = stop_interval_cycles / item_cycles;
    distribute_ranges(count, item_cost, [&](Index begin, Index end, int worker) {
      const detail::StopScope scope(check);
      for (Index chunk_size = 0; begin < end; begin += chunk_size) {
        chunk_size = std::min(max_chunk_size, end - begin);
        poll_stop(chunk_size * item_cycles);
        body(begin, begin + chunk_size, worker);
      }
    });
  }

  void distribute_ranges(Index count, Index item_cost, Range body) const {
    constexpr double min_task_cycles = 6'000;
    const double max_task_count = static_cast<double>(count) * static_cast<double>(item_cost) / min_task_cycles;
    if (count > 1 && max_task_count >= 2 && size() > 1) {
      constexpr Index tasks_per_thread = 8;
      const auto target_task_count =
          static_cast<Index>(std::min(max_task_count, static_cast<double>(size() * tasks_per_thread)));
      const Index task_count = std::min(
          count, target_task_count > size() ? target_task_count - target_task_count % size() : target_task_count);
      const auto get_task_begin = [&](Index task) {
        return count / task_count * task + count % task_count * task / task_count;
      };
      State& state = get_state();
      detail::WorkerThreads& workers = state.workers.get(state.thread_count);
      if (workers.try_run(task_count, [&](Index task, int worker) {
            body(get_task_begin(task), get_task_begin(task + 1), worker);
          }))
        return;
    }
    body(0, count, 0);
  }

  [[gnu::noinline]] State& get_state() const {
    if (private_state_) return *private_state_;
    // The state is never destroyed, because static destructors may still run operators. It is not a guarded static,
    // because a fork during its initialisation would leave the guard locked in the child.
    static constinit std::atomic<State*> process_state = nullptr;
    State* state = process_state.load();
    if (state != nullptr) return *state;
    auto* const created = new State(std::min(os::get_cpu_count(), max_threads));
    if (process_state.compare_exchange_strong(state, created)) return *created;
    delete created;
    return *state;
  }

  std::shared_ptr<State> private_state_;
};

}  // namespace onnxhl
