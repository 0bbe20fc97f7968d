#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <type_traits>

#include <xtl/xiterator_base.hpp>

#include "onnxhl/core/strides.hpp"

namespace onnxhl::detail {

/// The memory of a View, which xtensor addresses by strides from the first element. Offsets may be negative.
template <class T>
class ViewStorage {
 public:
  using value_type = std::remove_const_t<T>;
  using allocator_type = std::allocator<value_type>;
  using reference = T&;
  using const_reference = const T&;
  using pointer = T*;
  using const_pointer = const T*;
  using size_type = std::size_t;
  using difference_type = std::ptrdiff_t;
  using iterator = pointer;
  using const_iterator = const_pointer;
  using reverse_iterator = std::reverse_iterator<iterator>;
  using const_reverse_iterator = std::reverse_iterator<const_iterator>;

  ViewStorage(T* data, size_type size, bool is_contiguous) : data_(data), size_(size), is_contiguous_(is_contiguous) {}

  bool is_contiguous() const noexcept { return is_contiguous_; }
  T* data() const noexcept { return data_; }
  /// xtensor passes a negative `offset` modulo 2^64.
  T& operator[](size_type offset) const noexcept { return data_[static_cast<difference_type>(offset)]; }

  /// Throws unless the view is contiguous, because only then does an address range contain exactly its elements.
  size_type size() const {
    require(is_contiguous_, "the storage of a non-contiguous view is not a range: iterate over the view itself");
    return size_;
  }
  iterator begin() const noexcept { return data_; }
  iterator end() const { return data_ + size(); }
  const_iterator cbegin() const noexcept { return begin(); }
  const_iterator cend() const { return end(); }

 private:
  T* data_;
  size_type size_;
  bool is_contiguous_;
};

/// The linear iterator of a View. It visits the elements in row-major order for any strides.
template <class T, class Layout>
class ViewIterator : public xtl::xrandom_access_iterator_base<ViewIterator<T, Layout>, std::remove_const_t<T>,
                                                              std::ptrdiff_t, T*, T&> {
 public:
  /// Iterates over contiguous memory. Implicit, because xt::view converts a pointer to its operand's linear iterator.
  ViewIterator(T* data = nullptr) : data_(data) {}
  /// Starts at row-major `index`. `layout` gives the shape and strides, and is null if the elements are contiguous.
  ViewIterator(T* data, const Layout* layout, Index index) : data_(data), layout_(layout), index_(index) {}

  T& operator*() const { return data_[layout_ == nullptr ? index_ : compute_offset(*layout_, index_)]; }
  T* operator->() const { return std::addressof(**this); }
  T& operator[](std::ptrdiff_t distance) const { return *(*this + distance); }
  ViewIterator& operator+=(std::ptrdiff_t distance) {
    index_ += distance;
    return *this;
  }
  ViewIterator& operator-=(std::ptrdiff_t distance) { return *this += -distance; }
  ViewIterator& operator++() { return *this += 1; }
  ViewIterator& operator--() { return *this -= 1; }
  std::ptrdiff_t operator-(const ViewIterator& other) const { return (data_ - other.data_) + (index_ - other.index_); }
  bool operator==(const ViewIterator& other) const { return *this - other == 0; }
  bool operator<(const ViewIterator& other) const { return *this - other < 0; }

 private:
  static Index compute_offset(const Layout& layout, Index index) {
    Index offset = 0;
    for (std::size_t axis = layout.dimension(); axis-- > 0;) {
      const auto extent = static_cast<Index>(layout.shape()[axis]);
      offset += index % extent * layout.strides()[axis];
      index /= extent;
    }
    return offset;
  }

  T* data_;
  const Layout* layout_ = nullptr;
  Index index_ = 0;
};

}  // namespace onnxhl::detail
