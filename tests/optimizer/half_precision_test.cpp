#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

Node make_cast(const std::string& source, const std::string& destination, DType dtype) {
  return {"Cast", {source}, {destination}, {{"to", static_cast<Index>(dtype)}}};
}

Tensor convert_to(DType dtype, const Tensor& x) {
  return run_graph(make_graph({"x"}, {"y"}, {make_cast("x", "y", dtype)}), {{"x", x}}).at("y").tensor();
}

/// Returns a graph from "x" to "y" whose input and weights have `dtype`.
Graph make_typed_graph(DType dtype, std::vector<Node> nodes, NameMap<Tensor> weights = {}) {
  for (auto& weight : weights) weight.second = convert_to(dtype, weight.second);
  Graph graph = make_graph({"x"}, {"y"}, std::move(nodes), std::move(weights));
  graph.inputs[0].dtype = dtype;
  return graph;
}

}  // namespace

TEST_CASE("a network of 16-bit floats equals the float32 network with its output rounded once") {
  const std::vector<Node> nodes = {{"Conv", {"x", "w"}, {"a"}, {{"pads", std::vector<Index>{1, 1, 1, 1}}}},
                                   {"Relu", {"a"}, {"b"}},
                                   {"Conv", {"b", "v"}, {"c"}},
                                   {"Add", {"c", "b"}, {"y"}}};
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    Random random(1);
    const auto make_random = [&](const Shape& shape) { return convert_to(dtype, random.make_array(shape)); };
    const NameMap<Tensor> weights = {{"w", make_random({8, 3, 3, 3})}, {"v", make_random({8, 8, 1, 1})}};
    const Tensor x = make_random({2, 3, 9, 7});
    const Graph graph = make_typed_graph(dtype, nodes, weights);
    const Outputs reference =
        run_graph(make_typed_graph(DType::float32, nodes, weights), {{"x", convert_to(DType::float32, x)}});
    CHECK_TENSOR_EQ(run_graph(graph, {{"x", x}}).at("y").tensor(), convert_to(dtype, reference.at("y").tensor()));
    CHECK_EQ(list_executed_ops(graph, {{"x", x}}), "Cast Conv Conv Cast");
  }
}

TEST_CASE("a Cast to float16 rounds, and a comparison sees rounded values") {
  const Tensor slightly_above_one = make_array<float>({1}, {1.0001F});
  const Graph round_trip = make_typed_graph(
      DType::float32,
      {make_cast("x", "a", DType::float16), {"Neg", {"a"}, {"b"}}, make_cast("b", "y", DType::float32)});
  CHECK_TENSOR_EQ(run_graph(round_trip, {{"x", slightly_above_one}}).at("y").tensor(), make_array<float>({1}, {-1}));

  const Graph compared = make_typed_graph(DType::float16, {{"Add", {"x", "bit"}, {"a"}}, {"Equal", {"a", "x"}, {"y"}}},
                                          {{"bit", make_array<float>({1}, {0.0001F})}});
  CHECK_TENSOR_EQ(run_graph(compared, {{"x", convert_to(DType::float16, slightly_above_one)}}).at("y").tensor(),
                  make_filled<bool>({1}, true));
}

TEST_CASE("all consumers of a float16 value see it rounded if one does") {
  // The product is 1 + 2^-11 - 2^-21, which rounds to 1.
  const NameMap<Tensor> weights = {{"factor", Tensor::scalar(1 - 0x1p-11F)}, {"one", Tensor::scalar(1.0F)}};
  Graph graph = make_typed_graph(DType::float16,
                                 {{"Mul", {"x", "factor"}, {"product"}}, {"Sub", {"one", "product"}, {"y"}}}, weights);
  graph.outputs.push_back({.name = "product"});
  const Outputs outputs = run_graph(graph, {{"x", convert_to(DType::float16, Tensor::scalar(1 + 0x1p-10F))}});
  CHECK_TENSOR_EQ(outputs.at("product").tensor(), convert_to(DType::float16, Tensor::scalar(1.0F)));
  CHECK_TENSOR_EQ(outputs.at("y").tensor(), convert_to(DType::float16, Tensor::scalar(0.0F)));
}

TEST_CASE("a square root sees the rounded operands of a difference that is written as a sum") {
  const Graph graph = make_typed_graph(DType::float16,
                                       {{"Mul", {"x", "factor"}, {"product"}},
                                        {"Neg", {"product"}, {"negated"}},
                                        {"Add", {"one", "negated"}, {"difference"}},
                                        {"Sqrt", {"difference"}, {"y"}}},
                                       {{"factor", Tensor::scalar(1 - 0x1p-11F)}, {"one", Tensor::scalar(1.0F)}});
  CHECK_TENSOR_EQ(run_graph(graph, {{"x", convert_to(DType::float16, Tensor::scalar(1 + 0x1p-10F))}}).at("y").tensor(),
                  convert_to(DType::float16, Tensor::scalar(0.0F)));
}

TEST_CASE("a float16 table is widened after the lookup") {
  Graph graph = make_typed_graph(DType::float16,
                                 {{"Gather", {"table", "x"}, {"a"}}, {"Neg", {"a"}, {"b"}}, {"Abs", {"b"}, {"y"}}},
                                 {{"table", make_iota<float>({4, 2})}});
  graph.inputs[0].dtype = DType::int64;
  CHECK_EQ(list_executed_ops(graph, {{"x", make_int64_tensor({3})}}), "Gather Cast Neg Abs Cast");
  CHECK_TENSOR_EQ(run_graph(graph, {{"x", make_int64_tensor({3})}}).at("y").tensor(),
                  convert_to(DType::float16, make_array<float>({1, 2}, {6, 7})));
}

TEST_CASE("RMSNormalization of float16 keeps the dtype of its scale") {
  Graph graph = make_typed_graph(DType::float16, {{"RMSNormalization", {"x", "scale"}, {"a"}}, {"Neg", {"a"}, {"y"}}});
  graph.inputs.push_back({.name = "scale"});
  const std::vector<Input> inputs = {{"x", convert_to(DType::float16, make_iota<float>({3}))},
                                     {"scale", make_filled<float>({3}, 1)}};
  CHECK_TENSOR_EQ(run_graph(graph, inputs).at("y").tensor(), run_graph(graph, inputs, false).at("y").tensor());
}

TEST_CASE("operands of float16 and float32 in one node are rejected") {
  Graph graph = make_typed_graph(DType::float16, {{"Add", {"x", "wide"}, {"a"}}, {"Neg", {"a"}, {"y"}}});
  graph.initializers["wide"] = Tensor::scalar(1.0F);
  CHECK_ERROR_CONTAINS("float32", run_graph(graph, {{"x", convert_to(DType::float16, Tensor::scalar(1.0F))}}));
}

}  // namespace onnxhl::test
