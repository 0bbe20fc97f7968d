#pragma once

// The abstract interfaces that keep the Model and Session headers cheap to compile. runtime/model_engine.hpp and
// runtime/model_runner.hpp implement them.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnxhl/graph/graph.hpp"
#include "onnxhl/graph/input.hpp"
#include "onnxhl/graph/operator_set.hpp"
#include "onnxhl/graph/outputs.hpp"
#include "onnxhl/operator/execution/execution_context.hpp"

namespace onnxhl {

/// The measurements of one step of a run. The time of a subgraph is attributed to its node.
struct StepProfile {
  std::string node;
  std::string op_type;
  /// The dtypes and shapes of its operands.
  std::string operands;
  /// The time from the start of the run to the start of the step.
  double start_seconds = 0;
  double seconds = 0;
  double flops = 0;
  /// The total size of the step's inputs and outputs.
  double bytes = 0;
};

/// A fusion whose pattern matched, but which the optimiser did not apply.
struct DeclinedFusion {
  /// The name of the fusion, such as "LayerNormalization".
  std::string fusion;
  /// The name of the value that the fused node would have computed.
  std::string output;
  std::string reason;
};

struct RunOptions {
  Stop stop = {};
  /// If this is not null, the run replaces its contents with one entry for each step.
  std::vector<StepProfile>* profile = nullptr;
};

/// The template behind ModelOptions. It defers compiling the standard operators to files that use the default
/// `operators`.
template <class Lazy>
struct BasicModelOptions {
  /// If false, all rewrites and Winograd convolution are disabled, which gives the reference for the optimised run.
  bool optimize = true;
  /// If false, Winograd convolution is disabled. It is faster, but makes 3x3 weights four times as large.
  bool winograd = true;
  /// Names of intermediate values to return after the graph's own outputs.
  std::vector<std::string> extra_outputs = {};
  Limits limits = {};
  OperatorSet operators = standard_operators<Lazy>();
};

using ModelOptions = BasicModelOptions<void>;

namespace detail {

class Interface {
 public:
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  Interface(Interface&&) = delete;
  Interface& operator=(Interface&&) = delete;
  virtual ~Interface() = default;
};

class Runner : public Interface {
 public:
  virtual void run(std::span<const Input> inputs, Outputs& outputs, const RunOptions& options) = 0;
};

class Engine : public Interface {
 public:
  virtual const std::vector<ValueInfo>& inputs() const = 0;
  virtual const std::vector<ValueInfo>& outputs() const = 0;
  virtual const std::vector<DeclinedFusion>& declined_fusions() const = 0;
  virtual std::unique_ptr<Runner> make_runner(const ThreadPool& threads) const = 0;
};

template <class Lazy = void>
std::shared_ptr<const Engine> make_engine(Graph graph, ModelOptions options);

}  // namespace detail
}  // namespace onnxhl
