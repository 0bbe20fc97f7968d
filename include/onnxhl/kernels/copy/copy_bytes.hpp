#pragma once

#include <cstddef>

#include "onnxhl/simd/primitives/copy_runs.hpp"

namespace onnxhl::kernels {

/// Copies `bytes` from `source` to `destination`, which must not overlap.
inline void copy_bytes(std::byte* destination, const std::byte* source, Index bytes) {
  const simd::CopyRun run{destination, source};
  simd::copy_runs(&run, 1, bytes);
}

/// Copies `count` runs of `bytes` bytes in order. `get_run(i)` returns the simd::CopyRun at index i, and is called in
/// order.
template <class GetRun>
[[gnu::always_inline]] inline void copy_runs_by_index(Index count, Index bytes, const GetRun& get_run) {
  constexpr Index max_batch_size = 128;
  simd::CopyRun runs[max_batch_size];
  for (Index first = 0; first < count; first += max_batch_size) {
    const Index batch_size = count - first < max_batch_size ? count - first : max_batch_size;
    for (Index i = 0; i < batch_size; ++i) runs[i] = get_run(first + i);
    simd::copy_runs(runs, batch_size, bytes);
  }
}

}  // namespace onnxhl::kernels
