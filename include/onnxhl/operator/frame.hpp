#pragma once

#include <span>
#include <utility>

#include "onnxhl/core/support/function.hpp"
#include "onnxhl/core/value.hpp"
#include "onnxhl/operator/execution/execution_context.hpp"

namespace onnxhl {

/// Temporary memory that a Planner reserved. It is uninitialised, aligned, and valid for one call of the kernel.
struct Scratch {
  Index offset = 0;
  bool per_worker = false;
};

/// A kernel's operands for one run. They have the planned layouts, and only their addresses change between runs.
class Frame {
 public:
  Frame(std::span<const Value* const> inputs, std::span<Value* const> outputs, ExecutionContext& context)
      : inputs_(inputs), outputs_(outputs), context_(&context) {}

  std::size_t input_count() const { return inputs_.size(); }
  bool has_input(std::size_t input_index) const {
    return input_index < inputs_.size() && inputs_[input_index] != nullptr;
  }
  bool has_output(std::size_t output_index) const {
    return output_index < outputs_.size() && outputs_[output_index] != nullptr;
  }

  [[gnu::noinline]] const Value& value(std::size_t input_index) const {
    require(has_input(input_index), "input {} is missing", input_index);
    return *inputs_[input_index];
  }
  [[gnu::noinline]] const Tensor& input(std::size_t input_index) const { return value(input_index).tensor(); }
  [[gnu::noinline]] const Tensor& output(std::size_t output_index) const {
    require(has_output(output_index), "output {} is missing", output_index);
    return outputs_[output_index]->tensor();
  }

  /// Returns the data of input `input_index`, or null if it is omitted. Throws if T is not its element type.
  template <Element T>
  [[gnu::noinline]] const T* in(std::size_t input_index) const {
    return has_input(input_index) ? input(input_index).data<T>() : nullptr;
  }
  /// Returns the data of output `output_index`, or null if it is unused.
  template <Element T>
  [[gnu::noinline]] T* out(std::size_t output_index = 0) const {
    return has_output(output_index) ? output(output_index).data<T>() : nullptr;
  }

  /// Allocates the dynamic output `output_index` as a row-major tensor of `dtype` and `shape`.
  [[gnu::noinline]] const Tensor& allocate_output(std::size_t output_index, DType dtype, const Shape& shape) const {
    Tensor tensor(dtype, shape, nullptr);
    check_memory(context_->limits, tensor.bytes());
    require(has_output(output_index), "output {} is missing", output_index);
    *outputs_[output_index] = std::move(tensor);
    context_->buffers.allocate(outputs_[output_index]->tensor());
    return output(output_index);
  }

  /// Allocates a row-major tensor of `dtype` and `shape` from the buffer pool. It may outlive the run.
  [[gnu::noinline]] Tensor allocate(DType dtype, const Shape& shape) const {
    Tensor tensor(dtype, shape, nullptr);
    check_memory(context_->limits, tensor.bytes());
    context_->buffers.allocate(tensor);
    return tensor;
  }
  /// Sets the dynamic output `output_index` to `value`, which may be an input or a view of one. A tensor that is
  /// inserted into a sequence outlives the run, so clone it unless it has an owner.
  [[gnu::noinline]] void set_output(std::size_t output_index, Value value) const {
    if (has_output(output_index)) *outputs_[output_index] = std::move(value);
  }

  template <class T>
  T* scratch(Scratch region, int worker = 0) const {
    std::byte* base = region.per_worker ? context_->workers.get_data(worker) : context_->scratch.data();
    return reinterpret_cast<T*>(base + region.offset);
  }
  WorkerMemory get_worker_memory(Scratch region) const {
    return {scratch<std::byte>(region), context_->workers.stride};
  }

  /// Returns a frame with `inputs` and no outputs, for another step that does not write its own outputs.
  Frame with_inputs(std::span<const Value* const> inputs) const { return {inputs, {}, *context_}; }

  const ThreadPool& threads() const { return context_->threads; }
  const ExecutionContext& context() const { return *context_; }

 private:
  std::span<const Value* const> inputs_;
  std::span<Value* const> outputs_;
  ExecutionContext* context_;
};

/// The computation of one planned operator. It is empty if there is nothing to compute, as for a view.
/// It belongs to one Session, so it may keep mutable state.
using Kernel = Function<void(const Frame&)>;

}  // namespace onnxhl
