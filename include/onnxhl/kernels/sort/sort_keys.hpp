#pragma once

// Numbers of every dtype map to int64 keys with the same order, so that one sort handles all dtypes.

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

#include "onnxhl/core/dtype.hpp"
#include "onnxhl/core/shape.hpp"
#include "onnxhl/core/threading/stop_scope.hpp"

namespace onnxhl::kernels {

/// Reads the keys of `count` elements that are `stride_bytes` apart. Both zeros have the same key, and every NaN has
/// the largest key.
using KeyReader = void (*)(Index* keys, const std::byte* source, Index stride_bytes, Index count);

namespace detail {

template <class T>
Index read_sort_key(const std::byte* element) {
  if constexpr (std::integral<T>) {
    T value = 0;
    std::memcpy(&value, element, sizeof value);
    return static_cast<Index>(value) ^ (std::same_as<T, std::uint64_t> ? std::numeric_limits<Index>::min() : 0);
  } else {
    using Bits =
        std::conditional_t<sizeof(T) == 2, std::int16_t, std::conditional_t<sizeof(T) == 4, std::int32_t, Index>>;
    constexpr Index infinity = std::bit_cast<Bits>(static_cast<T>(std::numeric_limits<double>::infinity()));
    const Index bits = read_sort_key<Bits>(element);
    const Index magnitude = bits & std::numeric_limits<Bits>::max();
    const Index sign = bits >> 63;
    return magnitude > infinity ? std::numeric_limits<Index>::max() : (magnitude ^ sign) - sign;
  }
}

template <class T>
void read_keys(Index* keys, const std::byte* source, Index stride_bytes, Index count) {
  for (Index i = 0; i < count; ++i) keys[i] = read_sort_key<T>(source + i * stride_bytes);
}

}  // namespace detail

/// Returns the number of real components in an element of `dtype`.
constexpr Index get_component_count(DType dtype) { return types::complexes.contains(dtype) ? 2 : 1; }

/// Returns the KeyReader for `dtype`. A complex number is read as two real numbers.
[[gnu::noinline]] inline KeyReader choose_key_reader(DType dtype) {
  if (dtype == DType::boolean) dtype = DType::uint8;
  if (get_component_count(dtype) == 2) dtype = dtype == DType::complex64 ? DType::float32 : DType::float64;
  return dispatch<types::numbers>(dtype, []<class T>() -> KeyReader { return detail::read_keys<T>; });
}

/// A key and the index of its element. The index breaks ties, which makes sorting stable.
struct KeyIndexPair {
  Index key;
  Index index;

  friend bool operator<(const KeyIndexPair& a, const KeyIndexPair& b) {
    return a.key < b.key || (a.key == b.key && a.index < b.index);
  }
};

[[gnu::noinline]] inline void sort_by_key(KeyIndexPair* entries, Index count) {
  // Polling slows each comparison, so a short sort polls only once.
  constexpr Index comparison_cycles = 8;
  constexpr Index max_uninterrupted_count = Index{1} << 16;
  if (count <= max_uninterrupted_count || !has_stop()) {
    poll_stop(16 * comparison_cycles * count);
    std::sort(entries, entries + count);
    return;
  }
  std::sort(entries, entries + count, [](const KeyIndexPair& a, const KeyIndexPair& b) {
    poll_stop(comparison_cycles);
    return a < b;
  });
}

}  // namespace onnxhl::kernels
