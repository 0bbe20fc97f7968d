#pragma once

#include <algorithm>
#include <string>

#include "onnxhl/kernels/sort/sort_keys.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct NonZero {
  static constexpr Signature signature{
      .name = "NonZero", .types = types::all - types::tiny_floats - types::tiny_integers, .since = 9};

  static Kernel plan(Planner& planner) {
    planner.dynamic_output(0);
    return [memory = planner.scratch(planner.size(0))](const Frame& frame) {
      const Tensor& data = frame.input(0);
      const auto* flags = reinterpret_cast<const std::uint8_t*>(data.raw_data());
      if (get_element_bytes(data.dtype()) > 1) flags = compute_flags(frame.scratch<std::uint8_t>(memory), data);
      Index count = 0;
      for (Index i = 0, size = data.size(); i < size; ++i) count += static_cast<Index>(flags[i] != 0);
      const Tensor& output = frame.allocate_output(0, DType::int64, {static_cast<Index>(data.rank()), count});
      if (output.size() > 0) write_coordinates(output.data<Index>(), count, flags, data.shape());
    };
  }

 private:
  static const std::uint8_t* compute_flags(std::uint8_t* flags, const Tensor& data) {
    if (data.dtype() == DType::string) {
      for (Index i = 0; i < data.size(); ++i) flags[i] = data.data<std::string>()[i].empty() ? 0 : 1;
      return flags;
    }
    constexpr Index chunk_length = 256;
    const kernels::KeyReader read_keys = kernels::choose_key_reader(data.dtype());
    const Index component_count = kernels::get_component_count(data.dtype());
    const Index element_bytes = get_element_bytes(data.dtype());
    constexpr std::byte zero_bytes[8] = {};
    Index keys[2 * chunk_length];
    read_keys(keys, zero_bytes, 0, 1);
    const Index zero_key = keys[0];
    for (Index first = 0; first < data.size(); first += chunk_length) {
      const Index count = std::min(chunk_length, data.size() - first);
      read_keys(keys, data.raw_data() + first * element_bytes, element_bytes / component_count,
                count * component_count);
      for (Index i = 0; i < count; ++i) {
        flags[first + i] =
            ((keys[i * component_count] ^ zero_key) | (keys[i * component_count + component_count - 1] ^ zero_key)) != 0
                ? 1
                : 0;
      }
    }
    return flags;
  }

  /// Writes to `coordinates` one row for each axis, with the positions of the `count` nonzero `flags`.
  static void write_coordinates(Index* coordinates, Index count, const std::uint8_t* flags, const Shape& shape) {
    const std::size_t last_axis = shape.size() - 1;
    const Index width = shape[last_axis];
    Index* columns = coordinates + static_cast<Index>(last_axis) * count;
    Dims row(last_axis, 0);
    for (Index found_count = 0; found_count < count; flags += width) {
      const Index first = found_count;
      for (Index column = 0; column < width && found_count < count; ++column) {
        columns[found_count] = column;
        found_count += static_cast<Index>(flags[column] != 0);
      }
      for (std::size_t axis = 0; axis < last_axis; ++axis) {
        std::fill_n(coordinates + static_cast<Index>(axis) * count + first, found_count - first, row[axis]);
      }
      for (std::size_t axis = last_axis; axis-- > 0 && ++row[axis] == shape[axis];) row[axis] = 0;
    }
  }
};

/// Returns the coordinates of the nonzero elements of `data`, with one row for each axis.
template <TensorOf<NonZero::signature.types> Data>
Array<Index> non_zero(const Data& data, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>, Index>(NonZero{}, threads, data);
}

template <TensorOf<NonZero::signature.types> Data, WritableTensor<Index> Out>
void non_zero_into(Out&& out, const Data& data, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, NonZero{}, threads, data);
}

}  // namespace onnxhl::ops
