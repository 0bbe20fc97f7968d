#pragma once

// Copies many runs of bytes, with prefetching across runs. For short runs this is faster than a std::memcpy for each.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "onnxhl/core/shape.hpp"
#include "onnxhl/simd/dispatch/isa.hpp"
#include "onnxhl/simd/primitives/prefetch.hpp"

namespace onnxhl::simd {

struct CopyRun {
  std::byte* destination;
  const std::byte* source;
};

#ifdef ONNXHL_DISPATCH
namespace detail {

inline constexpr Index max_short_run_bytes = 2560;

template <Index VectorBytes>
[[gnu::always_inline]] inline void copy_line(std::byte* destination, const std::byte* source) {
  // NOLINTNEXTLINE(modernize-use-using): g++ drops a dependent attribute from an alias
  typedef char Vector __attribute__((vector_size(VectorBytes), aligned(1), may_alias));
  *reinterpret_cast<Vector*>(destination) = *reinterpret_cast<const Vector*>(source);
  if constexpr (VectorBytes < cache_line_bytes) {
    *reinterpret_cast<Vector*>(destination + VectorBytes) = *reinterpret_cast<const Vector*>(source + VectorBytes);
  }
}

template <Index VectorBytes>
[[gnu::always_inline]] inline void copy_lines(const CopyRun* runs, Index count, Index bytes) {
  constexpr Index prefetch_bytes = 1024;
  const Index prefetch_run_count = bytes > max_short_run_bytes ? 0 : prefetch_bytes / bytes + 1;
  const Index prefetch_offset = prefetch_run_count == 0 ? prefetch_bytes : 0;
  for (Index run = 0; run < count; ++run) {
    const CopyRun current = runs[run];
    const CopyRun next = runs[run + prefetch_run_count < count ? run + prefetch_run_count : run];
    // Only the first and the last store can cross a cache line boundary.
    copy_line<VectorBytes>(current.destination, current.source);
    prefetch(next.source);
    prefetch(next.destination);
    Index i =
        cache_line_bytes - static_cast<Index>(reinterpret_cast<std::uintptr_t>(current.destination) % cache_line_bytes);
    for (; i < bytes - cache_line_bytes; i += cache_line_bytes) {
      prefetch(next.source, prefetch_offset + i);
      prefetch(next.destination, prefetch_offset + i);
      copy_line<VectorBytes>(current.destination + i, current.source + i);
    }
    prefetch(next.source, bytes - 1);
    prefetch(next.destination, bytes - 1);
    copy_line<VectorBytes>(current.destination + bytes - cache_line_bytes, current.source + bytes - cache_line_bytes);
  }
}

[[gnu::target("avx2")]] inline void copy_lines_avx2(const CopyRun* runs, Index count, Index bytes) {
  copy_lines<32>(runs, count, bytes);
}

[[gnu::target("avx512f,avx512bw")]] inline void copy_lines_avx512(const CopyRun* runs, Index count, Index bytes) {
  copy_lines<64>(runs, count, bytes);
}

}  // namespace detail
#endif

/// Copies `bytes` bytes for each run, in order. No run overlaps its own source.
[[gnu::noinline]] inline void copy_runs(const CopyRun* runs, Index count, Index bytes) {
#ifdef ONNXHL_DISPATCH
  const Isa isa = bytes < cache_line_bytes ? Isa::baseline : get_active_isa();
  const auto copy_lines = isa == Isa::avx512 ? detail::copy_lines_avx512 : detail::copy_lines_avx2;
  if (isa != Isa::baseline && bytes <= detail::max_short_run_bytes) {
    copy_lines(runs, count, bytes);
    return;
  }
#endif
  for (const CopyRun* run = runs; run != runs + count; ++run) {
#ifdef ONNXHL_DISPATCH
    // For long runs, glibc uses an instruction that is twelve times slower on Zen 3 when the destination address is
    // slightly above the source address, modulo the page size.
    const auto distance =
        (reinterpret_cast<std::uintptr_t>(run->destination) - reinterpret_cast<std::uintptr_t>(run->source)) % 4096;
    if (isa != Isa::baseline && distance > 0 && distance < 32) {
      copy_lines(run, 1, bytes);
      continue;
    }
#endif
    std::memcpy(run->destination, run->source, static_cast<std::size_t>(bytes));
  }
}

}  // namespace onnxhl::simd
