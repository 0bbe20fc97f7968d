#pragma once

#include <filesystem>
#include <vector>

#include "onnxhl/graph/engine.hpp"
#include "output/report.hpp"

namespace onnxhl::cli {

/// Returns the `fraction` quantile of `values`, which need not be sorted: 0 gives the minimum and 0.5 the median.
double compute_quantile(std::vector<double> values, double fraction);

/// Accumulates the step profiles of many runs, and reports the median of each step.
class Profile {
 public:
  void add_run(const std::vector<StepProfile>& run);

  void print() const;
  Json to_json() const;
  /// Writes the profile to `path` in the Trace Event Format, which Perfetto and chrome://tracing open.
  void write_trace(const std::filesystem::path& path) const;

 private:
  struct Samples {
    StepProfile step;
    std::vector<double> seconds = {};
    std::vector<double> flops = {};
    std::vector<double> bytes = {};
  };

  std::vector<StepProfile> compute_medians() const;

  std::vector<Samples> samples_;
  /// Maps a step's name to its index in `samples_`. Steps are matched by name because new input shapes may add or
  /// remove steps.
  NameMap<std::size_t> sample_indices_;
};

}  // namespace onnxhl::cli
