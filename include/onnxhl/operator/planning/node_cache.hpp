#pragma once

#include <memory>
#include <mutex>

#include "onnxhl/core/shape.hpp"
#include "onnxhl/core/support/function.hpp"
#include "onnxhl/core/support/owned_list.hpp"
#include "onnxhl/core/threading/process_local.hpp"

namespace onnxhl {

/// The data that a node derives from its attributes and constants. All sessions and plans of a Model share it.
class NodeCache {
 public:
  using Item = std::shared_ptr<const void>;

  [[gnu::noinline]] Item get(Index key, FunctionRef<Item()> make_item) {
    const std::scoped_lock lock(mutex_.get());
    for (const Entry* entry : entries_) {
      if (entry->key == key) return entry->item;
    }
    const Item item = make_item();
    const os::ForkGuard guard;
    return entries_.add(key, item).item;
  }

 private:
  struct Entry {
    Index key;
    Item item;
  };

  detail::ProcessLocal<std::recursive_mutex> mutex_;  // It is recursive because creating one item may request another.
  detail::OwnedList<Entry> entries_;
};

}  // namespace onnxhl
