#pragma once

// Compiles a normalised Graph to a Program.

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "onnxhl/compiler/attribute_reader.hpp"
#include "onnxhl/graph/transforms/graph_editor.hpp"

namespace onnxhl::detail {

/// Creates the operator `entry` from the attributes of `node`. Throws if the node cannot run.
[[gnu::cold]] inline PlanFunction create_node(const Node& node, const OperatorSet::Entry& entry,
                                              AttributeReader::CompileSubgraph compile_subgraph) {
  const Signature& signature = entry.signature;
  AttributeReader reader(node, compile_subgraph);
  if (node.opset < signature.since) {
    fail(ErrorKind::invalid_model, "the operator exists since opset {}, but the model imports {}", signature.since,
         node.opset);
  }
  const auto check_count = [](const char* role, const std::vector<std::string>& names, std::size_t count, Arity arity) {
    while (count > arity.most && names[count - 1].empty()) --count;
    if (count < arity.least)
      fail(ErrorKind::invalid_model, "the node has {} {}, but the operator requires at least {}", count, role,
           arity.least);
    if (count > arity.most)
      fail(ErrorKind::invalid_model, "the node has {} {}, but the operator accepts at most {}", count, role,
           arity.most);
  };
  check_count("inputs", node.inputs, reader.input_count(), signature.inputs);
  // Of ONNX's own operators, only Loop and Scan, which are variadic, take an optional input before a required one.
  if (signature.domain.empty() && signature.inputs.most != Arity::any) {
    for (std::size_t i = 0; i < signature.inputs.least; ++i) {
      if (node.inputs[i].empty()) fail(ErrorKind::invalid_model, "input {} is required, but its name is empty", i);
    }
  }
  check_count("outputs", node.outputs, reader.output_count(), signature.outputs);
  PlanFunction plan = entry.create(reader);
  reader.require_all_read();
  return plan;
}

/// Returns the bytes that constant folding may allocate: `allowance_bytes`, plus enough to widen each initializer from
/// int8 to float32.
[[gnu::cold]] inline Index compute_folding_budget(const Graph& graph, const Limits& limits, Index allowance_bytes) {
  Index weight_bytes = 0;
  for (const auto& initializer : graph.initializers) weight_bytes += initializer.second.bytes();
  return std::min(limits.memory, std::min(allowance_bytes, max_element_count) + 4 * weight_bytes);
}

class Compiler {
 public:
  Compiler(const ModelOptions& options, bool optimize, std::shared_ptr<ConstantStore> constant_store)
      : options_(&options), optimize_(optimize), constant_store_(std::move(constant_store)) {}

  /// Throws one Error that lists every node that cannot run.
  [[gnu::cold]] std::shared_ptr<const Program> compile(Graph& graph) {
    folding_.remaining_bytes = compute_folding_budget(graph, options_->limits, options_->limits.folded_bytes);
    const std::shared_ptr<Program> program = build_program(graph);
    program->declined_fusions = std::move(folding_.declined_fusions);
    if (error_counts_.empty()) return program;
    std::string message =
        error_counts_.size() > 1 ? text("{} errors prevent the model from running:", error_counts_.size()) : "";
    for (const auto& [error_text, count] : error_counts_) {
      message += (error_counts_.size() > 1 ? "\n  " : "") + first_labels_[error_text] +
                 (count > 1 ? text(" and {} more", count - 1) : "");
      message += ": " + error_text;
    }
    throw Error(error_kind_, message);
  }

 private:
  [[gnu::cold]] std::shared_ptr<Program> build_program(Graph& graph) {
    check_declarations("input", graph.inputs);
    check_declarations("output", graph.outputs);
    const auto program = std::make_shared<Program>();
    program->max_folded_bytes = compute_folding_budget(graph, options_->limits, options_->limits.folded_bytes);
    if (optimize_) {
      GraphEditor editor(graph, *options_, folding_);
      for (const Pass pass : options_->operators.passes()) pass(editor);
      editor.finish();
    }
    NameIndex value_ids;
    const auto get_value_id = [&](const std::string& name) -> Index {
      if (name.empty()) return no_value;
      const auto [entry, is_new] = value_ids.try_emplace(name, program->slots.size());
      if (is_new) program->slots.push_back({.name = name});
      return static_cast<Index>(entry->second);
    };
    for (const auto& [name, tensor] : graph.initializers) {
      if (get_value_id(name) != no_value) program->slots.back().constant = tensor;
    }
    for (const ValueInfo& input : graph.inputs) program->inputs.push_back(get_value_id(input.name));
    for (const Node& node : graph.nodes) {
      Instruction& instruction = program->instructions.emplace_back();
      compile_node(instruction, node, graph);
      for (const std::string& name : node.inputs) instruction.inputs.push_back(get_value_id(name));
      for (const std::string& name : node.outputs) instruction.outputs.push_back(get_value_id(name));
    }
    for (const ValueInfo& output : graph.outputs) program->outputs.push_back(get_value_id(output.name));
    program->is_optimized = optimize_;
    program->constant_store = constant_store_;
    program->input_types = graph.inputs;
    program->output_types = graph.outputs;
    return program;
  }

  [[gnu::cold]] void compile_node(Instruction& instruction, const Node& node, const Graph& graph) {
    instruction.label = text("{}", node);
    instruction.name = node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
    instruction.op_type = node.op_type;
    const auto compile_subgraph = [&](const Graph& body, std::size_t capture_count) {
      const bool outer_is_pure = std::exchange(is_pure_, true);
      folding_.remaining_bytes += compute_folding_budget(body, options_->limits, 0);
      Graph specialized_body = copy_captured_constants(body, capture_count, node, graph);
      std::shared_ptr<const Program> program = build_program(specialized_body);
      instruction.is_pure = instruction.is_pure && is_pure_;
      is_pure_ = outer_is_pure;
      return program;
    };
    try {
      const OperatorSet::Entry* entry = options_->operators.find(node.domain, node.op_type);
      if (entry == nullptr) {
        fail(ErrorKind::unsupported, "operator {}{}{} is not supported", node.domain, node.domain.empty() ? "" : ".",
             node.op_type);
      }
      instruction.is_pure = entry->signature.pure;
      instruction.plan = create_node(node, *entry, compile_subgraph);
      is_pure_ = is_pure_ && instruction.is_pure;
    } catch (const Error& error) {
      record_error(instruction.label, error);
    }
  }

  [[gnu::cold]] void check_declarations(const char* role, const std::vector<ValueInfo>& declarations) {
    for (const ValueInfo& info : declarations) {
      try {
        require_supported_type(info);
      } catch (const Error& error) {
        record_error(text("{} '{}'", role, info.name), error);
      }
    }
  }

  /// Records `error` for the node or declaration `label`. Equal messages are reported once, with their first label.
  [[gnu::cold]] void record_error(const std::string& label, const Error& error) {
    if (error_counts_.empty())
      error_kind_ = error.kind() == ErrorKind::invalid_argument ? ErrorKind::invalid_model : error.kind();
    if (error_counts_[error.what()]++ == 0) first_labels_[error.what()] = label;
  }

  /// Returns `body` with the captured initializers of `outer` as its own, so that it can fold and pack them.
  [[gnu::cold]] static Graph copy_captured_constants(Graph body, std::size_t capture_count, const Node& node,
                                                     const Graph& outer) {
    for (const ValueInfo& input : body.inputs) body.initializers.erase(input.name);
    for (std::size_t i = 1; i <= capture_count; ++i) {
      std::string& name = body.inputs[body.inputs.size() - i].name;
      const auto constant = outer.initializers.find(node.inputs[node.inputs.size() - i]);
      if (!name.empty() && constant != outer.initializers.end())
        body.initializers[std::exchange(name, "")] = constant->second;
    }
    return body;
  }

  const ModelOptions* options_;
  bool optimize_;
  std::shared_ptr<ConstantStore> constant_store_;
  FoldingState folding_;
  /// This is true while the graph that is being compiled has only pure nodes.
  bool is_pure_ = true;
  ErrorKind error_kind_ = ErrorKind::unsupported;
  NameMap<int> error_counts_;
  NameMap<std::string> first_labels_;
};

}  // namespace onnxhl::detail
