#pragma once

#include <span>
#include <utility>

#include "onnxhl/operator/planning/operand_converter.hpp"

namespace onnxhl {

/// The interface through which an operator plans one call: it reads the input layouts and declares the outputs.
/// The kernel receives row-major inputs, copied if necessary, unless the operator requests their strides.
class Planner : public StepResources {
 public:
  using StridesPredicate = FunctionRef<bool(const Strides&)>;

  [[gnu::noinline]] Planner(Step& step, std::span<const PlannedInput> inputs, std::span<const PlannedOutput> outputs,
                            const ExecutionContext& context, const detail::ConstantCaches& caches = {})
      : StepResources(step, context, caches),
        step_(&step),
        inputs_(inputs),
        outputs_(outputs),
        is_layout_fixed_(inputs.size()),
        converter_(step, *this) {
    for (const PlannedInput& input : inputs) step.inputs.push_back(input.value);
    for (const PlannedOutput& output : outputs) step.outputs.push_back(output.value);
    step.output_plans.resize(outputs.size());
  }

  // Inputs

  std::size_t input_count() const { return inputs_.size(); }
  bool has_input(std::size_t input_index) const {
    return input_index < inputs_.size() && inputs_[input_index].value != nullptr;
  }
  [[gnu::noinline]] const Shape& shape(std::size_t input_index) const {
    return get_input(input_index).tensor().shape();
  }
  std::size_t rank(std::size_t input_index) const { return shape(input_index).size(); }
  Index size(std::size_t input_index) const { return multiply_dims(shape(input_index)); }
  [[gnu::noinline]] DType dtype(std::size_t input_index) const {
    return converter_.get_compute_dtype(get_input(input_index).dtype());
  }
  /// Returns the dtype of input `input_index` before widening. The kernel may receive a wider dtype.
  DType stored_dtype(std::size_t input_index) const { return get_input(input_index).dtype(); }
  bool is_tensor(std::size_t input_index) const { return get_input(input_index).is_tensor(); }
  bool is_row_major(std::size_t input_index) const { return get_input(input_index).tensor().is_contiguous(); }
  /// Returns true if input `input_index` is a model constant, so that data derived from it may be `cached`.
  bool is_constant(std::size_t input_index) const {
    return has_input(input_index) && inputs_[input_index].availability == Availability::model_constant;
  }

  /// Returns the key for `get_packed` of the `contents` of the constant inputs `input_indices`, which may be omitted
  /// ones. The caller adds the parameters of `format`.
  [[gnu::noinline]] PackingKey make_packing_key(std::string_view format, const Dims& input_indices) const {
    PackingKey key(format);
    for (const Index input_index : input_indices) {
      const auto i = static_cast<std::size_t>(input_index);
      require(!has_input(i) || is_constant(i), "input {} must be a constant to be packed", i);
      has_input(i) ? key.add_constant(inputs_[i], dtype(i)) : key.add({});
    }
    return key;
  }

  [[gnu::noinline]] void require_single_element(std::size_t input_index) const {
    require(size(input_index) == 1, "input {} must hold one value, but has the shape {}", input_index,
            shape(input_index));
  }

  /// Throws unless the dtype of input `input_index` is in `permitted`. This check and the next two accept an omitted
  /// input.
  [[gnu::noinline]] void require_dtype(std::size_t input_index, DTypeSet permitted) const {
    if (!has_input(input_index)) return;
    require(permitted.contains(get_input(input_index).dtype()), "input {} is {}, but must be {}", input_index,
            get_input(input_index).dtype(), permitted);
  }
  void require_same_dtype(std::size_t input_index, std::size_t reference_index) const {
    require_dtype(input_index, get_input(reference_index).dtype());
  }
  [[gnu::noinline]] void require_shape(std::size_t input_index, const char* name, const Shape& expected) const {
    if (!has_input(input_index)) return;
    require(shape(input_index) == expected, "{} has the shape {}, but must have {}", name, shape(input_index),
            expected);
  }

  /// Returns the layout of input `input_index`. The kernel must then support arbitrary strides for it.
  [[gnu::noinline]] const Tensor& strided(std::size_t input_index) {
    return require_input_layout(input_index,
                                get_memory_order(shape(input_index), get_input(input_index).tensor().strides()),
                                accept_any_strides);
  }

  /// Returns the layout of input `input_index` in its own memory order. The input is copied if it has padding,
  /// broadcast axes or negative strides.
  [[gnu::noinline]] const Tensor& require_packed_input(std::size_t input_index) {
    const Dims order = get_memory_order(shape(input_index), get_input(input_index).tensor().strides());
    const Strides packed = make_contiguous_strides(shape(input_index), order);
    return require_input_layout(input_index, order, [&](const Strides& strides) {
      return has_same_strides(shape(input_index), strides, packed);
    });
  }

  /// Returns the layout of input `input_index`. Unless `accepts` returns true for its strides, the input is copied to a
  /// contiguous layout in the axis order `order`.
  [[gnu::noinline]] const Tensor& require_input_layout(std::size_t input_index, const Dims& order,
                                                       StridesPredicate accepts) {
    const Tensor& tensor = get_input(input_index).tensor();
    if (!std::exchange(is_layout_fixed_[input_index], true) &&
        (tensor.dtype() != dtype(input_index) || !accepts(tensor.strides()))) {
      converter_.convert_input(input_index, inputs_[input_index], order);
    }
    return step_->inputs[input_index]->tensor();
  }

  /// Returns the row-major elements of input `input_index`, for inputs that determine the plan: shapes, axes and
  /// weights to pack. Read other data in the kernel, because the node is replanned whenever these contents change.
  Tensor contents(std::size_t input_index) { return read_contents(input_index, dtype(input_index)); }

  /// Declares that the kernel never reads the elements of input `input_index`, so that they are not converted.
  void skip(std::size_t input_index) {
    if (has_input(input_index)) is_layout_fixed_[input_index] = true;
  }

  /// Returns the contents of the int32 or int64 input `input_index`, or an empty list if it is omitted.
  [[gnu::noinline]] Dims integers(std::size_t input_index) {
    if (!has_input(input_index)) return {};
    require_dtype(input_index, types::indices);
    const Tensor tensor = read_contents(input_index, stored_dtype(input_index));
    skip(input_index);
    if (tensor.dtype() == DType::int64) return {tensor.data<Index>(), tensor.data<Index>() + tensor.size()};
    return {tensor.data<std::int32_t>(), tensor.data<std::int32_t>() + tensor.size()};
  }

  /// Returns the value of the integer input `input_index`, which must have one element.
  [[gnu::noinline]] Index integer(std::size_t input_index) {
    require_single_element(input_index);
    return integers(input_index)[0];
  }

  /// Returns the contents of the floating-point input `input_index`, or an empty list if it is omitted.
  template <DTypeSet Types = types::floats>
  [[gnu::noinline]] SmallVector<double, 8> reals(std::size_t input_index) {
    if (!has_input(input_index)) return {};
    const Tensor tensor = contents(input_index);
    skip(input_index);
    return dispatch<Types>(tensor.dtype(), [&]<class T>() {
      return SmallVector<double, 8>(tensor.data<T>(), tensor.data<T>() + tensor.size());
    });
  }

  // Outputs. Declaring an unused output has no effect.

  std::size_t output_count() const { return outputs_.size(); }
  bool has_output(std::size_t output_index) const {
    return output_index < outputs_.size() && outputs_[output_index].value != nullptr;
  }

  /// Declares output `output_index` as row-major, with `shape` and the operator's element type.
  [[gnu::noinline]] void output(std::size_t output_index, const Shape& shape) {
    count_elements(shape);
    declare_allocated_output(output_index, operator_dtype_, true, shape, make_contiguous_strides(shape));
  }
  /// Declares output `output_index` as row-major, with `shape` and exactly `dtype`.
  [[gnu::noinline]] void output(std::size_t output_index, DType dtype, const Shape& shape) {
    count_elements(shape);
    declare_allocated_output(output_index, dtype, false, shape, make_contiguous_strides(shape));
  }

  /// Declares output `output_index`, which must be used, and returns its layout. It has the strides that its consumers
  /// prefer if `accepts` returns true for them, and is otherwise contiguous in the axis order `order`. A `dtype` of
  /// DType::undefined selects the operator's element type.
  [[gnu::noinline]] const Tensor& strided_output(std::size_t output_index, DType dtype, const Shape& shape,
                                                 const Dims& order, StridesPredicate accepts = accept_any_strides) {
    require(has_output(output_index), "output {} is missing", output_index);
    count_elements(shape);
    const bool has_operator_dtype = dtype == DType::undefined;
    Strides strides = make_contiguous_strides(shape, order);
    const PlannedOutput& planned = outputs_[output_index];
    if (!(has_operator_dtype && converter_.is_widening()) &&
        (planned.prefers_contiguous ||
         (planned.preferred_layout != nullptr && planned.preferred_layout->shape() == shape))) {
      const Strides preferred_strides =
          planned.prefers_contiguous ? make_contiguous_strides(shape) : planned.preferred_layout->strides();
      if (accepts(preferred_strides)) strides = preferred_strides;
    }
    declare_allocated_output(output_index, has_operator_dtype ? operator_dtype_ : dtype, has_operator_dtype, shape,
                             strides);
    step_->output_plans[output_index].accepts_any_strides = true;
    return step_->outputs[output_index]->tensor();
  }

  /// Declares output `output_index` as a view of input `input_index`, with `shape` and `strides`, starting at element
  /// `offset`. `strides` and `offset` refer to the layout that `strided` returned.
  [[gnu::noinline]] void view_output(std::size_t output_index, std::size_t input_index, const Shape& shape,
                                     const Strides& strides, Index offset = 0) {
    skip(input_index);
    if (!has_output(output_index)) return;
    *outputs_[output_index].value = check_limits(Tensor(get_input(input_index).dtype(), shape, strides, nullptr));
    const Index offset_bytes =
        multiply_dims(shape) == 0 ? 0 : offset * get_element_bytes(get_input(input_index).dtype());
    step_->output_plans[output_index] = {.kind = OutputPlan::Kind::view, .source = input_index, .offset = offset_bytes};
  }

  /// Sets output `output_index` to `tensor`, which must depend only on the input layouts.
  [[gnu::noinline]] void set_precomputed_output(std::size_t output_index, Tensor tensor) {
    if (!has_output(output_index)) return;
    *outputs_[output_index].value = std::move(tensor);
    step_->output_plans[output_index].kind = OutputPlan::Kind::precomputed;
  }

  /// Declares that the kernel creates output `output_index`, because its shape depends on data or it is not a tensor.
  void dynamic_output(std::size_t output_index) {
    if (has_output(output_index)) step_->output_plans[output_index].kind = OutputPlan::Kind::dynamic;
  }

  /// Declares that the dynamic output `output_index` never aliases an input or a constant, so the graph need not copy
  /// it.
  void mark_output_unaliased(std::size_t output_index) {
    if (has_output(output_index)) step_->output_plans[output_index].is_unaliased = true;
  }

  /// Declares that the already declared output `output_index` may use the same memory as input `input_index`.
  void allow_in_place(std::size_t output_index, std::size_t input_index) {
    if (has_output(output_index) && has_input(input_index)) step_->output_plans[output_index].source = input_index;
  }

  /// Declares that the kernel skips input `input_index` if it is already stored at element `offset` of output 0.
  void allow_input_alias(std::size_t input_index, Index offset) {
    step_->input_aliases.push_back({input_index, offset * get_element_bytes(dtype(input_index))});
  }

  /// Allows the step to run in a row pipeline with adjacent steps. The returned Kernel must own `row_kernel`.
  void allow_streaming(RowKernel& row_kernel) { step_->row_kernel = &row_kernel; }

  // The following members are for the caller of an operator's `plan`.

  /// Checks that the dtype of input `input_index` is in `permitted`, makes it the operator's element type, and returns
  /// it.
  [[gnu::noinline]] DType select_dtype(std::size_t input_index, DTypeSet permitted) {
    operator_dtype_ = get_input(input_index).dtype();
    require_dtype(input_index, permitted);
    return operator_dtype_;
  }
  void set_widening(const Widening& widening) { converter_.set_widening(widening); }

  [[gnu::noinline]] void finish(Kernel kernel) {
    bool has_work = false;
    for (std::size_t k = 0; k < outputs_.size(); ++k) {
      if (!has_output(k)) continue;
      const OutputPlan::Kind kind = step_->output_plans[k].kind;
      require(kind != OutputPlan::Kind::unset,
              "the node uses output {}, but the operator has no output {} for these inputs and attributes", k, k);
      has_work = has_work || kind == OutputPlan::Kind::dynamic ||
                 (kind == OutputPlan::Kind::allocated && outputs_[k].value->tensor().size() > 0);
    }
    // A kernel is never called if all its outputs are empty.
    if (!has_work || !kernel) return;
    step_->kernel = std::move(kernel);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (!has_input(i) || is_layout_fixed_[i] || !get_input(i).is_tensor()) continue;
      if (!get_input(i).tensor().is_contiguous() || get_input(i).dtype() != dtype(i))
        converter_.convert_input(i, inputs_[i], make_all_axes(rank(i)));
    }
  }

 private:
  static constexpr auto accept_any_strides = [](const Strides&) { return true; };

  [[gnu::noinline]] const Value& get_input(std::size_t input_index) const {
    require(has_input(input_index), "input {} is required", input_index);
    return *inputs_[input_index].value;
  }
  [[gnu::noinline]] Tensor read_contents(std::size_t input_index, DType target_dtype) {
    const Tensor& tensor = get_input(input_index).tensor();
    if (inputs_[input_index].availability == Availability::layout_only && tensor.size() > 0)
      throw ContentsUnavailable{};
    if (inputs_[input_index].availability == Availability::run_time)
      step_->value_dependencies.push_back(static_cast<Index>(input_index));
    if (tensor.is_contiguous() && tensor.dtype() == target_dtype) return tensor;
    return converter_.convert_tensor(tensor, Tensor(target_dtype, tensor.shape(), nullptr));
  }

  [[gnu::noinline]] Tensor check_limits(Tensor layout) const {
    if (layout.rank() > limits().rank)
      fail(ErrorKind::limit, "rank {} exceeds Limits::rank, {}", layout.rank(), limits().rank);
    if (layout.bytes() > limits().memory) {
      fail(ErrorKind::limit, "{} needs {} bytes, and Limits::memory is {}", layout, layout.bytes(), limits().memory);
    }
    return layout;
  }

  [[gnu::noinline]] void declare_allocated_output(std::size_t output_index, DType dtype, bool has_operator_dtype,
                                                  const Shape& shape, const Strides& strides) {
    if (!has_output(output_index)) return;
    require(dtype != DType::undefined, "output {} has no element type", output_index);
    Value& original = *outputs_[output_index].value;
    original = check_limits(Tensor(dtype, shape, strides, nullptr));
    step_->output_plans[output_index].kind = OutputPlan::Kind::allocated;
    if (has_operator_dtype && converter_.is_widening()) converter_.convert_output(output_index, original);
  }

  Step* step_;
  std::span<const PlannedInput> inputs_;
  std::span<const PlannedOutput> outputs_;
  SmallVector<bool, 16> is_layout_fixed_;
  DType operator_dtype_ = DType::undefined;
  detail::OperandConverter converter_;
};

}  // namespace onnxhl
