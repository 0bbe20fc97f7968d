#include "commands/dry_run.hpp"

#include <utility>

#include "inputs/input_generator.hpp"
#include "inputs/model_loader.hpp"

namespace onnxhl::cli {
namespace {

/// Returns `steps` with an entry added for each node that has no execution step: views and shape arithmetic. Their
/// shapes come from a second run that requests their results as extra outputs.
std::vector<StepProfile> add_nodes_without_steps(const std::vector<StepProfile>& steps, const Graph& graph,
                                                 std::span<const Input> inputs, const Options& options) {
  ModelOptions model_options{.optimize = false};
  std::vector<std::size_t> result_row_indices;
  std::vector<StepProfile> rows;
  auto next_step = steps.begin();
  for (const Node& node : sort_topologically(graph)) {
    const std::string& name = node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
    if (next_step != steps.end() && next_step->node == name && next_step->op_type == node.op_type) {
      rows.push_back(*next_step++);
    } else if (node.op_type != "Constant") {
      for (const std::string& result : node.outputs) {
        if (result.empty()) continue;
        model_options.extra_outputs.push_back(result);
        result_row_indices.push_back(rows.size());
      }
      rows.push_back({name, node.op_type, "->"});
    }
  }
  if (result_row_indices.empty()) return rows;
  const Outputs results = Session(Model(graph, model_options), {.threads = options.threads}).run(inputs);
  for (std::size_t i = 0; i < result_row_indices.size(); ++i)
    rows[result_row_indices[i]].operands += text(" {}", results.at(model_options.extra_outputs[i]));
  return rows;
}

}  // namespace

DryRun run_on_synthetic_inputs(const Graph& graph, const Model& model, const Options& options) {
  InputGenerator generator(model, options);
  const std::span<const Input> inputs = generator.generate_inputs();
  DryRun dry_run;
  dry_run.inputs = generator.describe_inputs();
  try {
    dry_run.outputs = Session(model, {.threads = options.threads}).run(inputs, {.profile = &dry_run.steps});
  } catch (const Error& error) {
    generator.rethrow_with_input_note(error);
  }
  for (const StepProfile& step : dry_run.steps) dry_run.flops += step.flops;
  dry_run.peak_bytes = os::get_peak_memory_bytes();
  dry_run.steps = add_nodes_without_steps(dry_run.steps, graph, inputs, options);
  return dry_run;
}

}  // namespace onnxhl::cli
