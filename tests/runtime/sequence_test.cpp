#include "onnxhl/ops/sequence_split.hpp"
#include "support/graphs.hpp"

namespace onnxhl::test {

TEST_CASE("sequences are edited at positions from either end") {
  Sequence sequence = ops::sequence_insert({}, make_int64_tensor({1}));
  sequence = ops::sequence_insert(sequence, make_int64_tensor({2, 3}), 1);
  sequence = ops::sequence_insert(sequence, make_int64_tensor({4}), -2);
  CHECK_TENSOR_EQ(ops::concat_from_sequence(sequence, 0), make_int64_tensor({4, 1, 2, 3}));
  CHECK_TENSOR_EQ(ops::concat_from_sequence(ops::sequence_erase(sequence), -1, true),
                  make_array<Index>({1, 2}, {4, 1}));
  CHECK_TENSOR_EQ(ops::sequence_at(sequence, -3), make_int64_tensor({4}));
  CHECK_ERROR_CONTAINS("position 3", ops::sequence_at(sequence, 3));
  CHECK_ERROR_CONTAINS("position -4", ops::sequence_insert(sequence, make_int64_tensor({}), -4));
  CHECK_ERROR_CONTAINS("cannot hold float32", ops::sequence_insert(sequence, Tensor::scalar(1.0F)));
  CHECK_ERROR_CONTAINS("outside a sequence of 0", ops::sequence_erase({}));
  CHECK_ERROR_CONTAINS("empty sequence", ops::concat_from_sequence({}, 0));
}

TEST_CASE("SequenceTree matches a list, and edits leave earlier versions unchanged") {
  using detail::SequenceTree;
  Random random(1);
  std::vector<std::pair<Value, Sequence>> versions{{Sequence{DType::int64}, Sequence{DType::int64}}};
  for (Index round = 0; round < 300; ++round) {
    const auto [tree, list] = versions.back();
    const Index length = std::ssize(list.tensors);
    const bool inserts = length == 0 || random.next_int(0, 2) > 0;
    const Index position = random.next_int(0, inserts ? length : length - 1);
    if (inserts) {
      versions.emplace_back(
          Value(SequenceTree::insert_element(tree.sequence_store(), position, make_int64_tensor({round}))),
          ops::sequence_insert(list, make_int64_tensor({round}), position));
    } else {
      versions.emplace_back(Value(SequenceTree::erase_element(tree.sequence_store(), position)),
                            ops::sequence_erase(list, position));
    }
  }
  for (const auto& [tree, list] : versions) {
    REQUIRE_EQ(tree.sequence_store().length(), std::ssize(list.tensors));
    if (list.tensors.empty()) continue;
    CHECK_TENSOR_EQ(ops::concat_from_sequence(tree.sequence(), 0), ops::concat_from_sequence(list, 0));
    const Index position = random.next_int(0, std::ssize(list.tensors) - 1);
    CHECK_TENSOR_EQ(tree.sequence_store().at(position), ops::sequence_at(list, position));
  }
}

TEST_CASE("split_to_sequence splits by axis and length, and checks its arguments") {
  const auto data = make_iota<Index>({2, 3});
  CHECK_TENSOR_EQ(ops::split_to_sequence(data, {.axis = 1, .keep_dims = false}).tensors.at(2),
                  make_int64_tensor({2, 5}));
  CHECK_TENSOR_EQ(ops::split_to_sequence(data, {.axis = -1, .length = 2}).tensors.at(1),
                  make_array<Index>({2, 1}, {2, 5}));
  CHECK_TENSOR_EQ(ops::split_to_sequence(data, {.lengths = Ints{2, 0}}).tensors.at(1), make_filled<Index>({0, 3}));
  CHECK_ERROR_CONTAINS("positive", ops::split_to_sequence(data, {.length = 0}));
  CHECK_ERROR_CONTAINS("Limits::memory", ops::split_to_sequence(Tensor(DType::int8, {Index{1} << 40, 0})));
}

TEST_CASE("a sequence keeps the tensor that each iteration inserted") {
  const Subgraph body =
      std::make_shared<Graph>(make_graph({"i", "condition", "list"}, {"condition", "longer"},
                                         {{"Neg", {"i"}, {"n"}}, {"SequenceInsert", {"list", "n"}, {"longer"}}}));
  const Graph graph = make_graph({"trip_count"}, {"y"},
                                 {{"SequenceEmpty", {}, {"empty"}, {{"dtype", 7}}},
                                  {"Loop", {"trip_count", "", "empty"}, {"all"}, {{"body", body}}},
                                  {"ConcatFromSequence", {"all"}, {"y"}, {{"axis", 0}, {"new_axis", 1}}}});
  Session session{Model(graph, {.limits = {.memory = 20'000}})};
  CHECK_TENSOR_EQ(session.run({{"trip_count", make_int64_tensor({4})}}).at("y").tensor(),
                  make_int64_tensor({0, -1, -2, -3}));
  CHECK_ERROR_CONTAINS("Limits::memory", session.run({{"trip_count", make_int64_tensor({1000})}}));
  CHECK_TENSOR_EQ(session.run({{"trip_count", make_int64_tensor({2})}}).at("y").tensor(), make_int64_tensor({0, -1}));
}

TEST_CASE("SequenceMap pairs sequences and repeats tensors") {
  const Subgraph sum = std::make_shared<Graph>(make_graph({"p", "q"}, {"r"}, {{"Add", {"p", "q"}, {"r"}}}));
  Session session{Model(make_graph({"a", "b"}, {"y"}, {{"SequenceMap", {"a", "b"}, {"y"}, {{"body", sum}}}}))};
  const Sequence a{DType::int64, {make_int64_tensor({1}), make_int64_tensor({2, 3}), make_int64_tensor({4})}};
  CHECK_TENSOR_EQ(ops::concat_from_sequence(session.run({{"a", a}, {"b", a}}).at("y").sequence(), 0),
                  make_int64_tensor({2, 4, 6, 8}));
  CHECK_TENSOR_EQ(
      ops::concat_from_sequence(session.run({{"a", a}, {"b", make_int64_tensor({10})}}).at("y").sequence(), 0),
      make_int64_tensor({11, 12, 13, 14}));
  CHECK_ERROR_CONTAINS("but input 0 has 3", session.run({{"a", a}, {"b", Sequence{DType::int64}}}));
}

TEST_CASE("an optional input may be a tensor, a sequence or missing from run to run") {
  const auto make_session = [](const std::string& op_type) {
    Graph graph = make_graph({"x"}, {"y"}, {{"Identity", {"x"}, {"same"}}, {op_type, {"same"}, {"y"}}});
    graph.inputs[0].type = ValueType::make_optional({});
    return Session(Model(graph));
  };
  Session has_element_session = make_session("OptionalHasElement");
  Session get_element_session = make_session("OptionalGetElement");
  for (int i = 0; i < 2; ++i) {
    CHECK_TENSOR_EQ(has_element_session.run({}).at("y").tensor(), Tensor::scalar(false));
    CHECK_TENSOR_EQ(has_element_session.run({{"x", Sequence{DType::int64}}}).at("y").tensor(), Tensor::scalar(true));
    CHECK_TENSOR_EQ(has_element_session.run({{"x", make_int64_tensor({1})}}).at("y").tensor(), Tensor::scalar(true));
    CHECK_ERROR_CONTAINS("the optional is empty", get_element_session.run({}));
    CHECK(get_element_session.run({{"x", Sequence{DType::int64}}}).at("y").is_sequence());
    CHECK_TENSOR_EQ(get_element_session.run({{"x", make_int64_tensor({1})}}).at("y").tensor(), make_int64_tensor({1}));
  }
  CHECK(run_graph(make_graph({}, {"y"}, {{"Optional", {}, {"y"}}}), {}).at("y").is_none());
}

}  // namespace onnxhl::test
