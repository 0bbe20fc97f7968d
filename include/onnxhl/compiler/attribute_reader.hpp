#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "onnxhl/compiler/program.hpp"
#include "onnxhl/graph/transforms/normalizer.hpp"

namespace onnxhl::detail {

/// Implements NodeReader for a normalised Node.
class AttributeReader final : public NodeReader {
 public:
  using CompileSubgraph = FunctionRef<std::shared_ptr<const Program>(const Graph&, std::size_t capture_count)>;

  [[gnu::cold]] AttributeReader(const Node& node, CompileSubgraph compile) : node_(&node), compile_(compile) {
    capture_count_ = static_cast<std::size_t>(integer(capture_count_attribute, 0));
    require(capture_count_ <= node.inputs.size(), "attribute '{}' is reserved", capture_count_attribute);
    // This attribute of opset 1 is only a hint for memory allocation.
    ignore("consumed_inputs");
  }

  using NodeReader::integer;
  using NodeReader::real;

  int opset() const override { return node_->opset; }
  std::size_t input_count() const override { return node_->inputs.size() - capture_count_; }
  std::size_t output_count() const override { return node_->outputs.size(); }
  bool has(std::string_view name) const override { return node_->attributes.contains(name); }
  [[gnu::cold]] void ignore(std::string_view name) override {
    if (const auto found = node_->attributes.find(name); found != node_->attributes.end())
      read_attributes_.push_back(&found->second);
  }

  Index integer(std::string_view name) override { return get_attribute<Index>(name, "an integer"); }
  float real(std::string_view name) override {
    if (holds<Index>(name)) return static_cast<float>(integer(name));
    return get_attribute<float>(name, "a float");
  }
  std::string string(std::string_view name) override { return get_attribute<std::string>(name, "a string"); }
  Tensor tensor(std::string_view name) override { return get_attribute<Tensor>(name, "a tensor"); }
  const ValueInfo& type(std::string_view name) override {
    const auto& info = get_attribute<ValueInfo>(name, "a type");
    require_supported_type(info);
    return info;
  }
  Dims integers(std::string_view name) override {
    const std::vector<Index> values = get_list<Index>(name, "a list of integers");
    return {values.begin(), values.end()};
  }
  std::vector<float> reals(std::string_view name) override { return get_list<float>(name, "a list of floats"); }
  std::vector<std::string> strings(std::string_view name) override {
    return get_list<std::string>(name, "a list of strings");
  }
  std::shared_ptr<const Program> subgraph(std::string_view name) override {
    has_subgraph_ = true;
    return compile_(*get_attribute<Subgraph>(name, "a graph"), capture_count_);
  }

  [[gnu::cold]] void require_all_read() const {
    // Captured values are extra inputs, which only an operator that reads a subgraph expects.
    require(capture_count_ == 0 || has_subgraph_, "the node has a graph attribute, but the operator takes no subgraph");
    for (const auto& [name, attribute] : node_->attributes) {
      if (is_annotation(name) ||
          std::find(read_attributes_.begin(), read_attributes_.end(), &attribute) != read_attributes_.end())
        continue;
      fail(ErrorKind::unsupported, "attribute '{}' is unknown at opset {}", name, opset());
    }
  }

 private:
  [[gnu::cold, gnu::noinline]] const Attribute& require_attribute(std::string_view name) {
    if (!has(name)) fail(ErrorKind::invalid_model, "attribute '{}' is required", name);
    ignore(name);
    return *read_attributes_.back();
  }

  template <class T>
  bool holds(std::string_view name) {
    return std::holds_alternative<T>(require_attribute(name));
  }

  template <class T>
  [[gnu::cold]] const T& get_attribute(std::string_view name, const char* expected_type) {
    const T* value = std::get_if<T>(&require_attribute(name));
    if (value == nullptr) fail(ErrorKind::invalid_model, "attribute '{}' must be {}", name, expected_type);
    return *value;
  }

  template <class T>
  [[gnu::cold]] std::vector<T> get_list(std::string_view name, const char* expected_type) {
    return has(name) ? get_attribute<std::vector<T>>(name, expected_type) : std::vector<T>();
  }

  const Node* node_;
  CompileSubgraph compile_;
  std::size_t capture_count_ = 0;
  bool has_subgraph_ = false;
  SmallVector<const Attribute*, 16> read_attributes_;
};

}  // namespace onnxhl::detail
