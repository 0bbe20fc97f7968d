#include <algorithm>
#include <cmath>
#include <limits>

#include "inputs/input_files.hpp"
#include "inputs/model_loader.hpp"
#include "output/elements.hpp"
#include "output/report.hpp"

namespace onnxhl::cli {
namespace {

/// Statistics of the elements that are not NaN, and the count of those that are.
struct Statistics {
  double minimum = std::numeric_limits<double>::infinity();
  double maximum = -minimum;
  double mean = 0;
  Index nan_count = 0;
};

std::optional<Statistics> compute_statistics(const Value& value) {
  if (!value.is_tensor() || (types::complexes | DType::string).contains(value.dtype())) return std::nullopt;
  const Tensor& tensor = value.tensor();
  if (tensor.size() == 0) return std::nullopt;
  const NumberReader read_number = get_number_reader(tensor.dtype());
  Statistics result;
  for (Index i = 0; i < tensor.size(); ++i) {
    const double number = read_number(tensor, i).real();
    if (std::isnan(number)) {
      ++result.nan_count;
      continue;
    }
    result.minimum = std::min(result.minimum, number);
    result.maximum = std::max(result.maximum, number);
    result.mean += number;
  }
  result.mean /= static_cast<double>(tensor.size() - result.nan_count);
  return result;
}

void print_summary(const Output& output, const std::string& file) {
  print("'{}' {}{}{}", output.name, output.value, file.empty() ? "" : " -> ", file);
  if (!output.value.is_tensor() || output.value.tensor().size() == 0) return;
  const Tensor& tensor = output.value.tensor();
  constexpr Index max_printed_count = 8;
  std::string leading_elements;
  for (Index i = 0; i < std::min(tensor.size(), max_printed_count); ++i)
    leading_elements += format_element(tensor, i) + " ";
  print("  {}{}", Verbatim{leading_elements}, tensor.size() > max_printed_count ? "..." : "");
  const std::optional<Statistics> statistics = compute_statistics(output.value);
  if (!statistics || tensor.size() <= max_printed_count) return;
  if (statistics->nan_count == tensor.size()) {
    print("  all {} are NaN", tensor.size());
    return;
  }
  print("  min {}, max {}, mean {}{}", format_significant(statistics->minimum, 6),
        format_significant(statistics->maximum, 6), format_significant(statistics->mean, 6),
        statistics->nan_count > 0 ? text(", {} NaN", statistics->nan_count) : "");
}

Json make_summary_json(const Output& output, const std::string& file) {
  Json json = {{"name", output.name}, {"type", text("{}", output.value)}, {"dtype", get_name(output.value.dtype())}};
  if (output.value.is_tensor()) json["shape"] = std::vector(output.value.shape().begin(), output.value.shape().end());
  if (const std::optional<Statistics> statistics = compute_statistics(output.value)) {
    json.update({{"min", statistics->minimum},
                 {"max", statistics->maximum},
                 {"mean", statistics->mean},
                 {"nans", statistics->nan_count}});
  }
  if (!file.empty()) json["file"] = file;
  return json;
}

/// Writes `value` to the output directory and returns its path. The file is named by `output_index`, because an
/// untrusted output name must not become a path. A value that .npy cannot represent is written as .pb.
std::string save_output(const Value& value, const ValueInfo& declared, std::size_t output_index,
                        const Options& options) {
  const std::filesystem::path directory = io::from_utf8(options.output_dir);
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) fail(ErrorKind::file, "cannot create --output-dir '{}': {}", options.output_dir, error.message());
  const bool is_npy_supported = value.is_tensor() && io::npy_dtypes.contains(value.dtype());
  if (options.format == "npy" && !is_npy_supported)
    print_error("output '{}' is {}, which .npy cannot represent, so it is written as .pb", declared.name, value);
  const std::filesystem::path path =
      directory / text("output_{}.{}", output_index, is_npy_supported ? options.format : "pb");
  io::write_value(path, value, declared);
  return io::to_utf8(path);
}

}  // namespace

bool run_model_command(const Options& options) {
  const Model model = load_model(options);
  const Outputs outputs = Session(model, {.threads = options.threads}).run(make_inputs(read_inputs(model, options)));
  Json summaries = Json::array();
  std::size_t output_index = 0;
  for (const Output& output : outputs) {
    const std::string file = options.output_dir.empty()
                                 ? ""
                                 : save_output(output.value, model.outputs()[output_index], output_index, options);
    ++output_index;
    if (options.json) {
      summaries.push_back(make_summary_json(output, file));
    } else {
      print_summary(output, file);
    }
  }
  if (options.json) print_json({{"outputs", summaries}});
  return true;
}

}  // namespace onnxhl::cli
