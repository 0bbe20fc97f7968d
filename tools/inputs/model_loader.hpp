#pragma once

#include <utility>
#include <vector>

#include "commands.hpp"
#include "onnxhl/graph/transforms/normalizer.hpp"
#include "onnxhl/io.hpp"

namespace onnxhl::cli {

inline ModelOptions make_model_options(const Options& options) {
  return {.optimize = !options.no_optimize, .extra_outputs = options.outputs};
}

inline Model load_model(const Options& options) {
  return io::load(io::from_utf8(options.model), make_model_options(options));
}

/// Returns the nodes of `graph` in the topological order in which a Model executes them.
inline std::vector<Node> sort_topologically(Graph graph) {
  detail::Normalizer(graph.opsets, {}).normalize(graph);
  return std::move(graph.nodes);
}

}  // namespace onnxhl::cli
