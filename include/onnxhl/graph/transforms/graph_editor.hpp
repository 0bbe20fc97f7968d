#pragma once

#include <algorithm>
#include <list>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "onnxhl/graph/analysis/dtype_inference.hpp"
#include "onnxhl/graph/analysis/shape_inference.hpp"
#include "onnxhl/graph/analysis/topological_sort.hpp"
#include "onnxhl/graph/engine.hpp"
#include "onnxhl/graph/transforms/constant_pool.hpp"
#include "onnxhl/graph/transforms/folding_cache.hpp"

namespace onnxhl {
namespace detail {

/// The state that the passes share across the main graph and the subgraphs of a Model.
struct FoldingState {
  /// The number of bytes that may still be allocated for computed constants.
  Index remaining_bytes = 0;
  ConstantPool constants;
  FoldingCache results;
  std::vector<DeclinedFusion> declined_fusions;
  /// The number of graphs that have had a GraphEditor. The first one is the main graph.
  std::size_t edited_graph_count = 0;
};

}  // namespace detail

/// The interface through which a Pass edits a graph. It tracks the producer, the consumers and the inferred facts of
/// each value. The graph is normalised, and its operators have accepted their attributes.
class GraphEditor {
 public:
  [[gnu::cold]] GraphEditor(Graph& graph, const ModelOptions& options, detail::FoldingState& folding)
      : graph_(&graph), options_(&options), folding_(&folding) {
    const bool is_main_graph = folding.edited_graph_count++ == 0;
    for (const ValueInfo& input : graph.inputs) declare_input(input, is_main_graph);
    for (auto& [name, tensor] : graph.initializers) {
      values_[name];
      tensor = folding.constants.intern(tensor);
    }
    for (const ValueInfo& output : graph.outputs) values_[output.name].is_output = true;
    for (Node& node : graph.nodes) add_node(std::move(node));
    graph.nodes.clear();
  }

  /// Moves the nodes back into the graph in topological order, and erases the unused initializers.
  [[gnu::cold]] void finish() {
    for (Node* node : get_nodes()) graph_->nodes.push_back(std::move(*node));
    detail::sort_nodes(graph_->nodes);
    for (auto entry = graph_->initializers.begin(); entry != graph_->initializers.end();) {
      const std::string name = (entry++)->first;
      if (!is_used(name)) erase_constant(name);
    }
  }

  const ModelOptions& options() const { return *options_; }
  const Graph& graph() const { return *graph_; }
  /// The number of bytes that may still be allocated for computed constants, in the whole Model.
  Index& remaining_folding_bytes() const { return folding_->remaining_bytes; }
  detail::FoldingCache& folding_cache() const { return folding_->results; }
  std::vector<DeclinedFusion>& declined_fusions() const { return folding_->declined_fusions; }

  /// Returns the current nodes in the order in which they were added. A node that is removed later stays allocated,
  /// with an empty op_type.
  [[gnu::cold]] std::vector<Node*> get_nodes() {
    std::vector<Node*> live_nodes;
    for (Node& node : nodes_) {
      if (!node.op_type.empty()) live_nodes.push_back(&node);
    }
    return live_nodes;
  }

  /// Returns a number that increases in the order of get_nodes(), or 0 if `node` is null.
  [[gnu::cold]] std::size_t get_sequence_number(const Node* node) {
    return node != nullptr ? node_states_[node].sequence_number : 0;
  }

  /// Returns true if `node` runs onnxhl's implementation of `op_type`, in a version without legacy semantics.
  [[gnu::cold]] bool is_builtin_op(const Node* node, std::string_view op_type, std::string_view domain = {}) const {
    if (node == nullptr || node->op_type != op_type || node->domain != domain) return false;
    return !has_legacy_semantics(*node) && has_builtin_op(op_type, domain);
  }

  /// Returns true if `node` runs onnxhl's implementation of an operator of ONNX's default domain, in any version.
  [[gnu::cold]] bool is_standard_op(const Node& node) const {
    return node.domain.empty() && has_builtin_op(node.op_type);
  }

  /// Returns true if the operator set has onnxhl's implementation of `op_type`, so that a pass may create such nodes.
  [[gnu::cold]] bool has_builtin_op(std::string_view op_type, std::string_view domain = {}) const {
    const OperatorSet::Entry* entry = options_->operators.find(domain, op_type);
    return entry != nullptr && !entry->is_override;
  }

  Node* get_producer(const std::string& value) { return values_[value].producer; }
  /// Returns the nodes that read `value`. A node is listed once for each of its inputs that is `value`.
  const std::vector<Node*>& get_consumers(const std::string& value) { return values_[value].consumers; }
  bool is_output(const std::string& value) { return values_[value].is_output; }
  bool is_used(const std::string& value) {
    return !value.empty() && (is_output(value) || !get_consumers(value).empty());
  }

  /// Returns the consumer of `value` if that is its only use, and otherwise null.
  Node* get_single_consumer(const std::string& value) {
    return !is_output(value) && get_consumers(value).size() == 1 ? get_consumers(value).front() : nullptr;
  }

  /// Returns the initializer named `value`, or null.
  [[gnu::cold]] const Tensor* get_constant(const std::string& value) const {
    const auto found = graph_->initializers.find(value);
    return value.empty() || found == graph_->initializers.end() ? nullptr : &found->second;
  }

  /// Returns the initializer that is input `input_index` of `node`, or null.
  [[gnu::cold]] const Tensor* get_constant(const Node& node, std::size_t input_index) const {
    return has_input(node, input_index) ? get_constant(node.inputs[input_index]) : nullptr;
  }

  /// Returns the facts of `value`. They are inferred on demand, and cached until a node that `value` depends on has an
  /// input or output replaced. A pass that changes only attributes must not change the node's dtype or shape.
  [[gnu::cold]] ValueFacts get_facts(const std::string& value) {
    // The stack is explicit, because a chain of nodes may be longer than the call stack allows.
    for (std::vector<const Node*> pending{get_producer(value)}; !pending.empty();) {
      const Node* node = pending.back();
      const std::size_t pending_count = pending.size();
      if (is_inference_needed(node)) {
        for (const std::string& input : node->inputs) {
          if (is_inference_needed(get_producer(input))) pending.push_back(get_producer(input));
        }
        if (pending.size() > pending_count) continue;
        infer_output_facts(*node);
      }
      pending.pop_back();
    }
    return get_cached_facts(value);
  }

  [[gnu::cold]] std::string make_unique_name(const std::string& stem) {
    std::string name = stem;
    while (values_.contains(name)) name = stem + "#" + std::to_string(++name_suffix_);
    values_[name];
    return name;
  }

  /// Defines and returns the initializer `name`. It shares the memory of an equal constant if the Model has one.
  [[gnu::cold]] const Tensor& define_constant(const std::string& name, Tensor tensor) {
    tensor = folding_->constants.intern(tensor);
    erase_constant(name);
    return graph_->initializers[name] = std::move(tensor);
  }

  /// Makes `tensor` a new initializer and input `input_index` of `node`. If the previous constant has other uses and
  /// the Model has no constant equal to `tensor`, the Model grows, and `tensor` is charged to the folding budget.
  [[gnu::cold]] void set_constant(Node& node, std::size_t input_index, Tensor tensor) {
    const bool keeps_original = is_shared_constant(node, input_index);
    const std::string name =
        make_unique_name(has_input(node, input_index) ? node.inputs[input_index] : std::string("constant"));
    const Tensor& defined = define_constant(name, std::move(tensor));
    if (keeps_original && folding_->constants.count_references(defined) == 1) {
      remaining_folding_bytes() -= std::min(remaining_folding_bytes(), defined.bytes());
    }
    set_input(node, input_index, name);
  }

  /// Returns false if a modified copy of the constant input `input_index` would exceed the folding budget.
  [[gnu::cold]] bool can_rewrite_constant(const Node& node, std::size_t input_index) {
    return !is_shared_constant(node, input_index) ||
           get_constant(node, input_index)->bytes() <= remaining_folding_bytes();
  }

  /// Sets an input of `node`. An initializer that loses its last consumer is freed at once, to keep peak memory low.
  [[gnu::cold]] void set_input(Node& node, std::size_t input_index, std::string value) {
    invalidate_facts(node);
    if (node.inputs.size() <= input_index) node.inputs.resize(input_index + 1);
    const std::string old_value = node.inputs[input_index];
    if (!old_value.empty()) remove_use(node, input_index);
    node.inputs[input_index] = std::move(value);
    add_use(node, input_index);
    if (!old_value.empty() && !is_used(old_value)) erase_constant(old_value);
  }

  [[gnu::cold]] void set_output(Node& node, std::size_t output_index, std::string value) {
    invalidate_facts(node);
    values_[node.outputs[output_index]].producer = nullptr;
    if (!value.empty()) values_[value].producer = &node;
    node.outputs[output_index] = std::move(value);
  }

  /// Makes all consumers of `old_value` read `new_value`.
  [[gnu::cold]] void replace_all_uses(const std::string& old_value, const std::string& new_value) {
    for (const ValueState& state = values_[old_value]; !state.consumers.empty();)
      set_input(*state.consumers.back(), state.input_indices.back(), new_value);
  }

  [[gnu::cold]] Node& add_node(Node node) {
    Node& added = nodes_.emplace_back(std::move(node));
    node_states_[&added].sequence_number = nodes_.size();
    for (std::size_t i = 0; i < added.inputs.size(); ++i) add_use(added, i);
    for (const std::string& value : added.outputs) {
      if (!value.empty()) values_[value].producer = &added;
    }
    return added;
  }

  [[gnu::cold]] void remove_node(Node& node) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) set_input(node, i, "");
    for (std::size_t k = 0; k < node.outputs.size(); ++k) set_output(node, k, "");
    node.op_type.clear();
    node.attributes.clear();
  }

  /// Removes `consumer` and gives its output to `node`, which must now compute that value.
  [[gnu::cold]] void fuse_consumer(Node& node, Node& consumer) {
    const std::string result = consumer.outputs[0];
    remove_node(consumer);
    set_output(node, 0, result);
  }

 private:
  struct ValueState {
    Node* producer = nullptr;
    std::vector<Node*> consumers;
    /// For each element of `consumers`, the index of the input that reads the value.
    std::vector<std::size_t> input_indices;
    bool is_output = false;
    /// For the output of a node, these are current only while NodeState::has_facts is set.
    ValueFacts facts;
  };

  struct NodeState {
    std::size_t sequence_number = 0;
    /// For each input, its index in ValueState::consumers, so that removing a use takes constant time.
    std::vector<std::size_t> use_indices;
    /// If this is set, it is set for all nodes that the node depends on.
    bool has_facts = false;
  };

  /// Records the facts of a graph input. A Session checks only the main graph's inputs against their declared shapes,
  /// so those of a subgraph are ignored. Each axis without a size gets its own symbol, whatever its name.
  [[gnu::cold]] void declare_input(const ValueInfo& input, bool is_main_graph) {
    ValueFacts& facts = values_[input.name].facts;
    if (input.name.empty() || !input.is_tensor()) return;
    facts.dtype = input.dtype;
    if (!is_main_graph || !input.shape || input.shape->size() > detail::ShapeInference::max_rank) return;
    facts.shape = Dims();
    for (const Dimension& dimension : *input.shape)
      facts.shape->push_back(dimension.size.value_or(-1) >= 0 ? *dimension.size : --last_symbol_);
  }

  [[gnu::cold]] bool is_inference_needed(const Node* node) { return node != nullptr && !node_states_[node].has_facts; }

  [[gnu::cold]] ValueFacts get_cached_facts(const std::string& value) {
    const Tensor* constant = get_constant(value);
    return constant != nullptr ? ValueFacts{constant->dtype(), constant->shape(), constant} : values_[value].facts;
  }

  /// The facts of the inputs of `node` must be current.
  [[gnu::cold]] void infer_output_facts(const Node& node) {
    ValueFacts facts;
    if (is_standard_op(node)) {
      std::vector<ValueFacts> inputs;
      for (const std::string& input : node.inputs) inputs.push_back(get_cached_facts(input));
      facts = {detail::infer_dtype(node, inputs), detail::ShapeInference(node, inputs).infer_shape()};
    }
    for (const std::string& output : node.outputs) {
      if (!output.empty()) values_[output].facts = facts;
      facts.shape.reset();
    }
    node_states_[&node].has_facts = true;
  }

  /// Discards the cached facts of `edited` and of the nodes that depend on it. It visits only nodes that have facts,
  /// so its total cost is bounded by that of the inference.
  [[gnu::cold]] void invalidate_facts(const Node& edited) {
    if (is_inference_needed(&edited)) return;
    for (std::vector<const Node*> pending{&edited}; !pending.empty();) {
      const Node* node = pending.back();
      pending.pop_back();
      if (!std::exchange(node_states_[node].has_facts, false)) continue;
      for (const std::string& output : node->outputs) {
        for (const Node* consumer : get_consumers(output)) pending.push_back(consumer);
      }
    }
  }

  /// Returns true if input `input_index` of `node` is a constant whose memory has another use in the Model.
  [[gnu::cold]] bool is_shared_constant(const Node& node, std::size_t input_index) {
    const Tensor* tensor = get_constant(node, input_index);
    if (tensor == nullptr) return false;
    return get_single_consumer(node.inputs[input_index]) == nullptr ||
           folding_->constants.count_references(*tensor) > 1;
  }

  [[gnu::cold]] void erase_constant(const std::string& name) {
    const auto entry = graph_->initializers.find(name);
    if (entry == graph_->initializers.end()) return;
    folding_->constants.release(entry->second);
    graph_->initializers.erase(entry);
  }

  [[gnu::cold]] void add_use(Node& node, std::size_t input_index) {
    if (node.inputs[input_index].empty()) return;
    ValueState& state = values_[node.inputs[input_index]];
    std::vector<std::size_t>& use_indices = node_states_[&node].use_indices;
    use_indices.resize(node.inputs.size());
    use_indices[input_index] = state.consumers.size();
    state.consumers.push_back(&node);
    state.input_indices.push_back(input_index);
  }

  /// Removes a use by moving the last use of the same value to its index.
  [[gnu::cold]] void remove_use(const Node& node, std::size_t input_index) {
    ValueState& state = values_[node.inputs[input_index]];
    const std::size_t use_index = node_states_[&node].use_indices[input_index];
    node_states_[state.consumers.back()].use_indices[state.input_indices.back()] = use_index;
    state.consumers[use_index] = state.consumers.back();
    state.input_indices[use_index] = state.input_indices.back();
    state.consumers.pop_back();
    state.input_indices.pop_back();
  }

  Graph* graph_;
  const ModelOptions* options_;
  detail::FoldingState* folding_;
  std::list<Node> nodes_;
  std::unordered_map<std::string, ValueState> values_;
  std::unordered_map<const Node*, NodeState> node_states_;
  std::size_t name_suffix_ = 0;
  Index last_symbol_ = unknown_extent;
};

}  // namespace onnxhl
