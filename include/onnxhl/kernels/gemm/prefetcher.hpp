#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "onnxhl/simd/primitives/prefetch.hpp"

namespace onnxhl::kernels {

/// Returns true if operands with a total size of `bytes` are unlikely to stay in the L2 cache of a core.
constexpr bool exceeds_l2_cache(Index bytes) { return bytes > Index{768} << 10; }

/// A list of memory regions to prefetch. Each register tile prefetches a chunk, so that loading overlaps with
/// computation.
class Prefetcher {
 public:
  /// Each call of `prefetch_next` is forwarded to `parent`, which covers a larger unit of work.
  explicit Prefetcher(Prefetcher* parent = nullptr) : parent_(parent) {}

  /// Adds `run_count` runs of `length` elements at intervals of `stride`. The addresses need not be valid. Regions
  /// beyond `max_region_count` are ignored.
  template <class T>
  void add(const T* first, Index run_count, Index length, Index stride) {
    add_bytes(reinterpret_cast<const std::byte*>(first), run_count, length * Index{sizeof(T)},
              stride * Index{sizeof(T)});
  }

  /// Divides the regions among `call_count` calls of `prefetch_next`. Returns the parent, which may be null, if there
  /// is nothing to prefetch.
  Prefetcher* distribute_over(Index call_count) {
    bytes_per_call_ = divide_up(total_bytes_, std::max<Index>(call_count, 1) * line_bytes) * line_bytes;
    return bytes_per_call_ > 0 ? this : parent_;
  }

  [[gnu::noinline]] void prefetch_next() {
    if (parent_ != nullptr) parent_->prefetch_next();
    for (Index remaining_bytes = bytes_per_call_; remaining_bytes > 0 && region_index_ < region_count_;) {
      Region& region = regions_[region_index_];
      const Index end = std::min(run_offset_ + remaining_bytes, region.length);
      remaining_bytes -= end - run_offset_;
#pragma GCC unroll 4
      for (Index offset = run_offset_; offset < end; offset += line_bytes) simd::prefetch_l2(region.first + offset);
      run_offset_ = end;
      if (end < region.length) return;
      run_offset_ = 0;
      region.first += region.stride;
      if (--region.run_count == 0) ++region_index_;
    }
  }

 private:
  struct Region {
    const std::byte* first;
    Index run_count;
    Index length;
    Index stride;
  };
  static constexpr Index line_bytes = simd::cache_line_bytes;
  static constexpr Index max_region_count = 48;

  void add_bytes(const std::byte* first, Index run_count, Index length, Index stride) {
    if (region_count_ == max_region_count || run_count <= 0 || length <= 0 || stride <= 0) return;
    if (stride < length + line_bytes) length += (std::exchange(run_count, 1) - 1) * stride;
    regions_[region_count_++] = {first, run_count, round_up(length, line_bytes), stride};
    total_bytes_ += run_count * round_up(length, line_bytes);
  }

  Prefetcher* parent_;
  Region regions_[max_region_count];
  Index region_count_ = 0;
  Index total_bytes_ = 0;
  Index bytes_per_call_ = 0;
  Index region_index_ = 0;
  /// The bytes of the current run that have been prefetched.
  Index run_offset_ = 0;
};

}  // namespace onnxhl::kernels
