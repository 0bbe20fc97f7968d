// Cancellation inside long kernels. The tests count work and checks, and measure no time.

#include <atomic>

#include "onnxhl/graph/adapter.hpp"
#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

constexpr Index item_count = 100'000;
constexpr Index item_cycles = stop_interval_cycles / 100;

std::atomic<bool> is_cancelled = false;
std::atomic<Index> processed_count = 0;

/// Runs a long job that sets the cancel flag in its first item.
void run_cancelling_job(const ThreadPool& threads) {
  threads.parallel_for(item_count, item_cycles, [](Index begin, Index end, int /*worker*/) {
    is_cancelled = true;
    processed_count += end - begin;
  });
}

struct CancellingJob {
  static constexpr Signature signature{.name = "CancellingJob", .domain = "test"};
  bool runs_in_plan = false;

  void read(NodeReader& node) { runs_in_plan = node.flag("runs_in_plan"); }

  Kernel plan(Planner& planner) const {
    planner.output(0, DType::int64, {1});
    if (runs_in_plan) run_cancelling_job(planner.threads());
    return [](const Frame& frame) {
      run_cancelling_job(frame.threads());
      *frame.out<Index>() = 1;
    };
  }
};

/// Runs `node` on one thread, and checks that a Stop can end it at its eighth check.
/// The executor's own checks between steps do not count.
void check_interruptible(const Node& node, const std::vector<Tensor>& operands) {
  CAPTURE(node.op_type);
  std::vector<Input> inputs;
  for (std::size_t i = 0; i < operands.size(); ++i) inputs.emplace_back(node.inputs[i], operands[i]);
  Session session(Model(make_graph(node.inputs, node.outputs, {node})), {.threads = 1});
  int check_count = 0;
  const auto count_check = [&] {
    if (++check_count == 8) fail(ErrorKind::cancelled, "the run was cancelled");
  };
  const detail::StopCheck check = count_check;
  const detail::StopScope scope(&check);
  CHECK(catch_error_kind([&] { session.run(inputs); }) == ErrorKind::cancelled);
  CHECK_EQ(check_count, 8);
}

}  // namespace

TEST_CASE("the cancel flag ends a long job in a kernel or in planning, and the Session stays usable") {
  for (const int thread_count : {1, 4}) {
    for (const int runs_in_plan : {0, 1}) {
      const Node node{"CancellingJob", {"x"}, {"y"}, {{"runs_in_plan", runs_in_plan}}, "", "test"};
      const Model model(make_graph({"x"}, {"y"}, {node}), {.operators = OperatorSet().add<CancellingJob>()});
      Session session(model, {.threads = thread_count});
      is_cancelled = false;
      processed_count = 0;
      CHECK(catch_error_kind([&] {
              session.run({{"x", make_int64_tensor({0})}}, {.stop = {.flag = &is_cancelled}});
            }) == ErrorKind::cancelled);
      CHECK_LE(processed_count.load(), thread_count * 2 * stop_interval_cycles / item_cycles);

      processed_count = 0;
      CHECK_TENSOR_EQ(session.run({{"x", make_int64_tensor({0})}}).at("y").tensor(), make_int64_tensor({1}));
      CHECK_EQ(processed_count.load(), (1 + runs_in_plan) * item_count);
    }
  }
}

TEST_CASE("with a Stop, parallel_for visits each item once") {
  const auto never_stop = [] {};
  const detail::StopCheck check = never_stop;
  const detail::StopScope scope(&check);
  for (const int thread_count : {1, 3}) {
    for (const Index cycles : {Index{0}, stop_interval_cycles / 7, max_element_count}) {
      std::vector<int> visit_counts(1000);
      ThreadPool(thread_count).parallel_for(1000, cycles, [&](Index begin, Index end, int /*worker*/) {
        for (Index i = begin; i < end; ++i) ++visit_counts.data()[i];
      });
      CHECK_EQ(std::ranges::count(visit_counts, 1), 1000);
    }
  }
}

TEST_CASE("a Stop that is never triggered changes no result") {
  Random random(1);
  const Graph graph = make_graph({"x"}, {"y"},
                                 {{"Conv", {"x", "w"}, {"c"}, {{"pads", std::vector<Index>{2, 2, 2, 2}}}},
                                  {"MatMul", {"c", "m"}, {"p"}},
                                  {"Softmax", {"p"}, {"y"}}},
                                 {{"w", random.make_array({32, 32, 5, 5})}, {"m", random.make_array({96, 512})}});
  const Tensor x = random.make_array({1, 32, 96, 96});
  Session session(Model(graph), {.threads = 1});
  const Tensor expected = session.run({{"x", x}}).at("y").tensor();
  const std::atomic<bool> flag = false;
  CHECK_TENSOR_EQ(session.run({{"x", x}}, {.stop = {.flag = &flag}}).at("y").tensor(), expected);
}

TEST_CASE("long kernels check the Stop repeatedly") {
  Random random(1);
  const auto make_ones = [](const Shape& shape) { return Tensor(make_filled<float>(shape, 1)); };
  check_interruptible({"MatMul", {"a", "b"}, {"y"}}, {make_ones({4096, 1024}), make_ones({1024, 1024})});
  check_interruptible({"Einsum", {"a", "b"}, {"y"}, {{"equation", "ik,jk->ij"}}},
                      {make_ones({4096, 1024}), make_ones({1024, 1024})});
  check_interruptible({"Conv", {"x", "w"}, {"y"}}, {make_ones({1, 64, 256, 256}), make_ones({64, 64, 5, 5})});
  check_interruptible({"Attention", {"q", "k", "v"}, {"y"}}, std::vector(3, make_ones({1, 1, 4096, 64})));
  check_interruptible({"RNN", {"x", "w", "r"}, {"y"}, {{"hidden_size", 128}}},
                      {make_ones({20'000, 1, 1}), make_ones({1, 128, 1}), make_ones({1, 128, 128})});
  check_interruptible({"Det", {"x"}, {"y"}}, {random.make_array({600, 600})});
  check_interruptible({"DFT", {"x"}, {"y"}}, {make_ones({1, 1 << 19, 1})});
  check_interruptible({"Unique", {"x"}, {"y"}}, {random.make_array({400'000})});
  check_interruptible({"TopK", {"x", "k"}, {"y", "indices"}},
                      {random.make_array({400'000}), make_int64_tensor({400'000})});
  check_interruptible({"LRN", {"x"}, {"y"}, {{"size", 2000}}}, {make_ones({1, 1000, 8, 8})});
  check_interruptible({"MaxPool", {"x"}, {"y", "indices"}, {{"kernel_shape", std::vector<Index>{4000}}}},
                      {make_ones({1, 1, 8000})});
  // Boxes without area suppress nothing, so each is compared with all before it.
  check_interruptible({"NonMaxSuppression", {"boxes", "scores", "count"}, {"y"}},
                      {make_ones({1, 8000, 4}), make_ones({1, 1, 8000}), make_int64_tensor({8000})});
}

}  // namespace onnxhl::test
