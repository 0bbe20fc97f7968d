#pragma once

#include <span>
#include <utility>
#include <vector>

#include "onnxhl/runtime/control_flow/scan_output_buffer.hpp"
#include "onnxhl/runtime/control_flow/subgraph_runner.hpp"

namespace onnxhl::control {

/// The state of a Loop or a Scan. The first outputs of the body are inputs of its next iteration, and the others are
/// stacked.
class LoopState {
 public:
  /// The number of states, and the index of the first among the inputs and the outputs of the body.
  struct States {
    std::size_t count;
    std::size_t first_input;
    std::size_t first_output;
  };

  [[gnu::noinline]] LoopState(const SubgraphAttribute& attribute, const Planner& planner, States states)
      : body_(attribute, planner),
        first_output_(states.first_output),
        states_(states.count),
        scan_outputs_(attribute.output_count - states.first_output - states.count) {
    for (std::size_t k = 0; k < states.count; ++k) body_.set_input(states.first_input + k, states_[k]);
  }

  SubgraphRunner& body() { return body_; }
  std::size_t state_count() const { return states_.size(); }
  Value& state(std::size_t k) { return states_[k]; }
  std::span<ScanOutputBuffer> scan_outputs() { return scan_outputs_; }

  void clear_scan_outputs() {
    for (ScanOutputBuffer& buffer : scan_outputs_) buffer.clear();
  }

  [[gnu::noinline]] void run_iteration(const Frame& frame, Index iteration) {
    body_.run(frame, iteration);
    std::size_t output = first_output_;
    for (Value& state : states_) state = body_.take_output(output++);
    for (ScanOutputBuffer& buffer : scan_outputs_) buffer.push(body_.take_output(output++).tensor(), frame.context());
  }

  /// Returns scan output `k`, whose shape is `leading_shape` followed by the shape of a row. Must be called before
  /// `write_state_outputs`.
  [[gnu::noinline]] Tensor take_scan_output(const Frame& frame, std::size_t k, const Shape& leading_shape) {
    if (!scan_outputs_[k].has_layout())
      scan_outputs_[k].set_layout(body_.infer_output_layout(frame, first_output_ + states_.size() + k));
    return scan_outputs_[k].take_result(leading_shape, frame.context());
  }

  /// Moves the states to the first outputs of the node.
  [[gnu::noinline]] void write_state_outputs(const Frame& frame) {
    for (std::size_t k = 0; k < states_.size(); ++k) frame.set_output(k, std::exchange(states_[k], Value()));
  }

 private:
  SubgraphRunner body_;
  std::size_t first_output_;
  std::vector<Value> states_;
  std::vector<ScanOutputBuffer> scan_outputs_;
};

}  // namespace onnxhl::control
