#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <new>
#include <type_traits>

// AddressSanitizer cannot detect an index that exceeds the size but is within the inline storage.
#ifdef ONNXHL_POISON
#define ONNXHL_CHECK_INDEX(index) (static_cast<std::size_t>(index) < size_ ? (index) : (__builtin_trap(), index))
#else
#define ONNXHL_CHECK_INDEX(index) (index)
#endif

namespace onnxhl {
namespace detail {

/// Returns a heap block of `capacity` elements of `element_bytes` that starts with the `size` elements at `data`. Frees
/// `data` unless it is `inline_storage`. All SmallVector types share this function.
[[gnu::noinline]] inline void* reallocate_elements(void* data, const void* inline_storage, std::size_t size,
                                                   std::size_t capacity, std::size_t element_bytes) {
  // A size that would overflow saturates, so that operator new throws.
  void* const block = ::operator new(std::min(capacity, PTRDIFF_MAX / element_bytes) * element_bytes);
  std::memcpy(block, data, size * element_bytes);
  if (data != inline_storage) ::operator delete(data);
  return block;
}

}  // namespace detail

/// A vector of trivially copyable values that allocates only for more than `InlineCapacity` elements.
/// Unlike those of xt::svector, its members are not inlined: every operator uses it, and inlining costs compile time.
template <class T, std::size_t InlineCapacity>
  requires std::is_trivially_copyable_v<T>
class SmallVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() noexcept {}  // NOLINT(modernize-use-equals-default): `{}` would zero the inline storage
  [[gnu::noinline]] explicit SmallVector(std::size_t count, T value = T{}) { resize(count, value); }
  SmallVector(std::initializer_list<T> values) { assign(values.begin(), values.size()); }
  template <std::input_iterator Iterator>
  SmallVector(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<T>(*first));
  }
  [[gnu::noinline]] SmallVector(const SmallVector& other) { assign(other.data_, other.size_); }
  [[gnu::noinline]] SmallVector(SmallVector&& other) noexcept { move_from(other); }
  [[gnu::noinline]] SmallVector& operator=(const SmallVector& other) {
    if (this != &other) assign(other.data_, other.size_);
    return *this;
  }
  [[gnu::noinline]] SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      free_storage();
      move_from(other);
    }
    return *this;
  }
  [[gnu::noinline]] ~SmallVector() { free_storage(); }

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  T* data() noexcept { return data_; }
  const T* data() const noexcept { return data_; }
  T* begin() noexcept { return data_; }
  T* end() noexcept { return data_ + size_; }
  const T* begin() const noexcept { return data_; }
  const T* end() const noexcept { return data_ + size_; }
  T& front() noexcept { return data_[ONNXHL_CHECK_INDEX(0)]; }
  const T& front() const noexcept { return data_[ONNXHL_CHECK_INDEX(0)]; }
  T& back() noexcept { return data_[ONNXHL_CHECK_INDEX(size_ - 1)]; }
  const T& back() const noexcept { return data_[ONNXHL_CHECK_INDEX(size_ - 1)]; }
  T& operator[](std::integral auto index) noexcept { return data_[ONNXHL_CHECK_INDEX(index)]; }
  const T& operator[](std::integral auto index) const noexcept { return data_[ONNXHL_CHECK_INDEX(index)]; }

  void clear() noexcept { size_ = 0; }
  void pop_back() noexcept { --size_; }
  [[gnu::noinline]] void push_back(T value) {
    reserve(size_ + 1);
    data_[size_++] = value;
  }
  [[gnu::noinline]] void resize(std::size_t count, T value = T{}) {
    reserve(count);
    for (std::size_t i = size_; i < count; ++i) data_[i] = value;
    size_ = count;
  }
  [[gnu::noinline]] void insert_at(std::size_t index, T value) {
    push_back(value);
    std::copy_backward(begin() + index, end() - 1, end());
    data_[index] = value;
  }
  [[gnu::noinline]] void erase_at(std::size_t index) {
    std::copy(begin() + index + 1, end(), begin() + index);
    --size_;
  }
  [[gnu::noinline]] SmallVector& append(const SmallVector& tail) {
    const std::size_t count = tail.size_;
    reserve(size_ + count);
    std::copy_n(tail.data_, count, end());
    size_ += count;
    return *this;
  }
  /// Returns a copy of the elements in [first, last), clamped to the size.
  [[gnu::noinline]] SmallVector slice(std::size_t first, std::size_t last = ~std::size_t{0}) const {
    last = std::min(last, size_);
    SmallVector result;
    if (first < last) result.assign(data_ + first, last - first);
    return result;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) noexcept {
    if (a.size_ != b.size_) return false;
    for (std::size_t i = 0; i < a.size_; ++i) {
      if (a.data_[i] != b.data_[i]) return false;
    }
    return true;
  }

 private:
  void reserve(std::size_t count) {
    if (count > capacity_) [[unlikely]]
      grow_storage(count);
  }
  void grow_storage(std::size_t count) {
    static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
    const std::size_t capacity = std::max(count, 2 * capacity_);
    data_ = static_cast<T*>(detail::reallocate_elements(data_, storage_, size_, capacity, sizeof(T)));
    capacity_ = capacity;
  }
  void assign(const T* values, std::size_t count) {
    reserve(count);
    for (std::size_t i = 0; i < count; ++i) data_[i] = values[i];
    size_ = count;
  }
  void move_from(SmallVector& other) noexcept {
    const bool is_on_heap = other.data_ != other.storage_;
    std::memcpy(storage_, other.storage_, sizeof storage_);
    data_ = is_on_heap ? other.data_ : storage_;
    size_ = other.size_;
    capacity_ = other.capacity_;
    other.data_ = other.storage_;
    other.size_ = 0;
    other.capacity_ = InlineCapacity;
  }
  void free_storage() noexcept {
    if (data_ != storage_) ::operator delete(data_);
  }

  T storage_[InlineCapacity];
  T* data_ = storage_;
  std::size_t size_ = 0;
  std::size_t capacity_ = InlineCapacity;
};

}  // namespace onnxhl

#undef ONNXHL_CHECK_INDEX
