#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

using List = std::vector<Index>;

/// Builds a graph on the input "x", with random weights.
class NetworkBuilder {
 public:
  explicit NetworkBuilder(const Shape& shape) : input_(random_.make_array(shape)) {}

  std::string add_constant(Tensor tensor) {
    std::string name = "c" + std::to_string(graph_.initializers.size());
    graph_.initializers[name] = std::move(tensor);
    return name;
  }
  std::string add_random_constant(const Shape& shape, double min_value = -1) {
    return add_constant(random_.make_array(shape, min_value, 1));
  }

  std::string add_node(const char* op_type, std::vector<std::string> inputs, NameMap<Attribute> attributes = {}) {
    const std::string name = "v" + std::to_string(graph_.nodes.size());
    graph_.nodes.push_back({op_type, std::move(inputs), {name}, std::move(attributes)});
    return name;
  }

  /// Adds a Conv whose padding preserves the spatial size at stride 1.
  std::string add_conv(const std::string& input, const Shape& weights, Index stride = 1, Index group = 1) {
    const double bound = 1 / std::sqrt(static_cast<double>(multiply_dims(weights, 1)));
    return add_node(
        "Conv", {input, add_constant(random_.make_array(weights, -bound, bound)), add_random_constant({weights[0]})},
        {{"pads", List(4, weights[2] / 2)}, {"strides", List(2, stride)}, {"group", group}});
  }
  std::string add_batch_norm(const std::string& input, Index channel_count) {
    return add_node("BatchNormalization",
                    {input, add_random_constant({channel_count}), add_random_constant({channel_count}),
                     add_random_constant({channel_count}), add_random_constant({channel_count}, 0.5)});
  }
  std::string add_transpose(const std::string& input, const List& order) {
    return add_node("Transpose", {input}, {{"perm", order}});
  }
  std::string add_max_pool(const std::string& input) {
    return add_node("MaxPool", {input}, {{"kernel_shape", List{2, 2}}, {"strides", List{2, 2}}});
  }
  /// Returns the constant input `i` of the node that computes `value`.
  Tensor& get_operand(const std::string& value, std::size_t i) {
    return graph_.initializers.at(graph_.nodes.at(std::stoul(value.substr(1))).inputs.at(i));
  }

  void declare_input(Tensor input) {
    input_ = std::move(input);
    graph_.inputs[0].dtype = input_.dtype();
    graph_.inputs[0].shape.emplace();
    for (const Index extent : input_.shape()) graph_.inputs[0].shape->push_back({extent});
  }

  /// Compares the optimised run with the unoptimised one and with a multithreaded one, and returns the executed
  /// operators.
  std::string check_outputs(const std::vector<std::string>& outputs) {
    graph_.outputs.clear();
    for (const std::string& name : outputs) graph_.outputs.push_back({.name = name});
    const Outputs expected = run_graph(graph_, {{"x", input_}}, false);
    const Model model(graph_);
    const Outputs single_threaded = Session(model, {.threads = 1}).run({{"x", input_}});
    const Outputs multithreaded = Session(model, {.threads = 3}).run({{"x", input_}}, {.profile = &profile_});
    for (const std::string& name : outputs) {
      CHECK_TENSOR_EQ(single_threaded.at(name).tensor(), expected.at(name).tensor(), 5e-5);
      CHECK_TENSOR_EQ(multithreaded.at(name).tensor(), single_threaded.at(name).tensor());
    }
    std::string list;
    for (const StepProfile& step : profile_) list += (list.empty() ? "" : " ") + step.op_type;
    return list;
  }
  const std::string& get_step_operands(std::size_t step) const { return profile_.at(step).operands; }

 private:
  Random random_{7};
  Tensor input_;
  Graph graph_ = make_graph({"x"}, {}, {}, {}, 17);
  std::vector<StepProfile> profile_;
};

}  // namespace

TEST_CASE("per-channel arithmetic folds into the weights") {
  NetworkBuilder net({2, 5, 6, 6});
  const std::string conv = net.add_conv("x", {6, 5, 3, 3});
  const std::string scaled = net.add_node(
      "Mul", {net.add_random_constant({6, 1, 1}), net.add_batch_norm(net.add_node("Identity", {conv}), 6)});
  const std::string result = net.add_node("Sub", {net.add_random_constant({}), scaled});
  CHECK(net.check_outputs({result}) == "Conv");
  SUBCASE("unless the Conv's output is a graph output too") {
    CHECK(net.check_outputs({result, conv}) == "Conv BatchNormalization Mul Sub");
  }
  SUBCASE("unless the constant varies along the width") {
    CHECK(net.check_outputs({net.add_node("Mul", {result, net.add_random_constant({6})})}) == "Conv Mul");
  }
  SUBCASE("unless the constant is the dividend") {
    const std::string positive = net.add_node("Add", {conv, net.add_constant(Tensor::scalar(20.0F))});
    CHECK(net.check_outputs({net.add_node("Div", {net.add_random_constant({}), positive})}) == "Conv Div");
  }
}

TEST_CASE("BatchNormalization folds into learned weights that have few distinct values or few bits") {
  for (const float step : {0.0123F, 1.0F / 128}) {
    for (const Index max_quantized_value : {15, 127}) {
      NetworkBuilder net({1, 64, 6, 6});
      const std::string conv = net.add_conv("x", {64, 1, 3, 3}, 1, 64);
      Random random(1);
      // 16 odd multiples of a power of two would be classified as hand-designed weights.
      const float unit = max_quantized_value == 15 ? step * 0.9F : step;
      std::generate_n(net.get_operand(conv, 1).data<float>(), 64 * 9, [&] {
        return unit * static_cast<float>(2 * random.next_int(0, max_quantized_value) - max_quantized_value);
      });
      CHECK(net.check_outputs({net.add_batch_norm(conv, 64)}) == "Conv");
    }
  }
}

TEST_CASE("a box filter divided by its size keeps a constant image exactly") {
  for (const Index side : {3, 5, 7, 11}) {
    const Graph graph = make_graph(
        {"x"}, {"y"}, {{"Conv", {"x", "w"}, {"sum"}}, {"Div", {"sum", "count"}, {"y"}}},
        {{"w", make_filled({1, 1, side, side}, 1.0F)}, {"count", Tensor::scalar(static_cast<float>(side * side))}});
    for (const float value : {1.0F, 255.0F}) {
      CHECK_TENSOR_EQ(run_graph(graph, {{"x", make_filled({1, 1, side + 1, side + 2}, value)}}).at("y").tensor(),
                      make_filled({1, 1, 2, 3}, value));
    }
  }
}

TEST_CASE("a box filter among learned filters stays exact under a divisor for each channel") {
  Array<float> weights = Random(1).make_array({8, 3, 5, 5});
  std::fill_n(weights.data(), 75, 0.5F);
  const Graph graph = make_graph({"x"}, {"y"}, {{"Conv", {"x", "w"}, {"sum"}}, {"Div", {"sum", "count"}, {"y"}}},
                                 {{"w", std::move(weights)}, {"count", make_filled({8, 1, 1}, 75.0F)}});
  CHECK_EQ(*run_graph(graph, {{"x", make_filled({1, 3, 5, 5}, 255.0F)}}).at("y").tensor().data<float>(), 127.5F);
}

TEST_CASE("a scale that makes weights underflow folds only into a hidden layer") {
  NetworkBuilder net({1, 4, 5, 5});
  const std::string normalized = net.add_batch_norm(net.add_conv("x", {16, 4, 1, 1}), 16);
  *net.get_operand(normalized, 1).data<float>() = 1e-40F;
  CHECK(net.check_outputs({normalized}) == "Conv BatchNormalization");
  CHECK(net.check_outputs({net.add_conv(net.add_node("Relu", {normalized}), {4, 16, 1, 1})}) == "Conv Conv");
}

TEST_CASE("activations move into the epilogue") {
  NetworkBuilder net({1, 12, 9, 9});
  const std::string conv = net.add_conv("x", {12, 12, 1, 1});
  CHECK(net.check_outputs({net.add_node("Relu", {conv})}) == "Conv");
  CHECK(net.check_outputs({net.add_node("LeakyRelu", {conv}, {{"alpha", -2.0F}})}) == "Conv");
  CHECK(net.check_outputs({net.add_node("PRelu", {conv, net.add_random_constant({12, 1, 1})})}) == "Conv");
  CHECK(net.check_outputs({net.add_node("HardSwish", {conv})}) == "Conv");
  CHECK(net.check_outputs({net.add_node("Clip", {conv, net.add_constant(Tensor::scalar(-0.1F)),
                                                 net.add_constant(Tensor::scalar(0.3F))})}) == "Conv");
  CHECK(net.check_outputs({net.add_node("PRelu", {conv, net.add_random_constant({9})})}) == "Conv PRelu");
  CHECK(net.check_outputs({net.add_node("Relu", {net.add_node("LeakyRelu", {conv})})}) == "Conv Relu");
  const std::string other = net.add_conv("x", {4, 12, 1, 1});
  CHECK(net.check_outputs({net.add_node("Relu", {net.add_node("Concat", {conv, other}, {{"axis", 1}})})}) ==
        "Conv Conv Concat");
  CHECK(net.check_outputs({net.add_node("Relu", {net.add_node("Concat", {conv, "x"}, {{"axis", 1}})})}) ==
        "Conv Concat Relu");
}

TEST_CASE("a decomposed HardSwish moves into the epilogue") {
  NetworkBuilder net({1, 4, 5, 5});
  const auto add_scalar = [&](float value) { return net.add_constant(Tensor::scalar(value)); };
  const std::string x = net.add_node("Mul", {net.add_conv("x", {8, 4, 1, 1}), add_scalar(4)});
  const auto add_gate = [&](float shift) {
    return net.add_node("Clip", {net.add_node("Add", {x, add_scalar(shift)}), add_scalar(0), add_scalar(6)});
  };
  CHECK(net.check_outputs({net.add_node("Div", {net.add_node("Mul", {x, add_gate(3)}), add_scalar(6)})}) == "Conv");
  CHECK(net.check_outputs({net.add_node("Mul", {net.add_node("Mul", {add_gate(3), add_scalar(1.0F / 6)}), x})}) ==
        "Conv");
  CHECK(net.check_outputs({net.add_node("Mul", {x, net.add_node("HardSigmoid", {x}, {{"alpha", 1.0F / 6}})})}) ==
        "Conv");
  CHECK(net.check_outputs({net.add_node("Mul", {x, net.add_node("HardSigmoid", {x})})}) == "Conv HardSigmoid Mul");
  CHECK(net.check_outputs({net.add_node("Div", {net.add_node("Mul", {x, add_gate(2)}), add_scalar(6)})}) ==
        "Conv Add Clip Mul Div");
}

TEST_CASE("a fused activation keeps NaN") {
  NetworkBuilder net({1, 1, 2, 2});
  net.declare_input(make_filled({1, 1, 2, 2}, std::numeric_limits<float>::quiet_NaN()));
  CHECK(net.check_outputs({net.add_node("Relu", {net.add_conv("x", {16, 1, 1, 1})})}) == "Conv");
}

TEST_CASE("a residual moves into the epilogue, also where it broadcasts") {
  NetworkBuilder net({2, 16, 9, 10});
  const std::string trunk = net.add_conv("x", {16, 16, 1, 1});
  for (const Index group : {1, 16}) {
    const std::string branch = net.add_conv(net.add_conv(trunk, {16, 16, 1, 1}), {16, 16 / group, 3, 3}, 1, group);
    CHECK(net.check_outputs({net.add_node("Relu", {net.add_node("Add", {trunk, branch})})}) == "Conv Conv Conv");
  }
  CHECK(net.check_outputs({net.add_node("Add", {net.add_conv(trunk, {16, 16, 3, 3}), trunk})}) == "Conv Conv");
  const std::string mean = net.add_node("GlobalAveragePool", {"x"});
  CHECK(net.check_outputs(
            {net.add_node("LeakyRelu", {net.add_node("Add", {net.add_conv(mean, {16, 16, 1, 1}), "x"})})}) ==
        "GlobalAveragePool Conv");
  CHECK(net.check_outputs({net.add_node("Add", {trunk, mean})}) == "GlobalAveragePool Conv");
  CHECK(net.check_outputs({net.add_node("Add", {net.add_node("Relu", {trunk}), "x"})}) == "Conv Add");
}

TEST_CASE("a zero Pad moves into Conv and AveragePool, but never into MaxPool") {
  NetworkBuilder net({1, 3, 6, 6});
  const std::string pads = net.add_constant(make_int64_tensor({0, 0, 1, 0, 0, 0, 2, 1}));
  const std::string padded = net.add_node("Pad", {"x", pads});
  CHECK(net.check_outputs({net.add_conv(padded, {4, 3, 3, 3})}) == "Conv");
  CHECK(net.check_outputs({net.add_node("AveragePool", {padded}, {{"kernel_shape", List{3, 3}}})}) == "AveragePool");
  CHECK(net.check_outputs({net.add_node("AveragePool", {padded},
                                        {{"kernel_shape", List{3, 3}}, {"pads", List(4, 1)}})}) == "Pad AveragePool");
  CHECK(net.check_outputs({net.add_max_pool(padded)}) == "Pad MaxPool");
  CHECK(net.check_outputs(
            {net.add_conv(net.add_node("Pad", {"x", pads, net.add_random_constant({})}), {4, 3, 3, 3})}) == "Pad Conv");
  CHECK(net.check_outputs({net.add_conv(net.add_node("Pad", {"x", pads}, {{"mode", "edge"}}), {4, 3, 3, 3})}) ==
        "Pad Conv");
}

TEST_CASE("transposes cancel around the elementwise nodes of a channels-last model") {
  NetworkBuilder net({1, 5, 5, 5});
  const std::string last =
      net.add_transpose(net.add_conv(net.add_transpose("x", {0, 3, 1, 2}), {5, 5, 3, 3}), {0, 2, 3, 1});
  const std::string active = net.add_node("Relu", {net.add_node("Add", {last, net.add_random_constant({5})})});
  CHECK(net.check_outputs({net.add_conv(net.add_transpose(active, {0, 3, 1, 2}), {2, 5, 1, 1})}) == "Conv Conv");
  CHECK(net.check_outputs({net.add_node("Add", {last, net.add_transpose("x", {0, 3, 1, 2})})}) == "Conv Add");
}

TEST_CASE("the first Conv converts and normalises an image") {
  NetworkBuilder net({});
  net.declare_input(Random(1).make_array<std::uint8_t>({2, 9, 23, 3}, 0, 256));
  const std::string real = net.add_node("Cast", {"x"}, {{"to", 1}});
  const std::string normal = net.add_node(
      "Sub", {net.add_node("Div", {real, net.add_constant(Tensor::scalar(255.0F))}), net.add_random_constant({3})});
  const std::string conv = net.add_conv(net.add_transpose(normal, {0, 3, 1, 2}), {8, 3, 3, 3}, 2);
  CHECK(net.check_outputs({conv}) == "Conv");
  CHECK(net.check_outputs({conv, real}) == "Cast Div Sub Conv");

  NetworkBuilder planar({});
  planar.declare_input(Random(1).make_array({1, 3, 7, 19}));
  CHECK(planar.check_outputs({planar.add_conv(planar.add_node("Mul", {"x", planar.add_random_constant({3, 1, 1})}),
                                              {8, 3, 3, 3})}) == "Conv");
}

TEST_CASE("a shift that cancels or rounds away most digits is not reordered") {
  NetworkBuilder pressure({});
  pressure.declare_input(Random(1).make_array({1, 1, 8, 8}, 101'320, 101'330));
  const auto add_scalar = [](NetworkBuilder& net, float value) { return net.add_constant(Tensor::scalar(value)); };
  const std::string anomaly = pressure.add_node("Sub", {"x", add_scalar(pressure, 101'325)});
  pressure.check_outputs(
      {pressure.add_conv(pressure.add_node("Div", {anomaly, add_scalar(pressure, 3)}), {4, 1, 3, 3})});

  NetworkBuilder narrow({});
  narrow.declare_input(Random(1).make_array({1, 1, 8, 8}, 199.997, 200.003));
  const std::string offset = narrow.add_node("Sub", {"x", add_scalar(narrow, 200)});
  narrow.check_outputs({narrow.add_conv(narrow.add_node("Div", {offset, add_scalar(narrow, 0.003F)}), {4, 1, 3, 3})});

  NetworkBuilder rounding({1, 3, 4, 4});
  const std::string rounding_constant = add_scalar(rounding, 0x1.8p23F);
  rounding.check_outputs(
      {rounding.add_node("Sub", {rounding.add_node("Add", {rounding.add_conv("x", {4, 3, 1, 1}), rounding_constant}),
                                 rounding_constant})});
}

TEST_CASE("channels with all-zero weights are removed") {
  NetworkBuilder net({1, 4, 8, 8});
  const std::string first = net.add_conv("x", {32, 4, 1, 1});
  const std::string middle = net.add_conv(net.add_node("Relu", {first}), {32, 1, 3, 3}, 1, 32);
  const std::string active = net.add_node("Relu", {middle});
  std::fill_n(net.get_operand(first, 1).data<float>(), 24 * 4, 1e-42F);
  std::fill_n(net.get_operand(first, 2).data<float>(), 16, -1.0F);
  // Channels 16 to 23 are constant, but not zero: the depthwise Conv's padding makes them vary.
  std::fill_n(net.get_operand(first, 2).data<float>() + 16, 8, 1.0F);
  net.check_outputs({net.add_conv(active, {5, 32, 1, 1})});
  CHECK(contains(net.get_step_operands(0), "-> float32[1,16,8,8]"));
  std::fill_n(net.get_operand(middle, 2).data<float>(), 32, 1.0F);
  net.check_outputs({net.add_conv(active, {5, 32, 3, 3})});
  CHECK(contains(net.get_step_operands(0), "-> float32[1,32,8,8]"));
}

TEST_CASE("Winograd equals the direct method at both strides, on ragged tiles and channels") {
  Random random(5);
  for (int trial = 0; trial < 12; ++trial) {
    const bool wide = trial >= 10;
    const Index channel_count = wide ? 140 : random.next_int(24, 40);
    NetworkBuilder net({random.next_int(1, 2), channel_count, random.next_int(15, 26), random.next_int(15, 26)});
    net.check_outputs({net.add_node(
        "Relu", {net.add_conv("x", {wide ? 150 : random.next_int(30, 50), channel_count, 3, 3}, 1 + trial % 2)})});
  }
}

TEST_CASE("Winograd's tiles at the edges take fewer points, for every remainder") {
  for (const Index height : {13, 14, 15, 16}) {
    NetworkBuilder net({height == 14 ? 5 : 1, 136, height, 13 + height * 3 % 4});
    net.check_outputs({net.add_conv("x", {height == 15 ? 200 : 128, 136, 3, 3})});
  }
}

TEST_CASE("Winograd keeps infinities and NaN to the outputs whose windows contain them") {
  for (const Shape& kernel : {Shape{3, 3}, Shape{1, 5}}) {
    for (const Index stride : {1, 2}) {
      NetworkBuilder net({});
      Array<float> x = Random(1).make_array({1, 40, 18, 34});
      x(0, 3, 0, 0) = std::numeric_limits<float>::quiet_NaN();
      x(0, 9, 9, 14) = std::numeric_limits<float>::infinity();
      net.declare_input(x);
      const std::string sums = net.add_conv("x", Shape{40, 40}.append(kernel), stride);
      net.check_outputs({net.add_node("Add", {sums, net.add_conv("x", Shape{40, 40}.append(kernel), stride)})});
    }
  }
}

TEST_CASE("Winograd is the default, and its option turns it off") {
  Random random(6);
  const auto x = random.make_array({1, 32, 18, 18});
  const Graph graph =
      make_graph({"x"}, {"y"}, {{"Conv", {"x", "w"}, {"y"}}}, {{"w", random.make_array({32, 32, 3, 3})}});
  const Tensor direct = run_graph(graph, {{"x", x}}, false).at("y").tensor();
  CHECK_TENSOR_EQ(Session(Model(graph, {.winograd = false})).run({{"x", x}}).at("y").tensor(), direct);
  // Winograd differs from the direct method only in its rounding.
  CHECK_FALSE(describe_difference(run_graph(graph, {{"x", x}}).at("y").tensor(), direct).empty());
}

TEST_CASE("large layers run row by row as one pipeline") {
  NetworkBuilder net({1, 3, 261, 540});
  const std::string stem = net.add_node("Relu", {net.add_conv("x", {8, 3, 3, 3}, 2)});
  const std::string wide = net.add_conv(net.add_conv(stem, {8, 1, 3, 3}, 1, 8), {16, 8, 1, 1});
  const std::string pooled = net.add_max_pool(net.add_conv(wide, {16, 16, 3, 3}));
  // On three threads a longer pipeline would compute too many rows twice.
  CHECK(net.check_outputs({pooled}) == "Conv+Conv+Conv Conv+MaxPool");
  CHECK(net.check_outputs({pooled, stem}) == "Conv Conv+Conv+Conv+MaxPool");
}

TEST_CASE("Concat, Split and ScatterND copy nothing unless a value is still needed") {
  constexpr Index side = 128;
  constexpr Index bytes = side * side * 4;
  const auto x = Random(1).make_array({side, side});
  // Returns true if a run, including its outputs, fits in `tensor_count` times the size of x.
  const auto fits_in_memory = [&](const std::vector<Node>& nodes, Index tensor_count) {
    const NameMap<Tensor> weights{{"at", make_int64_tensor({3, 5}).reshaped({1, 2})}, {"new", make_filled({1}, 9.0F)}};
    const Graph graph = make_graph({"x"}, {"y"}, nodes, weights);
    const auto run_with_limit = [&] {
      Session(Model(graph, {.limits = {.memory = tensor_count * bytes + 4096}})).run({{"x", x}});
    };
    return catch_error_message(run_with_limit).empty();
  };
  const Node relu{"Relu", {"x"}, {"a"}};
  const Node exp{"Exp", {"x"}, {"b"}};
  for (const Index axis : {0, 1})
    CHECK(fits_in_memory({relu, exp, {"Concat", {"a", "b"}, {"y"}, {{"axis", axis}}}}, 2));
  // Neg overwrites the concatenation while `a` is still needed.
  CHECK_FALSE(fits_in_memory({relu,
                              exp,
                              {"Concat", {"a", "b"}, {"c"}, {{"axis", 0}}},
                              {"Neg", {"c"}, {"d"}},
                              {"ReduceMax", {"a"}, {"m"}},
                              {"Add", {"d", "m"}, {"y"}}},
                             2));
  CHECK(list_executed_ops(
            make_graph({"x"}, {"y"},
                       {{"Split", {"x"}, {"a", "b"}, {{"num_outputs", 2}, {"axis", 1}}}, {"Add", {"a", "b"}, {"y"}}}),
            {{"x", x}}) == "Add");
  CHECK(fits_in_memory({relu, {"ScatterND", {"a", "at", "new"}, {"y"}}}, 1));
  CHECK_FALSE(fits_in_memory({relu, {"ScatterND", {"a", "at", "new"}, {"b"}}, {"Sub", {"b", "a"}, {"y"}}}, 1));
}

TEST_CASE("constants are computed once, and unused nodes never") {
  NetworkBuilder net({3});
  net.add_node("Exp", {"x"});
  CHECK(net.check_outputs({net.add_node("Add", {"x", net.add_node("Relu", {net.add_random_constant({3})})})}) == "Add");
}

}  // namespace onnxhl::test
