// Nodes that read one constant share its packed form only where that form is identical.

#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

using Ints = std::vector<Index>;

/// Checks that each of `nodes`, which read `inputs` and `constants`, computes the same in one Model with all the
/// others as in a Model of its own. `prefix` computes values that they may read too.
void check_nodes_are_independent(const std::vector<Node>& nodes, const std::vector<Input>& inputs,
                                 const NameMap<Tensor>& constants, const std::vector<Node>& prefix = {}) {
  std::vector<std::string> input_names;
  input_names.reserve(inputs.size());
  for (const Input& input : inputs) input_names.emplace_back(input.name());
  const auto add_node = [](Graph& graph, Node node) {
    node.outputs = {text("y{}", graph.outputs.size())};
    graph.outputs.push_back({.name = node.outputs[0]});
    graph.nodes.push_back(std::move(node));
  };
  const Graph base_graph = make_graph(input_names, {}, prefix, constants);
  Graph combined_graph = base_graph;
  for (const Node& node : nodes) add_node(combined_graph, node);
  for (const bool optimize : {false, true}) {
    const Outputs actual = run_graph(combined_graph, inputs, optimize);
    for (std::size_t node_index = 0; node_index < nodes.size(); ++node_index) {
      CAPTURE(optimize);
      CAPTURE(node_index);
      Graph single_graph = base_graph;
      add_node(single_graph, nodes[node_index]);
      CHECK_TENSOR_EQ(actual[node_index].tensor(), run_graph(single_graph, inputs, optimize)[0].tensor());
    }
  }
}

}  // namespace

TEST_CASE("matrix products distinguish transposes, factors, views and Einsum equations of one weight") {
  Random random(1);
  check_nodes_are_independent({{"MatMul", {"x", "w"}},
                               {"Gemm", {"x", "w"}, {}, {{"transB", 1}}},
                               {"Gemm", {"x", "w"}, {}, {{"alpha", 2.0F}}},
                               {"Gemm", {"x", "w", "x"}, {}, {{"beta", 3.0F}}},
                               {"MatMul", {"x", "transposed"}},
                               {"MatMul", {"x", "negated"}},
                               {"MatMul", {"x", "absolute"}},
                               {"MatMul", {"x", "left"}},
                               {"MatMul", {"x", "right"}},
                               {"MatMul", {"x", "almost_w"}},
                               {"Einsum", {"x", "w"}, {}, {{"equation", "ij,jk->ik"}}},
                               {"Einsum", {"x", "w"}, {}, {{"equation", "ij,kj->ik"}}},
                               {"Einsum", {"x", "w"}, {}, {{"equation", "ij,jj->i"}}},
                               {"Einsum", {"x", "w"}, {}, {{"equation", "ij,ij->i"}}}},
                              {{"x", random.make_array({24, 24})}},
                              {{"w", Random(2).make_array({24, 24})},
                               {"almost_w",
                                [] {
                                  Array<float> weights = Random(2).make_array({24, 24});
                                  weights(23, 23) += 1;
                                  return weights;
                                }()}},
                              {{"Transpose", {"w"}, {"transposed"}},
                               {"Neg", {"w"}, {"negated"}},
                               {"Abs", {"w"}, {"absolute"}},
                               {"Split", {"w"}, {"left", "right"}, {{"axis", 1}, {"num_outputs", 2}}}});
}

TEST_CASE("convolutions distinguish groups, strides, dilations and methods of one weight") {
  Random random(1);
  check_nodes_are_independent({{"Conv", {"x", "w"}},
                               {"Conv", {"x", "w"}, {}, {{"strides", Ints{2, 2}}}},
                               {"Conv", {"x", "w"}, {}, {{"dilations", Ints{2, 2}}}},
                               {"Conv", {"small", "w"}},
                               {"Conv", {"wide", "w"}, {}, {{"group", 2}}},
                               {"ConvTranspose", {"small", "w"}},
                               {"ConvTranspose", {"small", "w", "bias"}},
                               {"ConvTranspose", {"small", "w"}, {}, {{"group", 2}}},
                               {"Conv", {"small", "depthwise"}, {}, {{"group", 64}}},
                               {"Conv", {"gray", "depthwise"}}},
                              {{"x", random.make_array({1, 64, 34, 34})},
                               {"small", random.make_array({1, 64, 3, 3})},
                               {"wide", random.make_array({1, 128, 5, 5})},
                               {"gray", random.make_array({1, 1, 5, 5})}},
                              {{"w", random.make_array({64, 64, 3, 3})},
                               {"depthwise", random.make_array({64, 1, 3, 3})},
                               {"bias", random.make_array({64})}});
}

TEST_CASE("convolutions distinguish the scales that are folded into one weight") {
  Random random(1);
  check_nodes_are_independent(
      {{"Mul", {"c0", "scale0"}}, {"Mul", {"c1", "scale1"}}, {"Mul", {"c2", "scale0"}}, {"Relu", {"c3"}}},
      {{"x", random.make_array({1, 8, 6, 6})}},
      {{"w", random.make_array({8, 8, 3, 3})},
       {"scale0", random.make_array({8, 1, 1})},
       {"scale1", random.make_array({8, 1, 1})}},
      {{"Conv", {"x", "w"}, {"c0"}},
       {"Conv", {"x", "w"}, {"c1"}},
       {"Conv", {"x", "w"}, {"c2"}},
       {"Conv", {"x", "w"}, {"c3"}}});
}

TEST_CASE("integer products distinguish zero points, transposes, groups and dilations of one weight") {
  Random random(1);
  check_nodes_are_independent({{"MatMulInteger", {"x", "w"}},
                               {"MatMulInteger", {"x", "w", "", "three"}},
                               {"MatMulInteger", {"x", "w", "", "nine"}},
                               {"MatMulInteger", {"x", "w", "", "zero_points"}},
                               {"Gemm", {"real_x", "real_w"}},
                               {"Gemm", {"real_x", "real_w"}, {}, {{"transB", 1}}},
                               {"ConvInteger", {"image", "filters"}},
                               {"ConvInteger", {"image", "filters", "", "three"}},
                               {"ConvInteger", {"image", "filters"}, {}, {{"dilations", Ints{2, 2}}}},
                               {"ConvInteger", {"wide_image", "filters"}, {}, {{"group", 2}}}},
                              {{"x", random.make_array<std::uint8_t>({3, 20}, 0, 255)},
                               {"image", random.make_array<std::uint8_t>({1, 3, 7, 7}, 0, 255)},
                               {"wide_image", random.make_array<std::uint8_t>({1, 6, 7, 7}, 0, 255)}},
                              {{"w", random.make_array<std::uint8_t>({20, 20}, 0, 255)},
                               {"filters", random.make_array<std::uint8_t>({4, 3, 3, 3}, 0, 255)},
                               {"zero_points", random.make_array<std::uint8_t>({20}, 0, 255)},
                               {"three", Tensor::scalar(std::uint8_t{3})},
                               {"nine", Tensor::scalar(std::uint8_t{9})},
                               {"scale", Tensor::scalar(0.5F)}},
                              {{"DequantizeLinear", {"x", "scale", "three"}, {"real_x"}},
                               {"DequantizeLinear", {"w", "scale", "three"}, {"real_w"}}});
}

TEST_CASE("recurrent operators distinguish the cell, the bias and the order of their weights") {
  Random random(1);
  check_nodes_are_independent({{"GRU", {"x", "w", "r"}},
                               {"GRU", {"x", "w", "r"}, {}, {{"linear_before_reset", 1}}},
                               {"GRU", {"x", "w", "r", "b"}},
                               {"GRU", {"x", "r", "w"}}},
                              {{"x", random.make_array({3, 1, 16})}},
                              {{"w", random.make_array({1, 48, 16})},
                               {"r", random.make_array({1, 48, 16})},
                               {"b", random.make_array({1, 96})}});
}

TEST_CASE("constant folding distinguishes the attributes of nodes that read one constant") {
  check_nodes_are_independent({{"Transpose", {"w"}, {}, {{"perm", Ints{1, 0, 2}}}},
                               {"Transpose", {"w"}, {}, {{"perm", Ints{0, 2, 1}}}},
                               {"Transpose", {"w"}, {}, {{"perm", Ints{0, 2, 1}}}},
                               {"Cast", {"w"}, {}, {{"to", static_cast<Index>(DType::int32)}}},
                               {"Cast", {"w"}, {}, {{"to", static_cast<Index>(DType::int64)}}},
                               {"ConstantOfShape", {"shape"}, {}, {{"value", Tensor(make_filled({1}, 1.0F))}}},
                               {"ConstantOfShape", {"shape"}, {}, {{"value", Tensor(make_filled({1}, 2.0F))}}}},
                              {}, {{"w", make_iota<float>({3, 3, 3})}, {"shape", make_int64_tensor({4})}});
}

TEST_CASE("packed weights count against Limits::memory, once for all nodes that share them") {
  constexpr Index weight_bytes = Index{64} * 64 * 4;
  const auto run_products = [](bool shares_weight) {
    Random random(1);
    Graph graph = make_graph({"v0"}, {"v8"}, {});
    for (int i = 0; i < 8; ++i) {
      graph.initializers[text("w{}", i)] = random.make_array({64, 64});
      graph.nodes.push_back({"MatMul", {text("v{}", i), text("w{}", shares_weight ? 0 : i)}, {text("v{}", i + 1)}});
    }
    Session session(Model(graph, {.limits = {.memory = 2 * weight_bytes}}));
    return catch_error_kind([&] { session.run({{"v0", make_filled<float>({1, 64})}}); });
  };
  CHECK_FALSE(run_products(true).has_value());
  CHECK(run_products(false) == ErrorKind::limit);
}

}  // namespace onnxhl::test
