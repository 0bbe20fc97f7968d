#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/flatten.hpp"
#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

struct AddCount {
  static constexpr Signature signature{.name = "AddCount", .types = types::indices, .domain = "com.example"};
  Index count = 0;

  void read(NodeReader& node) { count = node.integer("count"); }

  template <class T>
  Kernel plan(Planner& planner) const {
    planner.output(0, planner.shape(0));
    return [*this](const Frame& frame) {
      for (Index i = 0; i < frame.input(0).size(); ++i) frame.out<T>()[i] = frame.in<T>(0)[i] + static_cast<T>(count);
    };
  }
};

Graph make_image_graph() {
  Graph graph = make_graph({}, {"y"}, {{"Identity", {"image"}, {"y"}}});
  graph.inputs = {{"image", DType::float32, {{{.name = "batch"}, {3}, {4}, {}}}},
                  {"label", DType::int64, {{{.name = "batch"}}}}};
  return graph;
}

Graph make_fill_graph(std::vector<Node> nodes, const std::vector<std::string>& outputs) {
  nodes.push_back({"ConstantOfShape", {"shape"}, {"zeros"}});
  return make_graph({"shape"}, outputs, std::move(nodes));
}

}  // namespace

TEST_CASE("a Model lists its inputs and outputs") {
  const Model model(make_image_graph());
  REQUIRE(model.inputs().size() == 2);
  CHECK_EQ(text("{} {}", model.inputs()[0].name, model.inputs()[0]), "image float32[batch,3,4,?]");
  CHECK_EQ(Model(make_image_graph()).outputs().at(0).name, "y");
}

TEST_CASE("inputs are checked against their declarations, with hints") {
  Session session{Model(make_image_graph())};
  const auto run_with_image = [&](const Tensor& image) {
    return session.run({{"label", make_int64_tensor({7})}, {"image", image}});
  };
  CHECK_ERROR_CONTAINS("input 'image' is float64[1,3,4,5], but the model declares float32[batch,3,4,?]",
                       run_with_image(make_filled<double>({1, 3, 4, 5})));
  CHECK_ERROR_CONTAINS("channels-last (NHWC) and the model is channels-first (NCHW), so transpose it by [0,3,1,2]",
                       run_with_image(make_filled<float>({1, 4, 5, 3})));
  CHECK_ERROR_CONTAINS("add a batch axis of extent 1", run_with_image(make_filled<float>({3, 4, 5})));
  CHECK_ERROR_CONTAINS("add a batch axis and transpose", run_with_image(make_filled<float>({4, 5, 3})));
  CHECK_ERROR_CONTAINS("dimension 'batch' is 2 in input 'image' (axis 0), but 1 in input 'label'",
                       run_with_image(make_filled<float>({2, 3, 4, 5})));
  CHECK_ERROR_CONTAINS("no input 'img'; its inputs are: 'image' float32[batch,3,4,?], 'label'",
                       session.run({{"img", make_int64_tensor({})}}));
  CHECK_ERROR_CONTAINS("input 'image' float32[batch,3,4,?] is missing",
                       session.run({{"label", make_int64_tensor({7})}}));
  CHECK_ERROR_CONTAINS("given twice",
                       session.run({{"label", make_int64_tensor({7})}, {"label", make_int64_tensor({7})}}));
  CHECK_ERROR_CONTAINS("is sequence of 0 int64", session.run({{"label", Sequence{DType::int64}}}));
  CHECK(catch_error_kind([&] { session.run({}); }) == ErrorKind::invalid_input);
  CHECK_EQ(run_with_image(make_filled<float>({1, 3, 4, 0})).at("y").shape(), Shape{1, 3, 4, 0});
}

TEST_CASE("an input may override its initializer, for one run") {
  const Model model(make_graph({"x", "w"}, {"y"}, {{"Neg", {"w"}, {"v"}}, {"Add", {"x", "v"}, {"y"}}},
                               {{"w", make_int64_tensor({10})}}));
  CHECK(model.inputs().size() == 1);
  Session session(model);
  CHECK_TENSOR_EQ(session.run({{"x", make_int64_tensor({1})}}).at("y").tensor(), make_int64_tensor({-9}));
  CHECK_TENSOR_EQ(session.run({{"x", make_int64_tensor({1})}, {"w", make_int64_tensor({2, 3})}}).at("y").tensor(),
                  make_int64_tensor({-1, -2}));
  CHECK_TENSOR_EQ(session.run({{"x", make_int64_tensor({2})}}).at("y").tensor(), make_int64_tensor({-8}));
}

TEST_CASE("extra outputs return values that would be fused or overwritten") {
  const Graph graph = make_graph({"x"}, {"y"}, {{"Conv", {"x", "w"}, {"c"}}, {"Relu", {"c"}, {"y"}}},
                                 {{"w", make_filled({1, 1, 1, 1}, -2.0F)}});
  const Outputs outputs =
      Session(Model(graph, {.extra_outputs = {"c", "y"}})).run({{"x", make_filled({1, 1, 1, 1}, 3.0F)}});
  REQUIRE(outputs.size() == 2);
  CHECK_TENSOR_EQ(outputs[0].tensor(), make_filled({1, 1, 1, 1}, 0.0F));
  CHECK_TENSOR_EQ(outputs[1].tensor(), make_filled({1, 1, 1, 1}, -6.0F));
  CHECK_ERROR_CONTAINS("'nowhere'", Model(graph, {.extra_outputs = {"nowhere"}}));
}

TEST_CASE("an OperatorSet may hold custom operators and a subset of the standard ones") {
  const Node custom{.op_type = "AddCount",
                    .inputs = {"flat"},
                    .outputs = {"y"},
                    .attributes = {{"count", 5}},
                    .domain = "com.example"};
  const Graph graph = make_graph({"x"}, {"y"}, {{"Flatten", {"x"}, {"flat"}}, custom});
  CHECK_ERROR_CONTAINS("com.example.AddCount is not supported", Model(graph));
  CHECK_ERROR_CONTAINS("Flatten is not supported", Model(graph, {.operators = OperatorSet().add<AddCount>()}));
  for (const OperatorSet& set : {standard_operators().add<AddCount>(), OperatorSet().add<ops::Flatten, AddCount>()}) {
    Session session{Model(graph, {.operators = set})};
    CHECK_TENSOR_EQ(session.run({{"x", make_iota<int>({2})}}).at("y").tensor(), make_array<int>({2, 1}, {5, 6}));
    CHECK_ERROR_CONTAINS("is float32, but must be int32, int64", session.run({{"x", make_iota<float>({2})}}));
  }
}

TEST_CASE("all nodes that cannot run are reported in one error") {
  const Subgraph branch = std::make_shared<Graph>(make_graph({}, {"inner"}, {{"Hidden", {"x"}, {"inner"}}}));
  const Graph graph = make_graph({"x"}, {"a"},
                                 {{"Unheard", {"x"}, {"a"}},
                                  {"Unheard", {"x"}, {"b"}},
                                  {"Flatten", {"x"}, {"c"}, {{"colour", 1}}},
                                  {"DepthToSpace", {"x"}, {"d"}, {{"blocksize", 2}, {"mode", "RDC"}}},
                                  {"Expand", {"x"}, {"e"}},
                                  {"If", {"x"}, {"f"}, {{"then_branch", branch}, {"else_branch", branch}}}});
  for (const char* fragment :
       {"5 errors", "and 1 more: operator Unheard", "'colour'", "'RDC', but must be one of: DCR, CRD",
        "1 inputs, but the operator requires at least 2", "operator Hidden"}) {
    CHECK_ERROR_CONTAINS(fragment, Model(graph));
  }
}

TEST_CASE("a graph's structure is validated, and its nodes may be in any order") {
  CHECK_ERROR_CONTAINS("cycle", Model(make_graph({}, {"a"}, {{"Neg", {"b"}, {"a"}}, {"Neg", {"a"}, {"b"}}})));
  CHECK_ERROR_CONTAINS("'b', which nothing defines", Model(make_graph({}, {"a"}, {{"Neg", {"b"}, {"a"}}})));
  CHECK_ERROR_CONTAINS("a second time", Model(make_graph({"a"}, {"a"}, {{"Neg", {"a"}, {"a"}}})));
  CHECK_ERROR_CONTAINS("opset 99", Model(make_graph({"a"}, {"a"}, {}, {}, 99)));
  CHECK_ERROR_CONTAINS(
      "opset 98",
      Model(make_graph({"a"}, {"b"}, {{.op_type = "Neg", .inputs = {"a"}, .outputs = {"b"}, .opset = 98}})));
  const Graph annotated = make_graph({}, {"y"}, {{"Constant", {}, {"y"}, {{"_source", "tool"}, {"value_int", 3}}}});
  CHECK_TENSOR_EQ(run_graph(annotated, {}).at("y").tensor(), Tensor::scalar(Index{3}));
  CHECK_ERROR_CONTAINS("since opset 8", Model(make_graph({"a"}, {"b"}, {{"Expand", {"a", "a"}, {"b"}}}, {}, 7)));
  const Graph unsorted = make_graph({"x"}, {"y"}, {{"Neg", {"a"}, {"y"}}, {"Abs", {"x"}, {"a"}}});
  CHECK_TENSOR_EQ(run_graph(unsorted, {{"x", make_int64_tensor({-1, 2})}}).at("y").tensor(),
                  make_int64_tensor({-1, -2}));
}

TEST_CASE("each known domain has a version range, and other domains have none") {
  const auto make_model = [](const char* op_type, const std::string& domain, const NameMap<int>& opsets) {
    Graph graph = make_graph({"x"}, {"y"}, {{op_type, {"x"}, {"y"}}});
    graph.nodes[0].domain = domain;
    if (domain == "com.example") graph.nodes[0].attributes["count"] = 1;
    graph.opsets = opsets;
    return Model(graph, {.operators = standard_operators().add<AddCount>()});
  };
  CHECK_NOTHROW(make_model("Neg", "ai.onnx", {{"", latest_opset}, {"ai.onnx.preview", 2}}));
  CHECK_NOTHROW(make_model("AddCount", "com.example", {{"com.example", 1000}}));
  CHECK_ERROR_CONTAINS("opset 99 of domain 'ai.onnx'", make_model("Neg", "", {{"ai.onnx", 99}}));
  CHECK_ERROR_CONTAINS("opset 2 of domain 'ai.onnx.preview', but onnxhl supports opsets 1 to 1",
                       make_model("FlexAttention", "ai.onnx.preview", {{"ai.onnx.preview", 2}}));
}

TEST_CASE("a type that no Value can hold is refused by name") {
  const auto make_model = [](const ValueType& type) {
    Graph graph = make_graph({}, {"y"}, {{"Identity", {"x"}, {"y"}}});
    graph.inputs = {{.name = "x", .dtype = DType::float32, .type = type}};
    return Model(graph);
  };
  const ValueType sequence = ValueType::make_sequence({});
  const ValueType map = ValueType::make_map(DType::string, {});
  CHECK_EQ(text("{}", make_model(ValueType::make_optional(sequence)).inputs().at(0)), "optional sequence of float32");
  CHECK_ERROR_CONTAINS("input 'x': maps are not supported, and the declared type is map from string to float32",
                       make_model(map));
  CHECK_ERROR_CONTAINS("optional maps are not supported", make_model(ValueType::make_optional(map)));
  CHECK_ERROR_CONTAINS("sequences of sequences are not supported", make_model(ValueType::make_sequence(sequence)));
  CHECK(catch_error_kind([&] { make_model(map); }) == ErrorKind::unsupported);
}

TEST_CASE("a required input may not be left empty") {
  const auto run_without = [](const char* op_type, const std::vector<std::string>& inputs) {
    return run_graph(make_graph({"real", "count"}, {"y"}, {{op_type, inputs, {"y"}}}),
                     {{"real", make_filled({}, 2.0F)}, {"count", make_filled({}, Index{8})}});
  };
  CHECK_ERROR_CONTAINS("input 1 is required", run_without("Range", {"real", "", "real"}));
  CHECK_ERROR_CONTAINS("input 1 is required", run_without("LinearAttention", {"real", "", "real"}));
  CHECK_ERROR_CONTAINS("input 2 is required", run_without("DeformConv", {"real", "real", ""}));
  CHECK_ERROR_CONTAINS("input 2 is required", run_without("RotaryEmbedding", {"real", "real", ""}));
  CHECK_ERROR_CONTAINS("input 3 is required", run_without("MelWeightMatrix", {"count", "count", "count", "", "real"}));
}

TEST_CASE("an error names the node, its operands and the inputs that they came from") {
  const Graph graph = make_graph(
      {"x", "other"}, {"y"}, {{"Transpose", {"x"}, {"t"}}, {"Concat", {"t", "w"}, {"y"}, {{"axis", 0}}, "join\x1b"}},
      {{"w", make_iota<int>({1, 5})}});
  for (const char* fragment :
       {"node 'join\\x1b' (Concat)", "'t' int32[3,2], 'w' int32[1,5]", "inputs: 'x' int32[2,3]"}) {
    CHECK_ERROR_CONTAINS(fragment,
                         run_graph(graph, {{"x", make_iota<int>({2, 3})}, {"other", make_int64_tensor({})}}, false));
  }
}

TEST_CASE("the characters of repeated strings count towards the memory limit") {
  const auto count_repeated_strings = [](std::vector<Node> nodes, std::size_t length) {
    const NameMap<Tensor> constants{{"word", make_filled({1}, std::string(length, 'a'))},
                                    {"count", make_int64_tensor({100})},
                                    {"zeros", make_filled<Index>({100}, 0)}};
    const Model model(make_graph({}, {"y"}, std::move(nodes), constants), {.limits = {.memory = 50'000}});
    return Session(model).run({}).at("y").tensor().size();
  };
  const std::vector<Node> variants[] = {{{"Expand", {"word", "count"}, {"y"}}},
                                        {{"Tile", {"word", "count"}, {"y"}}},
                                        {{"Gather", {"word", "zeros"}, {"y"}}},
                                        {{"Expand", {"word", "count"}, {"all"}}, {"Unique", {"all"}, {"", "", "y"}}}};
  for (const std::vector<Node>& nodes : variants) {
    CHECK_EQ(count_repeated_strings(nodes, 100), 100);
    CHECK_ERROR_CONTAINS("Limits::memory", count_repeated_strings(nodes, 1000));
  }
}

TEST_CASE("the characters of Loop scan outputs and of sequences count towards the memory limit") {
  const Node sequence_node{"SequenceConstruct", std::vector<std::string>(100, "word"), {"list"}};
  const Subgraph body = std::make_shared<Graph>(make_graph({"i", "condition"}, {"condition", "word"}, {}));
  const std::vector<Node> variants[] = {{{"Loop", {"count", ""}, {"y"}, {{"body", body}}}},
                                        {sequence_node, {"ConcatFromSequence", {"list"}, {"y"}, {{"axis", 0}}}},
                                        {sequence_node, {"Identity", {"list"}, {"y"}}}};
  for (const std::vector<Node>& nodes : variants) {
    const auto get_error_for_length = [&](std::size_t length) {
      const NameMap<Tensor> constants{{"word", make_filled({1}, std::string(length, 'a'))},
                                      {"count", make_int64_tensor({100})}};
      return catch_error_message(
          [&] { Session(Model(make_graph({}, {"y"}, nodes, constants), {.limits = {.memory = 50'000}})).run({}); });
    };
    CHECK_EQ(get_error_for_length(100), "");
    CHECK(contains(get_error_for_length(1000), "Limits::memory"));
  }
}

TEST_CASE("limits apply to each tensor and to the total size of a run's live tensors") {
  const ModelOptions options{.optimize = false, .limits = {.memory = 10'000, .rank = 3}};
  Session single{Model(make_fill_graph({}, {"zeros"}), options)};
  CHECK(catch_error_kind([&] { single.run({{"shape", make_int64_tensor({2501})}}); }) == ErrorKind::limit);
  CHECK_ERROR_CONTAINS("Limits::rank", single.run({{"shape", make_int64_tensor({1, 1, 1, 1})}}));
  CHECK_EQ(single.run({{"shape", make_int64_tensor({1000})}}).at("zeros").shape(), Shape{1000});

  const std::vector<Node> copies = {{"Neg", {"zeros"}, {"a"}}, {"Abs", {"zeros"}, {"b"}}, {"Relu", {"zeros"}, {"c"}}};
  CHECK_ERROR_CONTAINS(
      "Limits::memory",
      Session(Model(make_fill_graph(copies, {"a", "b", "c"}), options)).run({{"shape", make_int64_tensor({1000})}}));
  CHECK_ERROR_CONTAINS("Limits::memory", Session(Model(make_graph({"zeros"}, {"a", "b", "c"}, copies), options))
                                             .run({{"zeros", make_filled<float>({1000})}}));

  const std::vector<Node> chain = {{"Neg", {"zeros"}, {"a"}}, {"Abs", {"a"}, {"b"}}, {"Relu", {"b"}, {"c"}}};
  Session chained{Model(make_fill_graph(chain, {"c"}), options)};
  for (int i = 0; i < 3; ++i)
    CHECK_EQ(chained.run({{"shape", make_int64_tensor({1000})}}).at("c").shape(), Shape{1000});
}

TEST_CASE("subgraphs nest only as deep as the limit") {
  Graph graph = make_graph({}, {"c"}, {});
  for (const char* name : {"inner", "middle", "outer"}) {
    const Subgraph branch = std::make_shared<Graph>(graph);
    graph = make_graph({}, {name}, {{"If", {"c"}, {name}, {{"then_branch", branch}, {"else_branch", branch}}}});
  }
  graph.inputs.push_back({.name = "c"});
  CHECK_ERROR_CONTAINS("Limits::depth", Model(graph, {.limits = {.depth = 2}}));
  CHECK_TENSOR_EQ(run_graph(graph, {{"c", Tensor::scalar(false)}}).at("outer").tensor(), Tensor::scalar(false));
}

}  // namespace onnxhl::test
