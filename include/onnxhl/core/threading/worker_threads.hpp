#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "onnxhl/core/shape.hpp"
#include "onnxhl/core/support/function.hpp"
#include "onnxhl/core/support/owned_list.hpp"

namespace onnxhl::detail {

/// The threads of a ThreadPool. They start with the first job, and the calling thread is always worker 0.
class WorkerThreads {
 public:
  using Task = FunctionRef<void(Index task, int worker)>;

  [[gnu::cold, gnu::noinline]] explicit WorkerThreads(int worker_count) : worker_count_(worker_count) {
    for (int worker = 0; worker < worker_count; ++worker) queues_.add();
  }
  WorkerThreads(const WorkerThreads&) = delete;
  WorkerThreads& operator=(const WorkerThreads&) = delete;
  WorkerThreads(WorkerThreads&&) = delete;
  WorkerThreads& operator=(WorkerThreads&&) = delete;
  [[gnu::cold]] ~WorkerThreads() {
    is_stopping_ = true;
    notify_workers();
    for (int worker = 1; worker < started_count_; ++worker) get_queue(worker).thread.join();
  }

  /// Runs `task` for each index in [0, task_count) and returns true, or returns false immediately if another job is
  /// running.
  [[gnu::noinline]] bool try_run(Index task_count, Task task) {
    if (is_busy_.exchange(true, std::memory_order_acquire)) return false;
    if (!has_tried_to_start_) start_threads();
    for (int worker = 0; worker < worker_count_; ++worker) {
      get_queue(worker).next.store(task_count * worker / worker_count_, std::memory_order_relaxed);
      get_queue(worker).end = task_count * (worker + 1) / worker_count_;
    }
    task_ = &task;
    notify_workers();
    run_tasks(0);
    // The caller waits only for active workers, so a sleeping or descheduled worker causes no delay.
    task_ = nullptr;
    for (int spin_count = 0; active_count_ != 0; ++spin_count) {
      if (spin_count > spins_per_yield) std::this_thread::yield();
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    is_busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  /// The task range of one worker. A worker receives the same range in each job, so its data is still in its cache.
  struct alignas(64) TaskQueue {
    std::atomic<Index> next = 0;
    Index end = 0;
    std::thread thread = {};
  };

  static constexpr int spins_per_yield = 4096;
  static constexpr std::chrono::microseconds spin_duration{500};

  TaskQueue& get_queue(int worker) { return queues_[static_cast<std::size_t>(worker)]; }

  [[gnu::cold]] void start_threads() {
    has_tried_to_start_ = true;
    try {
      for (; started_count_ < worker_count_; ++started_count_)
        get_queue(started_count_).thread = std::thread([this, worker = started_count_] { run_worker_loop(worker); });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the started workers drain all queues
    }
  }

  void notify_workers() {
    ++epoch_;
    if (sleeping_count_ != 0) {
      const std::scoped_lock lock(mutex_);
      wake_condition_.notify_all();
    }
  }

  [[gnu::noinline]] void run_tasks(int worker) noexcept {
    const Task* task = task_;
    if (task == nullptr) return;
    try {
      for (int i = 0; i < worker_count_; ++i) {
        TaskQueue& queue = get_queue((worker + i) % worker_count_);
        for (Index next = 0; (next = queue.next.fetch_add(1, std::memory_order_relaxed)) < queue.end;) {
          (*task)(next, worker);
        }
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!error_) error_ = std::current_exception();
    }
  }

  void run_worker_loop(int worker) {
    for (std::uint64_t last_epoch = 0; !is_stopping_;) {
      wait_for_epoch_change(last_epoch);
      last_epoch = epoch_;
      ++active_count_;
      run_tasks(worker);
      --active_count_;
    }
  }

  void wait_for_epoch_change(std::uint64_t last_epoch) {
    const auto spin_deadline = std::chrono::steady_clock::now() + spin_duration;
    while (std::chrono::steady_clock::now() < spin_deadline) {
      for (int spin_count = 0; spin_count < spins_per_yield; ++spin_count) {
        if (epoch_.load(std::memory_order_relaxed) != last_epoch) return;
      }
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    ++sleeping_count_;
    while (epoch_ == last_epoch) wake_condition_.wait(lock);
    --sleeping_count_;
  }

  const int worker_count_;
  OwnedList<TaskQueue> queues_;
  int started_count_ = 1;
  bool has_tried_to_start_ = false;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable wake_condition_;
  std::atomic<bool> is_busy_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<int> sleeping_count_ = 0;
  alignas(64) std::atomic<std::uint64_t> epoch_ = 0;
  std::atomic<const Task*> task_ = nullptr;
  alignas(64) std::atomic<int> active_count_ = 0;
};

}  // namespace onnxhl::detail
