#pragma once

#include <atomic>

#include "onnxhl/platform/os.hpp"

namespace onnxhl::detail {

/// A lazily constructed T that a child process does not inherit. After fork(), a mutex may be locked by, and a
/// std::thread may refer to, a thread that does not exist. So the child constructs a T of its own, and neither
/// uses nor destroys the parent's.
template <class T>
class ProcessLocal {
 public:
  ProcessLocal() = default;
  ProcessLocal(const ProcessLocal&) = delete;
  ProcessLocal& operator=(const ProcessLocal&) = delete;
  ~ProcessLocal() {
    if (const Instance* instance = instance_.load(); is_current(instance)) delete instance;
  }

  /// Returns this process's T. The first call constructs it from `arguments`. Thread-safe and lock-free.
  template <class... Arguments>
  T& get(Arguments... arguments) {
    Instance* instance = instance_.load();
    if (is_current(instance)) [[likely]]
      return instance->value;
    auto* const created = new Instance{T(arguments...), os::get_process_id()};
    if (instance_.compare_exchange_strong(instance, created)) return created->value;
    delete created;
    return instance->value;
  }

 private:
  struct Instance {
    T value;
    int process_id;
  };

  static bool is_current(const Instance* instance) {
    return instance != nullptr && instance->process_id == os::get_process_id();
  }

  std::atomic<Instance*> instance_ = nullptr;
};

}  // namespace onnxhl::detail
