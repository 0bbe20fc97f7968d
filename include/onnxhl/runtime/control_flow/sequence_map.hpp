#pragma once

#include <utility>
#include <vector>

#include "onnxhl/ops/sequence.hpp"
#include "onnxhl/runtime/control_flow/subgraph_runner.hpp"

namespace onnxhl::control {

struct SequenceMap {
  static constexpr Signature signature{
      .name = "SequenceMap", .inputs = {1, Arity::any}, .outputs = {1, Arity::any}, .since = 17};
  SubgraphAttribute body;

  void read(NodeReader& node) {
    body = SubgraphAttribute::read(node, "body");
    body.require_counts(node.input_count(), node.output_count());
  }

  Kernel plan(Planner& planner) const {
    declare_dynamic_outputs(planner);
    return [runner = SubgraphRunner(body, planner)](const Frame& frame) mutable { map_sequences(runner, frame); };
  }

 private:
  static void map_sequences(SubgraphRunner& runner, const Frame& frame) {
    const std::size_t length = frame.value(0).sequence().tensors.size();
    std::vector<Value> elements(runner.attribute().input_count);
    for (std::size_t i = 0; i < elements.size(); ++i) {
      const Value& input = frame.value(i);
      require(!input.is_sequence() || input.sequence().tensors.size() == length,
              "input {} is a {}, but input 0 has {} elements", i, input, length);
      runner.set_input(i, input.is_sequence() ? elements[i] : input);
    }
    std::vector<Sequence> results(runner.attribute().output_count);
    Index bytes = 0;
    for (std::size_t index = 0; index < length; ++index) {
      for (std::size_t i = 0; i < elements.size(); ++i) {
        if (frame.value(i).is_sequence()) elements[i] = frame.value(i).sequence().tensors[index];
      }
      runner.run(frame, static_cast<Index>(index));
      for (std::size_t k = 0; k < results.size(); ++k) {
        const Tensor result = runner.take_output(k).tensor();
        check_memory(frame.context().limits, bytes += ops::estimate_element_bytes(result));
        results[k] = ops::sequence_insert(std::move(results[k]), result);
      }
    }
    for (std::size_t k = 0; k < results.size(); ++k) {
      if (length == 0) results[k].dtype = runner.attribute().program->output_types[k].dtype;
      frame.set_output(k, std::move(results[k]));
    }
  }
};

}  // namespace onnxhl::control
