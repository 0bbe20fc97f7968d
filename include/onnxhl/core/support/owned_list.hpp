#pragma once

#include <cstddef>
#include <utility>

#include "onnxhl/core/support/small_vector.hpp"

namespace onnxhl::detail {

/// A list of objects with stable addresses. Iteration yields pointers. With a std::vector of std::unique_ptr instead,
/// g++ allocates 19 MB more for a file that uses one operator, which is 9% more than onnxhl otherwise adds to xarray.
template <class T>
class OwnedList {
 public:
  OwnedList() = default;
  OwnedList(const OwnedList&) = delete;
  OwnedList& operator=(const OwnedList&) = delete;
  OwnedList(OwnedList&& other) noexcept = default;
  OwnedList& operator=(OwnedList&& other) noexcept {
    std::swap(items_, other.items_);
    return *this;
  }
  [[gnu::noinline]] ~OwnedList() {
    for (T* item : items_) delete item;
  }

  template <class... Arguments>
  T& add(Arguments&&... arguments) {
    items_.push_back(nullptr);  // Growing first ensures that nothing throws after the object exists.
    try {
      return *(items_.back() = new T{std::forward<Arguments>(arguments)...});
    } catch (...) {
      items_.pop_back();
      throw;
    }
  }

  std::size_t size() const noexcept { return items_.size(); }
  bool empty() const noexcept { return items_.empty(); }
  T& operator[](std::size_t i) const noexcept { return *items_[i]; }
  T* const* begin() const noexcept { return items_.begin(); }
  T* const* end() const noexcept { return items_.end(); }

 private:
  SmallVector<T*, 6> items_;
};

}  // namespace onnxhl::detail
