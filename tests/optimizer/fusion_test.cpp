#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

using List = std::vector<Index>;

/// Checks that the output "y" depends on neither the optimiser nor the thread count, and returns the executed
/// operators.
std::string check_and_list_ops(const Tensor& x, std::vector<Node> nodes, NameMap<Tensor> constants) {
  const Graph graph = make_graph({"x"}, {"y"}, std::move(nodes), std::move(constants), 13);
  const Model model(graph);
  const Tensor single_threaded = Session(model, {.threads = 1}).run({{"x", x}}).at("y").tensor();
  CHECK_TENSOR_EQ(single_threaded, run_graph(graph, {{"x", x}}, false).at("y").tensor(), 5e-5);
  CHECK_TENSOR_EQ(Session(model, {.threads = 3}).run({{"x", x}}).at("y").tensor(), single_threaded);
  return list_executed_ops(graph, {{"x", x}});
}

}  // namespace

TEST_CASE("an Add is fused into its MatMul for every kind of broadcasting") {
  Random random(1);
  const std::vector<Node> nodes = {{"MatMul", {"x", "w"}, {"p"}}, {"Add", {"b", "p"}, {"y"}}};
  for (const Shape& weights : {Shape{4, 5}, Shape{4, 1}, Shape{2, 4, 5}}) {
    for (const Shape& addend : {Shape{}, Shape{5}, Shape{3, 1}, Shape{2, 3, 5}, Shape{7, 1, 1, 5}}) {
      CHECK_EQ(check_and_list_ops(random.make_array({2, 3, 4}), nodes,
                                  {{"w", random.make_array(weights)}, {"b", random.make_array(addend)}}),
               "MatMul");
    }
  }
  CHECK_EQ(check_and_list_ops(random.make_array({4}), nodes,
                              {{"w", random.make_array({4, 5})}, {"b", random.make_array({3, 5})}}),
           "MatMul");
  CHECK_EQ(
      check_and_list_ops(random.make_array({4, 4}), {{"MatMul", {"x", "x"}, {"p"}}, {"Add", {"p", "p"}, {"y"}}}, {}),
      "MatMul Add");
}

TEST_CASE("the decompositions of Gelu are fused only if they have its constants") {
  const Tensor x = Random(2).make_array({3, 20}, -4, 4);
  const auto run_erf_graph = [&](float divisor) {
    return check_and_list_ops(
        x,
        {{"Div", {"x", "root"}, {"a"}},
         {"Erf", {"a"}, {"b"}},
         {"Add", {"b", "one"}, {"c"}},
         {"Mul", {"x", "c"}, {"d"}},
         {"Mul", {"d", "half"}, {"y"}}},
        {{"root", Tensor::scalar(divisor)}, {"one", Tensor::scalar(1.0F)}, {"half", Tensor::scalar(0.5F)}});
  };
  CHECK_EQ(run_erf_graph(1.4142135F), "Gelu");
  CHECK_EQ(run_erf_graph(1.41F), "Div Erf Add Mul Mul");
  const auto run_tanh_graph = [&](float exponent) {
    return check_and_list_ops(x,
                              {{"Pow", {"x", "exponent"}, {"a"}},
                               {"Mul", {"small", "a"}, {"b"}},
                               {"Add", {"x", "b"}, {"c"}},
                               {"Mul", {"c", "root"}, {"d"}},
                               {"Tanh", {"d"}, {"e"}},
                               {"Add", {"one", "e"}, {"f"}},
                               {"Mul", {"x", "half"}, {"g"}},
                               {"Mul", {"g", "f"}, {"y"}}},
                              {{"exponent", Tensor::scalar(exponent)},
                               {"small", Tensor::scalar(0.044715F)},
                               {"root", Tensor::scalar(0.7978846F)},
                               {"one", make_filled<float>({1, 1, 1}, 1)},
                               {"half", Tensor::scalar(0.5F)}});
  };
  CHECK(run_tanh_graph(3).starts_with("Gelu"));
  CHECK(contains(run_tanh_graph(2), "Tanh"));
}

TEST_CASE("Swish is fused if the Sigmoid and the Mul have the same input") {
  const Tensor x = Random(2).make_array({3, 20}, -4, 4);
  const auto run_gated_graph = [&](const char* op_type, const Tensor& factor) {
    return check_and_list_ops(x, {{op_type, {"k", "x"}, {"a"}}, {"Sigmoid", {"a"}, {"b"}}, {"Mul", {"b", "x"}, {"y"}}},
                              {{"k", factor}});
  };
  CHECK_EQ(check_and_list_ops(x, {{"Sigmoid", {"x"}, {"a"}}, {"Mul", {"x", "a"}, {"y"}}}, {}), "Swish");
  CHECK_EQ(run_gated_graph("Mul", Tensor::scalar(1.702F)), "Swish");
  CHECK_EQ(run_gated_graph("Add", Tensor::scalar(1.702F)), "Add Sigmoid Mul");
  CHECK_EQ(run_gated_graph("Mul", make_filled<float>({1, 1, 1}, 2)), "Mul Sigmoid Mul");
}

TEST_CASE("LayerNormalization is fused over the last axis only") {
  Random random(3);
  const auto normalize = [&](const Shape& shape, Index axis) {
    const NameMap<Attribute> axes = {{"axes", List{axis}}};
    return check_and_list_ops(random.make_array(shape),
                              {{"ReduceMean", {"x"}, {"mean"}, axes},
                               {"Sub", {"x", "mean"}, {"d"}},
                               {"Pow", {"d", "two"}, {"square"}},
                               {"ReduceMean", {"square"}, {"variance"}, axes},
                               {"Add", {"variance", "epsilon"}, {"sum"}},
                               {"Sqrt", {"sum"}, {"root"}},
                               {"Div", {"d", "root"}, {"unit"}},
                               {"Mul", {"scale", "unit"}, {"scaled"}},
                               {"Add", {"scaled", "bias"}, {"y"}}},
                              {{"two", Tensor::scalar(2.0F)},
                               {"epsilon", Tensor::scalar(0.01F)},
                               {"scale", random.make_array({9})},
                               {"bias", random.make_array({9})}});
  };
  CHECK_EQ(normalize({2, 3, 9}, -1), "LayerNormalization");
  CHECK_EQ(normalize({3, 1}, -1), "LayerNormalization");
  CHECK(contains(normalize({9, 9}, 0), "Sqrt"));
}

TEST_CASE("the scale, bias and activation of a dynamically quantised convolution are fused") {
  Random random(4);
  const auto convolve = [&](Index group_count, const Shape& scale, const Shape& bias) {
    return check_and_list_ops(
        random.make_array({2, 14, 7, 14}),
        {{"DynamicQuantizeLinear", {"x"}, {"q", "step", "zero"}},
         {"Mul", {"step", "w_scale"}, {"scale"}},
         {"ConvInteger", {"q", "w", "zero"}, {"sums"}, {{"group", group_count}, {"pads", List(4, 1)}}},
         {"Cast", {"sums"}, {"real"}, {{"to", 1}}},
         {"Mul", {"real", "scale"}, {"scaled"}},
         {"Add", {"scaled", "bias"}, {"shifted"}},
         {"PRelu", {"shifted", "slopes"}, {"y"}}},
        {{"w", random.make_array<std::int8_t>({14, 14 / group_count, 3, 3}, -128, 128)},
         {"w_scale", random.make_array(scale, 0.001, 0.002)},
         {"bias", random.make_array(bias)},
         {"slopes", random.make_array({14, 1, 1})}});
  };
  for (const Index group_count : {1, 2, 14}) {
    CHECK_EQ(convolve(group_count, group_count == 1 ? Shape{} : Shape{14, 1, 1}, {1, 14, 1, 1}),
             "DynamicQuantizeLinear Mul ConvInteger");
  }
  // These vary along the width, whose extent equals the filter count by coincidence.
  CHECK(convolve(1, {14}, {14, 1, 1}).ends_with("Cast Mul Add PRelu"));
  CHECK(convolve(1, {}, {14}).ends_with("ConvInteger Add PRelu"));
}

TEST_CASE("Winograd's method matches the direct method for one-dimensional kernels") {
  Random random(5);
  for (Index trial = 0; trial < 15; ++trial) {
    const Index channel_count = random.next_int(32, 41);
    const Index tap_count = 3 + trial % 5;
    const Index rank = 1 + trial % 3;
    const Index axis = random.next_int(0, rank - 1);
    Shape input = Shape{2, channel_count}.append(random.make_shape(rank, 2, 3));
    Shape weights = Shape{channel_count, channel_count}.append(Shape(static_cast<std::size_t>(rank), 1));
    input[2 + axis] = random.next_int(48, 110) * (rank == 1 ? 3 : 1);
    weights[2 + axis] = tap_count;
    List pads(static_cast<std::size_t>(2 * rank));
    pads[static_cast<std::size_t>(axis)] = trial % tap_count;
    pads[static_cast<std::size_t>(rank + axis)] = tap_count - 1 - trial % tap_count;
    CHECK_EQ(
        check_and_list_ops(
            random.make_array(input),
            {{"Conv", {"x", "w", "b"}, {"c"}, {{"pads", pads}}}, {"Add", {"c", "x"}, {"s"}}, {"Relu", {"s"}, {"y"}}},
            {{"w", random.make_array(weights, -0.1, 0.1)}, {"b", random.make_array({channel_count})}}),
        "Conv");
  }
}

}  // namespace onnxhl::test
