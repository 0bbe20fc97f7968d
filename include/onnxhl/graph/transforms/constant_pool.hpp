#pragma once

#include <algorithm>
#include <cstring>
#include <map>

#include "onnxhl/core/tensor.hpp"

namespace onnxhl::detail {

/// Deduplicates a Model's initializers by content while it is compiled. Equal constants then have one address, and
/// so one packed form.
class ConstantPool {
 public:
  /// Adds a reference to the contents of `tensor`, and returns the first tensor that was interned with them.
  [[gnu::cold]] Tensor intern(const Tensor& tensor) {
    if (!can_intern(tensor)) return tensor;
    const auto entry = reference_counts_.try_emplace(tensor, 0).first;
    ++entry->second;
    return entry->first;
  }

  /// Removes a reference that `intern` added.
  [[gnu::cold]] void release(const Tensor& tensor) {
    if (!can_intern(tensor)) return;
    const auto entry = reference_counts_.find(tensor);
    if (entry != reference_counts_.end() && --entry->second == 0) reference_counts_.erase(entry);
  }

  [[gnu::cold]] Index count_references(const Tensor& tensor) const {
    const auto entry = can_intern(tensor) ? reference_counts_.find(tensor) : reference_counts_.end();
    return entry == reference_counts_.end() ? 0 : entry->second;
  }

 private:
  /// Orders tensors by content. Unlike a hash, a comparison reads only the first bytes of tensors that differ.
  struct ContentOrder {
    [[gnu::cold]] bool operator()(const Tensor& a, const Tensor& b) const {
      if (a.dtype() != b.dtype()) return a.dtype() < b.dtype();
      if (a.shape() != b.shape()) {
        return std::lexicographical_compare(a.shape().begin(), a.shape().end(), b.shape().begin(), b.shape().end());
      }
      return a.raw_data() != b.raw_data() &&
             std::memcmp(a.raw_data(), b.raw_data(), static_cast<std::size_t>(a.bytes())) < 0;
    }
  };

  static bool can_intern(const Tensor& tensor) {
    return tensor.dtype() != DType::string && tensor.size() > 0 && tensor.owner() && tensor.is_contiguous();
  }

  std::map<Tensor, Index, ContentOrder> reference_counts_;
};

}  // namespace onnxhl::detail
