#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "onnxhl/kernels/indexing/copy_blocks.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct OneHot {
  /// The input positions.
  struct Input {
    static constexpr std::size_t indices = 0;
    static constexpr std::size_t depth = 1;
    static constexpr std::size_t values = 2;
  };

  static constexpr Signature signature{
      .name = "OneHot", .types = types::all, .inputs = {3}, .since = 9, .typed_input = Input::values};
  Index axis = -1;
  /// Before opset 11 a negative index is out of range.
  bool wraps_negative = true;

  void read(NodeReader& node) {
    axis = node.integer("axis", axis);
    wraps_negative = node.opset() >= 11;
  }

  Kernel plan(Planner& planner) const {
    require(planner.size(Input::depth) == 1, "depth must hold one value, but has the shape {}",
            planner.shape(Input::depth));
    require(planner.size(Input::values) == 2,
            "values must hold two elements, [off_value, on_value], but has the shape {}", planner.shape(Input::values));
    Index depth = 0;
    choose_index_conversion(planner.dtype(Input::depth))(&depth, planner.contents(Input::depth).raw_data(), 1);
    require(depth >= 0, "depth is {}, but must not be negative", depth);
    Shape shape = planner.shape(Input::indices);
    const std::size_t axis_index = normalize_axis(axis, shape.size() + 1);
    const Index inner_count = multiply_dims(shape, axis_index);
    shape.insert_at(axis_index, depth);
    planner.output(0, shape);
    const DType dtype = planner.dtype(Input::values);
    return [fill = kernels::CopyKernel(dtype, {multiply_dims(shape)}, {1}, {0}),
            convert = choose_index_conversion(planner.dtype(Input::indices)), depth, inner_count,
            negative_offset = wraps_negative ? depth : 0](const Frame& frame) {
      fill(frame.output(0).raw_data(), frame.input(Input::values).raw_data(), frame.threads());
      write_on_values(frame, convert, depth, inner_count, negative_offset);
    };
  }

 private:
  using IndexConversion = void (*)(Index* destination, const std::byte* source, Index count);

  /// Truncates `count` values of `source` to int64. A value too large for an index becomes the maximum int64, which is
  /// always out of range.
  template <class T>
  static void convert_to_indices(Index* destination, const std::byte* source, Index count) {
    for (Index i = 0; i < count; ++i) {
      const arithmetic_t<T> value = reinterpret_cast<const T*>(source)[i];
      const bool is_in_range =
          sizeof(T) == 1 || std::abs(static_cast<double>(value)) <= static_cast<double>(max_element_count);
      destination[i] = is_in_range ? static_cast<Index>(value) : std::numeric_limits<Index>::max();
    }
  }

  [[gnu::noinline]] static IndexConversion choose_index_conversion(DType dtype) {
    return dispatch<types::numbers>(dtype, []<class T>() -> IndexConversion { return convert_to_indices<T>; });
  }

  static void write_on_values(const Frame& frame, IndexConversion convert, Index depth, Index inner_count,
                              Index negative_offset) {
    constexpr Index chunk_length = 512;
    const Tensor& indices = frame.input(Input::indices);
    const Tensor& values = frame.input(Input::values);
    const Index element_bytes = get_element_bytes(values.dtype());
    const kernels::BlockCopyLoop scatter =
        kernels::choose_block_copy_loop<kernels::IndexedSide::destination>(values.dtype(), element_bytes);
    Index offsets[chunk_length];
    Index origin = 0;
    Index column = 0;
    for (Index first = 0; first < indices.size(); first += chunk_length) {
      const Index count = std::min(chunk_length, indices.size() - first);
      convert(offsets, indices.raw_data() + first * get_element_bytes(indices.dtype()), count);
      Index valid_count = 0;
      for (Index i = 0; i < count; ++i) {
        const Index index = offsets[i] < 0 ? offsets[i] + negative_offset : offsets[i];
        if (index >= 0 && index < depth)
          offsets[valid_count++] = (origin + index * inner_count + column) * element_bytes;
        if (++column == inner_count) {
          column = 0;
          origin += depth * inner_count;
        }
      }
      scatter(frame.output(0).raw_data(), values.raw_data() + element_bytes,
              {.offsets = offsets, .count = valid_count, .bytes = element_bytes, .stride_bytes = 0});
    }
  }
};

/// Adds an axis of extent `depth` that holds `values[1]` at each index and `values[0]` elsewhere.
template <TensorOf<types::numbers> Indices, TensorOf<OneHot::signature.types> Values>
Array<element_t<Values>> one_hot(const Indices& indices, Index depth, const Values& values, Index axis = -1,
                                 const ThreadPool& threads = {}) {
  return evaluate<element_t<Values>>(OneHot{axis}, threads, indices, depth, values);
}

template <TensorOf<types::numbers> Indices, TensorOf<OneHot::signature.types> Values,
          WritableTensor<element_t<Values>> Out>
void one_hot_into(Out&& out, const Indices& indices, Index depth, const Values& values, Index axis = -1,
                  const ThreadPool& threads = {}) {
  evaluate_into<element_t<Values>>(out, OneHot{axis}, threads, indices, depth, values);
}

}  // namespace onnxhl::ops
