#pragma once

// The operands of the matrix product kernels.

#include <algorithm>

#include "onnxhl/kernels/gemm/epilogue.hpp"
#include "onnxhl/kernels/gemm/prefetcher.hpp"

namespace onnxhl::kernels {

/// The operands A and C of a product. A row of A consists of `segment_count` contiguous segments, so that a convolution
/// can read a window without gathering it.
template <class T>
struct GemmArguments {
  const T* a = nullptr;
  Index a_stride = 0;
  Index row_count = 0;
  Index segment_length = 0;
  Index segment_count = 1;
  /// The offset of each segment from the start of its row. It may be null if there is one segment.
  const Index* segment_offsets = nullptr;
  /// If set, the offset of each row from `a`, which replaces `a_stride`.
  const Index* row_offsets = nullptr;
  T* c = nullptr;
  Index c_stride = 0;
  Epilogue<T> epilogue = {};
  /// If set, each register tile calls its `prefetch_next` once.
  Prefetcher* prefetcher = nullptr;

  const T* row(Index i) const { return a + (row_offsets != nullptr ? row_offsets[i] : i * a_stride); }

  GemmArguments slice_rows(Index first, Index count) const {
    GemmArguments result = *this;
    result.row_count = std::min(count, row_count - first);
    if (row_offsets != nullptr) {
      result.row_offsets += first;
    } else {
      result.a += first * a_stride;
    }
    result.c += first * c_stride;
    result.epilogue = epilogue.offset_by(first, 0);
    return result;
  }
};

/// The columns [`column`, `column + column_count`) of B in row-major order, with each row zero-padded to full vectors.
template <class T>
struct Panel {
  const T* data;
  Index column;
  Index column_count;
  /// The weights to prefetch during the multiplication, and their count for each row of this panel.
  const T* prefetch_data;
  Index prefetch_width;
};

template <class T>
using PanelKernel = void (*)(const GemmArguments<T>&, const Panel<T>&);

}  // namespace onnxhl::kernels
