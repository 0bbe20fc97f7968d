#include "inputs/input_generator.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "inputs/input_files.hpp"
#include "output/report.hpp"

namespace onnxhl::cli {
namespace {

/// The axis ranges that --shape specifies for each input, and the ranges that they imply for symbolic dimensions.
struct ShapeOverrides {
  NameMap<std::vector<LengthRange>> inputs;
  NameMap<LengthRange> dimensions;

  void add_input(const ValueInfo& input, const std::vector<LengthRange>& axes) {
    inputs[input.name] = axes;
    if (!input.shape || input.shape->size() != axes.size()) return;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) dimensions[(*input.shape)[axis].name] = axes[axis];
    dimensions.erase("");
  }

  /// Returns the length range of each axis of `input`. A dynamic axis defaults to 1, but an image's height and width
  /// default to 256. An image whose axes are all dynamic is assumed to be RGB in NCHW layout.
  std::vector<LengthRange> get_axis_ranges(const ValueInfo& input) const {
    if (const auto given = inputs.find(input.name); given != inputs.end()) return given->second;
    if (!input.shape)
      fail(ErrorKind::invalid_input, "input '{}' declares no shape: specify one with --shape", input.name);
    const std::vector<Dimension>& shape = *input.shape;
    const bool is_image = shape.size() == 4 && !shape[2].size && (!shape[1].size || !shape[3].size);
    std::vector<LengthRange> axes;
    for (const Dimension& dimension : shape) {
      const auto named = dimensions.find(dimension.name);
      const Index image_extent = is_image && axes.size() == 1 && !shape[3].size ? 3 : 256;
      const Index fallback = dimension.size.value_or(is_image && !axes.empty() ? image_extent : 1);
      axes.push_back(named != dimensions.end() ? named->second : LengthRange{fallback});
    }
    return axes;
  }
};

/// Returns a value for `input` with the maximum lengths of `axes`. Floats are in [0, 1), and other elements are zero,
/// which is a valid index.
Value make_synthetic_value(const ValueInfo& input, const std::vector<LengthRange>& axes) {
  if (input.dtype == DType::undefined)
    fail(ErrorKind::invalid_input, "input '{}' declares no dtype, so it cannot be generated", input.name);
  Shape shape;
  for (const LengthRange& axis : axes) shape.push_back(axis.max_length);
  check_memory({}, count_elements(shape) * get_element_bytes(input.dtype));
  const Tensor tensor(input.dtype, shape);
  if (types::floats.contains(input.dtype)) {
    dispatch<types::floats>(input.dtype, [&]<class T>() {
      std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): every benchmark gets the same data
      for (T& element : tensor.elements<T>()) element = static_cast<float>(random() % 1024) / 1024;
    });
  } else if (input.dtype != DType::string) {
    std::fill_n(tensor.raw_data(), tensor.bytes(), std::byte{0});
  }
  return input.is_sequence() ? Value(Sequence{input.dtype, {tensor}}) : Value(tensor);
}

/// Returns the length of `axis` for run `call_index`. The stride is coprime with the number of lengths, so every length
/// occurs once before any repeats.
Index get_length_for_call(const LengthRange& axis, Index call_index) {
  const Index length_count = check_size(axis.max_length - axis.min_length) + 1;
  Index stride = length_count * 5 / 8;
  while (std::gcd(stride, length_count) != 1) ++stride;
  return axis.max_length - multiply_checked(call_index % length_count, stride) % length_count;
}

}  // namespace

InputGenerator::InputGenerator(const Model& model, const Options& options) {
  ShapeOverrides overrides;
  for (const auto& [name, value] : read_inputs(model, options)) {
    sources_.push_back({name, value});
    const ValueInfo* input = find_input(model, name);
    overrides.inputs[name] = {};
    if (input == nullptr || !value.is_tensor()) continue;
    for (const Index extent : value.shape()) sources_.back().axes.push_back({extent});
    overrides.add_input(*input, sources_.back().axes);
  }
  if (options.shapes.empty() && (!options.inputs.empty() || !options.input_dir.empty())) return;
  for (const std::string& argument : options.shapes) {
    const NamedShape shape = parse_shape(argument).value();
    require(!overrides.inputs.contains(shape.name),
            "--shape is given for input '{}', which already has a file or a --shape", shape.name);
    overrides.add_input(require_input(model, shape.name), shape.axes);
  }
  NameMap<bool> file_input_names;
  for (const Source& source : sources_) file_input_names.emplace(source.name, true);
  for (const ValueInfo& input : model.inputs()) {
    if (file_input_names.contains(input.name)) continue;
    const std::vector<LengthRange> axes = overrides.get_axis_ranges(input);
    sources_.push_back({input.name, make_synthetic_value(input, axes), true, axes});
  }
}

std::span<const Input> InputGenerator::generate_inputs() {
  inputs_.clear();
  for (const Source& source : sources_) {
    Value value = source.value;
    if (source.is_synthetic) {
      Shape shape;
      for (const LengthRange& axis : source.axes) shape.push_back(get_length_for_call(axis, call_count_));
      const Tensor& max_shape_tensor = value.is_tensor() ? value.tensor() : value.sequence().tensors.front();
      const Tensor tensor = max_shape_tensor.as_strided(shape, make_contiguous_strides(shape));
      value = value.is_tensor() ? Value(tensor) : Value(Sequence{tensor.dtype(), {tensor}});
    }
    inputs_.emplace_back(source.name, value);
  }
  ++call_count_;
  return inputs_;
}

void InputGenerator::rethrow_with_input_note(const Error& error) const {
  if (std::none_of(sources_.begin(), sources_.end(), [](const Source& source) { return source.is_synthetic; }))
    throw error;
  fail(error.kind(), "{}\nThe inputs were made up, and may not suit this model: --shape sets their shapes", error);
}

std::vector<std::string> InputGenerator::describe_inputs() const {
  std::vector<std::string> lines;
  for (const Source& source : sources_) {
    const std::string axes = join_strings(source.axes, ",", [](const LengthRange& axis) {
      return text(axis.min_length == axis.max_length ? "{}" : "{}..{}", axis.min_length, axis.max_length);
    });
    lines.push_back(source.is_synthetic ? text("'{}' {}[{}] (made up)", source.name, source.value.dtype(), axes)
                                        : text("'{}' {}", source.name, source.value));
  }
  return lines;
}

}  // namespace onnxhl::cli
