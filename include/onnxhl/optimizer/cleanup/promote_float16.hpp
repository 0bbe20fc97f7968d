#pragma once

// Makes the float16 and bfloat16 regions of a graph compute in float32, so that the other passes see a float32 graph. A
// value is rounded where it leaves a region and where its rounding matters, and then for all of its consumers.

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "onnxhl/optimizer/cleanup/fold_constants.hpp"

namespace onnxhl::passes {

inline bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }

/// Returns the rule by which `node` can compute in float32, or null.
[[gnu::cold]] inline const detail::SameTypeRule* find_promotion_rule(const GraphEditor& editor, const Node& node) {
  return editor.is_standard_op(node) ? detail::find_same_type_rule(node) : nullptr;
}

/// Finds the 16-bit values that must be rounded even for the consumers that compute in float32.
class RoundingAnalysis {
 public:
  /// The nodes of `editor` must be in topological order.
  [[gnu::cold]] explicit RoundingAnalysis(GraphEditor& editor) : editor_(&editor) {
    for (const ValueInfo& output : editor.graph().outputs) uses_[output.name] = {.count = 1, .is_observed = true};
    for (const Node* node : editor.get_nodes() | std::views::reverse) visit_node(*node);
  }

  [[gnu::cold]] bool must_round(const std::string& value) {
    const Uses& uses = uses_[value];
    return uses.is_sensitive || (uses.is_observed && uses.count > 1);
  }

 private:
  struct Uses {
    /// The number of consumers of the value's elements. A graph output counts as one.
    int count = 0;
    /// A consumer sees the rounded value, directly or through operators that select elements.
    bool is_observed = false;
    /// The value reaches a discontinuity, directly or through elementwise operators.
    bool is_sensitive = false;
  };

  static constexpr std::string_view discontinuous_op_types =
      "ArgMax ArgMin Ceil Equal Floor Greater GreaterOrEqual Hardmax If IsInf IsNaN Less LessOrEqual Loop Mod NonZero "
      "QuantizeLinear Round Scan Shrink Sign ThresholdedRelu TopK Unique";
  /// Like the operators that move elements, these commute with rounding.
  static constexpr std::string_view selecting_op_types =
      "Abs Clip GlobalMaxPool LeakyRelu Max MaxPool Min Neg PRelu ReduceMax ReduceMin Relu Resize Upsample";
  static constexpr std::string_view elementwise_op_types =
      "Add Cast Cos Div Elu Erf Exp Gelu HardSigmoid HardSwish Log Mean Mish Mul Pow Reciprocal Selu Sigmoid Sin "
      "Softplus Softsign Sqrt Sub Sum Swish Tanh";

  /// Returns true if `node` adds or subtracts a 16-bit scalar so large that the result has no fraction bits.
  [[gnu::cold]] bool rounds_to_integer(const Node& node) const {
    for (std::size_t i = 0; i < node.inputs.size() && is_listed(node, "Add Sub"); ++i) {
      const Tensor* constant = editor_->get_constant(node, i);
      if (constant == nullptr || constant->size() != 1) continue;
      if (constant->dtype() == DType::float16) return std::abs(static_cast<float>(*constant->data<Float16>())) >= 1024;
      if (constant->dtype() == DType::bfloat16) return std::abs(static_cast<float>(*constant->data<BFloat16>())) >= 128;
    }
    return false;
  }

  /// Returns true if `value` is the result of a Sub, or of an Add with a negated operand.
  [[gnu::cold]] bool is_difference(const std::string& value) const {
    const auto is_result_of = [&](const std::string& name, std::string_view op_type) {
      const Node* producer = editor_->get_producer(name);
      return producer != nullptr && producer->op_type == op_type && editor_->is_standard_op(*producer);
    };
    if (!is_result_of(value, "Add")) return is_result_of(value, "Sub");
    return std::ranges::any_of(editor_->get_producer(value)->inputs,
                               [&](const std::string& operand) { return is_result_of(operand, "Neg"); });
  }

  /// Returns true if the last bit of an input of `node` can change its result by far more than a rounding error.
  [[gnu::cold]] bool is_discontinuous(const Node& node) const {
    if (editor_->is_builtin_op(&node, "Cast"))
      return !types::floats.contains(decode_dtype(get_attribute_or<Index>(node, "to", 1)));
    // The sign of a difference decides whether these give NaN.
    if (is_listed(node, "Log Sqrt")) return is_difference(node.inputs[0]);
    return is_listed(node, discontinuous_op_types) || rounds_to_integer(node);
  }

  /// The consumers of the outputs of `node` must have been visited.
  [[gnu::cold]] void visit_node(const Node& node) {
    if (node.inputs.empty() || editor_->is_builtin_op(&node, "Shape") || editor_->is_builtin_op(&node, "Size")) return;
    const detail::SameTypeRule* rule = find_promotion_rule(*editor_, node);
    const bool selects_elements = (rule != nullptr && rule->moves_elements) || is_listed(node, selecting_op_types);
    // RMSNormalization computes in float32 only if its scale has the dtype of its data.
    const Tensor* scale = editor_->get_constant(node, 1);
    bool is_observed =
        rule == nullptr || (node.op_type == "RMSNormalization" && (scale == nullptr || !is_half(scale->dtype())));
    bool is_sensitive = is_discontinuous(node);
    for (const std::string& output : node.outputs) {
      if (output.empty()) continue;
      Uses& uses = uses_[output];
      uses.is_sensitive = uses.is_sensitive || rounds_to_integer(node);
      is_observed = is_observed || (selects_elements && uses.is_observed);
      is_sensitive = is_sensitive || (uses.is_sensitive && (selects_elements || is_listed(node, elementwise_op_types)));
    }
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      Uses& uses = uses_[node.inputs[i]];
      ++uses.count;
      uses.is_observed = uses.is_observed || is_observed || !rule->covers_input(i);
      uses.is_sensitive = uses.is_sensitive || is_sensitive;
    }
  }

  GraphEditor* editor_;
  NameMap<Uses> uses_;
};

class Float16Promoter {
 public:
  [[gnu::cold]] explicit Float16Promoter(GraphEditor& editor)
      : editor_(&editor), context_{.threads = 1, .limits = editor.options().limits} {}

  /// The producers of the inputs of `node` must have been visited.
  [[gnu::cold]] void visit_node(Node& node) {
    if (editor_->is_builtin_op(&node, "Shape") || editor_->is_builtin_op(&node, "Size")) {
      const Promotion& input = promotions_[node.inputs[0]];
      if (input.is_rounded) editor_->set_input(node, 0, input.float32_name);
    } else if (const detail::SameTypeRule* rule = find_promotion_rule(*editor_, node)) {
      promote_node(node, *rule);
    }
  }

 private:
  struct Promotion {
    /// The name of the same value in float32, or empty if there is none yet.
    std::string float32_name = {};
    /// True if the 16-bit value is rounded from the float32 one, and false if that is converted from it.
    bool is_rounded = false;
  };

  [[gnu::cold]] void promote_node(Node& node, const detail::SameTypeRule& rule) {
    const auto named_output = std::ranges::find_if(node.outputs, [](const std::string& name) { return !name.empty(); });
    const DType dtype = named_output != node.outputs.end() ? editor_->get_facts(*named_output).dtype : DType::undefined;
    if (!is_half(dtype)) return;
    if (!rounding_) rounding_.emplace(*editor_);
    bool continues_region = false;
    std::vector<std::size_t> half_inputs;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (!has_input(node, i)) continue;
      continues_region = continues_region || (rule.covers_input(i) && promotions_[node.inputs[i]].is_rounded);
      if (rule.covers_input(i) || editor_->get_facts(node.inputs[i]).dtype == dtype) half_inputs.push_back(i);
    }
    // An isolated node converts its operands faster than Casts around it would.
    const auto is_consumed_unrounded = [&](const std::string& output) {
      return !output.empty() && !editor_->get_consumers(output).empty() && !rounding_->must_round(output);
    };
    const bool starts_region = !rule.moves_elements && std::ranges::any_of(node.outputs, is_consumed_unrounded);
    if (!continues_region && !starts_region) return;
    for (const std::size_t i : half_inputs) widen_input(node, i);
    for (std::size_t k = 0; k < node.outputs.size(); ++k) {
      if (!node.outputs[k].empty()) widen_output(node, k, dtype, rounding_->must_round(node.outputs[k]));
    }
  }

  [[gnu::cold]] void widen_input(Node& node, std::size_t i) {
    std::string& float32_name = promotions_[node.inputs[i]].float32_name;
    Node* cast = nullptr;
    if (float32_name.empty()) {
      float32_name = editor_->make_unique_name(node.inputs[i]);
      cast = &add_cast(node.inputs[i], float32_name, DType::float32);
    }
    editor_->set_input(node, i, float32_name);
    if (cast != nullptr) fold_node(*editor_, *cast, context_);
  }

  /// With `must_round`, consumers in float32 convert the rounded value back.
  [[gnu::cold]] void widen_output(Node& node, std::size_t k, DType dtype, bool must_round) {
    const std::string half_name = node.outputs[k];
    const std::string float32_name = editor_->make_unique_name(half_name);
    promotions_[half_name] = must_round ? Promotion{} : Promotion{float32_name, true};
    editor_->set_output(node, k, float32_name);
    add_cast(float32_name, half_name, dtype);
  }

  [[gnu::cold]] Node& add_cast(const std::string& source, const std::string& destination, DType dtype) {
    return editor_->add_node({.op_type = "Cast",
                              .inputs = {source},
                              .outputs = {destination},
                              .attributes = {{"to", static_cast<Index>(dtype)}},
                              .opset = 13});
  }

  GraphEditor* editor_;
  ExecutionContext context_;
  NameMap<Promotion> promotions_;
  /// This is computed at the first 16-bit node, before any edit.
  std::optional<RoundingAnalysis> rounding_;
};

/// The nodes must be in topological order. Unused Casts stay in the graph until remove_dead_nodes runs.
[[gnu::cold]] inline void promote_float16(GraphEditor& editor) {
  if (!editor.has_builtin_op("Cast")) return;
  Float16Promoter promoter(editor);
  for (Node* node : editor.get_nodes()) promoter.visit_node(*node);
}

}  // namespace onnxhl::passes
