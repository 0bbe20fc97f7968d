#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <vector>

#include "onnxhl/core/limits.hpp"
#include "onnxhl/core/tensor.hpp"
#include "onnxhl/core/threading/thread_pool.hpp"

namespace onnxhl {

/// Ends a run early with ErrorKind::cancelled. It is checked between steps and iterations, and inside long kernels.
struct Stop {
  using Clock = std::chrono::steady_clock;
  /// Another thread sets this flag to cancel the run.
  const std::atomic<bool>* flag = nullptr;
  Clock::time_point deadline = Clock::time_point::max();

  bool is_set() const noexcept { return flag != nullptr || deadline != Clock::time_point::max(); }

  void check() const {
    if (flag != nullptr && flag->load(std::memory_order_relaxed)) fail(ErrorKind::cancelled, "the run was cancelled");
    if (deadline != Clock::time_point::max() && Clock::now() >= deadline) {
      fail(ErrorKind::cancelled, "the run passed its deadline");
    }
  }
};

/// Recycles the buffers of tensors whose size a plan cannot know.
class BufferPool {
 public:
  explicit BufferPool(std::size_t capacity) : capacity_(capacity) {}

  /// Assigns an unshared buffer to `tensor`, whose strides must be contiguous in some axis order.
  [[gnu::noinline]] void allocate(Tensor& tensor) {
    tensor.set_data(nullptr, {});
    if (tensor.dtype() == DType::string || capacity_ == 0) {
      tensor.allocate();
      return;
    }
    const std::shared_ptr<Buffer>& buffer = acquire_buffer(tensor.bytes());
    detail::set_accessible_bytes(buffer->data(), tensor.bytes(), buffer->size());
    tensor.set_data(buffer->data(), buffer);
  }

  /// Returns true if only the pool shares the buffer of `tensor`, and that buffer is not much larger than `tensor`.
  [[gnu::noinline]] bool is_sole_user(const Tensor& tensor) const {
    if (tensor.owner().use_count() != 2) return false;
    for (const std::shared_ptr<Buffer>& buffer : buffers_) {
      if (buffer == tensor.owner()) return buffer->size() <= 2 * tensor.bytes() + slack_bytes;
    }
    return false;
  }

 private:
  static constexpr Index slack_bytes = 4096;

  const std::shared_ptr<Buffer>& acquire_buffer(Index bytes) {
    std::shared_ptr<Buffer>* best_fit = nullptr;
    std::shared_ptr<Buffer>* unsuitable = nullptr;
    std::shared_ptr<Buffer>* undersized = nullptr;
    for (std::shared_ptr<Buffer>& buffer : buffers_) {
      if (buffer.use_count() != 1) continue;
      if (buffer->size() < bytes || buffer->size() > 2 * bytes + slack_bytes) {
        unsuitable = &buffer;
        if (buffer->size() < bytes && 2 * buffer->size() >= bytes) undersized = &buffer;
      } else if (best_fit == nullptr || buffer->size() < (*best_fit)->size()) {
        best_fit = &buffer;
      }
    }
    if (best_fit != nullptr) {
      // Copying the pointer synchronises with the thread that released it last, which use_count() does not.
      const std::shared_ptr<Buffer> synchronised = *best_fit;
      return *best_fit;
    }
    auto allocated = std::make_shared<Buffer>(bytes);
    // The new buffer replaces the undersized one, so a growing tensor does not accumulate unused buffers.
    if (undersized != nullptr) return *undersized = std::move(allocated);
    if (buffers_.size() < capacity_) return buffers_.emplace_back(std::move(allocated));
    return (unsuitable != nullptr ? *unsuitable : buffers_[eviction_index_++ % capacity_]) = std::move(allocated);
  }

  std::size_t capacity_;
  std::size_t eviction_index_ = 0;
  std::vector<std::shared_ptr<Buffer>> buffers_;
};

namespace detail {
class NodeStates;
struct Workspace;
}  // namespace detail

/// The resources that steps run with. Only one caller may use a context at a time, and each subgraph nesting level has
/// its own.
struct ExecutionContext {
  ThreadPool threads = {};
  Limits limits = {};
  Stop stop = {};
  Buffer scratch = {};
  BufferPool buffers{0};
  Buffer worker_scratch = {};
  /// Each worker uses the same region in all steps, so that its cache lines never migrate to another core.
  WorkerMemory workers = {};
  /// The workspace that owns this context in a Session, and otherwise null.
  detail::Workspace* workspace = nullptr;
  /// The node states that all contexts of a Session share, and otherwise null.
  std::shared_ptr<detail::NodeStates> node_states = {};

  [[gnu::noinline]] void reserve(Index scratch_bytes, Index worker_bytes) {
    if (scratch_bytes > 0) scratch.reserve(scratch_bytes);
    if (worker_bytes <= workers.stride) return;
    workers = {};
    worker_scratch.reserve(worker_bytes * threads.size());
    workers = {worker_scratch.data(), worker_bytes};
  }
};

}  // namespace onnxhl
