#pragma once

// Converts the keys, values and mask of an Attention node to the layout and dtype that its kernel reads.

#include "onnxhl/kernels/attention/attention.hpp"
#include "onnxhl/kernels/cast/convert.hpp"
#include "onnxhl/kernels/elementwise/elementwise_kernel.hpp"
#include "onnxhl/ops/detail/attention/attention_heads.hpp"
#include "onnxhl/ops/detail/matmul/batched_matmul.hpp"

namespace onnxhl::ops::detail {

/// Returns the loop that converts `source_dtype` to the compute dtype of the attention kernel.
using ConversionSelector = kernels::ElementwiseLoop (*)(DType source_dtype);

/// Returns the loop that converts `source_dtype` to T. A boolean mask becomes an additive bias for the scores.
template <class T>
kernels::ElementwiseLoop select_score_conversion(DType source_dtype) {
  if (source_dtype != DType::boolean) {
    return dispatch<types::numbers>(
        source_dtype, []<class Source>() -> kernels::ElementwiseLoop { return kernels::convert<T, Source>; });
  }
  return [](void* output, const void* const* inputs, Index count, const void* /*parameters*/) {
    const T terms[] = {get_min_value<T>(), 0};
    const auto* is_attended = static_cast<const std::uint8_t*>(inputs[0]);
    for (Index i = 0; i < count; ++i) static_cast<T*>(output)[i] = terms[is_attended[i] != 0 ? 1 : 0];
  };
}

/// Presents an input of Attention as [batch, head, position, element], with contiguous rows, in the dtype of Q.
class AttentionOperand {
 public:
  AttentionOperand() = default;
  AttentionOperand(std::size_t input_index, Tensor layout)
      : layout_(std::move(layout)),
        get_data_([input_index](const Frame& frame) { return frame.input(input_index).raw_data(); }) {}

  const Tensor& layout() const { return layout_; }
  /// Runs the planned copies and conversions, and returns the data. Returns null for an omitted input.
  const void* operator()(const Frame& frame) const { return get_data_ ? get_data_(frame) : nullptr; }

  /// Prepends input `past_index`, if it is given, along the position axis. Writes the concatenation to output
  /// `present_index` if the node has that output. `past_name` identifies the past input in error messages.
  [[gnu::noinline]] void prepend_past(Planner& planner, std::size_t input_index, std::size_t past_index,
                                      const char* past_name, std::size_t present_index) {
    if (!planner.has_input(past_index) && !planner.has_output(present_index)) return;
    planner.require_same_dtype(past_index, input_index);
    Shape shape = layout_.shape();
    shape[2] = planner.has_input(past_index) && planner.rank(past_index) == 4 ? planner.shape(past_index)[2] : 0;
    planner.require_shape(past_index, past_name, shape);
    const Tensor past_layout =
        planner.has_input(past_index) ? planner.strided(past_index) : Tensor(layout_.dtype(), shape, nullptr);
    shape[2] += layout_.shape()[2];
    const Tensor concatenated(layout_.dtype(), shape, nullptr);
    if (planner.stored_dtype(input_index) == planner.stored_dtype(0)) {
      planner.output(present_index, shape);
    } else {
      planner.output(present_index, concatenated.dtype(), shape);
    }
    get_data_ = [get_data = std::move(get_data_), past_index, present_index,
                 scratch = planner.scratch(planner.has_output(present_index) ? 0 : concatenated.bytes()),
                 copy_past = kernels::CopyKernel(concatenated.dtype(), past_layout.shape(), concatenated.strides(),
                                                 past_layout.strides()),
                 copy_current = kernels::CopyKernel(concatenated.dtype(), layout_.shape(), concatenated.strides(),
                                                    layout_.strides()),
                 past_bytes = concatenated.size() > 0
                                  ? past_layout.shape()[2] * shape[3] * get_element_bytes(concatenated.dtype())
                                  : 0](const Frame& frame) {
      std::byte* destination =
          frame.has_output(present_index) ? frame.output(present_index).raw_data() : frame.scratch<std::byte>(scratch);
      if (frame.has_input(past_index)) copy_past(destination, frame.input(past_index).raw_data(), frame.threads());
      copy_current(destination + past_bytes, get_data(frame), frame.threads());
      return destination;
    };
    layout_ = concatenated;
  }

  /// Broadcasts the operand to `shape`, and converts it to the dtype of input 0.
  [[gnu::noinline]] void convert_to_compute_dtype(Planner& planner, const Shape& shape,
                                                  ConversionSelector select_conversion) {
    if (layout_.dtype() == planner.dtype(0) && layout_.shape() == shape) return;
    const Tensor converted(planner.dtype(0), shape, nullptr);
    const Tensor* inputs[] = {&layout_};
    get_data_ = [get_data = std::move(get_data_), scratch = planner.scratch(converted.bytes()),
                 kernel = kernels::ElementwiseKernel(converted, inputs, select_conversion(layout_.dtype()), 4)](
                    const Frame& frame) {
      const void* source = get_data(frame);
      kernel(frame.scratch<std::byte>(scratch), &source, nullptr, frame.threads());
      return frame.scratch<std::byte>(scratch);
    };
    layout_ = converted;
  }

 private:
  Tensor layout_;
  Function<const void*(const Frame&)> get_data_;
};

}  // namespace onnxhl::ops::detail
