#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "onnxhl/graph/transforms/normalizer.hpp"
#include "onnxhl/operator/dynamic_outputs.hpp"
#include "onnxhl/runtime/execution/executor.hpp"

namespace onnxhl::control {

/// A compiled subgraph attribute. Its counts exclude the outer-scope values that it captures.
struct SubgraphAttribute {
  const char* name = "";
  std::shared_ptr<const Program> program = {};
  std::size_t input_count = 0;
  std::size_t output_count = 0;
  /// The index of the first captured value among the inputs of the node.
  std::size_t node_input_count = 0;

  [[gnu::cold]] static SubgraphAttribute read(NodeReader& node, const char* attribute) {
    const std::shared_ptr<const Program> compiled = node.subgraph(attribute);
    const auto capture_count = static_cast<std::size_t>(node.integer(detail::capture_count_attribute, 0));
    return {attribute, compiled, compiled->inputs.size() - capture_count, compiled->outputs.size(), node.input_count()};
  }

  [[gnu::cold]] void require_counts(std::size_t expected_input_count, std::size_t expected_output_count) const {
    require(input_count == expected_input_count && output_count == expected_output_count,
            "subgraph '{}' has {} inputs and {} outputs, but the node needs {} and {}", name, input_count, output_count,
            expected_input_count, expected_output_count);
  }
};

/// Runs a subgraph for one kernel.
class SubgraphRunner {
 public:
  static constexpr Index no_iteration = -1;

  [[gnu::noinline]] SubgraphRunner(const SubgraphAttribute& attribute, const Planner& planner)
      : attribute_(attribute),
        executor_(std::make_unique<Executor>(attribute.program, planner.context().workspace->get_nested(),
                                             Executor::Role::subgraph)),
        inputs_(attribute.program->inputs.size(), &unset_input),
        outputs_(attribute.output_count) {}

  const SubgraphAttribute& attribute() const { return attribute_; }

  /// Binds input `i` to `value`, whose address must stay valid until the next run ends.
  void set_input(std::size_t i, const Value& value) { inputs_[i] = &value; }

  [[gnu::noinline]] void run(const Frame& frame, Index iteration = no_iteration) {
    try {
      check_16_bit_float_inputs();
      executor_->run(bind_captured_inputs(frame), outputs_, {.stop = frame.context().stop});
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::cancelled) throw;
      if (iteration == no_iteration) fail(error.kind(), "in subgraph '{}': {}", attribute_.name, error);
      fail(error.kind(), "in iteration {} of subgraph '{}': {}", iteration, attribute_.name, error);
    }
  }

  /// Moves output `k` out of the last run. Its buffer is reused after the caller releases it.
  [[gnu::noinline]] Value take_output(std::size_t k) { return std::exchange(outputs_[k].value, Value()); }

  /// Returns the dtype and shape of output `k` for a loop with no iterations. They are planned for the current inputs
  /// if possible. Otherwise they are the declared ones, with unknown extents set to 0.
  [[gnu::cold]] Tensor infer_output_layout(const Frame& frame, std::size_t k) {
    try {
      const Value planned = executor_->infer_output_layout(bind_captured_inputs(frame), k, frame.context().stop);
      if (planned.is_tensor()) return planned.tensor();
    } catch (const Error& error) {
      // Other errors are ignored: a body that never runs need not be valid for its inputs.
      if (error.kind() == ErrorKind::cancelled) throw;
    }
    const ValueInfo& declared = attribute_.program->output_types[k];
    Shape shape;
    for (std::size_t axis = 0; declared.shape && axis < declared.shape->size(); ++axis) {
      shape.push_back((*declared.shape)[axis].size.value_or(0));
    }
    return {declared.dtype == DType::undefined ? DType::float32 : declared.dtype, shape, nullptr};
  }

 private:
  static inline const Value unset_input;

  /// Checks the inputs that are declared float16 or bfloat16, because promote_float16 relies on those declarations.
  /// Other declarations may be stale.
  void check_16_bit_float_inputs() const {
    for (std::size_t i = 0; i < attribute_.input_count; ++i) {
      const ValueInfo& declared = attribute_.program->input_types[i];
      if (declared.dtype != DType::float16 && declared.dtype != DType::bfloat16) continue;
      require(!inputs_[i]->is_tensor() || inputs_[i]->dtype() == declared.dtype, "input '{}' is {}, but is declared {}",
              declared.name, *inputs_[i], declared.dtype);
    }
  }

  std::span<const Value* const> bind_captured_inputs(const Frame& frame) {
    for (std::size_t i = attribute_.input_count; i < inputs_.size(); ++i) {
      set_input(i, frame.value(attribute_.node_input_count + i - attribute_.input_count));
    }
    return {inputs_.data(), inputs_.size()};
  }

  SubgraphAttribute attribute_;
  std::unique_ptr<Executor> executor_;
  SmallVector<const Value*, 6> inputs_;
  std::vector<Output> outputs_;
};

/// Returns the only element of `value`, a condition or a count. `description` names it in the error message.
template <Element T>
T read_scalar(const Value& value, const char* description) {
  require(value.is_tensor() && value.dtype() == dtype_of<T> && value.tensor().size() == 1,
          "the {} must be one {}, but is {}", description, dtype_of<T>, value);
  return *value.tensor().data<T>();
}

}  // namespace onnxhl::control
