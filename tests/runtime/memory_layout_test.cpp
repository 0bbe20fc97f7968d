#include "onnxhl/runtime/execution/address_ranges.hpp"
#include "onnxhl/runtime/planning/arena_layout.hpp"
#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

/// Allocates `bytes` by best fit in `is_used`, which has one flag for each byte of the arena.
Index allocate_naively(std::vector<bool>& is_used, Index bytes) {
  const Index size = std::ssize(is_used);
  Index best_start = -1;
  Index best_bytes = max_element_count;
  Index start = 0;
  for (Index end = 0; end <= size; ++end) {
    if (end < size && !is_used.begin()[end]) continue;
    if (end - start >= bytes && end - start < best_bytes) {
      best_start = start;
      best_bytes = end - start;
    }
    if (end < size) start = end + 1;
  }
  if (best_start < 0) best_start = start;
  is_used.resize(static_cast<std::size_t>(std::max(size, best_start + bytes)));
  std::fill_n(is_used.begin() + best_start, bytes, true);
  return best_start;
}

}  // namespace

TEST_CASE("the arena's free list chooses the smallest range that fits") {
  Random random(1);
  detail::FreeList free_list;
  std::vector<bool> is_used;
  std::vector<std::pair<Index, Index>> blocks;
  for (int i = 0; i < 2000; ++i) {
    if (blocks.size() < 20 || random.next_bool()) {
      const Index bytes = random.next_int(1, 12);
      blocks.emplace_back(free_list.allocate(bytes), bytes);
      REQUIRE_EQ(blocks.back().first, allocate_naively(is_used, bytes));
      continue;
    }
    const auto block = blocks.begin() + random.next_int(0, std::ssize(blocks) - 1);
    free_list.deallocate(block->first, block->second);
    std::fill_n(is_used.begin() + block->first, block->second, false);
    blocks.erase(block);
  }
  CHECK_EQ(free_list.size(), std::ssize(is_used));
}

TEST_CASE("AddressRanges counts the tensors that Tensor::overlaps finds") {
  Random random(1);
  const Tensor memory = make_filled<float>({100});
  const auto make_view = [&] {
    return memory.as_strided({random.next_int(0, 5)}, {random.next_int(-2, 2)}, random.next_int(10, 80));
  };
  std::vector<Tensor> tensors;
  detail::AddressRanges ranges;
  for (int i = 0; i < 30; ++i) ranges.add(tensors.emplace_back(make_view()));
  ranges.sort();
  for (int i = 0; i < 300; ++i) {
    const Tensor query = make_view();
    CHECK_EQ(ranges.count_overlaps(query),
             std::count_if(tensors.begin(), tensors.end(), [&](const Tensor& other) { return other.overlaps(query); }));
  }
}

TEST_CASE("a view of data-dependent shape stays valid after the last planned use of its source") {
  constexpr Index size = 4096;
  // `a` aliases the output of the Concat and overwrites `n`. Later blocks of the same sizes could reuse their memory.
  const Subgraph forward = std::make_shared<Graph>(make_graph({"i", "condition", "state"}, {"condition", "state"}, {}));
  Session session{Model(make_graph({"x", "shape", "trip_count"}, {"y", "view"},
                                   {{"Neg", {"x"}, {"n"}},
                                    {"Neg", {"n"}, {"a"}},
                                    {"Concat", {"a", "x"}, {"both"}, {{"axis", 0}}},
                                    {"Reshape", {"both", "shape"}, {"reshaped"}},
                                    {"Transpose", {"reshaped"}, {"view"}},
                                    {"Add", {"both", "both"}, {"doubled"}},
                                    {"Loop", {"trip_count", "", "doubled"}, {"looped"}, {{"body", forward}}},
                                    {"Neg", {"doubled"}, {"negated"}},
                                    {"Sum", {"negated", "looped", "view"}, {"y"}}}))};
  Random random(1);
  Outputs outputs;
  for (const Index trip_count : {0, 1, 0}) {
    const Tensor x = random.make_array<Index>({size}, -100, 100);
    Array<float> input = make_filled<float>({size});
    Array<float> expected = make_filled<float>({2 * size});
    for (Index i = 0; i < size; ++i) {
      expected(i) = expected(size + i) = input(i) = static_cast<float>(element_at<Index>(x, i));
    }
    session.run({{"x", input}, {"shape", make_int64_tensor({-1})}, {"trip_count", make_int64_tensor({trip_count})}},
                outputs);
    CHECK_TENSOR_EQ(outputs.at("y").tensor(), expected);
    CHECK_TENSOR_EQ(outputs.at("view").tensor(), expected);
  }
}

TEST_CASE("tensors that only views of data-dependent shape hold count against Limits::memory") {
  constexpr Index size = 4096;
  const auto run_views = [](int view_count) {
    Graph graph = make_graph({"x", "shape"}, {"y"}, {});
    Node sum{"Sum", {}, {"y"}};
    for (int i = 0; i < view_count; ++i) {
      graph.nodes.push_back({"Neg", {"x"}, {text("n{}", i)}});
      graph.nodes.push_back({"Reshape", {text("n{}", i), "shape"}, {sum.inputs.emplace_back(text("r{}", i))}});
    }
    graph.nodes.push_back(sum);
    Session session(Model(graph, {.limits = {.memory = 6 * size * 4}}));
    return catch_error_kind([&] {
      for (int i = 0; i < 10; ++i) session.run({{"x", make_filled<float>({size})}, {"shape", make_int64_tensor({-1})}});
    });
  };
  CHECK_FALSE(run_views(3).has_value());
  CHECK(run_views(7) == ErrorKind::limit);
}

TEST_CASE("subgraphs that share buffers keep the results that are still needed") {
  constexpr Index size = 2000;
  constexpr int if_count = 100;
  Graph graph = make_graph({"c", "v0"}, {"y"}, {}, {{"one", Tensor::scalar(1.0F)}});
  Node sum{"Sum", {}, {"y"}};
  for (int i = 0; i < if_count; ++i) {
    const Subgraph branch = std::make_shared<Graph>(make_graph({}, {"r"}, {{"Add", {text("v{}", i), "one"}, {"r"}}}));
    graph.nodes.push_back({"If", {"c"}, {text("v{}", i + 1)}, {{"then_branch", branch}, {"else_branch", branch}}});
    if (i % 10 != 0) sum.inputs.push_back(text("v{}", i + 1));
  }
  graph.nodes.push_back(sum);
  Session session{Model(graph)};
  for (const bool condition : {true, false, true}) {
    CHECK_TENSOR_EQ(
        session.run({{"c", Tensor::scalar(condition)}, {"v0", make_filled<float>({size})}}).at("y").tensor(),
        make_filled({size}, 5050.0F - 460.0F));
  }
}

}  // namespace onnxhl::test
