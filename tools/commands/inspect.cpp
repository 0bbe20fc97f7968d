#include <algorithm>
#include <optional>

#include "commands/dry_run.hpp"
#include "inputs/model_loader.hpp"
#include "output/report.hpp"

namespace onnxhl::cli {
namespace {

struct InspectionReport {
  /// The model's graph. `graph.inputs` lists only the required inputs.
  Graph graph;
  std::size_t default_input_count = 0;
  io::Summary summary;
  std::vector<std::string> problems;
  std::optional<DryRun> dry_run;
};

InspectionReport inspect_model(const Options& options) {
  InspectionReport report;
  // Without a run no weight is accessed, so memory-mapping external data costs neither time nor memory.
  report.graph = io::read(io::from_utf8(options.model),
                          {.skipped_features = &report.problems, .map_external_data = options.shapes.empty()});
  report.summary = io::summarize(report.graph);
  try {
    // Optimisation would replace the user's nodes, and never affects whether a model can run.
    const Model model(report.graph, {.optimize = false});
    if (!options.shapes.empty() && report.problems.empty())
      report.dry_run = run_on_synthetic_inputs(report.graph, model, options);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::invalid_input) throw;  // The error is caused by --shape, not by the model.
    report.problems.emplace_back(error.what());
  }
  report.default_input_count = std::erase_if(
      report.graph.inputs, [&](const auto& input) { return report.graph.initializers.contains(input.name); });
  return report;
}

std::string get_domain_name(const std::string& domain) { return domain.empty() ? "ai.onnx" : domain; }

Json make_declarations_json(const std::vector<ValueInfo>& declarations) {
  Json list = Json::array();
  for (const ValueInfo& info : declarations) {
    Json shape = info.shape ? Json::array() : Json();
    for (const Dimension& axis : info.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(axis.size ? Json(*axis.size) : axis.name.empty() ? Json() : Json(axis.name));
    }
    list.push_back(
        {{"name", info.name}, {"type", text("{}", info)}, {"dtype", get_name(info.dtype)}, {"shape", shape}});
  }
  return list;
}

Json make_report_json(const InspectionReport& report) {
  Json json = {{"producer", report.graph.producer},
               {"opsets", Json::object()},
               {"inputs", make_declarations_json(report.graph.inputs)},
               {"outputs", make_declarations_json(report.graph.outputs)},
               {"nodes", report.summary.nodes},
               {"operators", report.summary.operators},
               {"parameters", report.summary.parameters},
               {"parameter_bytes", report.summary.parameter_bytes},
               {"runnable", report.problems.empty()},
               {"problems", report.problems}};
  for (const auto& [domain, version] : report.graph.opsets) json["opsets"][get_domain_name(domain)] = version;
  if (!report.dry_run) return json;
  json.update({{"flops", report.dry_run->flops}, {"peak_bytes", report.dry_run->peak_bytes}, {"steps", Json::array()}});
  for (const StepProfile& step : report.dry_run->steps) {
    json["steps"].push_back({{"node", step.node},
                             {"op_type", step.op_type},
                             {"operands", step.operands},
                             {"flops", step.flops},
                             {"bytes", step.bytes}});
  }
  return json;
}

void print_declarations(const char* heading, const std::vector<ValueInfo>& declarations) {
  print("{}", heading);
  Table table("ll");
  for (const ValueInfo& info : declarations) table.add_row({info.name, text("{}", info)});
  table.print();
}

void print_operators(const io::Summary& summary) {
  std::vector<std::pair<Index, std::string>> by_count;
  for (const auto& [name, count] : summary.operators) by_count.emplace_back(-count, name);
  std::sort(by_count.begin(), by_count.end());
  print("Operators, in {} nodes", summary.nodes);
  std::string line;
  for (const auto& [count, name] : by_count) {
    const std::string entry = text("  {} {}", name, -count);
    if (!line.empty() && line.size() + entry.size() > 100) print("{}", std::exchange(line, ""));
    line += entry;
  }
  if (!line.empty()) print("{}", line);
}

void print_dry_run(const DryRun& dry_run) {
  print("Nodes. Those without FLOPs and bytes are views, or are computed during planning");
  Table table("rrlll");
  table.add_row({"FLOPs", "bytes", "operator", "node", "operands"});
  for (const StepProfile& step : dry_run.steps) {
    table.add_row({step.flops > 0 ? format_si(step.flops) : "", step.bytes > 0 ? format_si(step.bytes) : "",
                   step.op_type, step.node, step.operands});
  }
  table.print();
  for (const std::string& input : dry_run.inputs) print("Input {}", input);
  for (const Output& output : dry_run.outputs) print("Output '{}' {}", output.name, output.value);
  print("An unoptimised run takes {}FLOP, and {}B of memory with the weights", format_si(dry_run.flops),
        format_si(static_cast<double>(dry_run.peak_bytes)));
}

void print_report(const InspectionReport& report) {
  const std::string opsets = join_strings(report.graph.opsets, ", ", [](const auto& opset) {
    return text("{} {}", get_domain_name(opset.first), opset.second);
  });
  print("Producer    {}", report.graph.producer.empty() ? "not stated" : report.graph.producer);
  print("Opsets      {}", opsets);
  print("Parameters  {} in {}B", report.summary.parameters,
        format_si(static_cast<double>(report.summary.parameter_bytes)));
  print_declarations("Inputs", report.graph.inputs);
  if (report.default_input_count > 0)
    print("  and {} with initializers, which need not be fed", report.default_input_count);
  print_declarations("Outputs", report.graph.outputs);
  print_operators(report.summary);
  if (report.dry_run) print_dry_run(*report.dry_run);
  print(report.problems.empty() ? "It can run." : "It cannot run.");
}

}  // namespace

bool run_inspect_command(const Options& options) {
  const InspectionReport report = inspect_model(options);
  if (options.json) {
    print_json(make_report_json(report));
  } else {
    print_report(report);
  }
  for (const std::string& problem : report.problems) print_error("{}", Verbatim{problem});
  return report.problems.empty();
}

}  // namespace onnxhl::cli
