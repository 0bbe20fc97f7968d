#pragma once

// Declares the commands and their options. Each command returns true on success, and returns false or throws on
// failure.

#include <optional>
#include <string>
#include <vector>

namespace onnxhl::cli {

/// The permitted error of a floating-point element: atol + rtol * |expected| + scale * (maximum expected magnitude).
struct Tolerance {
  double rtol = 1e-3;
  double atol = 1e-7;
  double scale = 0;
};

/// The fields of Tolerance that were set on the command line.
struct ToleranceOptions {
  std::optional<double> rtol;
  std::optional<double> atol;
  std::optional<double> scale;

  Tolerance apply_to(const Tolerance& defaults) const {
    return {rtol.value_or(defaults.rtol), atol.value_or(defaults.atol), scale.value_or(defaults.scale)};
  }
};

/// Controls image preprocessing. Each sample, in [0, 255], is normalised to (sample * scale - mean) /
/// standard_deviation.
struct ImageOptions {
  double scale = 1;
  std::vector<double> mean = {0};
  std::vector<double> standard_deviation = {1};
  std::string channels = "rgb";
  /// The target width and height for an input with dynamic spatial dimensions. If empty, the image is not resized.
  std::vector<int> size;
  /// The name of one image option that was set, such as "--image-scale". It is empty if none was set.
  std::string given_option;
};

struct Options {
  std::string model;
  int threads = 0;
  bool no_optimize = false;
  bool json = false;

  /// Each element has the form NAME=FILE.
  std::vector<std::string> inputs;
  std::string input_dir;
  /// Each element has the form NAME=1,3,8..256.
  std::vector<std::string> shapes;
  ImageOptions image;

  std::vector<std::string> outputs;
  std::string output_dir;
  std::string format = "npy";

  std::vector<std::string> directories;
  std::string expected_failures;
  std::string reference;
  ToleranceOptions tolerance;

  double seconds = 2;
  bool profile = false;
  std::string trace;
};

bool run_inspect_command(const Options& options);
bool run_model_command(const Options& options);
bool run_test_command(const Options& options);
bool run_bench_command(const Options& options);
bool run_diff_command(const Options& options);

}  // namespace onnxhl::cli
