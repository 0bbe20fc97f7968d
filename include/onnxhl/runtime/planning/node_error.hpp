#pragma once

#include <algorithm>
#include <new>
#include <stdexcept>
#include <string>

#include "onnxhl/runtime/planning/plan.hpp"

namespace onnxhl::detail {

/// Returns the names and types of the graph inputs that the instruction `failed` depends on.
[[gnu::cold]] inline std::string describe_graph_inputs(const Program& program, const Plan& plan,
                                                       const Instruction& failed) {
  SmallVector<bool, 1> needed(program.slots.size(), false);
  const auto mark_inputs = [&](const Instruction& instruction) {
    for (const Index input : instruction.inputs) {
      if (input != no_value) needed[input] = true;
    }
  };
  mark_inputs(failed);
  for (auto instruction = program.instructions.rbegin(); instruction != program.instructions.rend(); ++instruction) {
    const auto is_needed = [&](Index output) { return output != no_value && needed[output]; };
    if (std::any_of(instruction->outputs.begin(), instruction->outputs.end(), is_needed)) mark_inputs(*instruction);
  }
  std::string list;
  for (const Index input : program.inputs) {
    if (input == no_value || !needed[input]) continue;
    list += text(list.empty() ? "'{}' {}" : ", '{}' {}", program.slot(input).name, plan.value(input).value);
  }
  return list;
}

/// Rethrows the current exception as an Error that names the node `failed`, its operands and the graph inputs that they
/// depend on. Must be called in a catch block.
[[noreturn, gnu::cold]] inline void rethrow_for_node(const Program& program, const Plan& plan,
                                                     const Instruction& failed) {
  ErrorKind kind = ErrorKind::limit;
  std::string cause = "out of memory";
  try {
    throw;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::cancelled) throw;
    kind = error.kind();
    cause = error.what();
  } catch (const std::bad_alloc&) {     // NOLINT(bugprone-empty-catch): the defaults above describe it
  } catch (const std::length_error&) {  // NOLINT(bugprone-empty-catch)
  }
  std::string message = failed.label + ": " + cause;
  const char* separator = "\n  its inputs: ";
  for (const Index input : failed.inputs) {
    if (input == no_value) continue;
    message += std::exchange(separator, ", ") + text("'{}' {}", program.slot(input).name, plan.value(input).value);
  }
  if (const std::string graph_inputs = describe_graph_inputs(program, plan, failed); !graph_inputs.empty()) {
    message += "\n  computed from the graph's inputs: " + graph_inputs;
  }
  throw Error(kind, message);
}

}  // namespace onnxhl::detail
