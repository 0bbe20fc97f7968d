#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

/// `score_mod` is one node from "scores" to "modified", which may read the outer value "bias".
Graph make_flex_attention_graph(Node score_mod) {
  const Subgraph body = std::make_shared<Graph>(make_graph({"scores"}, {"modified"}, {std::move(score_mod)}));
  Node node{"FlexAttention", {"q", "k", "v"}, {"y"}, {{"score_mod", body}}};
  node.domain = "ai.onnx.preview";
  Graph graph = make_graph({"q", "k", "v", "bias"}, {"y"}, {node});
  graph.opsets[node.domain] = 1;
  return graph;
}

}  // namespace

TEST_CASE("FlexAttention that adds an outer value to its scores is Attention with that mask") {
  Session flex{Model(make_flex_attention_graph({"Add", {"scores", "bias"}, {"modified"}}))};
  Session reference{Model(make_graph({"q", "k", "v", "bias"}, {"y"}, {{"Attention", {"q", "k", "v", "bias"}, {"y"}}}))};
  Random random(1);
  for (int round = 0; round < 20; ++round) {
    const Shape n = random.make_shape(4, 1, 19);
    const Index batch = random.next_int(1, 2);
    const Index group_count = random.next_int(1, 3);
    const Index head_count = group_count * random.next_int(1, 3);
    const std::vector<Input> inputs = {{"q", random.make_array({batch, head_count, n[0], n[1]})},
                                       {"k", random.make_array({batch, group_count, n[2], n[1]})},
                                       {"v", random.make_array({batch, group_count, n[2], n[3]})},
                                       {"bias", random.make_array({1, head_count, n[0], n[2]})}};
    CHECK_TENSOR_EQ(flex.run(inputs).at("y").tensor(), reference.run(inputs).at("y").tensor(), 1e-5);
  }
}

TEST_CASE("FlexAttention rejects a modifier that changes the shape, and an indivisible head count") {
  const Graph graph = make_flex_attention_graph({"ReduceSum", {"scores"}, {"modified"}});
  const auto run_with_head_count = [&](Index head_count) {
    const Tensor keys = make_filled<float>({1, 2, 3, 4});
    return run_graph(graph,
                     {{"q", make_filled<float>({1, head_count, 3, 4})}, {"k", keys}, {"v", keys}, {"bias", keys}});
  };
  CHECK_ERROR_CONTAINS("subgraph 'score_mod' must return float32[1,2,3,3]", run_with_head_count(2));
  CHECK_ERROR_CONTAINS("not a multiple", run_with_head_count(3));
}

}  // namespace onnxhl::test
