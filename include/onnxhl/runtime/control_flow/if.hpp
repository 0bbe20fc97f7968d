#pragma once

#include "onnxhl/runtime/control_flow/subgraph_runner.hpp"

namespace onnxhl::control {

struct If {
  static constexpr Signature signature{.name = "If", .outputs = {1, Arity::any}};
  SubgraphAttribute then_branch;
  SubgraphAttribute else_branch;

  void read(NodeReader& node) {
    then_branch = SubgraphAttribute::read(node, "then_branch");
    else_branch = SubgraphAttribute::read(node, "else_branch");
    then_branch.require_counts(0, node.output_count());
    else_branch.require_counts(0, node.output_count());
  }

  Kernel plan(Planner& planner) const {
    declare_dynamic_outputs(planner);
    for (std::size_t k = 0; k < planner.output_count(); ++k) planner.mark_output_unaliased(k);
    return [then_runner = SubgraphRunner(then_branch, planner),
            else_runner = SubgraphRunner(else_branch, planner)](const Frame& frame) mutable {
      SubgraphRunner& branch = read_scalar<bool>(frame.value(0), "condition") ? then_runner : else_runner;
      branch.run(frame);
      for (std::size_t k = 0; k < branch.attribute().output_count; ++k) frame.set_output(k, branch.take_output(k));
    };
  }
};

}  // namespace onnxhl::control
