#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "onnxhl/kernels/copy/row_shuffle.hpp"
#include "onnxhl/kernels/indexing/copy_blocks.hpp"
#include "onnxhl/kernels/indexing/index_map.hpp"

namespace onnxhl::kernels {

/// Gathers the blocks that an IndexMap selects into contiguous memory, from each of `row_count` rows that are
/// `row_stride` elements apart.
class GatherKernel {
 public:
  [[gnu::noinline]] GatherKernel(IndexMap map, DType dtype, Index block_size, Index row_count = 1, Index row_stride = 0)
      : map_(std::move(map)),
        blocks_{.count = map_.count(),
                .bytes = block_size * get_element_bytes(dtype),
                .row_count = row_count,
                .destination_row_stride = map_.count() * block_size * get_element_bytes(dtype),
                .source_row_stride = row_stride * get_element_bytes(dtype)},
        copy_loop_(choose_block_copy_loop<IndexedSide::source>(dtype, blocks_.bytes)),
        can_shuffle_(dtype != DType::string && blocks_.bytes < 8 &&
                     RowShuffle::is_supported(row_count, blocks_.destination_row_stride)),
        indexer_(map_.make_short_tuple_indexer()) {}

  [[gnu::noinline]] void operator()(std::byte* destination, const std::byte* source, const Tensor& indices,
                                    const ThreadPool& threads) const {
    if (can_shuffle_ && try_shuffle(destination, source, indices, threads)) return;
    if (const ElementGatherLoop loop = choose_element_loop(indices.dtype())) {
      threads.parallel_for(blocks_.count, 2, [&](Index begin, Index end, int) {
        loop(destination, source, indices, indexer_, begin, end);
      });
      return;
    }
    const Index block_cost = blocks_.bytes / 16 + 2;
    const bool splits_rows = blocks_.row_count >= std::min<Index>(blocks_.count, 16);
    threads.parallel_for(
        splits_rows ? blocks_.row_count : blocks_.count, (splits_rows ? blocks_.count : blocks_.row_count) * block_cost,
        [&](Index begin, Index end, int) {
          Index offsets[IndexMap::max_chunk_length];
          IndexedBlocks chunk = blocks_;
          chunk.offsets = offsets;
          if (splits_rows) chunk.row_count = end - begin;
          const Index row = splits_rows ? begin : 0;
          const Index last = splits_rows ? blocks_.count : end;
          for (Index first = splits_rows ? 0 : begin; first < last; first += IndexMap::max_chunk_length) {
            chunk.count = std::min(IndexMap::max_chunk_length, last - first);
            map_(offsets, indices, first, chunk.count);
            copy_loop_(destination + row * chunk.destination_row_stride + first * chunk.bytes,
                       source + row * chunk.source_row_stride, chunk);
          }
        });
  }

 private:
  using ElementGatherLoop = void (*)(std::byte* destination, const std::byte* source, const Tensor& indices,
                                     const ShortTupleIndexer& indexer, Index begin, Index end);

  /// Returns a loop that loads each index together with its element, or null unless there is one row of single
  /// elements.
  ElementGatherLoop choose_element_loop(DType index_dtype) const {
    const auto bytes = static_cast<std::size_t>(blocks_.bytes);
    if (indexer_.depth != 1 || blocks_.row_count != 1 || bytes > 8 || !std::has_single_bit(bytes)) return nullptr;
    static constexpr ElementGatherLoop loops[2][4] = {
        {gather_elements<Index, 1>, gather_elements<Index, 2>, gather_elements<Index, 4>, gather_elements<Index, 8>},
        {gather_elements<std::int32_t, 1>, gather_elements<std::int32_t, 2>, gather_elements<std::int32_t, 4>,
         gather_elements<std::int32_t, 8>}};
    return loops[index_dtype == DType::int32 ? 1 : 0][std::countr_zero(bytes)];
  }

  template <class Integer, Index Size>
  static void gather_elements(std::byte* destination, const std::byte* source, const Tensor& indices,
                              const ShortTupleIndexer& indexer, Index begin, Index end) {
    const ShortTupleIndexer local_indexer = indexer;
    const auto* index = reinterpret_cast<const Integer*>(indices.raw_data());
#pragma GCC unroll 4
    for (Index i = begin; i < end; ++i) {
      std::memcpy(destination + i * Size,
                  source + normalize_index(index[i], local_indexer.first_axis, local_indexer.extents[0]) *
                               local_indexer.strides[0],
                  Size);
    }
  }

  bool try_shuffle(std::byte* destination, const std::byte* source, const Tensor& indices,
                   const ThreadPool& threads) const {
    Index offsets[RowShuffle::max_row_bytes];
    map_(offsets, indices, 0, blocks_.count);
    RowShuffle row_shuffle;
    for (Index i = 0; i < blocks_.count; ++i)
      row_shuffle.append(0, offsets[i], blocks_.bytes, blocks_.source_row_stride);
    if (!row_shuffle.try_prepare(blocks_.row_count)) return false;
    row_shuffle.fill(destination, &source, blocks_.row_count * blocks_.destination_row_stride, threads);
    return true;
  }

  IndexMap map_;
  IndexedBlocks blocks_;
  BlockCopyLoop copy_loop_;
  bool can_shuffle_;
  ShortTupleIndexer indexer_;
};

/// Returns the stride between the rows that the axes before `axis` form, if it is uniform and the slices after `axis`
/// are contiguous.
[[gnu::noinline]] inline std::optional<Index> find_row_stride(const Shape& shape, const Strides& strides,
                                                              std::size_t axis) {
  Shape outer_shape = shape.slice(0, axis);
  Strides outer_strides = strides.slice(0, axis);
  merge_axes(outer_shape, {&outer_strides, 1}, make_all_axes(axis));
  if (multiply_dims(shape) > 0 &&
      (outer_shape.size() > 1 || !is_contiguous(shape.slice(axis + 1), strides.slice(axis + 1))))
    return {};
  return outer_strides[0];
}

/// Returns a kernel that gathers complete slices along `axis` of `data`, for indices of `indices_shape`.
/// `find_row_stride` must succeed for `data` and `axis`.
[[gnu::noinline]] inline GatherKernel make_axis_gather_kernel(const Tensor& data, std::size_t axis,
                                                              const Shape& indices_shape) {
  return {IndexMap(data, axis, 1, indices_shape, 0), data.dtype(), multiply_dims(data.shape(), axis + 1),
          multiply_dims(data.shape(), 0, axis), *find_row_stride(data.shape(), data.strides(), axis)};
}

}  // namespace onnxhl::kernels
