#include <algorithm>
#include <filesystem>
#include <set>

#include "commands/comparison.hpp"
#include "inputs/data_set.hpp"
#include "inputs/input_files.hpp"
#include "inputs/model_loader.hpp"
#include "output/report.hpp"

namespace onnxhl::cli {
namespace {

/// Intermediate values are often near zero, so the tolerance includes a fraction of the maximum expected magnitude.
constexpr Tolerance default_tolerance{.scale = 3e-4};

/// Returns the names of the main graph's inputs, initializers and node outputs.
std::set<std::string> collect_value_names(const Graph& graph) {
  std::set<std::string> names;
  for (const ValueInfo& input : graph.inputs) names.insert(input.name);
  for (const auto& [name, tensor] : graph.initializers) names.insert(name);
  for (const Node& node : graph.nodes) names.insert(node.outputs.begin(), node.outputs.end());
  return names;
}

/// Maps "input_K" and "output_K" to the names of the graph's required inputs and its outputs.
NameMap<std::string> map_positional_names(const Graph& graph) {
  NameMap<std::string> names;
  for (Index index = 0; const ValueInfo& input : graph.inputs) {
    if (!graph.initializers.contains(input.name)) names[text("input_{}", index++)] = input.name;
  }
  for (Index index = 0; const ValueInfo& output : graph.outputs) names[text("output_{}", index++)] = output.name;
  return names;
}

/// Reads the reference values in `directory`. A file that stores no name, such as a .npy file, is matched by its stem.
/// Every file must match a different value of `graph`.
NameMap<Value> read_references(const std::filesystem::path& directory, const Graph& graph) {
  const std::set<std::string> value_names = collect_value_names(graph);
  const NameMap<std::string> positional_names = map_positional_names(graph);
  NameMap<Value> references;
  for (const std::filesystem::path& file : list_directory(directory)) {
    if (file.extension() != ".pb" && file.extension() != ".npy") {
      print_error("{} is skipped: it is neither a .pb nor a .npy file", io::Source(file));
      continue;
    }
    auto [name, value] = io::read_value(file);
    if (name.empty()) {
      name = io::to_utf8(file.stem());
      if (!value_names.contains(name) && positional_names.contains(name)) name = positional_names.at(name);
    }
    require(value_names.contains(name), "the reference {} is for '{}', which is not a value of the main graph",
            io::Source(file), name);
    require(references.emplace(name, value).second, "{} is a second reference for '{}'", io::Source(file), name);
  }
  return references;
}

struct ValueMismatch {
  /// The producer of the value, or null for an input or an initializer.
  const Node* node;
  std::string value;
  Comparison comparison;
};

std::string describe_origin(const ValueMismatch& mismatch) {
  return mismatch.node != nullptr ? text("{}", *mismatch.node) : text("the input or initializer '{}'", mismatch.value);
}

void print_mismatch(const ValueMismatch& first, const NameMap<Value>& references, const Graph& graph) {
  print("The first to depart is {}", Verbatim{describe_origin(first)});
  print("  '{}': {}", first.value, Verbatim{first.comparison.mismatch});
  if (first.comparison.max_error > 0) {
    print("  the largest error is {}, and the largest expected value {}",
          format_significant(first.comparison.max_error), format_significant(first.comparison.max_expected));
  }
  if (first.node == nullptr) return;
  for (const Node& producer : graph.nodes) {
    for (const std::string& name : producer.outputs) {
      const bool is_consumed = std::count(first.node->inputs.begin(), first.node->inputs.end(), name) > 0;
      if (!is_consumed || name.empty() || references.contains(name) || producer.op_type == "Constant") continue;
      print("  its input '{}' has no reference, so the cause may be upstream", name);
    }
  }
}

}  // namespace

bool run_diff_command(const Options& options) {
  const Graph graph = io::read(io::from_utf8(options.model));
  const std::vector<Node> nodes = sort_topologically(graph);
  const NameMap<Value> references = read_references(io::from_utf8(options.reference), graph);
  ModelOptions model_options = make_model_options(options);
  std::vector<const Node*> producers;
  for (const Node& node : nodes) {
    for (const std::string& name : node.outputs) {
      if (!references.contains(name)) continue;
      model_options.extra_outputs.push_back(name);
      producers.push_back(&node);
    }
  }
  require(!producers.empty(), "none of the {} tensors in '{}' has the name of a node output", references.size(),
          options.reference);

  const Model model(graph, model_options);
  const std::vector<io::NamedValue> inputs = read_inputs(model, options);
  const Outputs outputs = Session(model, {.threads = options.threads}).run(make_inputs(inputs));
  std::vector<ValueMismatch> mismatches;
  const auto compare_value = [&](const Node* producer, const std::string& name, const Value& actual) {
    const Comparison comparison =
        compare_values(actual, references.at(name), options.tolerance.apply_to(default_tolerance));
    if (!comparison.mismatch.empty()) mismatches.push_back({producer, name, comparison});
  };
  // Inputs and initializers come first, since a difference in one explains all later ones.
  const std::set<std::string> computed_names(model_options.extra_outputs.begin(), model_options.extra_outputs.end());
  for (const auto& [name, reference] : references) {
    if (computed_names.contains(name)) continue;
    const auto input = std::ranges::find(inputs, name, &io::NamedValue::name);
    const auto initializer = graph.initializers.find(name);
    const Value default_value = initializer != graph.initializers.end() ? Value(initializer->second) : Value();
    compare_value(nullptr, name, input != inputs.end() ? input->value : default_value);
  }
  for (std::size_t i = 0; i < producers.size(); ++i)
    compare_value(producers[i], model_options.extra_outputs[i], outputs.at(model_options.extra_outputs[i]));

  if (options.json) {
    Json list = Json::array();
    for (const auto& [node, value, comparison] : mismatches) {
      list.push_back({{"node", node != nullptr ? Json(node->name) : Json()},
                      {"op_type", node != nullptr ? Json(node->op_type) : Json()},
                      {"value", value},
                      {"problem", comparison.mismatch},
                      {"largest_error", comparison.max_error},
                      {"largest_expected", comparison.max_expected}});
    }
    print_json({{"compared", references.size()}, {"departures", list}});
  } else {
    if (!mismatches.empty()) print_mismatch(mismatches.front(), references, graph);
    print("{} values agree, {} differ", references.size() - mismatches.size(), mismatches.size());
  }
  if (!mismatches.empty())
    print_error("onnxhl: the results differ from the reference, first at {}",
                Verbatim{describe_origin(mismatches.front())});
  return mismatches.empty();
}

}  // namespace onnxhl::cli
