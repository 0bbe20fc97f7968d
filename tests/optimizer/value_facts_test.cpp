#include <map>

#include "onnxhl/graph/transforms/graph_editor.hpp"
#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

using List = std::vector<Index>;

/// A GraphEditor together with the objects that it refers to.
struct EditedGraph {
  explicit EditedGraph(Graph source) : graph(set_opsets(std::move(source))) {}

  static Graph set_opsets(Graph source) {
    for (Node& node : source.nodes) node.opset = source.opsets.at("");
    return source;
  }

  /// Returns the facts of `value` as in "float32[s,3,?]", where "s" is a symbol and "?" an unknown extent.
  std::string format_facts(const std::string& value) {
    const ValueFacts facts = editor.get_facts(value);
    ValueInfo info{.dtype = facts.dtype};
    if (facts.shape) info.shape.emplace();
    for (const Index extent : facts.shape.value_or(Dims())) {
      info.shape->push_back(is_known_extent(extent) ? Dimension{.size = extent}
                                                    : Dimension{.name = extent == unknown_extent ? "?" : "s"});
    }
    return text("{}", info);
  }

  Graph graph;
  ModelOptions options;
  onnxhl::detail::FoldingState state;
  GraphEditor editor{graph, options, state};
};

/// Returns a graph with the inputs "x", declared as float32[n,4,9,8], and "other", declared as float32[m,1,1,1].
Graph make_declared_graph(std::vector<Node> nodes) {
  Graph graph = make_graph({}, {}, std::move(nodes),
                           {{"w", make_filled({6, 4, 3, 2}, 1.0F)},
                            {"matrix", make_filled({8, 5}, 1.0F)},
                            {"vector", make_filled({8}, 1.0F)},
                            {"axes", make_int64_tensor({-1, 1})},
                            {"shape", make_int64_tensor({0, -1, 8})},
                            {"one", Tensor::scalar(1.0F)}});
  graph.inputs = {{"x", DType::float32, {{{.name = "n"}, {4}, {9}, {8}}}},
                  {"other", DType::float32, {{{.name = "m"}, {1}, {1}, {1}}}}};
  for (const Node& node : graph.nodes) graph.outputs.push_back({.name = node.outputs[0]});
  return graph;
}

}  // namespace

TEST_CASE("inferred facts agree with the values that runs compute") {
  const std::vector<std::pair<Node, std::string>> cases = {
      {{"Relu", {"x"}, {"relu"}}, "float32[s,4,9,8]"},
      {{"Add", {"vector", "x"}, {"sum"}}, "float32[s,4,9,8]"},
      {{"Mul", {"other", "x"}, {"product"}}, "float32[?,4,9,8]"},
      {{"Less", {"other", "vector"}, {"less"}}, "bool[s,1,1,8]"},
      {{"Where", {"less", "vector", "one"}, {"selected"}}, "float32[s,1,1,8]"},
      {{"Cast", {"x"}, {"cast"}, {{"to", 6}}}, "int32[s,4,9,8]"},
      {{"QuantizeLinear", {"x", "one"}, {"quantized"}}, "uint8[s,4,9,8]"},
      {{"Conv", {"x", "w"}, {"conv"}, {{"strides", List{2, 1}}, {"dilations", List{1, 3}}, {"pads", List{1, 0, 2, 1}}}},
       "float32[s,6,5,6]"},
      {{"MaxPool", {"x"}, {"pool"}, {{"kernel_shape", List{2, 2}}, {"strides", List{2, 2}}}}, "float32[s,4,4,4]"},
      {{"MaxPool", {"x"}, {"ceil_pool"}, {{"kernel_shape", List{2, 2}}, {"strides", List{2, 2}}, {"ceil_mode", 1}}},
       "float32[s,4,?,?]"},
      {{"GlobalAveragePool", {"x"}, {"mean"}}, "float32[s,4,1,1]"},
      {{"ReduceSum", {"x", "axes"}, {"kept"}}, "float32[s,1,9,1]"},
      {{"ReduceSum", {"x", "axes"}, {"reduced"}, {{"keepdims", 0}}}, "float32[s,9]"},
      {{"Squeeze", {"kept", "axes"}, {"squeezed"}}, "float32[s,9]"},
      {{"Unsqueeze", {"reduced", "axes"}, {"unsqueezed"}}, "float32[s,1,9,1]"},
      {{"MatMul", {"x", "matrix"}, {"matmul"}}, "float32[s,4,9,5]"},
      {{"MatMul", {"x", "vector"}, {"dot"}}, "float32[s,4,9]"},
      {{"Gemm", {"reduced", "reduced"}, {"gemm"}, {{"transA", 1}}}, "float32[9,9]"},
      {{"Transpose", {"x"}, {"reversed"}}, "float32[8,9,4,s]"},
      {{"Reshape", {"x", "shape"}, {"reshaped"}}, "float32[s,?,8]"},
      {{"Concat", {"x", "matmul"}, {"wide"}, {{"axis", -1}}}, "float32[s,4,9,13]"},
      {{"Concat", {"x", "x"}, {"tall"}, {{"axis", 0}}}, "float32[?,4,9,8]"},
      {{"Gather", {"x", "axes"}, {"gathered"}, {{"axis", 2}}}, "float32[s,4,2,8]"},
      {{"Flatten", {"x"}, {"flat"}}, "float32[?,?]"},
      {{"Hardmax", {"x"}, {"without_rule"}}, "undefined"}};
  std::vector<Node> nodes;
  for (const auto& [node, expected] : cases) nodes.push_back(node);
  const Graph graph = make_declared_graph(nodes);
  EditedGraph edited(graph);
  for (const auto& [node, expected] : cases) CHECK_EQ(edited.format_facts(node.outputs[0]), expected);

  for (const auto& [n, m] : {std::pair<Index, Index>{1, 3}, {2, 1}, {3, 3}}) {
    const Outputs outputs =
        run_graph(graph, {{"x", make_filled({n, 4, 9, 8}, 1.0F)}, {"other", make_filled({m, 1, 1, 1}, 1.0F)}}, false);
    std::map<Index, Index> symbol_sizes;
    for (const Node& node : nodes) {
      CAPTURE(node.outputs[0]);
      const ValueFacts facts = edited.editor.get_facts(node.outputs[0]);
      if (!facts.shape) continue;
      const Tensor& actual = outputs.at(node.outputs[0]).tensor();
      CHECK(actual.dtype() == facts.dtype);
      REQUIRE_EQ(actual.rank(), facts.shape->size());
      for (std::size_t axis = 0; axis < actual.rank(); ++axis) {
        const Index extent = (*facts.shape)[axis];
        const Index size = actual.shape()[axis];
        if (extent != unknown_extent)
          CHECK_EQ(size, is_known_extent(extent) ? extent : symbol_sizes.try_emplace(extent, size).first->second);
      }
    }
  }
}

TEST_CASE("an edit updates the facts of the values that depend on it") {
  EditedGraph edited(make_declared_graph({{"MatMul", {"x", "matrix"}, {"a"}}, {"Relu", {"a"}, {"b"}}}));
  CHECK_EQ(edited.format_facts("b"), "float32[s,4,9,5]");
  edited.editor.set_constant(*edited.editor.get_producer("a"), 1, make_filled({8, 2}, 1.0F));
  CHECK_EQ(edited.format_facts("b"), "float32[s,4,9,2]");
}

TEST_CASE("declared shapes that no run checks are ignored") {
  Graph graph = make_declared_graph({{"Hardmax", {"x"}, {"a"}}});
  graph.outputs[0] = {"a", DType::float32, {{Dimension{7}}}};
  EditedGraph edited(graph);
  CHECK_EQ(edited.format_facts("a"), "undefined");
  GraphEditor subgraph_editor(graph, edited.options, edited.state);
  CHECK_FALSE(subgraph_editor.get_facts("x").shape);
}

TEST_CASE("facts are inferred through a long chain without recursion") {
  constexpr int node_count = 50'000;
  std::vector<Node> nodes = {{"Neg", {"x"}, {"0"}}};
  for (int i = 1; i < node_count; ++i) nodes.push_back({"Neg", {std::to_string(i - 1)}, {std::to_string(i)}});
  CHECK_EQ(EditedGraph(make_declared_graph(std::move(nodes))).format_facts(std::to_string(node_count - 1)),
           "float32[s,4,9,8]");
}

}  // namespace onnxhl::test
