#pragma once

#include <span>
#include <string_view>

#include "onnxhl/core/support/owned_list.hpp"
#include "onnxhl/operator/planner.hpp"

namespace onnxhl::detail {

/// The destination of one result of a typed function.
struct Destination {
  /// The caller's tensor, if the caller provides one.
  Tensor tensor;
  /// If set, this resizes `container` to the shape of `result` and returns its data.
  void* (*allocate)(void* container, const Tensor& result) = nullptr;
  void* container = nullptr;
};

/// Plans and runs one operator outside any graph.
class EagerCall {
 public:
  [[gnu::noinline]] EagerCall(std::span<const Value> inputs, std::span<Destination> destinations,
                              const ThreadPool& threads)
      : inputs_(inputs), destinations_(destinations), context_{.threads = threads} {}

  [[gnu::noinline]] void operator()(std::string_view name, FunctionRef<void(Planner&)> plan) {
    try {
      while (results_.size() < destinations_.size()) results_.add();
      plan_step(plan);
      for (std::size_t k = 0; k < results_.size(); ++k) allocate_output(k);
      step_.run(context_);
      if (overwrites_inputs_ && results_.size() > 1) detach_views();
      for (std::size_t k = 0; k < results_.size(); ++k) write_output(k);
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", name, error);
    }
  }

 private:
  void plan_step(FunctionRef<void(Planner&)> plan) {
    SmallVector<PlannedInput, 8> inputs;
    for (const Value& input : inputs_) inputs.push_back({input.is_none() ? nullptr : &input, Availability::run_time});
    SmallVector<PlannedOutput, 4> outputs;
    for (std::size_t k = 0; k < results_.size(); ++k) {
      const Destination& destination = destinations_[k];
      const bool can_write_directly =
          destination.allocate == nullptr && !overlaps_input(destination.tensor, OutputPlan::no_source);
      overwrites_inputs_ = overwrites_inputs_ || (destination.allocate == nullptr && !can_write_directly);
      outputs.push_back({.value = &results_[k],
                         .preferred_layout = can_write_directly ? &destination.tensor : nullptr,
                         .prefers_contiguous = !can_write_directly});
    }
    Planner planner(step_, {inputs.data(), inputs.size()}, {outputs.data(), outputs.size()}, context_);
    plan(planner);
  }

  [[gnu::noinline]] bool overlaps_input(const Tensor& tensor, std::size_t in_place_index) const {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i].is_tensor()) continue;
      const Tensor& input = inputs_[i].tensor();
      if (input.overlaps(tensor) &&
          !(i == in_place_index && input.raw_data() == tensor.raw_data() && input.has_same_layout(tensor))) {
        return true;
      }
    }
    return false;
  }

  [[gnu::noinline]] const Tensor& resolve_destination(std::size_t output_index) {
    Destination& destination = destinations_[output_index];
    const Tensor& result = results_[output_index].tensor();
    if (const auto allocate = std::exchange(destination.allocate, nullptr)) {
      destination.tensor = Tensor(result.dtype(), result.shape(), allocate(destination.container, result));
    }
    require(destination.tensor.dtype() == result.dtype() && destination.tensor.shape() == result.shape(),
            "the result is {}, but its destination is {}", result, destination.tensor);
    return destination.tensor;
  }

  void allocate_output(std::size_t output_index) {
    const OutputPlan& plan = step_.output_plans[output_index];
    if (plan.kind == OutputPlan::Kind::dynamic) return;
    const Tensor& target = resolve_destination(output_index);
    Tensor& result = results_[output_index].tensor();
    if (plan.kind == OutputPlan::Kind::view) result.set_data(inputs_[plan.source].tensor().raw_data() + plan.offset);
    if (plan.kind != OutputPlan::Kind::allocated) return;
    if (result.has_same_layout(target) && !overlaps_input(target, plan.source)) {
      result.set_data(target.raw_data());
    } else {
      result.allocate();
    }
  }

  /// Copies the results that alias an input, because writing an earlier result could overwrite that input.
  [[gnu::cold]] void detach_views() {
    for (Value* result : results_) {
      if (overlaps_input(result->tensor(), OutputPlan::no_source))
        *result = kernels::clone(result->tensor(), context_.threads);
    }
  }

  void write_output(std::size_t output_index) {
    const Tensor& target = resolve_destination(output_index);
    const Tensor& result = results_[output_index].tensor();
    if (result.raw_data() == target.raw_data() && result.has_same_layout(target)) return;
    const ThreadPool& threads = context_.threads;
    kernels::copy(target, result.overlaps(target) ? kernels::clone(result, threads) : result, threads);
  }

  std::span<const Value> inputs_;
  std::span<Destination> destinations_;
  ExecutionContext context_;
  Step step_;
  OwnedList<Value> results_;
  bool overwrites_inputs_ = false;
};

}  // namespace onnxhl::detail
