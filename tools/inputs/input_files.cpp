#include "inputs/input_files.hpp"

#include <algorithm>
#include <set>

#include "arguments.hpp"
#include "image/image_input.hpp"
#include "inputs/data_set.hpp"
#include "output/report.hpp"

namespace onnxhl::cli {
namespace {

Value read_value_file(const Model& model, const std::string& name, const std::filesystem::path& path) {
  // Model::inputs() omits inputs that have an initializer, so `declared` may be null. The Session rejects unknown
  // names.
  const ValueInfo* declared = find_input(model, name);
  return io::read_value(path, declared != nullptr ? *declared : ValueInfo{.name = name}).value;
}

}  // namespace

const ValueInfo* find_input(const Model& model, const std::string& name) {
  const std::vector<ValueInfo>& inputs = model.inputs();
  const auto found = std::find_if(inputs.begin(), inputs.end(), [&](const auto& input) { return input.name == name; });
  return found == inputs.end() ? nullptr : &*found;
}

const ValueInfo& require_input(const Model& model, const std::string& name) {
  if (const ValueInfo* input = find_input(model, name)) return *input;
  const auto describe = [](const ValueInfo& input) { return text("'{}' {}", input.name, input); };
  fail(ErrorKind::invalid_input, "the model has no input '{}'; its inputs are: {}", name,
       Verbatim{join_strings(model.inputs(), ", ", describe)});
}

std::vector<io::NamedValue> read_inputs(const Model& model, const Options& options) {
  std::vector<io::NamedValue> values;
  if (!options.input_dir.empty()) {
    values = read_data_set(io::from_utf8(options.input_dir), "input_", model.inputs());
    require(!values.empty() || model.inputs().empty(), "--input-dir '{}' contains no input_K.pb file",
            options.input_dir);
  }
  std::set<std::string> given_names;
  bool has_image = false;
  for (const std::string& argument : options.inputs) {
    const auto [name, file] = split_assignment(argument).value();
    require(given_names.insert(name).second, "input '{}' is given twice", name);
    const std::filesystem::path path = io::from_utf8(file);
    // An --input overrides the --input-dir file for the same input.
    const auto replaced = std::ranges::find(values, name, &io::NamedValue::name);
    Value& value = (replaced != values.end() ? *replaced : values.emplace_back(name)).value;
    if (is_image(path)) {
      value = read_image(path, require_input(model, name), options.image);
      has_image = true;
    } else {
      value = read_value_file(model, name, path);
    }
  }
  require(has_image || options.image.given_option.empty(),
          "{} applies only to PNG and JPEG files, and no --input is one: .npy and .pb files are fed unchanged",
          options.image.given_option);
  return values;
}

std::vector<Input> make_inputs(std::span<const io::NamedValue> values) {
  std::vector<Input> inputs;
  for (const io::NamedValue& named : values) inputs.emplace_back(named.name, named.value);
  return inputs;
}

}  // namespace onnxhl::cli
