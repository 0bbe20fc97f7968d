#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "onnxhl/graph/transforms/function_inliner.hpp"
#include "onnxhl/io/onnx/tensor_reader.hpp"
#include "onnxhl/io/onnx/type_reader.hpp"

namespace onnxhl::io::detail {

/// Converts a ModelProto to a Graph. Only the functions that the graph calls, directly or indirectly, are read.
class GraphReader {
 public:
  [[gnu::cold]] GraphReader(const Source& source, const ReadOptions& options)
      : options_(&options), tensors_(source, options) {}

  [[gnu::cold]] Graph read_model(onnx::ModelProto& model) {
    declare_tensors(model.graph());
    for (onnx::FunctionProto& function : *model.mutable_functions()) {
      declare_tensors(function.attribute_proto());
      for (const onnx::NodeProto& node : function.node()) declare_tensors(node.attribute());
      const std::string key =
          onnxhl::detail::make_function_key(function.domain(), function.name(), function.overload());
      if (!uncalled_functions_.emplace(key, &function).second)
        fail(ErrorKind::invalid_model, "two functions are named '{}'", key);
    }
    Graph graph = read_graph(*model.mutable_graph());
    is_in_function_ = true;
    // Reading a function may append to `called_functions_`.
    while (graph.functions.size() < called_functions_.size())
      graph.functions.push_back(read_function(*called_functions_[graph.functions.size()]));
    tensors_.check_unchanged();
    graph.opsets = read_opsets(model.opset_import());
    if (graph.opsets.empty()) graph.opsets[""] = 1;
    graph.producer = model.producer_name() + (model.producer_version().empty() ? "" : " ") + model.producer_version();
    return graph;
  }

 private:
  using Attributes = google::protobuf::RepeatedPtrField<onnx::AttributeProto>;

  [[gnu::cold]] static NameMap<int> read_opsets(
      const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
    NameMap<int> opsets;
    for (const onnx::OperatorSetIdProto& opset : imports) {
      if (opset.version() < 1 || !std::in_range<int>(opset.version())) {
        fail(ErrorKind::invalid_model, "the domain '{}' is imported at version {}, but it must be a positive int32",
             opset.domain(), opset.version());
      }
      int& version = opsets[onnxhl::detail::canonicalize_domain(opset.domain())];
      version = std::max(version, static_cast<int>(opset.version()));
    }
    return opsets;
  }

  [[gnu::cold]] void declare_tensors(const onnx::GraphProto& graph) {
    for (const auto& dense : graph.initializer()) tensors_.declare(dense);
    for (const auto& sparse : graph.sparse_initializer()) tensors_.declare(sparse);
    for (const onnx::NodeProto& node : graph.node()) declare_tensors(node.attribute());
  }

  [[gnu::cold]] void declare_tensors(const Attributes& attributes) {
    for (const onnx::AttributeProto& attribute : attributes) {
      if (attribute.has_g()) declare_tensors(attribute.g());
      if (attribute.has_t()) tensors_.declare(attribute.t());
      if (attribute.has_sparse_tensor()) tensors_.declare(attribute.sparse_tensor());
    }
  }

  [[gnu::cold]] Graph read_graph(onnx::GraphProto& proto) {
    Graph graph{.name = proto.name()};
    const auto add_initializer = [&](const std::string& name, const Tensor& tensor) {
      if (graph.initializers.emplace(name, tensor).second) return;
      fail(ErrorKind::invalid_model, "two initializers are named '{}'", name);
    };
    for (const auto& input : proto.input()) graph.inputs.push_back(read_declaration("input", input));
    for (const auto& output : proto.output()) graph.outputs.push_back(read_declaration("output", output));
    for (auto& dense : *proto.mutable_initializer()) add_initializer(dense.name(), tensors_.read(dense));
    for (auto& sparse : *proto.mutable_sparse_initializer())
      add_initializer(sparse.values().name(), tensors_.read(sparse));
    for (onnx::NodeProto& node : *proto.mutable_node()) graph.nodes.push_back(read_node(node));
    return graph;
  }

  [[gnu::cold]] FunctionDefinition read_function(onnx::FunctionProto& proto) {
    FunctionDefinition function{.name = proto.name(),
                                .inputs = std::vector(proto.input().begin(), proto.input().end()),
                                .outputs = std::vector(proto.output().begin(), proto.output().end()),
                                .opsets = read_opsets(proto.opset_import()),
                                .domain = onnxhl::detail::canonicalize_domain(proto.domain()),
                                .overload = proto.overload()};
    function.default_attributes =
        read_attributes(*proto.mutable_attribute_proto(), text("function '{}'", function.name));
    for (onnx::NodeProto& node : *proto.mutable_node()) function.nodes.push_back(read_node(node));
    return function;
  }

  [[gnu::cold]] ValueInfo read_declaration(const char* role, const onnx::ValueInfoProto& proto) {
    ValueInfo info;
    try {
      info = read_type(proto.type());
    } catch (const Error& error) {
      skip_feature(text("{} '{}': {}", role, proto.name(), error));
    }
    info.name = proto.name();
    return info;
  }

  [[gnu::cold]] Node read_node(onnx::NodeProto& proto) {
    Node node{.op_type = proto.op_type(),
              .inputs = std::vector(proto.input().begin(), proto.input().end()),
              .outputs = std::vector(proto.output().begin(), proto.output().end()),
              .name = proto.name(),
              .domain = onnxhl::detail::canonicalize_domain(proto.domain()),
              .overload = proto.overload()};
    if (!uncalled_functions_.empty()) {
      const auto entry =
          uncalled_functions_.extract(onnxhl::detail::make_function_key(node.domain, node.op_type, node.overload));
      if (entry) called_functions_.push_back(entry.mapped());
    }
    if (proto.attribute_size() > 0) node.attributes = read_attributes(*proto.mutable_attribute(), text("{}", node));
    return node;
  }

  /// `owner` describes the node or function that has the attributes `protos`, for errors.
  [[gnu::cold]] NameMap<Attribute> read_attributes(Attributes& protos, const std::string& owner) {
    NameMap<Attribute> attributes;
    for (onnx::AttributeProto& proto : protos) {
      std::optional<Attribute> value = read_attribute(proto, owner);
      if (value && !attributes.emplace(proto.name(), std::move(*value)).second)
        fail(ErrorKind::invalid_model, "{} has two attributes named '{}'", Verbatim{owner}, proto.name());
    }
    return attributes;
  }

  /// Returns std::nullopt if the attribute is unsupported and was added to ReadOptions::skipped_features.
  [[gnu::cold]] std::optional<Attribute> read_attribute(onnx::AttributeProto& proto, const std::string& owner) {
    if (!proto.ref_attr_name().empty()) {
      if (is_in_function_) return AttributeReference{proto.ref_attr_name()};
      fail(ErrorKind::invalid_model, "attribute '{}' refers to '{}' outside a function", proto.name(),
           proto.ref_attr_name());
    }
    if (proto.has_g()) return read_subgraph(*proto.mutable_g());
    try {
      if (proto.has_t()) return tensors_.read(*proto.mutable_t());
      if (proto.has_sparse_tensor()) return tensors_.read(*proto.mutable_sparse_tensor());
      return read_plain_attribute(proto);
    } catch (const Error& error) {
      const std::string message = text("attribute '{}' of {}: {}", proto.name(), Verbatim{owner}, error);
      if (error.kind() != ErrorKind::unsupported) throw Error(error.kind(), message);
      skip_feature(message);
      return std::nullopt;
    }
  }

  /// Reads an attribute that is neither a tensor nor a graph. Old models omit its type field, and proto3 writers omit
  /// a value of zero, so either field may identify the type.
  [[gnu::cold]] static Attribute read_plain_attribute(const onnx::AttributeProto& proto) {
    using Proto = onnx::AttributeProto;
    const auto has_type = [&](Proto::AttributeType type, bool has_value) {
      return proto.type() == type || (proto.type() == Proto::UNDEFINED && has_value);
    };
    if (has_type(Proto::INT, proto.has_i())) return proto.i();
    if (has_type(Proto::FLOAT, proto.has_f())) return proto.f();
    if (has_type(Proto::STRING, proto.has_s())) return proto.s();
    if (has_type(Proto::TYPE_PROTO, proto.has_tp())) return read_type(proto.tp());
    if (has_type(Proto::FLOATS, proto.floats_size() > 0))
      return std::vector(proto.floats().begin(), proto.floats().end());
    if (has_type(Proto::STRINGS, proto.strings_size() > 0))
      return std::vector(proto.strings().begin(), proto.strings().end());
    if (has_type(Proto::INTS, true)) return std::vector(proto.ints().begin(), proto.ints().end());
    if (has_type(Proto::TENSOR, false) || has_type(Proto::SPARSE_TENSOR, false) || has_type(Proto::GRAPH, false)) {
      fail(ErrorKind::invalid_model, "its type is {}, but it has no value", Proto::AttributeType_Name(proto.type()));
    }
    fail(ErrorKind::unsupported, "lists of tensors, graphs or types are not supported");
  }

  [[gnu::cold]] Subgraph read_subgraph(onnx::GraphProto& proto) {
    onnxhl::detail::check_nesting_depth(options_->limits, "subgraphs", ++subgraph_depth_);
    Subgraph subgraph = std::make_shared<const Graph>(read_graph(proto));
    --subgraph_depth_;
    return subgraph;
  }

  [[gnu::cold]] void skip_feature(const std::string& message) {
    if (options_->skipped_features == nullptr) throw Error(ErrorKind::unsupported, message);
    options_->skipped_features->push_back(message);
  }

  const ReadOptions* options_;
  TensorReader tensors_;
  /// The functions that no node has called yet, by make_function_key.
  NameMap<onnx::FunctionProto*> uncalled_functions_;
  std::vector<onnx::FunctionProto*> called_functions_;
  bool is_in_function_ = false;
  std::size_t subgraph_depth_ = 0;
};

}  // namespace onnxhl::io::detail
