// The generator of a seeded node belongs to the Session, and not to one of the node's plans.

#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

/// Without onnxhl::compiled, only these operators are compiled.
Model make_model(const Graph& graph) {
#ifdef ONNXHL_COMPILED
  return Model(graph);
#else
  return Model(graph,
               {.operators = OperatorSet()
                                 .add<ops::RandomNormalLike, ops::RandomUniformLike, ops::Bernoulli, ops::Multinomial,
                                      ops::Dropout, ops::Concat, control::If, control::Loop>()});
#endif
}

/// Returns seeded nodes that map the [n, 2] input `x` to the float32 output `y`, with the same number of draws for each
/// row.
std::vector<Node> make_random_nodes() {
  return {{"RandomNormalLike", {"x"}, {"y"}, {{"seed", 1.0F}}},
          {"RandomUniformLike", {"x"}, {"y"}, {{"seed", 1.0F}}},
          {"Bernoulli", {"x"}, {"y"}, {{"seed", 1.0F}}},
          {"Dropout", {"x", "", "training"}, {"y"}, {{"seed", 1}}}};
}

Array<float> make_input(Index row_count) { return make_filled<float>({row_count, 2}, 0.5F); }

template <Element T>
void append_elements(std::vector<T>& destination, const Value& source) {
  for (const T element : source.tensor().elements<T>()) destination.push_back(element);
}

/// Returns the concatenated outputs of a new Session that runs once for each of `row_counts`.
template <Element T = float>
std::vector<T> draw_sequence(const Model& model, const std::vector<Index>& row_counts) {
  Session session(model);
  std::vector<T> draws;
  for (const Index row_count : row_counts) append_elements(draws, session.run({{"x", make_input(row_count)}}).at("y"));
  return draws;
}

Graph make_node_graph(const Node& node) {
  return make_graph({"x"}, {"y"}, {node}, {{"training", Tensor::scalar(true)}});
}

/// Returns the first `row_count` rows that `node` draws in a single run.
std::vector<float> draw_reference(const Node& node, Index row_count) {
  return draw_sequence(make_model(make_node_graph(node)), {row_count});
}

}  // namespace

TEST_CASE("a seeded sequence continues across new and evicted plans, and restarts in each Session") {
  const std::vector<Index> row_counts{1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 1, 2};
  constexpr Index total_row_count = 59;
  for (const Node& node : make_random_nodes()) {
    CAPTURE(node.op_type);
    const Model model = make_model(make_node_graph(node));
    CHECK(draw_sequence(model, row_counts) == draw_sequence(model, {total_row_count}));
  }
  const Model model = make_model(make_node_graph({"Multinomial", {"x"}, {"y"}, {{"seed", 1.0F}}}));
  CHECK(draw_sequence<int>(model, row_counts) == draw_sequence<int>(model, {total_row_count}));
}

TEST_CASE("a seeded sequence continues across Loop iterations whose shapes change") {
  for (const Node& node : make_random_nodes()) {
    CAPTURE(node.op_type);
    const Subgraph body =
        std::make_shared<Graph>(make_graph({"i", "condition", "draws"}, {"condition", "extended"},
                                           {node, {"Concat", {"draws", "y"}, {"extended"}, {{"axis", 0}}}}));
    const Model model = make_model(make_graph(
        {"x"}, {"y"}, {{"Loop", {"trip_count", "", "empty"}, {"y"}, {{"body", body}}}},
        {{"trip_count", Tensor::scalar(Index{12})}, {"empty", make_input(0)}, {"training", Tensor::scalar(true)}}));
    CHECK(draw_sequence(model, {1, 2}) == draw_reference(node, 36));
  }
}

TEST_CASE("nodes with equal seeds and names in the branches of an If have separate generators") {
  const Node node = make_random_nodes()[0];
  const Subgraph branch = std::make_shared<Graph>(make_graph({}, {"y"}, {node}));
  Session session(
      make_model(make_graph({"condition", "x"}, {"result"},
                            {{"If", {"condition"}, {"result"}, {{"then_branch", branch}, {"else_branch", branch}}}})));
  std::vector<float> draws[2];
  for (Index row_count = 1; row_count <= 10; ++row_count) {
    for (const bool condition : {false, true}) {
      append_elements(
          draws[condition ? 1 : 0],
          session.run({{"condition", Tensor::scalar(condition)}, {"x", make_input(row_count)}}).at("result"));
    }
  }
  CHECK(draws[0] == draw_reference(node, 55));
  CHECK(draws[1] == draws[0]);
}

TEST_CASE("a seeded sequence continues when a run overrides an initializer") {
  const Node node = make_random_nodes()[1];
  Session session(make_model(make_graph({"x"}, {"y"}, {node}, {{"x", make_input(2)}})));
  std::vector<float> draws;
  for (int i = 0; i < 2; ++i) {
    append_elements(draws, session.run({}).at("y"));
    append_elements(draws, session.run({{"x", make_input(3)}}).at("y"));
  }
  CHECK(draws == draw_reference(node, 10));
}

}  // namespace onnxhl::test
