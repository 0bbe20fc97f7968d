#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "onnxhl/core/value.hpp"

namespace onnxhl::detail {

/// The address ranges of a set of tensors, for overlap queries in logarithmic time. `clear` keeps the capacity.
class AddressRanges {
 public:
  void clear() {
    begins_.clear();
    ends_.clear();
  }

  /// Adds the tensor, or each tensor of the sequence, that `value` holds.
  [[gnu::noinline]] void add(const Value& value) {
    if (value.is_tensor()) add_tensor(value.tensor());
    if (!value.is_sequence()) return;
    for (const Tensor& element : value.sequence().tensors) add_tensor(element);
  }

  /// Must be called between the last `add` and the first query.
  [[gnu::noinline]] void sort() {
    std::sort(begins_.begin(), begins_.end());
    std::sort(ends_.begin(), ends_.end());
  }

  /// Returns the number of ranges that intersect the address range of `tensor`.
  [[gnu::noinline]] Index count_overlaps(const Tensor& tensor) const {
    if (tensor.size() == 0 || begins_.empty()) return 0;
    const auto [begin, end] = tensor.address_range();
    const auto begun_count = std::lower_bound(begins_.begin(), begins_.end(), end) - begins_.begin();
    const auto ended_count = std::upper_bound(ends_.begin(), ends_.end(), begin) - ends_.begin();
    return begun_count - ended_count;
  }

  bool overlaps(const Tensor& tensor) const { return count_overlaps(tensor) > 0; }

 private:
  void add_tensor(const Tensor& tensor) {
    if (tensor.size() == 0) return;
    const auto [begin, end] = tensor.address_range();
    begins_.push_back(begin);
    ends_.push_back(end);
  }

  std::vector<std::intptr_t> begins_;
  std::vector<std::intptr_t> ends_;
};

}  // namespace onnxhl::detail
