#include <chrono>

#include "inputs/input_generator.hpp"
#include "inputs/model_loader.hpp"
#include "onnxhl/simd/dispatch/isa.hpp"
#include "output/profile.hpp"

namespace onnxhl::cli {
namespace {

class Stopwatch {
 public:
  double get_elapsed_ms() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Invokes `call` repeatedly for `seconds`, and at least once. `max_call_count` bounds the memory that the samples of a
/// very fast model use.
void repeat_for_duration(double seconds, Index max_call_count, FunctionRef<void()> call) {
  const Stopwatch stopwatch;
  for (Index call_count = 0;
       call_count == 0 || (call_count < max_call_count && stopwatch.get_elapsed_ms() < seconds * 1e3); ++call_count)
    call();
}

}  // namespace

bool run_bench_command(const Options& options) {
  const Stopwatch load_stopwatch;
  const ThreadPool threads(options.threads);
  Session session(load_model(options), {.threads = threads});
  const double load_ms = load_stopwatch.get_elapsed_ms();

  InputGenerator generator(session.model(), options);
  if (!options.json) {
    for (const std::string& input : generator.describe_inputs()) print("input {}", Verbatim{input});
  }
  Outputs outputs;
  const auto measure_run = [&] {
    const std::span<const Input> inputs = generator.generate_inputs();
    const Stopwatch stopwatch;
    try {
      session.run(inputs, outputs);
    } catch (const Error& error) {
      generator.rethrow_with_input_note(error);
    }
    return stopwatch.get_elapsed_ms();
  };
  const double first_run_ms = measure_run();
  constexpr Index max_run_count = 1'000'000;
  repeat_for_duration(options.seconds / 10, max_run_count, [&] { measure_run(); });
  std::vector<double> run_times_ms;
  repeat_for_duration(options.seconds, max_run_count, [&] { run_times_ms.push_back(measure_run()); });
  const double peak_rss_mb = static_cast<double>(os::get_peak_memory_bytes()) / (1 << 20);

  // Profiling adds overhead, so it uses separate runs.
  Profile profile;
  if (options.profile || !options.trace.empty()) {
    std::vector<StepProfile> steps;
    repeat_for_duration(options.seconds / 2, 200, [&] {
      session.run(generator.generate_inputs(), outputs, {.profile = &steps});
      profile.add_run(steps);
    });
  }
  if (!options.trace.empty()) profile.write_trace(io::from_utf8(options.trace));

  const double median_ms = compute_quantile(run_times_ms, 0.5);
  const double min_ms = compute_quantile(run_times_ms, 0);
  const double p90_ms = compute_quantile(run_times_ms, 0.9);
  const std::string_view isa = simd::get_name(simd::get_active_isa());
  if (options.json) {
    Json json = {{"median_ms", median_ms},
                 {"min_ms", min_ms},
                 {"p90_ms", p90_ms},
                 {"runs", run_times_ms.size()},
                 {"load_ms", load_ms},
                 {"first_run_ms", first_run_ms},
                 {"peak_rss_mb", peak_rss_mb},
                 {"threads", threads.size()},
                 {"isa", isa},
                 {"inputs", generator.describe_inputs()}};
    if (options.profile) json["profile"] = profile.to_json();
    print_json(json);
    return true;
  }
  if (options.profile) profile.print();
  print("load {} ms, first run {} ms, peak memory {} MiB", format_fixed(load_ms, 1), format_fixed(first_run_ms, 1),
        format_fixed(peak_rss_mb, 1));
  print("median {} ms, min {} ms, p90 {} ms ({} runs, {} threads, {})", format_fixed(median_ms, 3),
        format_fixed(min_ms, 3), format_fixed(p90_ms, 3), run_times_ms.size(), threads.size(), isa);
  return true;
}

}  // namespace onnxhl::cli
