#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/common/integer_operand.hpp"

namespace onnxhl::ops {

namespace detail {

/// Throws unless `lengths` are non-negative and sum to `extent`.
[[gnu::noinline]] inline void check_split(const Dims& lengths, Index extent) {
  Index total = 0;
  for (const Index length : lengths) {
    require(length >= 0, "split is {}, but must not contain a negative length", lengths);
    total = check_size(total + check_size(length));
  }
  require(total == extent, "the lengths in split {} add up to {}, but must sum to the axis extent {}", lengths, total,
          extent);
}

}  // namespace detail

struct Split {
  static constexpr Signature signature{
      .name = "Split", .types = types::all, .inputs = {1, 2}, .outputs = {1, Arity::any}};
  Index axis = 0;
  /// The lengths are an attribute before opset 13, and an input since then.
  Dims lengths = {};
  /// If true and no lengths are given, the last chunks may be shorter than the others.
  bool uneven = true;

  void read(NodeReader& node) {
    axis = node.integer("axis", axis);
    if (node.opset() < 13) lengths = node.integers("split");
    uneven = node.opset() >= 18;
    const auto actual_count = static_cast<Index>(node.output_count());
    const Index declared_count = node.integer("num_outputs", actual_count);
    require(declared_count == actual_count, "num_outputs is {}, but the node has {} outputs", declared_count,
            actual_count);
  }

  Kernel plan(Planner& planner) const {
    const Tensor& input = planner.strided(0);
    const std::size_t axis_index = normalize_axis(axis, input.rank());
    Shape shape = input.shape();
    Dims chunk_lengths = planner.has_input(1) ? detail::read_integer_operand(planner, 1) : lengths;
    if (chunk_lengths.empty())
      chunk_lengths = make_equal_lengths(shape[axis_index], static_cast<Index>(planner.output_count()));
    require(chunk_lengths.size() == planner.output_count(),
            "split is {}, but must have one length for each of {} outputs", chunk_lengths, planner.output_count());
    detail::check_split(chunk_lengths, shape[axis_index]);
    Index start = 0;
    for (std::size_t k = 0; k < chunk_lengths.size(); start += chunk_lengths[k++]) {
      shape[axis_index] = chunk_lengths[k];
      planner.view_output(k, 0, shape, input.strides(), start * input.strides()[axis_index]);
    }
    return {};
  }

 private:
  Dims make_equal_lengths(Index extent, Index count) const {
    require(count > 0 && (uneven || extent % count == 0),
            "the axis extent ({}) must be divisible by the output count ({})", extent, count);
    const Index length = divide_up(extent, count);
    Dims chunk_lengths;
    for (Index k = 0; k < count; ++k) chunk_lengths.push_back(std::clamp<Index>(extent - k * length, 0, length));
    return chunk_lengths;
  }
};

/// Splits `data` along `axis` into chunks of `lengths`.
template <TensorOf<Split::signature.types> Data>
std::vector<Array<element_t<Data>>> split(const Data& data, const Ints& lengths, Index axis = 0,
                                          const ThreadPool& threads = {}) {
  std::vector<Array<element_t<Data>>> chunks(lengths.size());
  std::vector<onnxhl::detail::Destination> outputs;
  for (auto& chunk : chunks) outputs.push_back(onnxhl::detail::make_array_destination(chunk));
  const Value inputs[] = {as_operand(data)};
  onnxhl::detail::call_operator<element_t<Data>>(Split{axis, lengths}, threads, inputs, outputs);
  return chunks;
}

/// `out` is a std::tie of one tensor for each chunk. An empty `lengths` selects chunks of equal length.
template <TensorOf<Split::signature.types> Data, WritableTensor<element_t<Data>>... Out>
void split_into(std::tuple<Out&...> out, const Data& data, const Ints& lengths = {}, Index axis = 0,
                const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Split{axis, lengths}, threads, data);
}

}  // namespace onnxhl::ops
