#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "onnxhl/core/limits.hpp"
#include "onnxhl/core/threading/process_local.hpp"
#include "onnxhl/operator/planning/packing_cache.hpp"

namespace onnxhl::detail {

/// The packed constants of one Model, shared by all its nodes, subgraphs, plans and Sessions. It is thread-safe.
class ConstantStore final : public PackingCache {
 public:
  explicit ConstantStore(const Limits& limits) : limits_(limits) {}

  Index packed_bytes() const { return packed_bytes_.load(std::memory_order_relaxed); }

  [[gnu::noinline]] NodeCache::Item get_or_pack(const PackingKey& key, Index bytes,
                                                FunctionRef<NodeCache::Item()> pack) override {
    Entry& entry = get_entry(PackingKey(key).add({bytes}));
    // Each entry has its own mutex, so that Sessions can pack different constants concurrently.
    const std::scoped_lock lock(entry.mutex.get());
    if (entry.item) return entry.item;
    check_memory(limits_, bytes);
    try {
      check_memory(limits_, packed_bytes_ += bytes);
      entry.item = pack();
    } catch (...) {
      packed_bytes_ -= bytes;
      throw;
    }
    return entry.item;
  }

  Tensor get_or_convert(const PlannedInput& input, const Tensor& layout, FunctionRef<Tensor()> convert) override {
    PackingKey key("copy");
    key.add_constant(input, layout.dtype()).add_layout(layout);
    const auto pack = [&]() -> NodeCache::Item { return std::make_shared<const Tensor>(convert()); };
    return *static_cast<const Tensor*>(get_or_pack(key, layout.bytes(), pack).get());
  }

 private:
  struct Entry {
    ProcessLocal<std::mutex> mutex;
    NodeCache::Item item;
  };
  struct KeyOrder {
    bool operator()(const PackingKey& a, const PackingKey& b) const {
      if (a.format() != b.format()) return a.format() < b.format();
      return std::lexicographical_compare(a.fields().begin(), a.fields().end(), b.fields().begin(), b.fields().end());
    }
  };

  Entry& get_entry(const PackingKey& key) {
    const std::scoped_lock lock(mutex_.get());
    const os::ForkGuard guard;
    return entries_[key];
  }

  Limits limits_;
  std::atomic<Index> packed_bytes_ = 0;
  ProcessLocal<std::mutex> mutex_;
  std::map<PackingKey, Entry, KeyOrder> entries_;
};

}  // namespace onnxhl::detail
