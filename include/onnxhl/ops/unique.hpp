#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "onnxhl/kernels/indexing/gather_kernel.hpp"
#include "onnxhl/kernels/sort/sort_keys.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct UniqueOptions {
  /// The axis whose slices are compared. If it is not set, single elements are compared.
  std::optional<Index> axis = {};
  /// If true, the results are in ascending order. Otherwise they are in the order of first occurrence.
  bool sorted = true;
};

struct Unique {
  /// The output positions.
  struct Output {
    static constexpr std::size_t y = 0;
    static constexpr std::size_t indices = 1;
    static constexpr std::size_t inverse_indices = 2;
    static constexpr std::size_t counts = 3;
  };

  static constexpr Signature signature{.name = "Unique",
                                       .types = types::all - types::tiny_floats - types::tiny_integers,
                                       .outputs = {1, 4},
                                       .since = 11};
  UniqueOptions options = {};

  void read(NodeReader& node) {
    if (node.has("axis")) options.axis = node.integer("axis");
    options.sorted = node.flag("sorted", options.sorted);
  }

  Kernel plan(Planner& planner) const {
    const Tensor data(planner.dtype(0), options.axis ? planner.shape(0) : Shape{planner.size(0)}, nullptr);
    const std::size_t axis = normalize_axis(options.axis.value_or(0), data.rank());
    for (std::size_t k = Output::y; k <= Output::counts; ++k) planner.dynamic_output(k);
    const Index count = data.shape()[axis];
    const Scratch keys =
        planner.scratch(data.size() * kernels::get_component_count(data.dtype()) * get_element_bytes(DType::int64));
    const Scratch entries = planner.scratch(count * static_cast<Index>(sizeof(Entry)));
    const Scratch index_buffers = planner.scratch(3 * count * get_element_bytes(DType::int64));
    return [=, sorted = options.sorted](const Frame& frame) {
      auto* order = frame.scratch<Entry>(entries);
      sort_slices(order, data, axis, frame.input(0).raw_data(), frame.scratch<Index>(keys));
      write_outputs(frame, data, axis, order, frame.scratch<Index>(index_buffers), sorted);
    };
  }

 private:
  using Entry = kernels::KeyIndexPair;

  /// Writes to `keys` each string's rank among the distinct strings, so that only those need string comparisons.
  static void rank_strings(Index* keys, const std::string* strings, Index count) {
    std::unordered_map<std::string_view, Index> first_indices;
    std::vector<Index> distinct;
    for (Index i = 0; i < count; ++i) {
      poll_stop(100);
      keys[i] = first_indices.try_emplace(strings[i], i).first->second;
      if (keys[i] == i) distinct.push_back(i);
    }
    std::sort(distinct.begin(), distinct.end(), [&](Index a, Index b) {
      poll_stop(50);
      return strings[a] < strings[b];
    });
    std::vector<Index> ranks(static_cast<std::size_t>(count));
    for (Index rank = 0; const Index first_index : distinct) ranks.data()[first_index] = rank++;
    for (Index i = 0; i < count; ++i) keys[i] = ranks.data()[keys[i]];
  }

  /// Writes the slice indices to `order` in ascending order of the slices. Two entries have equal keys if and only if
  /// their slices are equal.
  static void sort_slices(Entry* order, const Tensor& layout, std::size_t axis, const std::byte* data, Index* keys) {
    const Index count = layout.shape()[axis];
    const Index component_count = kernels::get_component_count(layout.dtype());
    const Index key_count = layout.size() * component_count;
    if (layout.dtype() == DType::string) {
      rank_strings(keys, reinterpret_cast<const std::string*>(data), key_count);
    } else if (key_count > 0) {
      kernels::choose_key_reader(layout.dtype())(keys, data, get_element_bytes(layout.dtype()) / component_count,
                                                 key_count);
    }
    for (Index i = 0; i < count; ++i) order[i] = {0, i};
    const Index inner_count = multiply_dims(layout.shape(), axis + 1) * component_count;
    for (Index row = 0; row < key_count; row += count * inner_count) {
      for (Index column = 0; column < inner_count; ++column) {
        if (!break_ties(order, count, keys + row + column, inner_count)) return;
      }
    }
  }

  /// Sorts each run of tied slices in `order` by one more element, read from `keys` at `stride`. The key of a run is
  /// its start index. Returns true if there were ties.
  static bool break_ties(Entry* order, Index count, const Index* keys, Index stride) {
    poll_stop(4 * count);
    bool has_ties = false;
    for (Index first = 0, end = 0; first < count; first = end) {
      while (end < count && order[end].key == first) ++end;
      if (end - first == 1) continue;
      has_ties = true;
      for (Index i = first; i < end; ++i) order[i].key = keys[order[i].index * stride];
      kernels::sort_by_key(order + first, end - first);
      for (Index i = first, start = first, previous = order[first].key; i < end; ++i) {
        if (std::exchange(previous, order[i].key) != order[i].key) start = i;
        order[i].key = start;
      }
    }
    return has_ties;
  }

  static void write_outputs(const Frame& frame, const Tensor& layout, std::size_t axis, const Entry* order,
                            Index* index_buffers, bool sorted) {
    const Index count = layout.shape()[axis];
    Index* first_indices = index_buffers;
    Index* inverse = index_buffers + count;
    Index* counts = index_buffers + 2 * count;
    Index unique_count = 0;
    for (Index i = 0; i < count; ++i) {
      if (i == 0 || order[i].key != order[i - 1].key) first_indices[unique_count++] = order[i].index;
      inverse[order[i].index] = sorted ? unique_count - 1 : first_indices[unique_count - 1];
    }
    // If `sorted` is false, `inverse` holds each slice's first occurrence, which this loop has already renumbered.
    for (Index i = 0, next = 0; !sorted && i < count; ++i) {
      if (inverse[i] == i) first_indices[next] = i;
      inverse[i] = inverse[i] == i ? next++ : inverse[inverse[i]];
    }
    std::fill_n(counts, unique_count, 0);
    for (Index i = 0; i < count; ++i) ++counts[inverse[i]];

    for (std::size_t k = Output::indices; k <= Output::counts; ++k) {
      if (!frame.has_output(k)) continue;
      const Tensor& output =
          frame.allocate_output(k, DType::int64, {k == Output::inverse_indices ? count : unique_count});
      std::copy_n(index_buffers + static_cast<Index>(k - 1) * count, output.size(), output.data<Index>());
    }
    if (!frame.has_output(Output::y)) return;
    Shape shape = layout.shape();
    shape[axis] = unique_count;
    const Tensor& values = frame.allocate_output(Output::y, layout.dtype(), shape);
    if (values.size() == 0) return;
    kernels::make_axis_gather_kernel(layout, axis, {unique_count})(
        values.raw_data(), frame.input(0).raw_data(), {DType::int64, {unique_count}, first_indices}, frame.threads());
  }
};

/// Returns the distinct elements or slices of `data`, the index of the first occurrence of each, the inverse indices
/// that reconstruct `data`, and the occurrence counts.
template <TensorOf<Unique::signature.types> Data>
std::tuple<Array<element_t<Data>>, Array<Index>, Array<Index>, Array<Index>> unique(const Data& data,
                                                                                    UniqueOptions options = {},
                                                                                    const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>, element_t<Data>, Index, Index, Index>(Unique{options}, threads, data);
}

/// `outputs` is a std::tie of the four results.
template <TensorOf<Unique::signature.types> Data, Expression... Outputs>
  requires(sizeof...(Outputs) == 4)
void unique_into(std::tuple<Outputs&...> outputs, const Data& data, UniqueOptions options = {},
                 const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(outputs, Unique{options}, threads, data);
}

}  // namespace onnxhl::ops
