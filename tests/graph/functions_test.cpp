// Tests functions in a Graph and in an OperatorSet. tests/io/models_test.py tests the functions of ONNX files.

#include "onnxhl/graph/adapter.hpp"
#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

/// Returns com.example.NegatedLeakyRelu, whose attribute `slope` defaults to 0.5.
FunctionDefinition make_function() {
  return {.name = "NegatedLeakyRelu",
          .inputs = {"x"},
          .outputs = {"y"},
          .nodes = {{"LeakyRelu", {"x"}, {"t"}, {{"alpha", AttributeReference{"slope"}}}}, {"Neg", {"t"}, {"y"}}},
          .default_attributes = {{"slope", 0.5F}},
          .opsets = {{"", 16}},
          .domain = "com.example"};
}

Node make_call(const std::string& input, const std::string& output, NameMap<Attribute> attributes = {}) {
  return {.op_type = "NegatedLeakyRelu",
          .inputs = {input},
          .outputs = {output},
          .attributes = std::move(attributes),
          .domain = "com.example"};
}

/// A kernel of the same name as the function. It returns the scalar 7, so that a test can tell which one ran.
struct MarkerKernel {
  static constexpr Signature signature{.name = "NegatedLeakyRelu", .domain = "com.example"};

  static Kernel plan(Planner& planner) {
    planner.output(0, DType::float32, {});
    return [](const Frame& frame) { *frame.out<float>() = 7; };
  }
};

Tensor run_with_options(const Graph& graph, const ModelOptions& options) {
  return Session(Model(graph, options)).run({{"x", make_array<float>({2}, {-8, 8})}}).at("y").tensor();
}

}  // namespace

TEST_CASE("an OperatorSet defines an operator by a function") {
  const Graph graph = make_graph({"x"}, {"y"}, {make_call("x", "t"), make_call("t", "y", {{"slope", 0.25F}})});
  CHECK_ERROR_CONTAINS("com.example.NegatedLeakyRelu is not supported", Model(graph));
  const OperatorSet operators = standard_operators().add_function(make_function());
  for (const bool optimize : {false, true})
    CHECK_TENSOR_EQ(run_with_options(graph, {.optimize = optimize, .operators = operators}),
                    make_array<float>({2}, {-4, 2}));
}

TEST_CASE("a function is inlined in a subgraph that captures its input") {
  const Subgraph branch = std::make_shared<Graph>(make_graph({}, {"result"}, {make_call("x", "result")}));
  Graph graph =
      make_graph({"x"}, {"y"}, {{"If", {"condition"}, {"y"}, {{"then_branch", branch}, {"else_branch", branch}}}},
                 {{"condition", Tensor::scalar(true)}});
  graph.functions = {make_function()};
  CHECK_TENSOR_EQ(run_with_options(graph, {}), make_array<float>({2}, {4, -8}));
  CHECK_EQ(branch->nodes.at(0).op_type, "NegatedLeakyRelu");
}

TEST_CASE("a kernel takes precedence over the model's function, and that over the OperatorSet's function") {
  Graph graph = make_graph({"x"}, {"y"}, {make_call("x", "y")});
  graph.functions = {make_function()};
  graph.functions[0].default_attributes["slope"] = 0.125F;
  OperatorSet operators = standard_operators().add_function(make_function());
  CHECK_TENSOR_EQ(run_with_options(graph, {.operators = operators}), make_array<float>({2}, {1, -8}));
  operators.add<MarkerKernel>();
  CHECK_TENSOR_EQ(run_with_options(graph, {.operators = operators}), Tensor::scalar(7.0F));

  // A kernel has no overloads, so a call of an overload is always inlined.
  graph.nodes[0].overload = graph.functions[0].overload = "small_slope";
  CHECK_TENSOR_EQ(run_with_options(graph, {.operators = operators}), make_array<float>({2}, {1, -8}));
}

TEST_CASE("functions are checked for cycles, duplicates and limits") {
  Graph graph = make_graph({"x"}, {"y"}, {make_call("x", "y")});
  FunctionDefinition recursive = make_function();
  recursive.nodes = {make_call("x", "y")};
  CHECK_ERROR_CONTAINS("calls itself", Model(graph, {.operators = standard_operators().add_function(recursive)}));
  graph.functions = {make_function()};
  CHECK_ERROR_CONTAINS("Limits::expanded_nodes", Model(graph, {.limits = {.expanded_nodes = 1}}));
  CHECK_ERROR_CONTAINS("Limits::depth", Model(graph, {.limits = {.depth = 0}}));
  graph.functions.push_back(make_function());
  CHECK_ERROR_CONTAINS("two functions are named 'com.example::NegatedLeakyRelu'", Model(graph));
}

}  // namespace onnxhl::test
