// These tests have their own file because they replace operator new.

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>

#include "support/graphs.hpp"

namespace {

std::atomic<std::size_t> total_allocation_count = 0;
std::atomic<std::size_t> live_bytes = 0;
/// The size of each block is stored in a header before it.
constexpr std::size_t header_bytes = __STDCPP_DEFAULT_NEW_ALIGNMENT__;

[[gnu::noinline]] void* allocate(std::size_t bytes) noexcept {
  auto* block = static_cast<std::byte*>(std::malloc(bytes + header_bytes));
  if (block == nullptr) std::abort();
  std::memcpy(block, &bytes, sizeof bytes);
  ++total_allocation_count;
  live_bytes += bytes;
  return block + header_bytes;
}

[[gnu::noinline]] void release(void* data) noexcept {
  if (data == nullptr) return;
  std::byte* block = static_cast<std::byte*>(data) - header_bytes;
  std::size_t bytes = 0;
  std::memcpy(&bytes, block, sizeof bytes);
  live_bytes -= bytes;
  std::free(block);
}

}  // namespace

void* operator new(std::size_t bytes) { return allocate(bytes); }
void* operator new[](std::size_t bytes) { return allocate(bytes); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return allocate(bytes); }
void operator delete(void* data) noexcept { release(data); }
void operator delete[](void* data) noexcept { release(data); }
void operator delete(void* data, std::size_t /*bytes*/) noexcept { release(data); }
void operator delete[](void* data, std::size_t /*bytes*/) noexcept { release(data); }

namespace onnxhl::test {
namespace {

std::size_t count_second_run_allocations(const Graph& graph, const Tensor& x) {
  Session session(Model(graph), {.threads = 2});
  Outputs outputs = session.run({{"x", x}});
  const std::size_t before = total_allocation_count;
  REQUIRE(before > 0);
  session.run({{"x", x}}, outputs);
  return total_allocation_count - before;
}

/// Returns the nodes that compute `output` from `input`. Their other values have names that start with `output`.
using MakeLayer = FunctionRef<std::vector<Node>(const std::string& input, const std::string& output)>;

Graph make_layered_graph(int layer_count, MakeLayer make_layer, const NameMap<Tensor>& constants) {
  Graph graph = make_graph({"x"}, {text("v{}", layer_count)}, {}, constants);
  for (int i = 0; i < layer_count; ++i) {
    for (Node& node : make_layer(i == 0 ? "x" : text("v{}", i), text("v{}", i + 1))) {
      graph.nodes.push_back(std::move(node));
    }
  }
  return graph;
}

/// Checks that 16 further layers together retain less than 4 tensors of `tensor_bytes`, and that a second run
/// allocates nothing.
void check_memory_is_shared(MakeLayer make_layer, const NameMap<Tensor>& constants, const Tensor& x, Index tensor_bytes,
                            const ModelOptions& options = {}) {
  const auto measure_retained_bytes = [&](int layer_count) {
    const Graph graph = make_layered_graph(layer_count, make_layer, constants);
    const std::size_t bytes_before = live_bytes;
    Session session(Model(graph, options), {.threads = 1});
    Outputs outputs = session.run({{"x", x}});
    const std::size_t allocations_before = total_allocation_count;
    session.run({{"x", x}}, outputs);
    const std::size_t allocation_count = total_allocation_count - allocations_before;
    CHECK_EQ(allocation_count, 0);
    return static_cast<Index>(live_bytes - bytes_before);
  };
  CHECK_LT(measure_retained_bytes(20) - measure_retained_bytes(4), 4 * tensor_bytes);
}

Node make_if(const std::vector<Node>& branch_nodes, const std::string& output) {
  const Subgraph branch = std::make_shared<Graph>(make_graph({}, branch_nodes.back().outputs, branch_nodes));
  return {"If", {"yes"}, {output}, {{"then_branch", branch}, {"else_branch", branch}}};
}

}  // namespace

TEST_CASE("a second run of an image model allocates nothing") {
  Random random(1);
  const Graph graph = make_graph(
      {"x"}, {"y", "c"},
      {{"Pad", {"x", "pads"}, {"p"}},
       {"Conv", {"p", "w"}, {"c"}},
       {"Relu", {"c"}, {"r"}},
       {"MaxPool", {"r"}, {"m"}, {{"kernel_shape", std::vector<Index>{2, 2}}, {"strides", std::vector<Index>{2, 2}}}},
       {"Resize", {"m", "", "scales"}, {"up"}, {{"mode", "linear"}}},
       {"Add", {"up", "x"}, {"sum"}},
       {"Concat", {"sum", "x"}, {"both"}, {{"axis", 1}}},
       {"MatMul", {"both", "both"}, {"y"}}},
      {{"pads", make_int64_tensor({0, 0, 1, 1, 0, 0, 1, 1})},
       {"w", random.make_array({16, 16, 3, 3})},
       {"scales", make_array<float>({4}, {1, 1, 2, 2})}});
  CHECK_EQ(count_second_run_allocations(graph, random.make_array({1, 16, 24, 24})), 0);
}

TEST_CASE("a second run of a model with data-dependent shapes allocates nothing") {
  const Graph graph =
      make_graph({"x"}, {"y"},
                 {{"NonMaxSuppression", {"boxes", "x", "max_output_count"}, {"kept"}},
                  {"Neg", {"kept"}, {"n"}},
                  {"Concat", std::vector<std::string>(12, "n"), {"y"}, {{"axis", 0}}}},
                 {{"boxes", Random(1).make_array({1, 50, 4})}, {"max_output_count", make_int64_tensor({20})}});
  CHECK_EQ(count_second_run_allocations(graph, Random(2).make_array({1, 2, 50})), 0);
}

TEST_CASE("a second run of a model with control flow allocates nothing") {
  const Subgraph branch = std::make_shared<Graph>(make_graph({}, {"sum"}, {{"Add", {"state", "x"}, {"sum"}}}));
  const Subgraph body = std::make_shared<Graph>(
      make_graph({"i", "condition", "state"}, {"condition", "next", "next"},
                 {{"If", {"condition"}, {"next"}, {{"then_branch", branch}, {"else_branch", branch}}}}));
  const Graph graph =
      make_graph({"x"}, {"last", "all"}, {{"Loop", {"trip_count", "", "x"}, {"last", "all"}, {{"body", body}}}},
                 {{"trip_count", make_int64_tensor({9})}});
  CHECK_EQ(count_second_run_allocations(graph, make_iota<float>({5})), 0);
}

TEST_CASE("all subgraphs share one budget for folding") {
  constexpr Index limit = 1 << 20;
  Graph graph = make_graph({"c"}, {}, {});
  for (const std::string name : {"a", "b", "d", "e"}) {
    // The shapes differ, since equal constants are stored once.
    const Subgraph branch =
        std::make_shared<Graph>(make_graph({}, {"zeros"}, {{"ConstantOfShape", {"shape"}, {"zeros"}}},
                                           {{"shape", make_int64_tensor({limit / 5 + std::ssize(graph.nodes)})}}));
    graph.nodes.push_back({"If", {"c"}, {name}, {{"then_branch", branch}, {"else_branch", branch}}});
    graph.outputs.push_back({.name = name});
  }
  const std::size_t before = live_bytes;
  const Model model(graph, {.limits = {.folded_bytes = limit}});
  CHECK_LT(live_bytes - before, limit * 3 / 2);
}

TEST_CASE("nodes that read one weight share its packed form and its rewritten copies") {
  Random random(1);
  const Tensor weights = random.make_array({256, 256});
  const Tensor row = random.make_array({1, 256});
  const NameMap<Tensor> constants{{"w", weights},
                                  {"filters", weights.reshaped({256, 256, 1, 1})},
                                  {"scale", random.make_array({256, 1, 1})},
                                  {"yes", Tensor::scalar(true)}};
  for (const bool optimize : {true, false}) {
    CAPTURE(optimize);
    const auto check_layer = [&](const Tensor& x, MakeLayer make_layer) {
      check_memory_is_shared(make_layer, constants, x, weights.bytes(), {.optimize = optimize});
    };
    check_layer(
        row, [](const std::string& x, const std::string& y) { return std::vector<Node>{{"MatMul", {x, "w"}, {y}}}; });
    check_layer(row, [](const std::string& x, const std::string& y) {
      return std::vector<Node>{{"Transpose", {"w"}, {y + "w"}}, {"MatMul", {x, y + "w"}, {y}}};
    });
    check_layer(row, [](const std::string& x, const std::string& y) {
      return std::vector<Node>{make_if({{"Transpose", {"w"}, {"t"}}, {"MatMul", {x, "t"}, {"r"}}}, y)};
    });
    check_layer(row.reshaped({1, 256, 1, 1}), [](const std::string& x, const std::string& y) {
      return std::vector<Node>{{"Conv", {x, "filters"}, {y + "c"}}, {"Mul", {y + "c", "scale"}, {y}}};
    });
  }
}

TEST_CASE("a repeated Cast of a weight is charged to the folding budget once") {
  const Tensor weights = Random(1).make_array<std::int8_t>({256, 256}, -2, 2);
  const auto make_layer = [](const std::string& x, const std::string& y) {
    return std::vector<Node>{{"Cast", {"w"}, {y + "w"}, {{"to", 1}}}, {"MatMul", {x, y + "w"}, {y}}};
  };
  check_memory_is_shared(make_layer, {{"w", weights}}, make_filled<float>({1, 256}), 4 * weights.bytes(),
                         {.limits = {.folded_bytes = 8 * weights.bytes()}});
}

TEST_CASE("copies of a shared weight with different folded scales stay within the folding budget") {
  Random random(1);
  const Tensor filters = random.make_array({256, 256, 1, 1});
  NameMap<Tensor> constants{{"filters", filters}};
  for (int i = 1; i <= 20; ++i) constants[text("v{}scale", i)] = random.make_array({256, 1, 1});
  const auto make_layer = [](const std::string& x, const std::string& y) {
    return std::vector<Node>{{"Conv", {x, "filters"}, {y + "c"}}, {"Mul", {y + "c", y + "scale"}, {y}}};
  };
  check_memory_is_shared(make_layer, constants, random.make_array({1, 256, 1, 1}), filters.bytes(),
                         {.limits = {.folded_bytes = 0}});
}

TEST_CASE("sunk Transposes share the transposed constant") {
  const Tensor addend = Random(1).make_array({256, 256});
  const auto make_layer = [](const std::string& x, const std::string& y) {
    if (x != "x") return std::vector<Node>{{"Add", {x, "k"}, {y}}};
    return std::vector<Node>{{"Transpose", {x}, {y}, {{"perm", std::vector<Index>{1, 0}}}}};
  };
  check_memory_is_shared(make_layer, {{"k", addend}}, addend, addend.bytes());
}

TEST_CASE("sequential Ifs, Loops and Scans share their working memory") {
  const Tensor input = make_filled<float>({4, 1 << 14});
  const auto check_layer = [&](MakeLayer make_layer) {
    check_memory_is_shared(make_layer, {{"yes", Tensor::scalar(true)}, {"trip_count", make_int64_tensor({3})}}, input,
                           input.bytes());
  };
  // Sum cannot overwrite both inputs, so the subgraphs need an arena.
  const auto make_body_nodes = [](const std::string& x) {
    return std::vector<Node>{{"Neg", {x}, {"a"}}, {"Abs", {x}, {"b"}}, {"Sum", {"a", "b"}, {"r"}}};
  };
  check_layer([&](const std::string& x, const std::string& y) { return std::vector{make_if(make_body_nodes(x), y)}; });
  const Subgraph loop_body =
      std::make_shared<Graph>(make_graph({"i", "condition", "state"}, {"condition", "r"}, make_body_nodes("state")));
  check_layer([&](const std::string& x, const std::string& y) {
    return std::vector<Node>{{"Loop", {"trip_count", "", x}, {y}, {{"body", loop_body}}}};
  });
  const Subgraph scan_body = std::make_shared<Graph>(make_graph({"row"}, {"r"}, make_body_nodes("row")));
  check_layer([&](const std::string& x, const std::string& y) {
    return std::vector<Node>{{"Scan", {x}, {y}, {{"body", scan_body}, {"num_scan_inputs", 1}}}};
  });
}

TEST_CASE("a tensor is released after a node of data-dependent shape has read it") {
  const Tensor input = make_filled<float>({1 << 16}, 1.0F);
  const auto make_layer = [](const std::string& x, const std::string& y) {
    if (x != "x") return std::vector<Node>{{"Neg", {"x"}, {y + "n"}}, {"Add", {x, y + "n"}, {y}}};
    return std::vector<Node>{{"Greater", {x, "zero"}, {"mask"}}, {"Compress", {x, "mask"}, {y}}};
  };
  check_memory_is_shared(make_layer, {{"zero", Tensor::scalar(0.0F)}}, input, input.bytes());
}

TEST_CASE("the plans of all subgraphs share one budget for folding") {
  constexpr Index tensor_bytes = 1 << 18;
  const auto make_layer = [](const std::string& x, const std::string& y) {
    return std::vector{make_if(
        {{"Shape", {x}, {"shape"}}, {"ConstantOfShape", {"shape"}, {"zeros"}}, {"Add", {x, "zeros"}, {"r"}}}, y)};
  };
  check_memory_is_shared(make_layer, {{"yes", Tensor::scalar(true)}}, make_filled<float>({tensor_bytes / 4}),
                         tensor_bytes, {.limits = {.folded_bytes = 2 * tensor_bytes}});
}

TEST_CASE("a Loop with many states allocates nothing in its second run") {
  Graph body = make_graph({"i", "condition"}, {"condition"}, {});
  Node loop{"Loop", {"trip_count", ""}};
  for (int i = 0; i < 100; ++i) {
    body.inputs.push_back({.name = text("state{}", i)});
    body.outputs.push_back({.name = text("next{}", i)});
    body.nodes.push_back({"Neg", {body.inputs.back().name}, {body.outputs.back().name}});
    loop.inputs.emplace_back("x");
    loop.outputs.push_back(text("y{}", i));
  }
  loop.attributes["body"] = std::make_shared<const Graph>(body);
  const Graph graph = make_graph({"x"}, loop.outputs, {loop}, {{"trip_count", make_int64_tensor({3})}});
  CHECK_EQ(count_second_run_allocations(graph, make_iota<float>({2000})), 0);
}

TEST_CASE("memory does not grow over 100,000 runs with changing shapes and errors in between") {
  const Subgraph body = std::make_shared<Graph>(
      make_graph({"i", "condition", "state"}, {"condition", "next", "next"}, {{"Neg", {"state"}, {"next"}}}));
  Session session(Model(make_graph({"x", "shape", "index"}, {"y", "all"},
                                   {{"Neg", {"x"}, {"n"}},
                                    {"Reshape", {"n", "shape"}, {"r"}},
                                    {"Loop", {"trip_count", "", "r"}, {"last", "all"}, {{"body", body}}},
                                    {"Gather", {"last", "index"}, {"y"}}},
                                   {{"trip_count", make_int64_tensor({2})}})),
                  {.threads = 1});
  const auto memory = make_filled<float>({2048});
  const Tensor two_row_shape = make_int64_tensor({2, -1});
  const Tensor indices[] = {make_int64_tensor({1}), make_int64_tensor({2})};
  constexpr Index run_count = 100'000;
  Random random(1);
  Outputs outputs;
  std::size_t peak_bytes[2] = {};
  Index failure_count = 0;
  for (Index run = 0; run < run_count; ++run) {
    // One error arises before the run, one while a node is planned, and one in a kernel.
    const Index phase = run % 50;
    const Index length = 2 * random.next_int(1, 1000) + (phase == 10 ? 1 : 0);
    const std::string error = catch_error_message([&] {
      session.run({{phase == 0 ? "unknown" : "x", view(memory.data(), {length})},
                   {"shape", two_row_shape},
                   {"index", indices[phase == 20 ? 1 : 0]}},
                  outputs);
    });
    failure_count += error.empty() ? 0 : 1;
    std::size_t& peak = peak_bytes[run < run_count / 10 ? 0 : 1];
    peak = std::max(peak, live_bytes.load());
  }
  CHECK_EQ(failure_count, 3 * run_count / 50);
  // A leak of one byte in each run would exceed this.
  CHECK_LE(peak_bytes[1], peak_bytes[0] + run_count / 2);
}

}  // namespace onnxhl::test
