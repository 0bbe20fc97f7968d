#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "commands/comparison.hpp"
#include "inputs/data_set.hpp"
#include "inputs/input_files.hpp"
#include "inputs/model_loader.hpp"
#include "output/report.hpp"

namespace onnxhl::cli {
namespace {

namespace fs = std::filesystem;

/// Appends the test cases in or below `directory` to `cases`. Symbolic links are followed, and `visited` prevents
/// cycles.
void find_cases(const fs::path& directory, std::set<fs::path>& visited, std::vector<fs::path>& cases) {
  if (!fs::is_directory(directory) || !visited.insert(fs::canonical(directory)).second) return;
  if (fs::exists(fs::symlink_status(directory / "model.onnx"))) {
    cases.push_back(directory);
    return;
  }
  for (const fs::path& entry : list_directory(directory)) find_cases(entry, visited, cases);
}

std::vector<fs::path> find_cases(const std::vector<std::string>& directories) {
  std::vector<fs::path> cases;
  for (const std::string& directory : directories) {
    const std::size_t previous_case_count = cases.size();
    std::set<fs::path> visited;
    find_cases(io::from_utf8(directory), visited, cases);
    if (cases.size() == previous_case_count)
      fail(ErrorKind::file, "there is no model.onnx in or below the directory '{}'", directory);
  }
  return cases;
}

/// Returns the first word of each line of the file at `path`, skipping comment lines.
std::set<std::string> read_case_names(const std::string& path) {
  std::set<std::string> names;
  if (path.empty()) return names;
  std::ifstream file(io::from_utf8(path));
  if (!file) fail(ErrorKind::file, "cannot read the --expected-failures file '{}'", path);
  for (std::string name, rest; file >> name; std::getline(file, rest)) {
    if (!name.starts_with('#')) names.insert(name);
  }
  return names;
}

/// Returns the tolerance for the case in `directory`. Its own files take precedence over `overrides`, which take
/// precedence over ONNX's defaults.
Tolerance read_case_tolerance(const fs::path& directory, const ToleranceOptions& overrides) {
  Tolerance tolerance = overrides.apply_to({});
  if (std::ifstream file(directory / "data.json"); file) {
    const Json data = Json::parse(file);
    tolerance.rtol = data.value("rtol", tolerance.rtol);
    tolerance.atol = data.value("atol", tolerance.atol);
  }
  if (std::ifstream file(directory / "scale.txt"); file && !(file >> tolerance.scale)) {
    fail(ErrorKind::file, "scale.txt must start with a number");
  }
  return tolerance;
}

void check_data_set(Session& session, const fs::path& directory, const Tolerance& tolerance) {
  const Model& model = session.model();
  const Outputs outputs = session.run(make_inputs(read_data_set(directory, "input_", model.inputs())));
  const std::vector<io::NamedValue> expected = read_data_set(directory, "output_", model.outputs());
  require(!expected.empty(), "there is no output_0.pb to compare with");
  require(expected.size() >= model.outputs().size(), "there are {} output files for {} outputs", expected.size(),
          model.outputs().size());
  for (const auto& [name, value] : expected) {
    const std::string error_message = compare_values(outputs.at(name), value, tolerance).mismatch;
    require(error_message.empty(), "output '{}': {}", name, Verbatim{error_message});
  }
}

/// Runs the case in `directory`. Returns the error message, or an empty string if the case passes.
std::string check_case(const fs::path& directory, const Options& options, const ThreadPool& threads) {
  std::string message_prefix;
  try {
    Session session(io::load(directory / "model.onnx", make_model_options(options)), {.threads = threads});
    const Tolerance tolerance = read_case_tolerance(directory, options.tolerance);
    const auto data_sets = list_numbered_entries(directory, "test_data_set_", "");
    require(!data_sets.empty(), "there is no directory test_data_set_0");
    for (const auto& [data_set_index, data_set] : data_sets) {
      message_prefix = text("data set {}: ", data_set_index);
      check_data_set(session, data_set, tolerance);
    }
    return "";
  } catch (const std::exception& error) {
    return message_prefix + error.what();
  }
}

/// Overwrites the current terminal line with `line`, if standard error is a terminal.
void show_progress(const std::string& line) {
  if (os::is_stderr_terminal()) std::fprintf(stderr, "\r\033[K%s", line.c_str());
}

}  // namespace

bool run_test_command(const Options& options) {
  const std::vector<fs::path> cases = find_cases(options.directories);
  const std::set<std::string> expected_failures = read_case_names(options.expected_failures);
  const ThreadPool threads(options.threads);
  Json results = Json::array();
  std::size_t failed_count = 0;
  std::size_t expected_failure_count = 0;
  for (const fs::path& directory : cases) {
    const std::string name = io::to_utf8((fs::absolute(directory) / "").lexically_normal().parent_path().filename());
    show_progress(text("[{}/{}] {}", results.size() + 1, cases.size(), name));
    const std::string error_message = check_case(directory, options, threads);
    show_progress("");
    results.push_back({{"name", name},
                       {"path", io::to_utf8(directory)},
                       {"passed", error_message.empty()},
                       {"error", error_message}});
    if (error_message.empty() == expected_failures.contains(name)) {
      ++failed_count;
      print_error(
          "FAIL {}: {}", name,
          Verbatim{error_message.empty() ? "the case passes, but is listed in --expected-failures" : error_message});
    } else if (!error_message.empty()) {
      ++expected_failure_count;
    }
  }
  const std::size_t passed_count = cases.size() - failed_count - expected_failure_count;
  if (options.json) {
    print_json({{"passed", passed_count},
                {"failed", failed_count},
                {"expected_failures", expected_failure_count},
                {"cases", results}});
  } else {
    if (expected_failure_count > 0) print("{} expected failures", expected_failure_count);
    print("{} passed, {} failed", passed_count, failed_count);
  }
  return failed_count == 0;
}

}  // namespace onnxhl::cli
