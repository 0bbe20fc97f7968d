#pragma once

#include <string>
#include <vector>

#include "commands.hpp"
#include "onnxhl/graph/model.hpp"

namespace onnxhl::cli {

/// The results of one run on synthetic inputs.
struct DryRun {
  std::vector<std::string> inputs;
  /// One entry per node, except Constant nodes. For a node without an execution step, `operands` lists only its
  /// outputs.
  std::vector<StepProfile> steps;
  Outputs outputs;
  double flops = 0;
  Index peak_bytes = 0;
};

/// Runs `model` once on synthetic inputs. `model` must be compiled from `graph` without optimisation.
DryRun run_on_synthetic_inputs(const Graph& graph, const Model& model, const Options& options);

}  // namespace onnxhl::cli
