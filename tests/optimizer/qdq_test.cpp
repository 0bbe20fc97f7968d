#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

using List = std::vector<Index>;
using Attributes = NameMap<Attribute>;

/// Builds a graph from "x" to "y" with random quantisations, as a quantiser would write it.
class QdqGraph {
 public:
  struct QuantizationParameters {
    std::string scale;
    std::string zero_point;
  };

  explicit QdqGraph(Random& random) : random_(&random) {}

  std::string add_constant(Tensor tensor) {
    std::string name = text("c{}", constants_.size());
    constants_[name] = std::move(tensor);
    return name;
  }
  void append_node(Node node) { nodes_.push_back(std::move(node)); }
  std::string add_node(const std::string& op_type, std::vector<std::string> inputs, Attributes attributes = {}) {
    nodes_.push_back({op_type, std::move(inputs), {text("v{}", nodes_.size())}, std::move(attributes)});
    return nodes_.back().outputs[0];
  }

  /// Returns a random int8 or uint8 tensor whose values are within `spread` of the middle of the dtype's range.
  Tensor make_bytes(bool is_signed, const Shape& shape, double spread) {
    if (is_signed) return random_->make_array<std::int8_t>(shape, -spread, spread);
    return random_->make_array<std::uint8_t>(shape, 128 - spread, 128 + spread);
  }
  QuantizationParameters add_parameters(float scale) {
    return {add_constant(Tensor::scalar(scale)), add_constant(make_bytes(random_->next_bool(), {}, 60))};
  }
  std::string add_quantize(const std::string& value, const QuantizationParameters& parameters) {
    return add_node("QuantizeLinear", {value, parameters.scale, parameters.zero_point});
  }
  std::string add_round_trip(const std::string& value, const QuantizationParameters& parameters) {
    return add_node("DequantizeLinear", {add_quantize(value, parameters), parameters.scale, parameters.zero_point});
  }

  /// Adds dequantised weights and a bias for an input with scale `input_scale`, and returns their names.
  std::vector<std::string> add_weights(const Shape& shape, Index axis, float input_scale) {
    const Index count = shape[static_cast<std::size_t>(axis)];
    const Shape scale_shape = random_->next_bool() ? Shape{count} : Shape{};
    const bool is_signed = random_->next_bool();
    const Tensor scales = random_->make_array(scale_shape, 0.001, 0.004);
    const Tensor zero_points = make_bytes(is_signed, scale_shape, random_->next_bool() ? 0 : 30);
    const std::string w =
        add_node("DequantizeLinear",
                 {add_constant(make_bytes(is_signed, shape, 128)), add_constant(scales), add_constant(zero_points)},
                 {{"axis", axis}});
    const Index kind = random_->next_int(0, 3);
    if (kind == 0) return {w, ""};
    if (kind == 1) return {w, add_constant(random_->make_array({count}))};
    const Tensor bias_scales(DType::float32, scale_shape);
    for (Index i = 0; i < bias_scales.size(); ++i)
      bias_scales.data<float>()[i] = scales.data<float>()[i] * (kind == 2 ? input_scale : 0.02F);
    const Tensor bias = random_->make_array<std::int32_t>({count}, -20000, 20000);
    return {w, add_node("DequantizeLinear", {add_constant(bias), add_constant(bias_scales)}, {{"axis", 0}})};
  }

  std::string add_activation(const std::string& value) {
    const Index kind = random_->next_int(0, 2);
    if (kind == 0) return value;
    if (kind == 1) return add_node("Relu", {value});
    return add_node("Clip", {value, add_constant(Tensor::scalar(-0.3F)), add_constant(Tensor::scalar(0.9F))});
  }

  /// Compares the last node's output with the unoptimised run, and returns the executed operators. A few elements of an
  /// 8-bit output, which were close to a tie, may differ by `tolerance`.
  std::string check_output(const Tensor& x, double tolerance) {
    nodes_.back().outputs[0] = "y";
    const Graph graph = make_graph({"x"}, {"y"}, nodes_, constants_, 21);
    const Model model(graph);
    const Tensor actual = Session(model, {.threads = 1}).run({{"x", x}}).at("y").tensor();
    const Tensor expected = run_graph(graph, {{"x", x}}, false).at("y").tensor();
    CHECK_TENSOR_EQ(actual, expected, tolerance);
    CHECK_TENSOR_EQ(Session(model, {.threads = 3}).run({{"x", x}}).at("y").tensor(), actual);
    if (actual.bytes() == actual.size() && actual.shape() == expected.shape()) {
      Index difference_count = 0;
      for (Index i = 0; i < actual.size(); ++i)
        difference_count += actual.raw_data()[i] != expected.raw_data()[i] ? 1 : 0;
      CHECK_LE(difference_count, 1 + actual.size() / 200);
    }
    return list_executed_ops(graph, {{"x", x}});
  }

 private:
  Random* random_;
  std::vector<Node> nodes_;
  NameMap<Tensor> constants_;
};

}  // namespace

TEST_CASE("a Conv between DequantizeLinear and QuantizeLinear runs on integers") {
  Random random(1);
  for (int trial = 0; trial < 48; ++trial) {
    QdqGraph graph(random);
    const bool depthwise = trial % 3 == 0;
    const Index group_count = depthwise ? random.next_int(2, 80) : trial % 3;
    const Index inputs = depthwise ? 1 : random.next_int(1, 8);
    const Index filter_count = group_count * (depthwise ? 1 : random.next_int(1, 80));
    const Index rank = random.next_int(1, 3);
    const auto axes = static_cast<std::size_t>(rank);
    const std::string x = graph.add_round_trip("x", graph.add_parameters(0.01F));
    const auto w = graph.add_weights(Shape{filter_count, inputs}.append(random.make_shape(rank, 1, 3)), 0, 0.01F);
    const std::string y = graph.add_activation(graph.add_node("Conv", {x, w[0], w[1]},
                                                              {{"group", group_count},
                                                               {"pads", List(2 * axes, random.next_int(0, 1))},
                                                               {"strides", List(axes, random.next_int(1, 2))}}));
    const bool quantizes = trial % 4 != 0;
    if (quantizes) graph.add_quantize(y, graph.add_parameters(0.0123F));
    const Tensor input = random.make_array(
        Shape{random.next_int(1, 2), group_count * inputs}.append(random.make_shape(rank, 3, 9 - rank)));
    CHECK_EQ(graph.check_output(input, quantizes ? 1 : 1e-5), "QuantizeLinear ConvInteger");
  }
}

TEST_CASE("a MatMul or Gemm between DequantizeLinear and QuantizeLinear runs on integers") {
  Random random(2);
  for (int trial = 0; trial < 30; ++trial) {
    QdqGraph graph(random);
    const Index depth = random.next_int(1, 40);
    const Index columns = random.next_int(1, 150);
    const bool is_gemm = trial % 3 != 0;
    const Index transposed = random.next_int(0, 1);
    const std::string x = graph.add_round_trip("x", graph.add_parameters(0.01F));
    const auto w =
        graph.add_weights(transposed != 0 ? Shape{columns, depth} : Shape{depth, columns}, 1 - transposed, 0.01F);
    std::string y = is_gemm
                        ? graph.add_node("Gemm", {x, w[0], w[1]}, {{"transB", transposed}})
                        : graph.add_node("MatMul", {x, transposed != 0 ? graph.add_node("Transpose", {w[0]}) : w[0]});
    if (!is_gemm && !w[1].empty()) y = graph.add_node("Add", {w[1], y});
    y = trial % 5 == 0 ? graph.add_node("LeakyRelu", {y}, {{"alpha", 0.3F}}) : graph.add_activation(y);
    const bool quantizes = trial % 4 != 0;
    if (quantizes) graph.add_quantize(y, graph.add_parameters(0.0123F));
    const Shape rows = is_gemm ? random.make_shape(1, 1, 60) : random.make_shape(random.next_int(0, 2), 1, 9);
    CHECK_EQ(graph.check_output(random.make_array(Shape(rows).append({depth})), quantizes ? 1 : 1e-5),
             "QuantizeLinear MatMulInteger");
  }
}

TEST_CASE("a Gemm stays in float32 if integer arithmetic cannot compute it") {
  Random random(3);
  const auto multiply = [&](Index depth, Index axis, float alpha) {
    QdqGraph graph(random);
    const std::string x = graph.add_node("DequantizeLinear", {"x", graph.add_constant(Tensor::scalar(1.0F / 1024)),
                                                              graph.add_constant(Tensor::scalar(std::uint8_t{0}))});
    const std::string w = graph.add_node("DequantizeLinear",
                                         {graph.add_constant(make_filled<std::uint8_t>({depth, 2}, 255)),
                                          graph.add_constant(make_array<float>({2}, {1.0F / 1024, 1.0F / 2048}))},
                                         {{"axis", axis}});
    graph.add_node("Gemm", {x, w}, {{"alpha", alpha}});
    return graph.check_output(make_filled<std::uint8_t>({1, depth}, 255), 1e-3 * static_cast<double>(depth) / 16);
  };
  CHECK_EQ(multiply(33025, 1, 1), "MatMulInteger");
  CHECK_EQ(multiply(33026, 1, 1), "DequantizeLinear Gemm");  // An int32 sum would overflow.
  CHECK_EQ(multiply(2, 0, 1), "DequantizeLinear Gemm");      // The scales vary along the summed axis.
  CHECK_EQ(multiply(2, 1, 2), "DequantizeLinear Gemm");
}

TEST_CASE("a bias that would overflow the sums is added in float") {
  Random random(4);
  QdqGraph graph(random);
  const std::string one = graph.add_constant(Tensor::scalar(1.0F));
  const auto add_dequantize = [&](const std::string& value) {
    return graph.add_node("DequantizeLinear", {value, one});
  };
  graph.add_node("Gemm", {add_dequantize(graph.add_node("QuantizeLinear", {"x", one})),
                          add_dequantize(graph.add_constant(make_filled<std::int8_t>({1, 1}, 64))),
                          add_dequantize(graph.add_constant(make_filled<std::int32_t>({1}, 2147483647)))});
  CHECK_EQ(graph.check_output(make_filled<float>({1, 1}, 16), 0), "QuantizeLinear MatMulInteger");
}

TEST_CASE("sums and changes of scale stay in 8 bits") {
  Random random(5);
  for (int trial = 0; trial < 24; ++trial) {
    QdqGraph graph(random);
    const Shape shape = random.make_shape(3, 2, 11);
    std::string y = graph.add_round_trip("x", graph.add_parameters(0.01F));
    if (trial % 3 != 0) {
      const std::string other =
          graph.add_constant(random.make_array(shape.slice(static_cast<std::size_t>(random.next_int(0, 3)))));
      y = graph.add_node(trial % 3 == 1 ? "Add" : "Sub",
                         {graph.add_round_trip(other, graph.add_parameters(0.00771F)), y});
    }
    graph.add_quantize(graph.add_activation(y), graph.add_parameters(0.012345F));
    CHECK_EQ(graph.check_output(random.make_array(shape), 1), "QuantizeLinear QuantizedAdd");
  }
}

TEST_CASE("MaxPool, views and Concat propagate 8-bit tensors exactly") {
  Random random(6);
  for (int trial = 0; trial < 8; ++trial) {
    QdqGraph graph(random);
    const QdqGraph::QuantizationParameters parameters = graph.add_parameters(0.01F);
    const std::string x = graph.add_round_trip("x", parameters);
    const std::string pooled =
        graph.add_node("MaxPool", {x}, {{"kernel_shape", List{3, 3}}, {"pads", List(4, 1)}, {"strides", List{1, 1}}});
    const std::string concatenated =
        graph.add_node("Concat", {graph.add_round_trip(pooled, parameters), x}, {{"axis", 1}});
    graph.add_quantize(graph.add_node("Transpose", {concatenated}, {{"perm", List{0, 2, 3, 1}}}), parameters);
    const std::string executed_ops = graph.check_output(random.make_array({2, random.next_int(1, 70), 5, 9}, -2, 1), 0);
    CHECK(executed_ops.starts_with("QuantizeLinear MaxPool"));
    CHECK_FALSE(contains(executed_ops, "Dequantize"));
  }
}

TEST_CASE("the scale and bias of a dynamically quantised MatMul are fused") {
  Random random(7);
  const auto multiply = [&](const Shape& x, const Shape& scale, const Shape& bias) {
    QdqGraph graph(random);
    graph.append_node({"DynamicQuantizeLinear", {"x"}, {"q", "step", "zero"}});
    const std::string sums = graph.add_node(
        "MatMulInteger", {"q", graph.add_constant(graph.make_bytes(random.next_bool(), {70, 70}, 128)), "zero"});
    const std::string factor =
        graph.add_node("Mul", {"step", graph.add_constant(random.make_array(scale, 0.0001, 0.0002))});
    const std::string scaled = graph.add_node("Mul", {graph.add_node("Cast", {sums}, {{"to", 1}}), factor});
    graph.add_node("Add", {graph.add_constant(random.make_array(bias)), scaled});
    return graph.check_output(random.make_array(x), 1e-5);
  };
  CHECK_EQ(multiply({2, 31, 70}, {}, {70}), "DynamicQuantizeLinear Mul MatMulInteger");
  CHECK_EQ(multiply({70}, {70}, {1}), "DynamicQuantizeLinear Mul MatMulInteger");
  // These vary along the rows, or would raise the rank.
  CHECK(multiply({70, 70}, {70, 1}, {70}).ends_with("Cast Mul Add"));
  CHECK(multiply({70}, {}, {1, 70}).ends_with("MatMulInteger Add"));
}

}  // namespace onnxhl::test
