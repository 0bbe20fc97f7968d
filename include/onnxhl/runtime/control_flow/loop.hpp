#pragma once

#include <algorithm>
#include <limits>

#include "onnxhl/runtime/control_flow/loop_state.hpp"

namespace onnxhl::control {

/// Runs a Loop. The inputs of the node are the trip count M, the condition cond and the states. The body takes the
/// iteration number, the condition and the states, and returns the condition, the states and the scan outputs.
class LoopKernel {
 public:
  LoopKernel(const SubgraphAttribute& body, const Planner& planner)
      : loop_state_(
            body, planner,
            {.count = body.input_count - first_state_input, .first_input = first_state_input, .first_output = 1}),
        iteration_(make_scalar_input(body, iteration_num_input, DType::int64)),
        condition_(make_scalar_input(body, cond_input, DType::boolean)) {
    *condition_.tensor().data<bool>() = true;
  }

  void operator()(const Frame& frame) {
    SubgraphRunner& body = loop_state_.body();
    const auto has_input = [&](std::size_t i) { return i < body.attribute().node_input_count && frame.has_input(i); };
    const Index trip_count = has_input(m_input) ? read_scalar<Index>(frame.value(m_input), "trip count M")
                                                : std::numeric_limits<Index>::max();
    bool should_continue = !has_input(cond_input) || read_scalar<bool>(frame.value(cond_input), "condition");
    const bool ignores_condition = has_input(m_input) && !has_input(cond_input);

    body.set_input(iteration_num_input, iteration_);
    body.set_input(cond_input, condition_);
    const std::size_t state_count = loop_state_.state_count();
    for (std::size_t k = 0; k < state_count; ++k) loop_state_.state(k) = frame.value(first_state_input + k);
    loop_state_.clear_scan_outputs();
    Index& iteration = *iteration_.tensor().data<Index>();
    for (iteration = 0; should_continue && iteration < trip_count; ++iteration) {
      loop_state_.run_iteration(frame, iteration);
      const Value condition = body.take_output(0);
      should_continue = ignores_condition || read_scalar<bool>(condition, "condition that the body returns");
    }
    for (std::size_t k = 0; k < loop_state_.scan_outputs().size(); ++k) {
      frame.set_output(state_count + k, loop_state_.take_scan_output(frame, k, {iteration}));
    }
    loop_state_.write_state_outputs(frame);
  }

 private:
  /// Input 0 is M for the node and iteration_num for the body. The other positions are common to both.
  static constexpr std::size_t m_input = 0;
  static constexpr std::size_t iteration_num_input = 0;
  static constexpr std::size_t cond_input = 1;
  static constexpr std::size_t first_state_input = 2;

  /// Returns a one-element tensor for input `i` of `body`. Some exporters declare the iteration number and the
  /// condition with the shape [1], and rely on it.
  static Tensor make_scalar_input(const SubgraphAttribute& body, std::size_t i, DType dtype) {
    const auto& declared = body.program->input_types[i].shape;
    return {dtype, Shape(declared && declared->size() == 1 ? 1 : 0, 1)};
  }

  LoopState loop_state_;
  Value iteration_;
  Value condition_;
};

struct Loop {
  static constexpr Signature signature{.name = "Loop", .inputs = {0, Arity::any}, .outputs = {1, Arity::any}};
  SubgraphAttribute body;

  void read(NodeReader& node) {
    body = SubgraphAttribute::read(node, "body");
    const std::size_t state_count = std::max<std::size_t>(node.input_count(), 2) - 2;
    body.require_counts(2 + state_count, std::max({1 + state_count, 1 + node.output_count(), body.output_count}));
  }

  Kernel plan(Planner& planner) const {
    declare_dynamic_outputs(planner);
    return LoopKernel(body, planner);
  }
};

}  // namespace onnxhl::control
