#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "onnxhl/kernels/copy/pad_kernel.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/resample/image_order.hpp"

namespace onnxhl::ops {

using PadMode = kernels::PaddingMode;

template <Element T>
struct PadOptions {
  PadMode mode = PadMode::constant;
  /// The fill value of the constant mode.
  T value = {};
  /// The axes that the pads apply to. An empty list means all axes.
  Ints axes = {};
};

namespace detail {

/// Plans output 0 as input 0 padded on `axes`. `pads` holds all begin counts and then all end counts. Negative counts
/// crop the input first.
[[gnu::noinline]] inline kernels::PadKernel plan_padding(Planner& planner, const Dims& pads, const Dims& axes,
                                                         PadMode mode) {
  require(pads.size() == 2 * axes.size(), "pads is {}, but must hold two values for each of {} axes", pads,
          axes.size());
  const Tensor& input = planner.strided(0);
  Shape shape = input.shape();
  Shape cropped = shape;
  Dims origin(shape.size(), 0);
  Index offset = 0;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Index axis = axes[i];
    const Index extent = shape[axis];
    const Index before = check_size(pads[i]);
    const Index after = check_size(pads[i + axes.size()]);
    shape[axis] += before + after;
    require(shape[axis] >= 0, "pads is {}, but must not remove more than the {} elements of axis {}", pads, extent,
            axis);
    cropped[axis] = std::max<Index>(extent + std::min<Index>(before, 0) + std::min<Index>(after, 0), 0);
    origin[axis] = std::clamp<Index>(before, 0, shape[axis]);
    if (cropped[axis] > 0) offset -= std::min<Index>(before, 0) * input.strides()[axis];
  }
  const Tensor& output = planner.strided_output(0, input.dtype(), shape, get_image_axis_order(input));
  kernels::PadKernel kernel(output, cropped, origin);
  if (output.size() == 0) return kernel;
  require(mode == PadMode::constant || multiply_dims(cropped) > 0,
          "mode must be 'constant' to pad data of the empty shape {}", cropped);
  kernel.add_input_copy(input.strides(), offset);
  kernel.add_padding(mode);
  return kernel;
}

}  // namespace detail

struct Pad {
  /// The input positions.
  struct Input {
    static constexpr std::size_t data = 0;
    static constexpr std::size_t pads = 1;
    static constexpr std::size_t constant_value = 2;
    static constexpr std::size_t axes = 3;
  };

  static constexpr Signature signature{.name = "Pad", .types = types::all, .inputs = {1, 4}};
  PadMode mode = PadMode::constant;
  /// Before opset 11, `pads` and `value` are attributes.
  std::optional<Dims> pads = {};
  float value = 0;

  void read(NodeReader& node) {
    mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"}, mode);
    if (node.opset() >= 11) return;
    pads = node.integers(node.opset() < 2 ? "paddings" : "pads");
    value = node.real("value", value);
  }

  Kernel plan(Planner& planner) const {
    if (!pads)
      require(planner.rank(Input::pads) == 1, "pads must have rank 1, but has the shape {}",
              planner.shape(Input::pads));
    planner.require_same_dtype(Input::constant_value, Input::data);
    const bool has_value = mode == PadMode::constant && planner.has_input(Input::constant_value) &&
                           planner.size(Input::constant_value) > 0;
    if (has_value)
      require(planner.size(Input::constant_value) == 1, "constant_value must hold one value, but has the shape {}",
              planner.shape(Input::constant_value));
    const std::size_t rank = planner.rank(Input::data);
    const Dims axes =
        planner.has_input(Input::axes) ? normalize_axes(planner.integers(Input::axes), rank) : make_all_axes(rank);
    return [kernel = detail::plan_padding(planner, pads ? *pads : planner.integers(Input::pads), axes, mode), has_value,
            fallback = make_value_tensor(planner.dtype(Input::data))](const Frame& frame) {
      kernel(frame.output(0).raw_data(), frame.input(Input::data).raw_data(),
             (has_value ? frame.input(Input::constant_value) : fallback).raw_data(), frame.threads());
    };
  }

  /// Handles only the constant mode, on all axes and without cropping.
  bool run_small(SmallOperands in, SmallResult& out) const {
    if (pads || in.size() != 4 || !in[1].has_integer_dtype() || in[2].dtype != in[0].dtype || in[2].size != 1 ||
        in[3].data != nullptr)
      return false;
    const Shape& input_shape = in[0].shape;
    const auto rank = std::ssize(input_shape);
    if (mode != PadMode::constant || in[1].size != 2 * rank || in[0].bytes() > SmallResult::capacity) return false;
    out.shape = input_shape;
    // The input is copied in contiguous rows that start at its last padded axis.
    Index last_padded_axis = 0;
    for (Index i = 0; i < 2 * rank; ++i) {
      const Index width = check_size(in[1].integer(i));
      const Index axis = i < rank ? i : i - rank;
      if (width < 0) return false;
      if (width > 0) last_padded_axis = std::max(last_padded_axis, axis);
      out.shape[axis] += width;
    }
    if (!out.try_reserve(in[0].dtype)) return false;
    const Index element_bytes = get_element_bytes(in[0].dtype);
    if (element_bytes > 8) return false;
    const std::uint64_t word = kernels::detail::broadcast_element(in[2].data, element_bytes);
    for (Index i = 0; i < out.bytes; i += 8) std::memcpy(out.data + i, &word, 8);
    const Strides strides = make_contiguous_strides(out.shape);
    Index origin_offset = 0;
    for (Index axis = 0; axis < rank; ++axis) origin_offset += in[1].integer(axis) * strides[axis];
    const Index bytes = input_shape[last_padded_axis] * strides[last_padded_axis] * element_bytes;
    const kernels::Plane plane{last_padded_axis > 0 ? input_shape[last_padded_axis - 1] : 1,
                               bytes,
                               last_padded_axis > 0 ? strides[last_padded_axis - 1] * element_bytes : 0,
                               1,
                               bytes,
                               1};
    const auto outer_rank = static_cast<std::size_t>(std::max<Index>(last_padded_axis - 1, 0));
    for (Index i = 0; i < multiply_dims(input_shape, 0, outer_rank); ++i) {
      kernels::copy_rows(
          out.data + (origin_offset + get_element_offset(i, input_shape, strides, outer_rank)) * element_bytes,
          in[0].data + i * plane.row_count * bytes, plane);
    }
    return true;
  }

 private:
  Tensor make_value_tensor(DType dtype) const {
    return value == 0 ? Tensor(dtype, {}, kernels::get_zero_element(dtype)) : convert_value(dtype);
  }

  [[gnu::cold, gnu::noinline]] Tensor convert_value(DType dtype) const {
    Tensor element(dtype, {});
    dispatch<types::floats>(dtype, [&]<class T>() { *element.data<T>() = static_cast<T>(value); });
    return element;
  }
};

namespace detail {

/// Returns `list` as an optional operand, which is omitted if `list` is empty.
inline Value operand_if_any(const Dims& list) { return list.empty() ? Value() : as_operand(list); }

}  // namespace detail

/// Pads `data`. `pads` holds the element count before each axis, then the count after each. Negative counts crop.
template <TensorOf<Pad::signature.types> Data>
Array<element_t<Data>> pad(const Data& data, const Ints& pads, const PadOptions<element_t<Data>>& options = {},
                           const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Pad{options.mode}, threads, data, pads, options.value,
                                   detail::operand_if_any(options.axes));
}

template <TensorOf<Pad::signature.types> Data, WritableTensor<element_t<Data>> Out>
void pad_into(Out&& out, const Data& data, const Ints& pads, const PadOptions<element_t<Data>>& options = {},
              const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Pad{options.mode}, threads, data, pads, options.value,
                                 detail::operand_if_any(options.axes));
}

}  // namespace onnxhl::ops
