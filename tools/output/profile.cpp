#include "output/profile.hpp"

#include <algorithm>

#include "onnxhl/io/files.hpp"

namespace onnxhl::cli {
namespace {

struct OperatorTotal {
  StepProfile sum;
  int step_count = 0;
};

/// Returns the totals of `steps` for each operator type, in descending order of time.
std::vector<OperatorTotal> sum_by_operator(const std::vector<StepProfile>& steps) {
  NameMap<OperatorTotal> by_name;
  for (const StepProfile& step : steps) {
    OperatorTotal& total = by_name[step.op_type];
    total.sum.op_type = step.op_type;
    total.sum.seconds += step.seconds;
    total.sum.flops += step.flops;
    total.sum.bytes += step.bytes;
    ++total.step_count;
  }
  std::vector<OperatorTotal> totals;
  for (const auto& entry : by_name) totals.push_back(entry.second);
  std::sort(totals.begin(), totals.end(), [](const auto& a, const auto& b) { return a.sum.seconds > b.sum.seconds; });
  return totals;
}

double compute_giga_rate(double amount, double seconds) { return seconds > 0 ? amount / seconds / 1e9 : 0; }

Json make_metrics_json(const StepProfile& step) {
  return {{"op_type", step.op_type},
          {"ms", step.seconds * 1e3},
          {"flops", step.flops},
          {"bytes", step.bytes},
          {"gflops_per_s", compute_giga_rate(step.flops, step.seconds)},
          {"gb_per_s", compute_giga_rate(step.bytes, step.seconds)}};
}

std::vector<std::string> make_metrics_row(const StepProfile& step, double total_seconds) {
  return {format_fixed(step.seconds * 1e3, 3),
          format_fixed(total_seconds > 0 ? 100 * step.seconds / total_seconds : 0, 1),
          step.flops > 0 ? format_fixed(compute_giga_rate(step.flops, step.seconds), 1) : "",
          format_fixed(compute_giga_rate(step.bytes, step.seconds), 1), step.op_type};
}

}  // namespace

double compute_quantile(std::vector<double> values, double fraction) {
  std::sort(values.begin(), values.end());
  const double fractional_index = fraction * static_cast<double>(values.size() - 1);
  const auto lower_index = static_cast<std::size_t>(fractional_index);
  const double upper_value = values[std::min(lower_index + 1, values.size() - 1)];
  return values[lower_index] +
         (upper_value - values[lower_index]) * (fractional_index - static_cast<double>(lower_index));
}

void Profile::add_run(const std::vector<StepProfile>& run) {
  NameMap<int> occurrence_counts;
  for (const StepProfile& step : run) {
    const std::string name = step.op_type + " " + step.node;
    const auto [entry, is_new] =
        sample_indices_.try_emplace(text("{} {}", occurrence_counts[name]++, name), samples_.size());
    Samples& samples = is_new ? samples_.emplace_back(Samples{step}) : samples_[entry->second];
    samples.seconds.push_back(step.seconds);
    samples.flops.push_back(step.flops);
    samples.bytes.push_back(step.bytes);
  }
}

std::vector<StepProfile> Profile::compute_medians() const {
  std::vector<StepProfile> steps;
  double elapsed = 0;
  for (const Samples& samples : samples_) {
    StepProfile& step = steps.emplace_back(samples.step);
    step.seconds = compute_quantile(samples.seconds, 0.5);
    step.flops = compute_quantile(samples.flops, 0.5);
    step.bytes = compute_quantile(samples.bytes, 0.5);
    step.start_seconds = std::exchange(elapsed, elapsed + step.seconds);
  }
  return steps;
}

void Profile::print() const {
  const std::vector<StepProfile> steps = compute_medians();
  const double total_seconds = steps.empty() ? 0 : steps.back().start_seconds + steps.back().seconds;
  Table by_step("rrrrlll");
  by_step.add_row({"ms", "%", "GFLOP/s", "GB/s", "operator", "node", "operands"});
  for (const StepProfile& step : steps) {
    std::vector<std::string> row = make_metrics_row(step, total_seconds);
    row.insert(row.end(), {step.node, step.operands});
    by_step.add_row(row);
  }
  Table by_operator("rrrrlr");
  by_operator.add_row({"ms", "%", "GFLOP/s", "GB/s", "operator", "steps"});
  for (const OperatorTotal& total : sum_by_operator(steps)) {
    std::vector<std::string> row = make_metrics_row(total.sum, total_seconds);
    row.push_back(text("{}", total.step_count));
    by_operator.add_row(row);
  }
  cli::print("Steps");
  by_step.print();
  cli::print("Totals by operator, {} ms in {} steps", format_fixed(total_seconds * 1e3, 3), steps.size());
  by_operator.print();
}

Json Profile::to_json() const {
  const std::vector<StepProfile> steps = compute_medians();
  Json json = {{"steps", Json::array()}, {"operators", Json::array()}};
  for (const StepProfile& step : steps) {
    json["steps"].push_back(make_metrics_json(step));
    json["steps"].back().update({{"node", step.node}, {"operands", step.operands}});
  }
  for (const OperatorTotal& total : sum_by_operator(steps)) {
    json["operators"].push_back(make_metrics_json(total.sum));
    json["operators"].back()["steps"] = total.step_count;
  }
  return json;
}

void Profile::write_trace(const std::filesystem::path& path) const {
  Json events = Json::array();
  for (const StepProfile& step : compute_medians()) {
    Json details = make_metrics_json(step);
    details.update({{"node", step.node}, {"operands", step.operands}});
    events.push_back({{"name", step.op_type},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", step.start_seconds * 1e6},
                      {"dur", step.seconds * 1e6},
                      {"args", details}});
  }
  io::write_file(path, {format_json({{"traceEvents", events}}, -1)});
}

}  // namespace onnxhl::cli
