// Loads a model and runs it twice. An initializer that is also a graph input is fed at run time, so one file is a
// complete test case.

#include <array>
#include <chrono>
#include <vector>

#include "fuzz/checks.hpp"
#include "fuzz/graph_mutator.hpp"
#include "onnxhl/graph.hpp"
#include "onnxhl/io.hpp"

namespace onnxhl::fuzz {
namespace {

const Limits small_limits{.memory = 1 << 20, .depth = 8, .expanded_nodes = 1000, .folded_bytes = 256 << 10};

std::vector<Input> extract_inputs(Graph& graph) {
  std::vector<Input> inputs;
  for (const ValueInfo& input : graph.inputs) {
    const auto entry = graph.initializers.extract(input.name);
    if (entry.empty()) continue;
    const Tensor& tensor = entry.mapped();
    inputs.emplace_back(input.name, input.is_sequence() ? Sequence{tensor.dtype(), {tensor, tensor}} : Value(tensor));
  }
  return inputs;
}

void load_and_run(const io::Source& source) {
  static const OperatorSet operators = standard_operators();
  static const std::array<std::byte, 256> weights{};
  Graph graph = io::read(source, {.limits = small_limits, .external_files = {{"weights", weights}}});
  const std::vector<Input> inputs = extract_inputs(graph);
  const bool optimize = graph.producer != "unoptimized";
  Session session(Model(std::move(graph), {.optimize = optimize, .limits = small_limits, .operators = operators}),
                  {.threads = 1});
  Outputs outputs;
  // The second run reuses the plans and buffers of the first, even if the first failed.
  for (int run = 0; run < 2; ++run) {
    try {
      session.run(inputs, outputs, {.stop = {.deadline = Stop::Clock::now() + std::chrono::milliseconds(30)}});
      for (const Output& output : outputs) check_value(output.value);
    } catch (const Error& error) {
      check_error(error);
    }
  }
}

}  // namespace
}  // namespace onnxhl::fuzz

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace onnxhl::fuzz;
  start_watchdog();
  try {
    load_and_run({data, size});
  } catch (const onnxhl::Error& error) {
    check_error(error);
  }
  stop_watchdog();
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  onnxhl::fuzz::FuzzRandom random(seed);
  onnx::ModelProto model;
  if (random.is_one_in(30) || !model.ParseFromArray(data, static_cast<int>(size))) {
    return LLVMFuzzerMutate(data, size, capacity);
  }
  onnxhl::fuzz::mutate_model(model, random);
  const std::size_t written_bytes = onnxhl::fuzz::serialize_message(model, data, capacity);
  return written_bytes > 0 ? written_bytes : size;
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t first_size,
                                                 const std::uint8_t* second, std::size_t second_size, std::uint8_t* out,
                                                 std::size_t capacity, unsigned seed) {
  onnxhl::fuzz::FuzzRandom random(seed);
  onnx::ModelProto model;
  onnx::ModelProto tail;
  // libFuzzer calls this as often as the mutator, and most concatenated models are rejected.
  if (!random.is_one_in(8) || !model.ParseFromArray(first, static_cast<int>(first_size)) ||
      !tail.ParseFromArray(second, static_cast<int>(second_size))) {
    return 0;
  }
  onnxhl::fuzz::append_model(model, std::move(tail), random);
  return onnxhl::fuzz::serialize_message(model, out, capacity);
}
// NOLINTEND(readability-identifier-naming)
