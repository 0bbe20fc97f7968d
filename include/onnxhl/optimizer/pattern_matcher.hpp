#pragma once

// Applies a fusion wherever its Pattern matches, and records why a match was declined.

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "onnxhl/graph/transforms/graph_editor.hpp"
#include "onnxhl/optimizer/pattern.hpp"

namespace onnxhl::passes {

/// The values that a Pattern matched. A fusion must read their names before it edits the nodes that consume them.
class Match {
 public:
  /// Returns the node that computes the value of the whole pattern.
  Node& root() const { return *bindings_.front().producer; }

  /// Returns the name of the value that was captured as `name`, which must be part of the match.
  [[gnu::cold]] std::string get_value(std::string_view name) const { return *find_binding(name)->value; }

  /// Returns the producer of the value that was captured as `name`, or null if there is no such value or producer.
  [[gnu::cold]] Node* get_node(std::string_view name) const {
    const Binding* binding = find_binding(name);
    return binding != nullptr ? binding->producer : nullptr;
  }

  /// Returns the initializer that was captured as `name`, or null if there is none.
  [[gnu::cold]] const Tensor* get_constant(std::string_view name) const {
    const Binding* binding = find_binding(name);
    return binding != nullptr ? binding->constant : nullptr;
  }

  /// Returns get_constant(name) if it is a float32 tensor of rank `rank`, and otherwise null.
  [[gnu::cold]] const Tensor* get_float_constant(std::string_view name, std::size_t rank) const {
    const Tensor* tensor = get_constant(name);
    return tensor != nullptr && tensor->dtype() == DType::float32 && tensor->rank() == rank ? tensor : nullptr;
  }

 private:
  friend class PatternMatcher;

  struct Binding {
    const Pattern* pattern = nullptr;
    /// Points into Node::inputs of the consumer, and so identifies one use. For the root, it points to the output.
    const std::string* value = nullptr;
    Node* producer = nullptr;
    const Tensor* constant = nullptr;
  };

  [[gnu::cold]] const Binding* find_binding(std::string_view name) const {
    for (const Binding& binding : bindings_) {
      if (!name.empty() && binding.pattern->capture_name == name) return &binding;
    }
    return nullptr;
  }

  std::vector<Binding> bindings_;
};

/// The reason why a fusion declined a match, or std::nullopt if it was applied.
using DeclineReason = std::optional<std::string>;

/// Checks the conditions that a Pattern cannot express. It either edits the graph, or returns a reason without editing.
using FuseFunction = DeclineReason (*)(GraphEditor&, const Match&);

/// A backtracking search. Its cost for each node depends on the pattern, and not on the size of the graph.
class PatternMatcher {
 public:
  PatternMatcher(GraphEditor& editor, FuseFunction fuse) : editor_(&editor), fuse_(fuse) {}

  /// Passes the matches of `pattern` at each node to the FuseFunction until it accepts one. If it accepts none, the
  /// first reason is recorded under `fusion_name`, unless the node becomes part of a larger match that is accepted.
  [[gnu::cold]] void fuse_all_matches(std::string_view fusion_name, const Pattern& pattern) {
    std::vector<const Node*> declined_roots;
    std::vector<DeclinedFusion> records;
    for (const Node* node : editor_->get_nodes()) {
      if (node->outputs.empty() || match_goals({&pattern, node->outputs.data(), nullptr}) || !first_reason_) continue;
      declined_roots.push_back(node);
      records.push_back({std::string(fusion_name), node->outputs[0], *std::exchange(first_reason_, std::nullopt)});
    }
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (!fused_nodes_.contains(declined_roots[i])) editor_->declined_fusions().push_back(std::move(records[i]));
    }
  }

 private:
  /// An element of a linked list of the patterns that remain to be matched, each with its value.
  struct Goal {
    const Pattern* pattern;
    const std::string* value;
    const Goal* next;
  };

  /// Returns true if `goal` and its successors match and the fusion is applied.
  [[gnu::cold]] bool match_goals(const Goal& goal) {
    const Pattern& pattern = *goal.pattern;
    const Match::Binding* previous = match_.find_binding(pattern.capture_name);
    if (goal.value->empty() || (previous != nullptr && *previous->value != *goal.value)) return false;
    const Match::Binding binding{&pattern, goal.value, editor_->get_producer(*goal.value),
                                 editor_->get_constant(*goal.value)};
    if (!is_local_match(binding)) return false;
    match_.bindings_.push_back(binding);
    bool is_fused = false;
    if (pattern.kind == Pattern::Kind::one_of) {
      for (const Pattern& alternative : pattern.children)
        is_fused = is_fused || match_goals({&alternative, goal.value, goal.next});
    } else if (pattern.kind == Pattern::Kind::op) {
      is_fused = match_operands(pattern, *binding.producer, goal.next);
    } else {
      is_fused = match_remaining(goal.next);
    }
    match_.bindings_.pop_back();
    return is_fused;
  }

  [[gnu::cold]] bool match_remaining(const Goal* goals) { return goals != nullptr ? match_goals(*goals) : try_fuse(); }

  /// Returns true if the value of `binding` matches its pattern, apart from the children of that pattern.
  [[gnu::cold]] bool is_local_match(const Match::Binding& binding) const {
    const Pattern& pattern = *binding.pattern;
    const Tensor* constant = binding.constant;
    const Node* node = binding.producer;
    if (pattern.kind == Pattern::Kind::constant) return constant != nullptr;
    if (pattern.kind == Pattern::Kind::scalar) {
      return constant != nullptr && constant->dtype() == DType::float32 && constant->rank() == 0 &&
             *constant->data<float>() == pattern.scalar_value;
    }
    return pattern.kind != Pattern::Kind::op ||
           (node != nullptr && is_listed(*node, pattern.op_types) && node->outputs[0] == *binding.value &&
            node->inputs.size() >= pattern.children.size() &&
            editor_->is_builtin_op(node, node->op_type, pattern.domain));
  }

  [[gnu::cold]] bool match_operands(const Pattern& pattern, const Node& node, const Goal* next) {
    const std::size_t operand_count = pattern.children.size();
    if (operand_count == 2 && node.inputs.size() == 2 && is_listed(node, "Add Mul Sum")) {
      const auto get_order = [&](std::size_t i) {
        return editor_->get_sequence_number(editor_->get_producer(node.inputs[i]));
      };
      const auto match_in_order = [&](std::size_t first_index) {
        const Goal second{&pattern.children[1], &node.inputs[1 - first_index], next};
        return match_goals({pattern.children.data(), &node.inputs[first_index], &second});
      };
      const std::size_t earlier_index = get_order(1) < get_order(0) ? 1 : 0;
      return match_in_order(earlier_index) || match_in_order(1 - earlier_index);
    }
    std::vector<Goal> goals(operand_count);
    for (std::size_t i = operand_count; i-- > 0; next = &goals[i])
      goals[i] = {&pattern.children[i], &node.inputs[i], next};
    return match_remaining(next);
  }

  /// Returns the number of distinct uses of the value of `target` that an op() pattern or its capture name matched.
  [[gnu::cold]] std::size_t count_matched_uses(const Match::Binding& target) const {
    const std::string_view name = target.pattern->capture_name;
    std::vector<const std::string*> uses;
    for (const Match::Binding& binding : match_.bindings_) {
      const bool is_intermediate =
          binding.pattern->kind == Pattern::Kind::op || (!name.empty() && binding.pattern->capture_name == name);
      if (is_intermediate && *binding.value == *target.value &&
          std::find(uses.begin(), uses.end(), binding.value) == uses.end())
        uses.push_back(binding.value);
    }
    return uses.size();
  }

  [[gnu::cold]] DeclineReason find_outside_use() const {
    for (const Match::Binding& binding : match_.bindings_) {
      if (binding.pattern->kind != Pattern::Kind::op || binding.pattern->allows_outside_uses) continue;
      for (const std::string& output : binding.producer->outputs) {
        if (output == match_.root().outputs[0] || !editor_->is_used(output)) continue;
        if (editor_->is_output(output)) return text("the intermediate value '{}' is a graph output", output);
        if (output != *binding.value || editor_->get_consumers(output).size() != count_matched_uses(binding))
          return text("the intermediate value '{}' has a consumer outside the pattern", output);
      }
    }
    return std::nullopt;
  }

  [[gnu::cold]] bool try_fuse() {
    DeclineReason reason = find_outside_use();
    if (!reason) reason = fuse_(*editor_, match_);
    if (reason) {
      if (!first_reason_) first_reason_ = std::move(reason);
      return false;
    }
    first_reason_.reset();
    for (const Match::Binding& binding : match_.bindings_) {
      if (binding.pattern->kind == Pattern::Kind::op) fused_nodes_.insert(binding.producer);
    }
    return true;
  }

  GraphEditor* editor_;
  FuseFunction fuse_;
  Match match_;
  DeclineReason first_reason_;
  std::unordered_set<const Node*> fused_nodes_;
};

/// Calls `fuse` for the matches of `pattern`. Model::get_declined_fusions lists the declined ones under `fusion_name`.
/// Nodes that a fusion leaves without consumers stay in the graph until remove_dead_nodes runs.
[[gnu::cold]] inline void apply_fusion(GraphEditor& editor, std::string_view fusion_name, const Pattern& pattern,
                                       FuseFunction fuse) {
  PatternMatcher(editor, fuse).fuse_all_matches(fusion_name, pattern);
}

}  // namespace onnxhl::passes
