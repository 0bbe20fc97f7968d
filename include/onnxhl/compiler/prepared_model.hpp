#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "onnxhl/compiler/compiler.hpp"
#include "onnxhl/core/threading/process_local.hpp"
#include "onnxhl/graph/transforms/function_inliner.hpp"

namespace onnxhl::detail {

/// The compiled programs of a Model. Inputs that have initializers count as constants, so that exports that list their
/// weights as inputs run at full speed. A second program, made at the first run that feeds one, treats them as inputs.
class PreparedModel {
 public:
  [[gnu::cold]] PreparedModel(Graph graph, ModelOptions options)
      : options_(std::move(options)), constant_store_(std::make_shared<ConstantStore>(options_.limits)) {
    NameMap<bool> output_names;
    for (const ValueInfo& output : graph.outputs) output_names.emplace(output.name, true);
    for (const std::string& name : options_.extra_outputs) {
      if (output_names.emplace(name, true).second) graph.outputs.push_back({.name = name});
    }
    FunctionInliner(options_.operators, options_.limits).inline_functions(graph);
    Normalizer(graph.opsets, options_.limits).normalize(graph);
    std::vector<ValueInfo> required_inputs;
    for (ValueInfo& input : graph.inputs) {
      const auto initializer = graph.initializers.find(input.name);
      if (initializer != graph.initializers.end()) defaults_.emplace_back(initializer->second);
      (initializer != graph.initializers.end() ? inputs_ : required_inputs).push_back(std::move(input));
    }
    inputs_.insert(inputs_.begin(), required_inputs.begin(), required_inputs.end());
    graph.inputs = std::move(required_inputs);
    if (!defaults_.empty()) source_graph_ = graph;
    // The first compilation applies no pass, so that errors name the model's original nodes.
    program_ = Compiler(options_, false, constant_store_).compile(graph);
    if (!options_.optimize) return;
    program_.reset();
    program_ = Compiler(options_, true, constant_store_).compile(graph);
  }

  const Limits& limits() const { return options_.limits; }
  /// Returns the required inputs, followed by the inputs that have `defaults`.
  const std::vector<ValueInfo>& all_inputs() const { return inputs_; }
  const std::vector<Value>& defaults() const { return defaults_; }
  const std::shared_ptr<const Program>& program() const { return program_; }

  /// Returns the program whose inputs are all_inputs(), and compiles it on the first call.
  [[gnu::cold]] std::shared_ptr<const Program> get_overridable_program() const {
    const std::scoped_lock lock(mutex_.get());
    if (!overridable_program_) {
      Graph graph = source_graph_;
      graph.inputs = inputs_;
      for (const ValueInfo& input : inputs_) graph.initializers.erase(input.name);
      overridable_program_ = Compiler(options_, options_.optimize, constant_store_).compile(graph);
    }
    return overridable_program_;
  }

 private:
  ModelOptions options_;
  std::shared_ptr<ConstantStore> constant_store_;
  std::vector<ValueInfo> inputs_;
  std::vector<Value> defaults_;
  Graph source_graph_;
  std::shared_ptr<const Program> program_;
  mutable ProcessLocal<std::mutex> mutex_;
  mutable std::shared_ptr<const Program> overridable_program_;
};

}  // namespace onnxhl::detail
