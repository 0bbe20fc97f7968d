#pragma once

#include <iterator>
#include <utility>
#include <vector>

#include "onnxhl/kernels/copy/tiled_copy.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct Concat {
  static constexpr Signature signature{.name = "Concat", .types = types::all, .inputs = {1, Arity::any}};
  Index axis = 0;

  void read(NodeReader& node) { axis = node.opset() < 4 ? node.integer("axis", 1) : node.integer("axis"); }

  Kernel plan(Planner& planner) const {
    std::size_t largest_index = 0;
    for (std::size_t i = 0; i < planner.input_count(); ++i) {
      planner.require_same_dtype(i, 0);
      if (planner.size(i) > planner.size(largest_index)) largest_index = i;
    }
    const Tensor& reference = planner.strided(largest_index);
    const std::size_t axis_index = normalize_axis(axis, reference.rank());
    Shape shape = reference.shape();
    shape[axis_index] = 0;
    for (std::size_t i = 0; i < planner.input_count(); ++i)
      extend_shape(shape, planner.shape(i), reference.shape(), axis_index);
    const Tensor& output =
        planner.strided_output(0, reference.dtype(), shape, get_memory_order(reference.shape(), reference.strides()));
    if (kernels::RowShuffle shuffle; try_plan_shuffle(planner, output, axis_index, shuffle)) {
      return [shuffle](const Frame& frame) {
        const std::byte* sources[max_field_count];
        for (std::size_t i = 0; i < frame.input_count(); ++i) sources[i] = frame.input(i).raw_data();
        shuffle.fill(frame.output(0).raw_data(), sources, frame.output(0).bytes(), frame.threads());
      };
    }
    kernels::TiledCopy tiled_copy(output.dtype(), output.shape(), output.strides());
    tiled_copy.set_tiling_axis(axis_index);
    Index axis_offset = 0;
    for (std::size_t i = 0; i < planner.input_count(); ++i) {
      const Tensor& input = planner.strided(i);
      const Index offset =
          std::exchange(axis_offset, axis_offset + input.shape()[axis_index]) * output.strides()[axis_index];
      if (input.size() == 0) continue;
      planner.allow_input_alias(i, offset);
      tiled_copy.add(input.shape(), offset, i, input.strides(), 0);
    }
    return [tiled_copy = std::move(tiled_copy)](const Frame& frame) {
      tiled_copy(frame.output(0).raw_data(), [&](std::size_t i) { return frame.input(i).raw_data(); }, frame.threads());
    };
  }

  bool run_small(SmallOperands in, SmallResult& out) const {
    const std::size_t axis_index = normalize_axis(axis, in[0].shape.size());
    out.shape = in[0].shape;
    for (std::size_t i = 1; i < in.size(); ++i) {
      if (in[i].dtype != in[0].dtype) return false;
      extend_shape(out.shape, in[i].shape, in[0].shape, axis_index);
    }
    if (!out.try_reserve(in[0].dtype)) return false;
    const Index row_count = multiply_dims(out.shape, 0, axis_index);
    const Index slice_bytes = multiply_dims(out.shape, axis_index + 1) * get_element_bytes(in[0].dtype);
    std::byte* destination = out.data;
    for (const SmallOperand& part : in) {
      const Index bytes = part.shape[axis_index] * slice_bytes;
      kernels::copy_rows(destination, part.data, {row_count, bytes, out.shape[axis_index] * slice_bytes, 1, bytes, 1});
      destination += bytes;
    }
    return true;
  }

 private:
  static constexpr std::size_t max_field_count = kernels::RowShuffle::max_row_bytes;

  /// Prepares `shuffle`, and returns true, if the output is contiguous and has many short rows, in which each input
  /// fills a field that byte shuffles can address.
  [[gnu::noinline]] static bool try_plan_shuffle(Planner& planner, const Tensor& output, std::size_t axis_index,
                                                 kernels::RowShuffle& shuffle) {
    if (output.size() == 0 || output.shape()[axis_index] < 2 || output.dtype() == DType::string) return false;
    const Index element_bytes = get_element_bytes(output.dtype());
    const Index row_length = output.strides()[axis_index] * output.shape()[axis_index];
    if (row_length <= 0 || planner.input_count() > max_field_count ||
        !kernels::RowShuffle::is_supported(output.size() / row_length, row_length * element_bytes)) {
      return false;
    }
    const Dims order = get_memory_order(output.shape(), output.strides());
    if (!has_same_strides(output.shape(), output.strides(), make_contiguous_strides(output.shape(), order)))
      return false;
    for (std::size_t i = 0; i < planner.input_count(); ++i) {
      const Tensor& input = planner.strided(i);
      if (input.size() == 0) continue;
      // An input with the strides of the output may be an alias of it, and then needs no copy.
      if (has_same_strides(input.shape(), input.strides(), output.strides())) return false;
      Shape shape = input.shape();
      const Index field_length = output.strides()[axis_index] * shape[axis_index];
      Strides strides[] = {output.strides(), input.strides()};
      merge_axes(shape, strides, order);
      if (field_length == row_length || shape.size() != (field_length == 1 ? 1U : 2U) ||
          shape[0] * field_length != input.size())
        return false;
      for (Index k = 0; k < field_length; ++k)
        shuffle.append(i, k * strides[1].back() * element_bytes, element_bytes, strides[1][0] * element_bytes);
    }
    return shuffle.try_prepare(output.size() / row_length);
  }

  /// Adds the extent of `part` on `axis_index` to `shape`. Throws if `part` differs from `reference` on another axis.
  [[gnu::noinline]] static void extend_shape(Shape& shape, const Shape& part, const Shape& reference,
                                             std::size_t axis_index) {
    bool is_compatible = part.size() == shape.size();
    for (std::size_t i = 0; is_compatible && i < shape.size(); ++i)
      is_compatible = i == axis_index || part[i] == shape[i];
    require(is_compatible, "the input shapes {} and {} may differ only on axis {}", reference, part, axis_index);
    shape[axis_index] = check_size(shape[axis_index] + part[axis_index]);
  }
};

template <class Range>
using range_element_t = element_t<decltype(*std::begin(std::declval<const Range&>()))>;

/// Matches a range of expressions, such as a std::vector of arrays.
template <class Range>
concept TensorRange = !Expression<Range> && Expression<decltype(*std::begin(std::declval<const Range&>()))> &&
                      Element<range_element_t<Range>>;

namespace detail {

template <TensorRange Range>
std::vector<Value> make_operands(const Range& tensors) {
  std::vector<Value> operands;
  for (auto&& tensor : tensors) operands.emplace_back(std::forward<decltype(tensor)>(tensor));
  return operands;
}

}  // namespace detail

/// Concatenates tensors of one dtype along `axis`.
template <TensorOf<Concat::signature.types> First, TensorLike<First>... Rest>
Array<element_t<First>> concat(Index axis, const First& first, const Rest&... rest) {
  return evaluate<element_t<First>>(Concat{axis}, {}, first, rest...);
}

template <TensorRange Range>
Array<range_element_t<Range>> concat(Index axis, const Range& tensors, const ThreadPool& threads = {}) {
  return evaluate<range_element_t<Range>>(Concat{axis}, threads, detail::make_operands(tensors));
}

template <TensorOf<Concat::signature.types> First, WritableTensor<element_t<First>> Out, TensorLike<First>... Rest>
void concat_into(Out&& out, Index axis, const First& first, const Rest&... rest) {
  evaluate_into<element_t<First>>(out, Concat{axis}, {}, first, rest...);
}

template <TensorRange Range, WritableTensor<range_element_t<Range>> Out>
void concat_into(Out&& out, Index axis, const Range& tensors, const ThreadPool& threads = {}) {
  evaluate_into<range_element_t<Range>>(out, Concat{axis}, threads, detail::make_operands(tensors));
}

}  // namespace onnxhl::ops
