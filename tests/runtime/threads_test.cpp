// ThreadSanitizer runs this file. Without onnxhl::compiled it compiles only the operators that it uses.

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

constexpr int caller_count = 8;

ModelOptions make_model_options() {
#ifdef ONNXHL_COMPILED
  return {};
#else
  return {.operators = OperatorSet().add<ops::Conv, ops::Gather, ops::MatMul, ops::NonZero, control::Loop>()};
#endif
}

/// Calls `run_caller` on `caller_count` concurrent threads, and returns the number of calls that returned true.
int count_successes(FunctionRef<bool(int caller)> run_caller) {
  std::atomic<int> count = 0;
  std::vector<std::thread> threads;
  for (int caller = 0; caller < caller_count; ++caller)
    threads.emplace_back([&, caller] { count += run_caller(caller) ? 1 : 0; });
  for (std::thread& thread : threads) thread.join();
  return count;
}

/// Returns a graph with packed weights, a subgraph, a data-dependent shape and an overridable initializer.
Graph make_shared_graph() {
  Random random(1);
  const Subgraph body = std::make_shared<Graph>(
      make_graph({"i", "condition", "state"}, {"condition", "next"}, {{"MatMul", {"state", "matrix"}, {"next"}}}));
  return make_graph({"x", "rows", "trip_count"}, {"y", "where"},
                    {{"Conv", {"x", "w"}, {"c"}, {{"pads", std::vector<Index>{1, 1, 1, 1}}}},
                     {"Gather", {"c", "rows"}, {"g"}, {{"axis", 2}}},
                     {"Loop", {"trip_count", "", "g"}, {"y"}, {{"body", body}}},
                     {"NonZero", {"rows"}, {"where"}}},
                    {{"w", random.make_array({32, 32, 3, 3})},
                     {"matrix", random.make_array({16, 16})},
                     {"trip_count", make_int64_tensor({2})}});
}

}  // namespace

TEST_CASE("Sessions of one Model agree on any pool, across shapes, overrides and errors") {
  const Graph graph = make_shared_graph();
  const Tensor rows = make_int64_tensor({0, 5, 3, 7, 1, 1, 2, 6});
  std::vector<Tensor> images;
  std::vector<Tensor> expected;
  Session reference_session(Model(graph, make_model_options()), {.threads = 1});
  for (Index height = 8; height < 18; ++height) {
    images.emplace_back(Random(2).make_array({1, 32, height, 16}));
    expected.push_back(reference_session.run({{"x", images.back()}, {"rows", rows}}).at("y").tensor());
  }

  const Model model(graph, make_model_options());
  const ThreadPool shared_pool(3);
  std::mutex mutex;
  Tensor exchanged;
  const auto run_caller = [&](int caller) {
    const ThreadPool pools[] = {shared_pool, ThreadPool(), ThreadPool(2), shared_pool};
    Session session(model, {.threads = pools[caller % 4]});
    Outputs outputs;
    bool is_correct = true;
    for (std::size_t run = 0; run < 12; ++run) {
      const std::size_t k = (run / 2 + static_cast<std::size_t>(caller)) % images.size();
      std::vector<Input> inputs = {{"x", images[k]}, {"rows", rows}};
      if (run % 5 == 4) inputs.emplace_back("trip_count", make_int64_tensor({2}));
      session.run(inputs, outputs);
      is_correct = is_correct && describe_difference(outputs.at("y").tensor(), expected[k], 1e-4).empty();
      // Another thread reads this result last, and the Session then writes to its buffer again.
      Tensor other = outputs.at("y").tensor();
      {
        const std::scoped_lock lock(mutex);
        std::swap(other, exchanged);
      }
      is_correct = is_correct && (other.size() == 0 || describe_difference(other, other).empty());
      if (run % 4 != 1) continue;
      is_correct =
          is_correct &&
          contains(catch_error_message([&] { session.run({{"x", images[k]}, {"rows", make_int64_tensor({0, 99})}}); }),
                   "99");
    }
    return is_correct;
  };
  CHECK_EQ(count_successes(run_caller), caller_count);
}

TEST_CASE("one thread cancels the infinite runs of the other threads") {
  const Model model(make_shared_graph(), make_model_options());
  const Tensor x = make_filled<float>({1, 32, 2, 16});
  std::atomic<bool> is_cancelled = false;
  std::atomic<int> started_count = 0;
  const auto run_caller = [&](int caller) {
    if (caller == 0) {
      while (started_count < caller_count - 1) std::this_thread::yield();
      return is_cancelled = true;
    }
    Session session(model);
    const auto run = [&](Index trip_count) {
      session.run({{"x", x}, {"rows", make_int64_tensor({0})}, {"trip_count", make_int64_tensor({trip_count})}},
                  {.stop = {.flag = &is_cancelled}});
    };
    run(1);
    ++started_count;
    return catch_error_kind([&] { run(max_element_count); }) == ErrorKind::cancelled;
  };
  CHECK_EQ(count_successes(run_caller), caller_count);
}

TEST_CASE("an error on a worker thread is rethrown to the caller of that job") {
  const ThreadPool pool(4);
  const auto run_caller = [&](int caller) {
    bool is_correct = true;
    for (int job = 0; job < 50; ++job) {
      const auto body = [&](Index /*begin*/, Index end, int /*worker*/) { require(end < 64, "from {}", caller); };
      is_correct =
          is_correct && catch_error_message([&] { pool.parallel_for(64, 100'000, body); }) == text("from {}", caller);
    }
    return is_correct;
  };
  CHECK_EQ(count_successes(run_caller), caller_count);
}

}  // namespace onnxhl::test
