#pragma once

// Software prefetches. The addresses need not be valid.

#include <cstdint>

#include "onnxhl/core/shape.hpp"

namespace onnxhl::simd {

inline constexpr Index cache_line_bytes = 64;

/// Prefetches the cache line at `offset` bytes past `address`.
[[gnu::always_inline]] inline void prefetch([[maybe_unused]] const void* address, [[maybe_unused]] Index offset = 0) {
#ifdef __GNUC__
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not be moved past its object
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::intptr_t>(address) + offset));
#endif
}

/// Prefetches `address` into the L2 cache only, so that it evicts nothing from the L1 cache long before its use.
[[gnu::always_inline]] inline void prefetch_l2([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address, 0, 2);
#endif
}

}  // namespace onnxhl::simd
