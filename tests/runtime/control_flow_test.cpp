#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

Subgraph make_subgraph(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
                       std::vector<Node> nodes = {}) {
  return std::make_shared<Graph>(make_graph(inputs, outputs, std::move(nodes)));
}

Node make_concat(const std::string& a, const std::string& b, const std::string& result) {
  return {"Concat", {a, b}, {result}, {{"axis", 0}}};
}

/// Returns a Loop that appends the outer value `x` to its state in each iteration, and stacks `scan_output`.
Graph make_appending_loop(const std::string& scan_output) {
  const Subgraph body = make_subgraph({"i", "condition", "state"}, {"condition", "next", scan_output},
                                      {make_concat("state", "x", "next")});
  return make_graph({"trip_count", "start", "x"}, {"last", "stacked"},
                    {{"Loop", {"trip_count", "start", "x"}, {"last", "stacked"}, {{"body", body}}}});
}

Outputs run_loop(Session& session, Index trip_count, bool condition = true) {
  return session.run({{"trip_count", Tensor::scalar(trip_count)},
                      {"start", Tensor::scalar(condition)},
                      {"x", make_int64_tensor({7, 8})}});
}

}  // namespace

TEST_CASE("If runs only the chosen branch, on outer values") {
  const Subgraph then_branch = make_subgraph({}, {"both"}, {make_concat("x", "x", "both")});
  const Subgraph else_branch = make_subgraph({}, {"thin"}, {{"Squeeze", {"x", "zero"}, {"thin"}}});
  Session session{Model(make_graph({"c", "x"}, {"y"},
                                   {{"If", {"c"}, {"y"}, {{"then_branch", then_branch}, {"else_branch", else_branch}}}},
                                   {{"zero", make_int64_tensor({0})}}))};
  const auto run_if = [&](const Tensor& c, const Tensor& x) {
    return session.run({{"c", c}, {"x", x}}).at("y").tensor();
  };
  CHECK_TENSOR_EQ(run_if(Tensor::scalar(true), make_int64_tensor({1, 2})), make_int64_tensor({1, 2, 1, 2}));
  CHECK_TENSOR_EQ(run_if(Tensor::scalar(false), make_int64_tensor({5})), Tensor::scalar(Index{5}));
  CHECK_ERROR_CONTAINS("in subgraph 'else_branch': the Squeeze node",
                       run_if(Tensor::scalar(false), make_int64_tensor({1, 2})));
  CHECK_ERROR_CONTAINS("condition must be one bool", run_if(make_int64_tensor({1}), make_int64_tensor({1})));
}

TEST_CASE("large outputs of dynamic size alias nothing, and their buffers are reused after release") {
  constexpr Index size = 20'000;
  const Subgraph negate = make_subgraph({}, {"minus"}, {{"Neg", {"x"}, {"minus"}}});
  const Subgraph forward = make_subgraph({}, {"x"});
  const Tensor weights = make_iota<Index>({size});
  Session session{Model(make_graph({"c", "x", "shape"}, {"y", "y", "sum", "shaped", "shaped_w"},
                                   {{"If", {"c"}, {"y"}, {{"then_branch", negate}, {"else_branch", forward}}},
                                    {"Add", {"y", "w"}, {"sum"}},
                                    {"Reshape", {"x", "shape"}, {"shaped"}},
                                    {"Reshape", {"w", "shape"}, {"shaped_w"}}},
                                   {{"w", weights}}))};
  Outputs outputs;
  const auto run_and_check = [&](bool negates, const Tensor& x) {
    session.run({{"c", Tensor::scalar(negates)}, {"x", x}, {"shape", make_int64_tensor({-1})}}, outputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      CHECK_FALSE((outputs[i].tensor().overlaps(x) || outputs[i].tensor().overlaps(weights)));
      for (std::size_t j = 0; j < i; ++j) CHECK_FALSE(outputs[i].tensor().overlaps(outputs[j].tensor()));
    }
  };
  run_and_check(true, weights);
  const std::byte* addresses[] = {outputs[0].tensor().raw_data(), outputs[2].tensor().raw_data()};
  run_and_check(true, weights);
  CHECK((outputs[0].tensor().raw_data() == addresses[0] && outputs[2].tensor().raw_data() == addresses[1]));
  const Tensor retained = outputs[2].tensor();
  for (const bool negates : {true, false, true, true})
    run_and_check(negates, view(outputs[0].tensor().data<Index>(), {size}));
  CHECK_TENSOR_EQ(outputs[0].tensor(), weights);
  CHECK_TENSOR_EQ(retained, make_filled<Index>({size}, 0));
}

TEST_CASE("Loop carries states that grow, and stacks scan outputs") {
  Session session{Model(make_appending_loop("i"))};
  for (const Index trip_count : {2, 100, 1}) {
    const Outputs outputs = run_loop(session, trip_count);
    CHECK_EQ(outputs.at("last").shape(), Shape{2 * trip_count + 2});
    CHECK_TENSOR_EQ(outputs.at("stacked").tensor(), make_iota<Index>({trip_count}));
  }
}

TEST_CASE("a Loop that never runs returns its states and empty scan outputs") {
  Session session{Model(make_appending_loop("next"))};
  for (const Outputs& outputs : {run_loop(session, 0), run_loop(session, -3), run_loop(session, 5, false)}) {
    CHECK_TENSOR_EQ(outputs.at("last").tensor(), make_int64_tensor({7, 8}));
    CHECK_TENSOR_EQ(outputs.at("stacked").tensor(), make_filled<Index>({0, 4}));
  }
  CHECK_ERROR_CONTAINS("int64[6] in iteration 1, but was int64[4]", run_loop(session, 2));
}

TEST_CASE("Loop swaps states, and ignores the body's condition only if it has a trip count and no condition input") {
  const auto run_swapping_loop = [](const std::string& trip_count, const std::string& condition) {
    const Subgraph body = make_subgraph({"i", "condition", "p", "q"}, {"no", "q", "p"});
    return run_graph(
               make_graph(
                   {"a", "b"}, {"y"}, {{"Loop", {trip_count, condition, "a", "b"}, {"y", ""}, {{"body", body}}}},
                   {{"four", make_int64_tensor({4})}, {"yes", Tensor::scalar(true)}, {"no", Tensor::scalar(false)}}),
               {{"a", make_int64_tensor({1})}, {"b", make_int64_tensor({2})}})
        .at("y")
        .tensor();
  };
  CHECK_TENSOR_EQ(run_swapping_loop("four", "yes"), make_int64_tensor({2}));
  CHECK_TENSOR_EQ(run_swapping_loop("", "yes"), make_int64_tensor({2}));
  CHECK_TENSOR_EQ(run_swapping_loop("four", ""), make_int64_tensor({1}));
}

TEST_CASE("a subgraph may list its initializers as inputs, as IR version 3 requires") {
  const auto make_weighted_subgraph = [](const std::vector<std::string>& inputs,
                                         const std::vector<std::string>& outputs) -> Subgraph {
    return std::make_shared<Graph>(
        make_graph(inputs, outputs, {{"Add", {"x", "w"}, {"sum"}}}, {{"w", make_int64_tensor({10})}}));
  };
  const auto run_node = [](const Node& node) {
    const NameMap<Tensor> constants{{"yes", Tensor::scalar(true)}, {"two", Tensor::scalar(Index{2})}};
    return run_graph(make_graph({"x"}, {"y"}, {node}, constants, 9), {{"x", make_int64_tensor({1})}}).at("y").tensor();
  };
  const Subgraph branch = make_weighted_subgraph({"w"}, {"sum"});
  CHECK_TENSOR_EQ(run_node({"If", {"yes"}, {"y"}, {{"then_branch", branch}, {"else_branch", branch}}}),
                  make_int64_tensor({11}));
  CHECK_TENSOR_EQ(
      run_node(
          {"Loop", {"two", "", "x"}, {"y"}, {{"body", make_weighted_subgraph({"i", "on", "x", "w"}, {"on", "sum"})}}}),
      make_int64_tensor({21}));
  CHECK_TENSOR_EQ(
      run_node({"Scan", {"x"}, {"y"}, {{"body", make_weighted_subgraph({"x", "w"}, {"sum"})}, {"num_scan_inputs", 1}}}),
      make_array<Index>({1, 1}, {11}));
  SUBCASE("an initializer that the node supplies a value for is an input") {
    CHECK_TENSOR_EQ(
        run_node(
            {"Loop", {"two", "", "x"}, {"y"}, {{"body", make_weighted_subgraph({"i", "on", "w"}, {"on", "sum"})}}}),
        make_int64_tensor({3}));
  }
}

TEST_CASE("errors in a Loop name the iteration") {
  const Subgraph body = make_subgraph({"i", "condition", "state"}, {"condition", "next"},
                                      {{"Reshape", {"state", "two"}, {"pair"}}, make_concat("pair", "pair", "next")});
  const Graph graph = make_graph({"x"}, {"y"}, {{"Loop", {"two", "", "x"}, {"y"}, {{"body", body}}, "outer"}},
                                 {{"two", make_int64_tensor({2})}});
  CHECK_ERROR_CONTAINS("node 'outer' (Loop): in iteration 1 of subgraph 'body': the Reshape",
                       run_graph(graph, {{"x", make_int64_tensor({1, 2})}}));
}

TEST_CASE("an infinite Loop stops at the deadline, or when its scan output exceeds the memory limit") {
  const auto make_endless_loop = [](const std::string& scan_output) {
    return make_graph(
        {}, {"y"},
        {{"Loop", {"", ""}, {"y"}, {{"body", make_subgraph({"i", "condition"}, {"condition", scan_output})}}}},
        {{"empty", make_int64_tensor({})}});
  };
  Session session{Model(make_endless_loop("empty"))};
  CHECK_ERROR_CONTAINS("deadline",
                       session.run({}, {.stop = {.deadline = Stop::Clock::now() + std::chrono::milliseconds(20)}}));
  CHECK_ERROR_CONTAINS("Limits::memory", Session(Model(make_endless_loop("i"), {.limits = {.memory = 4000}})).run({}));
}

TEST_CASE("the signature of a subgraph must match its node") {
  Graph float16_body = make_graph({"i", "condition", "state"}, {"condition", "state"}, {});
  float16_body.inputs[2].dtype = DType::float16;
  CHECK_ERROR_CONTAINS(
      "is declared float16",
      run_graph(make_graph({"x"}, {"y"},
                           {{"Loop", {"two", "", "x"}, {"y"}, {{"body", std::make_shared<Graph>(float16_body)}}}},
                           {{"two", make_int64_tensor({2})}}),
                {{"x", make_filled<float>({1})}}));
  CHECK_ERROR_CONTAINS("takes no subgraph",
                       Model(make_graph({"x"}, {"y"}, {{"Neg", {"x"}, {"y"}, {{"_note", make_subgraph({}, {"x"})}}}})));
  CHECK_ERROR_CONTAINS(
      "has 1 inputs and 1 outputs, but the node needs 2 and 2",
      Model(make_graph({"n"}, {"y"}, {{"Loop", {"n"}, {"y"}, {{"body", make_subgraph({"i"}, {"i"})}}}})));
}

TEST_CASE("Scan reads and stacks along any axis, in either direction") {
  const auto run_scan = [](NameMap<Attribute> attributes, const Tensor& x) {
    attributes["body"] = make_subgraph({"previous", "row"}, {"row", "previous"});
    attributes["num_scan_inputs"] = 1;
    return run_graph(make_graph({"first", "x"}, {"y"}, {{"Scan", {"first", "x"}, {"last", "y"}, attributes}}),
                     {{"first", make_int64_tensor({8, 9})}, {"x", x}})
        .at("y")
        .tensor();
  };
  const std::vector<Index> one = {1};
  CHECK_TENSOR_EQ(run_scan({}, make_iota<Index>({3, 2})), make_array<Index>({3, 2}, {8, 9, 0, 1, 2, 3}));
  CHECK_TENSOR_EQ(run_scan({{"scan_input_axes", one}, {"scan_input_directions", one}}, make_iota<Index>({2, 3})),
                  make_array<Index>({3, 2}, {8, 9, 2, 5, 1, 4}));
  CHECK_TENSOR_EQ(run_scan({{"scan_output_axes", one}, {"scan_output_directions", one}}, make_iota<Index>({3, 2})),
                  make_array<Index>({2, 3}, {2, 0, 8, 3, 1, 9}));
  CHECK_TENSOR_EQ(run_scan({}, make_iota<Index>({0, 2})), make_filled<Index>({0, 2}));
}

TEST_CASE("Scan of opset 8 pads the shorter sequences of a batch with zeros") {
  const Node scan{"Scan",
                  {"lengths", "first", "x"},
                  {"last", "y"},
                  {{"body", make_subgraph({"previous", "row"}, {"row", "row"})},
                   {"num_scan_inputs", 1},
                   {"directions", std::vector<Index>{1}}}};
  const Graph graph = make_graph({"lengths", "first", "x"}, {"last", "y"}, {scan}, {}, 8);
  const auto x = make_iota<Index>({3, 3});
  const Outputs outputs = run_graph(
      graph, {{"lengths", make_int64_tensor({0, 3, 2})}, {"first", make_int64_tensor({-1, -2, -3})}, {"x", x}});
  CHECK_TENSOR_EQ(outputs.at("last").tensor(), make_int64_tensor({-1, 3, 6}));
  CHECK_TENSOR_EQ(outputs.at("y").tensor(), make_array<Index>({3, 3}, {0, 0, 0, 5, 4, 3, 7, 6, 0}));
  CHECK_ERROR_CONTAINS(
      "length 4",
      run_graph(graph, {{"lengths", make_int64_tensor({0, 4, 2})}, {"first", make_int64_tensor({1, 2, 3})}, {"x", x}}));
}

}  // namespace onnxhl::test
