#include <atomic>
#include <optional>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "onnxhl/graph/adapter.hpp"
#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

/// Returns true if `action` returns true in a forked child. A child that deadlocks is killed by its alarm.
bool run_in_child(FunctionRef<bool()> action) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(action() ? 0 : 1);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/// Runs a job that completes only if two threads of `pool` execute it concurrently, unless `pool` has one thread.
bool run_concurrent_job(const ThreadPool& pool) {
  std::atomic<int> started_count = 0;
  const int item_count = std::min(pool.size(), 2);
  pool.parallel_for(item_count, 1'000'000, [&](Index /*begin*/, Index /*end*/, int /*worker*/) {
    ++started_count;
    while (started_count < item_count) std::this_thread::yield();
  });
  return started_count == item_count;
}

/// Blocks the threads that call `wait` until it is opened.
class Latch {
 public:
  void wait() {
    has_waiter_ = true;
    while (!is_open_) std::this_thread::yield();
  }
  void wait_for_waiter() const {
    while (!has_waiter_) std::this_thread::yield();
  }
  void open() { is_open_ = true; }

 private:
  std::atomic<bool> has_waiter_ = false;
  std::atomic<bool> is_open_ = false;
};

Latch packing_latch;

/// Copies a constant that it computes while it holds the Model's cache lock.
struct BlockingPack {
  static constexpr Signature signature{.name = "BlockingPack", .domain = "test"};

  static Kernel plan(Planner& planner) {
    planner.output(0, DType::int64, {1});
    const auto packed = planner.cached<Index>(0, [] {
      packing_latch.wait();
      return Index{7};
    });
    return [packed](const Frame& frame) { *frame.out<Index>() = *packed; };
  }
};

}  // namespace

TEST_CASE("a forked child runs and destroys Sessions and pools") {
  Random random(1);
  const Model model(make_graph({"x"}, {"y"}, {{"MatMul", {"x", "w"}, {"y"}}}, {{"w", random.make_array({128, 128})}}));
  const Tensor x = random.make_array({128, 128});
  for (const int thread_count : {0, 3}) {
    std::optional<ThreadPool> pool(thread_count);
    std::optional<Session> session(std::in_place, model, SessionOptions{.threads = *pool});
    const Tensor expected = session->run({{"x", x}}).at("y").tensor();
    const auto run_session = [&] {
      return describe_difference(session->run({{"x", x}}).at("y").tensor(), expected).empty();
    };
    const auto destroy_all = [&] {
      session.reset();
      pool.reset();
      return true;
    };
    const auto use_all = [&] { return run_session() && run_concurrent_job(*pool); };
    CHECK(run_in_child(destroy_all));
    CHECK(run_in_child([&] { return use_all() && run_in_child(use_all) && destroy_all(); }));

    Latch latch;
    std::jthread caller([&] { pool->parallel_for(64, 1'000'000, [&](Index, Index, int) { latch.wait(); }); });
    latch.wait_for_waiter();
    CHECK(run_in_child(destroy_all));
    CHECK(run_in_child([&] { return use_all() && destroy_all(); }));
    latch.open();
    caller.join();
    CHECK(use_all());
  }
}

TEST_CASE("a forked child plans a Model whose weights another thread was packing") {
  const Model model(make_graph({"x"}, {"y"}, {{"BlockingPack", {"x"}, {"y"}, {}, "", "test"}}),
                    {.operators = OperatorSet().add<BlockingPack>()});
  const auto run_model = [&] {
    return *Session(model).run({{"x", make_int64_tensor({0})}}).at("y").tensor().data<Index>() == 7;
  };
  const std::jthread caller(run_model);
  packing_latch.wait_for_waiter();
  CHECK(run_in_child([&] {
    packing_latch.open();
    return run_model();
  }));
  packing_latch.open();
}

}  // namespace onnxhl::test
