#pragma once

// The kernel that ScatterND and ScatterElements share.

#include <algorithm>
#include <utility>

#include "onnxhl/kernels/indexing/scatter_elements.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

using ScatterReduction = kernels::ScatterReduction;

namespace detail {

/// The input positions of ScatterND and ScatterElements.
struct ScatterInput {
  static constexpr std::size_t data = 0;
  static constexpr std::size_t indices = 1;
  static constexpr std::size_t updates = 2;
};

inline constexpr DTypeSet scatter_types = types::all - types::tiny_floats - types::tiny_integers;

inline ScatterReduction read_reduction(NodeReader& node) {
  return node.choice("reduction", {"none", "add", "mul", "max", "min"}, ScatterReduction::none);
}

/// Declares the output as a row-major copy of `data`, whose buffer it may reuse.
[[gnu::noinline]] inline const Tensor& declare_scatter_output(Planner& planner) {
  const Shape& shape = planner.shape(ScatterInput::data);
  const Tensor& output =
      planner.strided_output(0, planner.dtype(ScatterInput::data), shape, make_all_axes(shape.size()),
                             [&](const Strides& strides) { return is_contiguous(shape, strides); });
  planner.allow_in_place(0, ScatterInput::data);
  return output;
}

/// Copies `data` to the output, and then applies `updates` at `indices`, in order and in blocks of `block_size`
/// elements.
class ScatterKernel {
 public:
  [[gnu::noinline]] ScatterKernel(Planner& planner, const Tensor& output, kernels::IndexMap index_map, Index block_size,
                                  ScatterReduction reduction, kernels::BlockCopyLoop combine,
                                  kernels::ElementScatterLoop combine_elements)
      : copy_(output.dtype(), output.shape(), output.strides(), planner.strided(ScatterInput::data).strides()),
        index_map_(std::move(index_map)),
        tuple_indexer_(index_map_.make_short_tuple_indexer()),
        block_bytes_(block_size * get_element_bytes(output.dtype())),
        combine_(combine) {
    planner.require_dtype(ScatterInput::indices, types::indices);
    planner.require_same_dtype(ScatterInput::updates, ScatterInput::data);
    const DType dtype = output.dtype();
    const bool is_assignment = reduction == ScatterReduction::none;
    if (is_assignment)
      combine_ = kernels::choose_block_copy_loop<kernels::IndexedSide::destination>(dtype, block_bytes_);
    require(combine_ != nullptr, "reduction must be 'none' or one that is defined for {}, the dtype of data", dtype);
    require(output.size() > 0 || planner.size(ScatterInput::updates) == 0,
            "every index is out of range, because data has the empty shape {}", output.shape());
    if (block_size == 1 && tuple_indexer_.depth > 0 && planner.dtype(ScatterInput::indices) == DType::int64)
      combine_elements_ = combine_elements;
    constexpr Index min_merged_block_bytes = 256;
    if (is_assignment && dtype != DType::string && block_bytes_ >= min_merged_block_bytes &&
        planner.size(ScatterInput::updates) >= output.size() / 16 &&
        planner.strided(ScatterInput::data).is_contiguous()) {
      merged_block_count_ = output.bytes() / block_bytes_;
      source_pointers_ = planner.scratch(merged_block_count_ * Index{sizeof(std::byte*)});
    }
  }

  [[gnu::noinline]] void operator()(const Frame& frame) const {
    std::byte* destination = frame.output(0).raw_data();
    const Tensor& indices = frame.input(ScatterInput::indices);
    const std::byte* updates = frame.input(ScatterInput::updates).raw_data();
    Index offsets[chunk_length];
    if (destination == frame.input(ScatterInput::data).raw_data()) {
      // Validate all indices first, so that an invalid one does not leave the caller's data partially updated.
      for (Index first = 0; first < index_map_.count(); first += chunk_length) resolve_offsets(offsets, indices, first);
    } else if (merged_block_count_ > 0) {
      merge_blocks(frame, offsets);
      return;
    } else {
      // The updates run on this thread, and are slow on cache lines that another core owns.
      static const ThreadPool single_thread(1);
      constexpr Index min_parallel_bytes = 8 << 20;
      copy_(destination, frame.input(ScatterInput::data).raw_data(),
            frame.output(0).bytes() < min_parallel_bytes ? single_thread : frame.threads());
    }
    if (combine_elements_ != nullptr) {
      combine_elements_(destination, updates, indices.data<Index>(), index_map_.count(), tuple_indexer_);
      return;
    }
    for (Index first = 0; first < index_map_.count(); first += chunk_length) {
      const Index count = resolve_offsets(offsets, indices, first);
      combine_(destination, updates + first * block_bytes_,
               {.offsets = offsets, .count = count, .bytes = block_bytes_});
    }
  }

 private:
  static constexpr Index chunk_length = kernels::IndexMap::max_chunk_length;

  /// Writes the `offsets` of one chunk of index tuples, starting at tuple `first`, and returns the tuple count.
  Index resolve_offsets(Index* offsets, const Tensor& indices, Index first) const {
    const Index count = std::min(chunk_length, index_map_.count() - first);
    index_map_(offsets, indices, first, count);
    return count;
  }

  /// Writes each output block once: from its last update, or from `data` if it has none.
  void merge_blocks(const Frame& frame, Index* offsets) const {
    auto* sources = frame.scratch<const std::byte*>(source_pointers_);
    const Index block_bytes = block_bytes_;
    const std::byte* data = frame.input(ScatterInput::data).raw_data();
    for (Index block = 0, block_count = merged_block_count_; block < block_count; ++block)
      sources[block] = data + block * block_bytes;
    const std::byte* update = frame.input(ScatterInput::updates).raw_data();
    for (Index first = 0; first < index_map_.count(); first += chunk_length) {
      const Index count = resolve_offsets(offsets, frame.input(ScatterInput::indices), first);
      for (Index i = 0; i < count; ++i, update += block_bytes) sources[offsets[i] / block_bytes] = update;
    }
    std::byte* destination = frame.output(0).raw_data();
    frame.threads().parallel_for(merged_block_count_, block_bytes / 16, [&](Index begin, Index end, int) {
      kernels::copy_runs_by_index(end - begin, block_bytes, [=](Index i) {
        return simd::CopyRun{destination + (begin + i) * block_bytes, sources[begin + i]};
      });
    });
  }

  kernels::CopyKernel copy_;
  kernels::IndexMap index_map_;
  kernels::ShortTupleIndexer tuple_indexer_;
  Index block_bytes_;
  kernels::BlockCopyLoop combine_;
  kernels::ElementScatterLoop combine_elements_ = nullptr;
  /// The output's block count if the updates overwrite a large fraction of long blocks, and zero otherwise.
  Index merged_block_count_ = 0;
  Scratch source_pointers_;
};

[[gnu::noinline]] inline Kernel make_scatter_kernel(Planner& planner, const Tensor& output, kernels::IndexMap index_map,
                                                    Index block_size, ScatterReduction reduction,
                                                    kernels::BlockCopyLoop combine,
                                                    kernels::ElementScatterLoop combine_elements = nullptr) {
  return ScatterKernel(planner, output, std::move(index_map), block_size, reduction, combine, combine_elements);
}

}  // namespace detail
}  // namespace onnxhl::ops
