#pragma once

#include <algorithm>
#include <cstdint>

#include "onnxhl/core/tensor.hpp"

namespace onnxhl::kernels {

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_index_error(Index index, Index axis, Index extent) {
  fail(ErrorKind::invalid_argument, "index {} is out of range for axis {}, whose extent is {}", index, axis, extent);
}

/// Maps `index` from [-extent, extent) to [0, extent). Throws an error that names `axis` if it is out of range.
[[gnu::always_inline]] inline Index normalize_index(Index index, Index axis, Index extent) {
  if (static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(extent)) [[likely]]
    return index;
  if (index >= 0 || index < -extent) throw_index_error(index, axis, extent);
  return index + extent;
}

/// Computes offsets from tuples of one or two indices. A loop that checks each tuple as it uses it overlaps the index
/// loads with the element accesses.
struct ShortTupleIndexer {
  Index depth = 0;
  Index first_axis = 0;
  /// If `depth` is 1, the index is also used as the second index, with a stride of zero.
  Index extents[2] = {};
  Index strides[2] = {};

  [[gnu::always_inline]] Index compute_offset(const Index* tuple) const {
    const Index first = normalize_index(tuple[0], first_axis, extents[0]);
    return first * strides[0] + normalize_index(tuple[depth - 1], first_axis + 1, extents[1]) * strides[1];
  }
};

/// Converts a row-major tensor of index tuples to bounds-checked byte offsets into `data`.
class IndexMap {
 public:
  /// The number of offsets to resolve at a time, so that they stay in the L1 cache.
  static constexpr Index max_chunk_length = 512;

  /// Each tuple indexes the `depth` axes starting at `first_axis`. The tuples form an array of `tuple_shape`, whose
  /// first `batch_axis_count` axes correspond to the same axes of `data`, unless those are indexed.
  [[gnu::noinline]] IndexMap(const Tensor& data, std::size_t first_axis, std::size_t depth, const Shape& tuple_shape,
                             std::size_t batch_axis_count)
      : count_(multiply_dims(tuple_shape)),
        first_axis_(static_cast<Index>(first_axis)),
        extents_(data.shape().slice(first_axis, first_axis + depth)),
        tuple_shape_(tuple_shape),
        tuple_strides_(tuple_shape.size(), 0) {
    for (std::size_t axis = 0; axis < data.rank(); ++axis) {
      const Index stride = data.strides()[axis] * get_element_bytes(data.dtype());
      if (axis >= first_axis && axis < first_axis + depth) {
        strides_.push_back(stride);
      } else if (axis < batch_axis_count) {
        tuple_strides_[axis] = stride;
      }
    }
    merge_axes(tuple_shape_, {&tuple_strides_, 1}, make_all_axes(tuple_shape.size()), 2);
  }

  Index count() const { return count_; }

  /// Returns an equivalent ShortTupleIndexer if each offset depends only on one or two indices, and otherwise one of
  /// depth zero.
  [[gnu::noinline]] ShortTupleIndexer make_short_tuple_indexer() const {
    if (strides_.empty() || strides_.size() > 2 || has_batch_offsets()) return {};
    return {std::ssize(strides_),
            first_axis_,
            {extents_[0], extents_.back()},
            {strides_[0], strides_.size() > 1 ? strides_[1] : 0}};
  }

  /// Writes to `offsets` the offsets of `count` tuples, starting at tuple `first`. `indices` must be int32 or int64.
  [[gnu::noinline]] void operator()(Index* offsets, const Tensor& indices, Index first, Index count) const {
    const auto depth = static_cast<Index>(strides_.size());
    if (indices.dtype() == DType::int32) {
      const std::int32_t* tuples = indices.data<std::int32_t>() + first * depth;
      depth == 1 ? resolve_offsets<1>(offsets, tuples, count) : resolve_offsets<0>(offsets, tuples, count);
    } else {
      const Index* tuples = indices.data<Index>() + first * depth;
      depth == 1   ? resolve_offsets<1>(offsets, tuples, count)
      : depth == 2 ? resolve_offsets<2>(offsets, tuples, count)
                   : resolve_offsets<0>(offsets, tuples, count);
    }
    if (has_batch_offsets()) add_batch_offsets(offsets, first, count);
  }

 private:
  bool has_batch_offsets() const { return tuple_shape_.size() > 2 || tuple_strides_[0] != 0 || tuple_strides_[1] != 0; }

  /// Adds to `offsets` the terms that depend on the coordinates of the tuples [first, first + count) in the tuple
  /// array.
  void add_batch_offsets(Index* offsets, Index first, Index count) const {
    const std::size_t outer_rank = tuple_shape_.size() - 2;
    const Index row_count = tuple_shape_[outer_rank];
    const Index column_count = tuple_shape_[outer_rank + 1];
    const Index stride = tuple_strides_[outer_rank + 1];
    Index column = first % column_count;
    Index row = first / column_count % row_count;
    for (Index plane = first / column_count / row_count; count > 0; ++plane, row = 0) {
      const Index origin = get_element_offset(plane, tuple_shape_, tuple_strides_, outer_rank);
      for (; row < row_count && count > 0; ++row, column = 0) {
        const Index run_length = std::min(column_count - column, count);
        const Index start = origin + row * tuple_strides_[outer_rank] + column * stride;
        for (Index i = 0; i < run_length; ++i) *offsets++ += start + i * stride;
        count -= run_length;
      }
    }
  }

  /// Resolves `count` tuples of `Depth` indices. If `Depth` is 0, the depth is determined at run time.
  template <Index Depth, class Integer>
  void resolve_offsets(Index* __restrict offsets, const Integer* tuples, Index count) const {
    const Index depth = Depth != 0 ? Depth : static_cast<Index>(strides_.size());
    const Index* extents = extents_.data();
    const Index* strides = strides_.data();
#pragma GCC unroll 2
    for (Index i = 0; i < count; ++i, tuples += depth) {
      Index offset = 0;
#pragma GCC unroll 2
      for (Index k = 0; k < depth; ++k) offset += normalize_index(tuples[k], first_axis_ + k, extents[k]) * strides[k];
      offsets[i] = offset;
    }
  }

  Index count_;
  Index first_axis_;
  Shape extents_;
  Strides strides_;
  Shape tuple_shape_;
  Strides tuple_strides_;
};

}  // namespace onnxhl::kernels
