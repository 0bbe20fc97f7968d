#pragma once

// AddressSanitizer treats an arena as one allocation. With ONNXHL_POISON, the unused bytes are poisoned explicitly. The
// macro is independent of the sanitizer's own, because all translation units of a program must agree on it.

#include <cstddef>
#include <utility>

#include "onnxhl/core/shape.hpp"

#ifdef ONNXHL_POISON
#include <vector>

#include <sanitizer/asan_interface.h>
#endif

namespace onnxhl::detail {

#ifdef ONNXHL_POISON
inline constexpr bool is_poisoning_enabled = true;

/// Unpoisons the first `used_bytes` of the `capacity_bytes` at `start`, and poisons the remainder.
inline void set_accessible_bytes(const std::byte* start, Index used_bytes, Index capacity_bytes) {
  ASAN_UNPOISON_MEMORY_REGION(start, static_cast<std::size_t>(used_bytes));
  ASAN_POISON_MEMORY_REGION(start + used_bytes, static_cast<std::size_t>(capacity_bytes - used_bytes));
}

/// The poisoned padding between the regions of a buffer.
class Redzones {
 public:
  /// Appends a region of `bytes` to a buffer of `total_bytes`, updates `total_bytes`, and returns the region's offset.
  Index add_region(Index& total_bytes, Index bytes, Index alignment) {
    const Index offset = std::exchange(total_bytes, total_bytes + round_up(bytes, alignment) + alignment);
    redzones_.emplace_back(offset + bytes, total_bytes - offset - bytes);
    return offset;
  }

  void unpoison_regions(const std::byte* start, Index total_bytes, Index capacity_bytes) const {
    set_accessible_bytes(start, total_bytes, capacity_bytes);
    for (const auto& [offset, bytes] : redzones_) set_accessible_bytes(start + offset, 0, bytes);
  }

 private:
  std::vector<std::pair<Index, Index>> redzones_;
};
#else
inline constexpr bool is_poisoning_enabled = false;

inline void set_accessible_bytes(const std::byte* /*start*/, Index /*used_bytes*/, Index /*capacity_bytes*/) {}

struct Redzones {
  static Index add_region(Index& total_bytes, Index bytes, Index alignment) {
    return std::exchange(total_bytes, total_bytes + round_up(bytes, alignment));
  }
  static void unpoison_regions(const std::byte* /*start*/, Index /*total_bytes*/, Index /*capacity_bytes*/) {}
};
#endif

}  // namespace onnxhl::detail
