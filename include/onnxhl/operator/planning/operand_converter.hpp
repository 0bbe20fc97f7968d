#pragma once

#include <utility>

#include "onnxhl/kernels/copy/copy_kernel.hpp"
#include "onnxhl/operator/planning/planned_operand.hpp"
#include "onnxhl/operator/planning/step_resources.hpp"

namespace onnxhl {

/// Specifies that operands of dtype `narrow` are converted to `wide` for an operator's kernel.
struct Widening {
  DType narrow = DType::undefined;
  DType wide = DType::undefined;
  ConversionKernel (*plan_converter)(const Tensor& destination, const Tensor& source) = nullptr;
};

namespace detail {

/// Provides a kernel with converted copies of the operands whose layout or dtype it does not support.
class OperandConverter {
 public:
  OperandConverter(Step& step, const StepResources& resources) : step_(&step), resources_(resources) {}

  void set_widening(const Widening& widening) { widening_ = widening; }
  bool is_widening() const { return widening_.plan_converter != nullptr; }
  DType get_compute_dtype(DType dtype) const {
    return is_widening() && dtype == widening_.narrow ? widening_.wide : dtype;
  }

  /// Allocates `layout`, converts the elements of `source` into it immediately, and returns it.
  [[gnu::noinline]] Tensor convert_tensor(const Tensor& source, Tensor layout) const {
    layout.allocate();
    plan_converter(layout, source)(layout.raw_data(), source.raw_data(), resources_.threads());
    return layout;
  }

  /// Replaces input `input_index` with a contiguous copy in the axis order `order`. A constant is copied only once,
  /// unless it contains strings, whose size is checked only at run time.
  [[gnu::noinline]] void convert_input(std::size_t input_index, const PlannedInput& input, const Dims& order) {
    const Tensor& original = input.value->tensor();
    Tensor converted(get_compute_dtype(original.dtype()), original.shape(),
                     make_contiguous_strides(original.shape(), order), nullptr);
    const bool is_constant = input.availability == Availability::model_constant;
    const bool is_precomputed = input.availability >= Availability::plan_constant &&
                                original.dtype() != DType::string &&
                                converted.bytes() <= resources_.limits().folded_bytes &&
                                (is_constant || resources_.try_reserve_folded_bytes(converted.bytes()));
    if (is_precomputed) {
      const auto convert = [&] { return convert_tensor(original, converted); };
      converted = is_constant ? resources_.get_converted_constant(input, converted, convert) : convert();
    }
    Step::ConvertedOperand& operand = add_converted_operand(input.value, converted);
    if (!is_precomputed) operand.convert = plan_converter(converted, original);
    step_->inputs[input_index] = &operand.converted;
  }

  /// Makes the kernel write output `output_index` in the wide dtype, which is then converted into `output`.
  [[gnu::noinline]] void convert_output(std::size_t output_index, const Value& output) {
    const Tensor& original = output.tensor();
    Step::ConvertedOperand& operand =
        add_converted_operand(&output, Tensor(widening_.wide, original.shape(), original.strides(), nullptr));
    operand.is_output = true;
    operand.convert = plan_converter(original, operand.converted.tensor());
    step_->outputs[output_index] = &operand.converted;
  }

 private:
  [[gnu::noinline]] ConversionKernel plan_converter(const Tensor& destination, const Tensor& source) const {
    if (destination.dtype() != source.dtype()) return widening_.plan_converter(destination, source);
    return kernels::CopyKernel(destination.dtype(), destination.shape(), destination.strides(), source.strides());
  }

  [[gnu::noinline]] Step::ConvertedOperand& add_converted_operand(const Value* original, Tensor converted) {
    Step::ConvertedOperand& operand = step_->converted_operands.add();
    operand.original = original;
    if (converted.dtype() == DType::string && !converted.owner()) converted.allocate();
    if (!converted.owner()) operand.memory = resources_.scratch(converted.bytes());
    operand.converted = std::move(converted);
    return operand;
  }

  Step* step_;
  StepResources resources_;
  Widening widening_;
};

}  // namespace detail
}  // namespace onnxhl
