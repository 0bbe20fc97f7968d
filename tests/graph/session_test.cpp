#include <atomic>
#include <optional>
#include <thread>

#include "onnxhl/graph/adapter.hpp"
#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

Graph make_doubling_graph() {
  return make_graph({"x"}, {"y"},
                    {{"Concat", {"x", "x"}, {"both"}, {{"axis", 0}}}, {"Reshape", {"both", "flat"}, {"y"}}},
                    {{"flat", make_int64_tensor({-1})}});
}

/// Returns a graph whose result is wrong if its output overwrites its input.
Graph make_reversing_graph() {
  return make_graph({"x"}, {"y"}, {{"Gather", {"x", "order"}, {"y"}}}, {{"order", make_int64_tensor({2, 1, 0})}});
}

struct CountThreads {
  static constexpr Signature signature{.name = "CountThreads"};

  static Kernel plan(Planner& planner) {
    planner.output(0, DType::int32, {});
    return [](const Frame& frame) { *frame.out<int>() = frame.threads().size(); };
  }
};

}  // namespace

TEST_CASE("shapes come from the inputs") {
  Session session{Model(make_doubling_graph())};
  CHECK_TENSOR_EQ(session.run({{"x", make_iota<float>({1, 2})}}).at("y").as<float>(),
                  make_array<float>({4}, {0, 1, 0, 1}));
  CHECK_TENSOR_EQ(session.run({{"x", make_iota<int>({1})}}).at("y").as<int>(), make_array<int>({2}, {0, 0}));
  CHECK_TENSOR_EQ(session.run({{"x", make_iota<int>({0, 3})}}).at("y").as<int>(), make_filled<int>({0}));
}

TEST_CASE("a shape that is fed is planned during the run") {
  Session session{Model(
      make_graph({"x", "shape"}, {"y", "dims"}, {{"Reshape", {"x", "shape"}, {"y"}}, {"Shape", {"y"}, {"dims"}}}))};
  const auto x = make_iota<float>({6});
  for (const Index row_count : {2, 2, 3, 1}) {
    const Outputs outputs = session.run({{"x", x}, {"shape", make_int64_tensor({row_count, -1})}});
    CHECK_TENSOR_EQ(outputs.at("y").tensor(), make_iota<float>({row_count, 6 / row_count}));
    CHECK_TENSOR_EQ(outputs.at("dims").tensor(), make_int64_tensor({row_count, 6 / row_count}));
    CHECK_ERROR_CONTAINS("'x' float32[6]", session.run({{"x", x}, {"shape", make_int64_tensor({4, -1})}}));
  }
}

TEST_CASE("axes stay integers when the data is computed in another type") {
  const Graph graph = make_graph({"x", "axes"}, {"y"}, {{"ReduceLogSumExp", {"x", "axes"}, {"y"}}});
  CHECK_TENSOR_EQ(
      run_graph(graph, {{"x", make_int64_tensor({5, 5, 5})}, {"axes", make_int64_tensor({0})}}).at("y").tensor(),
      make_int64_tensor({6}));
}

TEST_CASE("results outlive the graph, the Model, the Session and later runs") {
  std::optional<Session> session;
  {
    auto weights = make_array<int>({2}, {5, 6});
    session.emplace(
        Model(make_graph({"x"}, {"y"}, {{"Concat", {"x", "w"}, {"y"}, {{"axis", 0}}}}, {{"w", Tensor(weights)}})));
    weights.fill(0);
  }
  const auto first = session->run({{"x", make_filled({1}, 1)}}).at("y").as<int>();
  for (int i = 0; i < 3; ++i) session->run({{"x", make_filled({1}, 2)}});
  session.reset();
  CHECK_TENSOR_EQ(first, make_array<int>({3}, {1, 5, 6}));
}

TEST_CASE("a Model copies the weights that an adaptor does not own") {
  auto weights = make_array<int>({2}, {5, 6});
  const Model model(make_graph({}, {"w"}, {}, {{"w", Tensor(weights).as<int>()}}));
  weights.fill(0);
  CHECK_TENSOR_EQ(Session(model).run({}).at("w").tensor(), make_array<int>({2}, {5, 6}));
}

TEST_CASE("a wrong type or name for an output is an error") {
  const Outputs outputs = run_graph(make_doubling_graph(), {{"x", make_iota<float>({1})}});
  CHECK_ERROR_CONTAINS("holds float32, not float64", outputs.at("y").as<double>());
  CHECK_ERROR_CONTAINS("the outputs are: 'y'", outputs.at("z"));
  CHECK_ERROR_CONTAINS("no output 1", outputs[1]);
}

TEST_CASE("outputs share no memory with inputs, weights or each other") {
  const Tensor weights = make_int64_tensor({1, 2});
  const Graph graph = make_graph({"x"}, {"x", "same", "w", "negated", "negated", "view", "list"},
                                 {{"Identity", {"x"}, {"same"}},
                                  {"Neg", {"x"}, {"negated"}},
                                  {"Flatten", {"negated"}, {"view"}},
                                  {"SequenceConstruct", {"x", "w", "w"}, {"list"}}},
                                 {{"w", weights}});
  const Tensor x = make_int64_tensor({3, 4});
  for (const bool optimize : {false, true}) {
    const Outputs outputs = run_graph(graph, {{"x", x}}, optimize);
    std::vector<Tensor> tensors = outputs.at("list").sequence().tensors;
    tensors.insert(tensors.end(), {x, weights});
    for (std::size_t k = 0; k + 1 < outputs.size(); ++k) tensors.push_back(outputs[k].tensor());
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) CHECK_FALSE(tensors[i].overlaps(tensors[j]));
    }
    CHECK_TENSOR_EQ(outputs[4].tensor(), make_int64_tensor({-3, -4}));
  }
}

TEST_CASE("in-place steps do not overwrite inputs, weights and values that are read again") {
  const Graph graph = make_graph({"x"}, {"y"},
                                 {{"Neg", {"x"}, {"a"}},
                                  {"Add", {"w", "a"}, {"b"}},
                                  {"Relu", {"a"}, {"c"}},
                                  {"Concat", {"b", "c"}, {"d"}, {{"axis", 0}}},
                                  {"Neg", {"d"}, {"e"}},
                                  {"Concat", {"e", "b", "a"}, {"y"}, {{"axis", 0}}}},
                                 {{"w", make_filled({1}, 10.0F)}});
  Session session{Model(graph)};
  const auto x = make_filled({1}, 3.0F);
  for (int i = 0; i < 2; ++i)
    CHECK_TENSOR_EQ(session.run({{"x", x}}).at("y").tensor(), make_array<float>({4}, {-7, 0, 7, -3}));
  CHECK_TENSOR_EQ(x, make_filled({1}, 3.0F));
}

TEST_CASE("an output buffer is reused only if it has no other owner") {
  Session session{Model(make_reversing_graph())};
  Outputs outputs = session.run({{"x", make_int64_tensor({1, 2, 3})}});
  const std::byte* buffer = outputs.at("y").tensor().raw_data();
  session.run({{"x", make_int64_tensor({4, 5, 6})}}, outputs);
  CHECK(outputs.at("y").tensor().raw_data() == buffer);
  const auto retained = outputs.at("y").as<Index>();
  for (int i = 0; i < 3; ++i) session.run({{"x", make_int64_tensor({7, 8, 9})}}, outputs);
  CHECK_TENSOR_EQ(retained, make_int64_tensor({6, 5, 4}));
}

TEST_CASE("an output can be the next input, as a shared or a borrowed tensor") {
  Session session{Model(make_reversing_graph())};
  Outputs outputs = session.run({{"x", make_int64_tensor({1, 2, 3})}});
  for (int i = 0; i < 3; ++i) {
    session.run({{"x", outputs.at("y")}}, outputs);
    CHECK_TENSOR_EQ(outputs.at("y").tensor(), make_int64_tensor({1, 2, 3}));
    session.run({{"x", view(outputs.at("y").tensor().data<Index>(), {3})}}, outputs);
    CHECK_TENSOR_EQ(outputs.at("y").tensor(), make_int64_tensor({3, 2, 1}));
  }
}

TEST_CASE("outputs can be bound to the caller's memory, strided or the input itself") {
  Session session{Model(make_reversing_graph())};
  auto memory = make_filled<Index>({6});
  Outputs outputs;
  outputs.bind("y", view(memory.data(), {3}));
  session.run({{"x", make_int64_tensor({1, 2, 3})}}, outputs);
  CHECK_TENSOR_EQ(memory, make_int64_tensor({3, 2, 1, 0, 0, 0}));
  session.run({{"x", view(memory.data(), {3})}}, outputs);
  CHECK_TENSOR_EQ(memory, make_int64_tensor({1, 2, 3, 0, 0, 0}));
  outputs.bind("y", view(memory.data() + 1, {3}, {2}));
  session.run({{"x", view(memory.data(), {3})}}, outputs);
  CHECK_TENSOR_EQ(memory, make_int64_tensor({1, 3, 3, 2, 0, 1}));

  outputs.bind("y", memory);
  CHECK_ERROR_CONTAINS("output 'y' is int64[3], but is bound to int64[6]",
                       session.run({{"x", make_int64_tensor({1, 2, 3})}}, outputs));
  outputs.bind("z", memory);
  CHECK_ERROR_CONTAINS("no output 'z'", session.run({{"x", make_int64_tensor({1, 2, 3})}}, outputs));
}

TEST_CASE("an output can be bound to a view of its own earlier result") {
  Session session{Model(make_graph({"x"}, {"y"}, {{"Abs", {"x"}, {"y"}}}))};
  const Tensor x = make_iota<Index>({2, 2});
  Outputs outputs = session.run({{"x", x}});
  outputs.bind("y", outputs.at("y").tensor().as_strided({2, 2}, {1, 2}));
  session.run({{"x", x}}, outputs);
  CHECK_TENSOR_EQ(outputs.at("y").tensor(), x);
}

TEST_CASE("an output whose shape depends on data can be bound too") {
  Session session{Model(make_graph({"n"}, {"y"}, {{"Range", {"zero", "n", "one"}, {"y"}}},
                                   {{"zero", Tensor::scalar(0)}, {"one", Tensor::scalar(1)}}))};
  auto memory = make_filled({3}, -1);
  Outputs outputs;
  outputs.bind("y", memory);
  session.run({{"n", Tensor::scalar(3)}}, outputs);
  CHECK_TENSOR_EQ(memory, make_iota<int>({3}));
  CHECK_ERROR_CONTAINS("is bound to", session.run({{"n", Tensor::scalar(4)}}, outputs));
}

TEST_CASE("inputs may have any strides") {
  Session session{Model(make_doubling_graph())};
  const auto memory = make_iota<int>({6});
  const auto run_with_layout = [&](const Shape& shape, const Strides& strides, Index offset) {
    return session.run({{"x", Tensor(memory).as_strided(shape, strides, offset)}}).at("y").tensor();
  };
  CHECK_TENSOR_EQ(run_with_layout({2, 2}, {2, 1}, 0), make_array<int>({8}, {0, 1, 2, 3, 0, 1, 2, 3}));
  CHECK_TENSOR_EQ(run_with_layout({2, 2}, {3, 1}, 0), make_array<int>({8}, {0, 1, 3, 4, 0, 1, 3, 4}));
  CHECK_TENSOR_EQ(run_with_layout({2, 2}, {1, 2}, 0), make_array<int>({8}, {0, 2, 1, 3, 0, 2, 1, 3}));
  CHECK_TENSOR_EQ(run_with_layout({2, 2}, {0, -2}, 5), make_array<int>({8}, {5, 3, 5, 3, 5, 3, 5, 3}));
  CHECK_TENSOR_EQ(session.run({{"x", memory + 1}}).at("y").tensor().as_strided({2}, {1}), make_array<int>({2}, {1, 2}));
}

TEST_CASE("a run can be cancelled or given a deadline, and the Session stays usable") {
  Session session{Model(make_reversing_graph())};
  Outputs outputs;
  const std::atomic<bool> cancelled = true;
  CHECK(catch_error_kind([&] {
          session.run({{"x", make_int64_tensor({1, 2, 3})}}, outputs, {.stop = {.flag = &cancelled}});
        }) == ErrorKind::cancelled);
  CHECK_ERROR_CONTAINS("deadline", session.run({{"x", make_int64_tensor({1, 2, 3})}}, outputs,
                                               {.stop = {.deadline = Stop::Clock::now()}}));
  CHECK(catch_error_kind([&] { session.run({{"x", make_int64_tensor({1, 2})}}, outputs); }) ==
        ErrorKind::invalid_argument);
  CHECK(outputs.at("y").is_none());
  session.run({{"x", make_int64_tensor({1, 2, 3})}}, outputs);
  CHECK_TENSOR_EQ(outputs.at("y").tensor(), make_int64_tensor({3, 2, 1}));
}

TEST_CASE("a shape error clears the outputs of the previous run") {
  Session session{Model(make_graph({"x"}, {"y"}, {{"Add", {"x", "w"}, {"y"}}}, {{"w", make_int64_tensor({1, 2})}}))};
  Outputs outputs = session.run({{"x", make_int64_tensor({1, 2})}});
  CHECK_ERROR_CONTAINS("do not broadcast", session.run({{"x", make_int64_tensor({1, 2, 3})}}, outputs));
  CHECK(outputs.at("y").is_none());
}

TEST_CASE("short steps run on one thread, unless one reads large weights or a size depends on data") {
  const auto count_threads_after = [](const Node& first, const Tensor& operand) {
    std::vector<Node> nodes{first};
    for (int i = 0; i < 8; ++i) nodes.push_back({"Neg", {nodes.back().outputs[0]}, {"v" + std::to_string(i)}});
    nodes.push_back({"CountThreads", {"x"}, {"y"}});
    const Model model(make_graph({"x"}, {"v7", "y"}, nodes, {{"w", operand}}),
                      {.operators = standard_operators().add<CountThreads>()});
    return *Session(model, {.threads = 2}).run({{"x", make_filled<float>({1, 1024})}}).at("y").tensor().data<int>();
  };
  CHECK(count_threads_after({"MatMul", {"x", "w"}, {"a"}}, make_filled<float>({1024, 8})) == 1);
  CHECK(count_threads_after({"MatMul", {"x", "w"}, {"a"}}, make_filled<float>({1024, 600})) == 2);
  CHECK(count_threads_after({"NonZero", {"x"}, {"a"}}, make_int64_tensor({})) == 2);
}

TEST_CASE("threads share a Model, its packed weights and a pool") {
  Random random(1);
  const Graph graph = make_graph({"x"}, {"y"}, {{"Conv", {"x", "w"}, {"c"}}, {"Relu", {"c"}, {"y"}}},
                                 {{"w", random.make_array({8, 8, 3, 3})}});
  const Tensor x = random.make_array({1, 8, 16, 16});
  const Tensor expected = run_graph(graph, {{"x", x}}).at("y").tensor();
  const Model model(graph);
  const ThreadPool pool(2);
  std::atomic<int> correct_count = 0;
  std::vector<std::thread> threads(8);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      Session session(model, {.threads = pool});
      for (int i = 0; i < 4; ++i)
        correct_count += describe_difference(session.run({{"x", x}}).at("y").tensor(), expected).empty() ? 1 : 0;
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK_EQ(correct_count.load(), 32);
}

}  // namespace onnxhl::test
