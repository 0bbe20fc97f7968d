// Tests the numeric operators whose semantics changed between opsets.

#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

Tensor run_node(int opset, const std::string& op_type, const std::vector<Tensor>& operands,
                NameMap<Attribute> attributes = {}) {
  std::vector<std::string> names;
  std::vector<Input> inputs;
  for (const Tensor& operand : operands) {
    names.push_back(text("x{}", names.size()));
    inputs.emplace_back(names.back(), operand);
  }
  const Node node{.op_type = op_type, .inputs = names, .outputs = {"y"}, .attributes = std::move(attributes)};
  return run_graph(make_graph(names, {"y"}, {node}, {}, opset), inputs).at("y").tensor();
}

}  // namespace

TEST_CASE("before opset 7 operands broadcast from an axis") {
  const Tensor x = make_array<float>({1, 2, 2}, {-1, 2, -3, 4});
  const Tensor pair = make_array<float>({2}, {10, 20});
  CHECK_TENSOR_EQ(run_node(6, "Add", {x, pair}, {{"broadcast", Index{1}}, {"axis", Index{1}}}),
                  make_array<float>({1, 2, 2}, {9, 12, 17, 24}));
  CHECK_TENSOR_EQ(run_node(6, "Add", {x, pair}, {{"broadcast", Index{1}}}),
                  make_array<float>({1, 2, 2}, {9, 22, 7, 24}));
  CHECK_TENSOR_EQ(run_node(6, "PRelu", {x, pair}), make_array<float>({1, 2, 2}, {-10, 2, -60, 4}));
  CHECK_TENSOR_EQ(run_node(7, "PRelu", {x, pair}), make_array<float>({1, 2, 2}, {-10, 2, -30, 4}));
  CHECK_ERROR_CONTAINS("'broadcast' is unknown", run_node(7, "Add", {x, pair}, {{"broadcast", Index{1}}}));
}

TEST_CASE("before opset 13 Softmax flattens from its axis") {
  const Tensor x = make_filled<float>({1, 2, 2});
  CHECK_TENSOR_EQ(run_node(11, "Softmax", {x}), make_filled({1, 2, 2}, 0.25F));
  CHECK_TENSOR_EQ(run_node(13, "Softmax", {x}, {{"axis", Index{1}}}), make_filled({1, 2, 2}, 0.5F));
}

TEST_CASE("attributes of old opsets are equivalent to the inputs that replaced them") {
  const Tensor x = make_array<float>({2, 2}, {-1, 2, 3, 4});
  CHECK_TENSOR_EQ(run_node(6, "Clip", {x}, {{"max", 2.5F}}), make_array<float>({2, 2}, {-1, 2, 2.5, 2.5}));
  CHECK_TENSOR_EQ(run_node(11, "ReduceSum", {x}, {{"axes", std::vector<Index>{0}}}), make_array<float>({1, 2}, {2, 6}));
  CHECK_TENSOR_EQ(run_node(1, "Cast", {x}, {{"to", std::string("INT32")}}), make_array<int>({2, 2}, {-1, 2, 3, 4}));
}

TEST_CASE("old normalisations have parameters of other shapes") {
  const Tensor x = make_array<float>({1, 2, 2}, {1, 3, 1, 3});
  const Tensor ramp = make_iota<float>({2, 2});
  const Tensor ones = make_filled<float>({2, 2}, 1);
  CHECK_TENSOR_EQ(run_node(7, "BatchNormalization", {x, ones, ramp, ones, ones}, {{"spatial", Index{0}}}),
                  make_array<float>({1, 2, 2}, {0, 3, 2, 5}), 1e-4);
  const Tensor two = make_filled<float>({1}, 2);
  CHECK_TENSOR_EQ(run_node(18, "GroupNormalization", {x, two, two}, {{"num_groups", Index{1}}}),
                  make_array<float>({1, 2, 2}, {0, 4, 0, 4}), 1e-4);
  CHECK_ERROR_CONTAINS("2 channels", run_node(21, "GroupNormalization", {x, two, two}, {{"num_groups", Index{1}}}));
}

}  // namespace onnxhl::test
