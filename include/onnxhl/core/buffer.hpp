#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>

#include "onnxhl/core/shape.hpp"
#include "onnxhl/core/support/asan_poison.hpp"
#include "onnxhl/platform/os.hpp"

namespace onnxhl {

/// Storage is aligned to a cache line, which is also sufficient for every SIMD width.
inline constexpr Index buffer_alignment = 64;

namespace detail {

/// Allocates `bytes` and aligns them manually, because glibc's aligned allocation is several times slower than malloc
/// and fragments the heap.
[[gnu::noinline]] inline void* allocate_aligned(std::size_t bytes) {
  // Large blocks from malloc start just after a page boundary. Stores whose addresses are slightly above those of
  // loads, modulo the page size, stall the loads (4K aliasing), which slowed a streaming loop by a third. Large buffers
  // therefore start in the middle of a page.
  const bool is_large = bytes >= std::size_t{128} << 10U;
  const std::size_t period = is_large ? 4096 : buffer_alignment;
  auto* block = static_cast<std::byte*>(::operator new(bytes + period, std::nothrow));
  if (block == nullptr) fail(ErrorKind::limit, "out of memory: cannot allocate {} bytes", bytes);
  if (bytes >= std::size_t{4} << 20U) os::advise_huge_pages(block, bytes);
  const auto padding_bytes =
      static_cast<std::uint16_t>(period - ((reinterpret_cast<std::uintptr_t>(block) + 2048) & (period - 1)));
  std::memcpy(block + padding_bytes - sizeof padding_bytes, &padding_bytes, sizeof padding_bytes);
  set_accessible_bytes(block, 0, padding_bytes);
  set_accessible_bytes(block + padding_bytes, static_cast<Index>(bytes),
                       static_cast<Index>(bytes + period - padding_bytes));
  return block + padding_bytes;
}

[[gnu::noinline]] inline void free_aligned(void* data) noexcept {
  auto* start = static_cast<std::byte*>(data);
  if (start == nullptr) return;
  std::uint16_t padding_bytes = 0;
  set_accessible_bytes(start - sizeof padding_bytes, sizeof padding_bytes, sizeof padding_bytes);
  std::memcpy(&padding_bytes, start - sizeof padding_bytes, sizeof padding_bytes);
  ::operator delete(start - padding_bytes);
}

}  // namespace detail

template <class T>
struct AlignedAllocator {
  using value_type = T;

  AlignedAllocator() = default;
  template <class U>
  constexpr AlignedAllocator(const AlignedAllocator<U>& /*other*/) noexcept {}

  T* allocate(std::size_t count) { return static_cast<T*>(detail::allocate_aligned(count * sizeof(T))); }
  void deallocate(T* data, std::size_t /*count*/) noexcept { detail::free_aligned(data); }
  friend bool operator==(const AlignedAllocator&, const AlignedAllocator&) = default;
};

/// Uninitialised, aligned bytes with one owner.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index bytes) { reserve(bytes); }

  /// Ensures a capacity of at least `bytes`. Reallocation discards the contents.
  void reserve(Index bytes) {
    if (bytes <= size_ && data_) return;
    size_ = 0;
    data_.reset();
    data_.reset(detail::allocate_aligned(static_cast<std::size_t>(bytes)));
    size_ = bytes;
  }
  Index size() const noexcept { return size_; }
  template <class T = std::byte>
  T* data() const noexcept {
    return static_cast<T*>(data_.get());
  }

 private:
  struct Deleter {
    void operator()(void* data) const noexcept { detail::free_aligned(data); }
  };
  std::unique_ptr<void, Deleter> data_;
  Index size_ = 0;
};

}  // namespace onnxhl
