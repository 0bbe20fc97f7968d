#pragma once

#include <memory>
#include <string>
#include <vector>

#include "onnxhl/compiler/constant_store.hpp"
#include "onnxhl/core/value.hpp"
#include "onnxhl/graph/engine.hpp"
#include "onnxhl/graph/graph.hpp"
#include "onnxhl/graph/operator_set.hpp"
#include "onnxhl/operator/planning/node_cache.hpp"

namespace onnxhl {

/// The value ID of an omitted operand. Other value IDs are indices of Program::slots.
inline constexpr Index no_value = -1;

struct Instruction {
  /// The description of the node in error messages.
  std::string label;
  std::string name;
  std::string op_type;
  Dims inputs;
  Dims outputs;
  PlanFunction plan;
  bool is_pure = true;
  std::unique_ptr<NodeCache> cache = std::make_unique<NodeCache>();
};

/// A compiled graph, in which value IDs replace names and attributes are parsed. It is immutable and holds no shapes.
struct Program {
  struct Slot {
    std::string name;
    /// This is none unless the value is an initializer.
    Value constant = {};
  };

  std::vector<Slot> slots;
  /// The instructions are in topological order.
  std::vector<Instruction> instructions;
  Dims inputs;
  Dims outputs;
  std::vector<ValueInfo> input_types;
  std::vector<ValueInfo> output_types;
  /// The maximum total size of the values that a plan may compute before its first run.
  Index max_folded_bytes = 0;
  bool is_optimized = false;
  /// The main program lists those of its subgraphs too. The list of a subgraph's program is empty.
  std::vector<DeclinedFusion> declined_fusions;
  /// All programs of the Model share this store.
  std::shared_ptr<detail::ConstantStore> constant_store;

  const Slot& slot(Index value) const { return slots[static_cast<std::size_t>(value)]; }
};

}  // namespace onnxhl
