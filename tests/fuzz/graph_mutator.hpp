#pragma once

// Mutations of a model's nodes, attributes and edges.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "fuzz/message_mutator.hpp"
#include "fuzz/tensor_mutator.hpp"

namespace onnxhl::fuzz {

inline std::vector<std::string> collect_value_names(const onnx::GraphProto& graph) {
  std::vector<std::string> names = {""};
  for (const auto& input : graph.input()) names.push_back(input.name());
  for (const auto& initializer : graph.initializer()) names.push_back(initializer.name());
  for (const auto& node : graph.node()) names.insert(names.end(), node.output().begin(), node.output().end());
  return names;
}

inline std::string make_random_name(FuzzRandom& random) { return "v" + std::to_string(random.next_index(100'000)); }

inline void mutate_attribute(onnx::AttributeProto& attribute, FuzzRandom& random) {
  if (attribute.has_i()) attribute.set_i(random.next_integer(attribute.i()));
  if (attribute.has_f()) attribute.set_f(static_cast<float>(random.next_real(attribute.f())));
  if (attribute.has_s()) attribute.set_s(mutate_string(attribute.s()));
  for (const Field* field : list_set_fields(attribute)) {
    if (field->is_repeated()) mutate_list(attribute, field, random);
  }
}

/// Sets an attribute of `node` to one that was observed on another node with the same op_type.
inline void copy_observed_attribute(onnx::NodeProto& node, FuzzRandom& random) {
  static std::map<std::string, std::vector<onnx::AttributeProto>> observed_attributes;
  constexpr std::size_t max_operator_count = 2000;
  constexpr std::size_t max_attribute_count = 64;
  if (observed_attributes.size() > max_operator_count) observed_attributes.clear();
  std::vector<onnx::AttributeProto>& candidates = observed_attributes[node.op_type()];
  auto& attributes = *node.mutable_attribute();
  for (const auto& attribute : attributes)
    (candidates.size() < max_attribute_count ? candidates.emplace_back() : random.choose_element(candidates)) =
        attribute;
  if (candidates.empty()) return;
  const onnx::AttributeProto& chosen = random.choose_element(candidates);
  const auto existing = std::find_if(attributes.begin(), attributes.end(),
                                     [&](const auto& attribute) { return attribute.name() == chosen.name(); });
  (existing != attributes.end() ? *existing : *attributes.Add()) = chosen;
}

inline void mutate_edges(onnx::GraphProto& graph, onnx::NodeProto& node, FuzzRandom& random) {
  const std::vector<std::string> names = collect_value_names(graph);
  const int choice = random.next_index(6);
  if (choice == 0) {
    graph.add_output()->set_name(random.choose_element(names));
  } else if (choice == 1) {
    node.add_output(make_random_name(random));
    graph.add_output()->set_name(*node.output().rbegin());
  } else if (choice == 2 && !node.output().empty()) {
    const std::string dropped = std::exchange(random.choose_element(*node.mutable_output()), "");
    for (auto& output : *graph.mutable_output()) {
      if (output.name() == dropped) output.set_name(random.choose_element(node.output()));
    }
  } else if (choice == 3 || node.input().empty()) {
    node.add_input(random.choose_element(names));
  } else {
    random.choose_element(*node.mutable_input()) = random.choose_element(names);
  }
}

/// Toggles whether a random initializer of `graph` is also a graph input.
inline void toggle_input(onnx::GraphProto& graph, FuzzRandom& random) {
  if (graph.initializer().empty()) return;
  const std::string& name = random.choose_element(graph.initializer()).name();
  auto& inputs = *graph.mutable_input();
  const auto existing_input =
      std::find_if(inputs.begin(), inputs.end(), [&](const auto& input) { return input.name() == name; });
  if (existing_input != inputs.end()) {
    inputs.erase(existing_input);
  } else {
    inputs.Add()->set_name(name);
  }
}

/// Inserts a Slice, Transpose or Expand before a random input of `consumer`, so that it reads a non-contiguous view.
inline void insert_view(onnx::GraphProto& graph, onnx::NodeProto& consumer, FuzzRandom& random) {
  if (consumer.input().empty()) return;
  onnx::NodeProto& view = *graph.add_node();
  view.add_output(make_random_name(random));
  view.add_input(std::exchange(random.choose_element(*consumer.mutable_input()), view.output(0)));
  view.set_op_type(random.choose_one<const char*>({"Slice", "Transpose", "Expand"}));
  const auto add_operand = [&](Index value) {
    onnx::TensorProto& operand = *graph.add_initializer();
    operand.set_name(make_random_name(random));
    operand.set_data_type(onnx::TensorProto::INT64);
    operand.add_dims(1);
    operand.set_raw_data(std::string(reinterpret_cast<const char*>(&value), sizeof value));
    view.add_input(operand.name());
  };
  if (view.op_type() == "Expand") add_operand(random.next_extent());
  if (view.op_type() != "Slice") return;
  for (const Index value : {-1, -1000, random.next_index(3) - 1, -1}) add_operand(value);
}

inline void mutate_model(onnx::ModelProto& model, FuzzRandom& random) {
  model.mutable_graph();
  const std::vector<onnx::GraphProto*> graphs = collect_messages<onnx::GraphProto>(model);
  onnx::GraphProto& graph = *random.choose_element(graphs);
  const int choice = random.next_index(100);
  if (choice < 45) {
    mutate_tensors(collect_messages<onnx::TensorProto>(model), random);
  } else if (choice < 52 || graph.node().empty()) {
    const std::vector<Message*> messages = collect_messages<Message>(model);
    mutate_field(*random.choose_element(messages), random);
  } else if (choice < 56) {
    toggle_input(*model.mutable_graph(), random);
  } else if (choice < 58) {
    model.set_producer_name(model.producer_name().empty() ? "unoptimized" : "");
  } else if (choice < 60) {
    for (auto& opset : *model.mutable_opset_import()) opset.set_version(1 + random.next_index(27));
  } else if (onnx::NodeProto& node = random.choose_element(*graph.mutable_node());
             choice < 80 && node.attribute_size() > 0) {
    mutate_attribute(random.choose_element(*node.mutable_attribute()), random);
  } else if (choice < 88) {
    copy_observed_attribute(node, random);
  } else if (choice < 96) {
    mutate_edges(graph, node, random);
  } else {
    insert_view(graph, node, random);
  }
}

/// Appends the graph of `tail`, whose first initializer is replaced by an output of `model`.
inline void append_model(onnx::ModelProto& model, onnx::ModelProto tail, FuzzRandom& random) {
  if (model.graph().output().empty() || tail.graph().initializer().empty()) return;
  const std::string replaced = tail.graph().initializer(0).name();
  const std::string connected_output = random.choose_element(model.graph().output()).name();
  const std::string prefix = make_random_name(random);
  const auto rename = [&](std::string& name) {
    if (!name.empty()) name.insert(0, prefix);
  };
  for (onnx::ValueInfoProto* info : collect_messages<onnx::ValueInfoProto>(tail)) rename(*info->mutable_name());
  for (onnx::TensorProto* tensor : collect_messages<onnx::TensorProto>(tail)) rename(*tensor->mutable_name());
  for (onnx::NodeProto* node : collect_messages<onnx::NodeProto>(tail)) {
    for (std::string& name : *node->mutable_output()) rename(name);
    for (std::string& name : *node->mutable_input()) {
      rename(name);
      if (name == prefix + replaced) name = connected_output;
    }
  }
  if (random.is_one_in(2)) model.mutable_graph()->clear_output();
  if (random.is_one_in(2)) *model.mutable_opset_import() = tail.opset_import();
  model.mutable_graph()->MergeFrom(tail.graph());
}

}  // namespace onnxhl::fuzz
