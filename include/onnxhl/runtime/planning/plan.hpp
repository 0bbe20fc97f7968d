#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "onnxhl/compiler/operands.hpp"
#include "onnxhl/compiler/program.hpp"
#include "onnxhl/operator/planner.hpp"
#include "onnxhl/runtime/planning/shared_buffers.hpp"

namespace onnxhl::detail {

/// A block of memory that stores one or more values.
struct Block {
  enum class Kind : std::uint8_t {
    arena,
    input,    ///< The caller's tensor for graph input `index`.
    output,   ///< The buffer of graph output `index`.
    strings,  ///< Owned by `storage`, since strings must be constructed.
    alias,    ///< Stored at `offset` bytes into block `index`.
    shared,   ///< Reference counted; `index` refers to Plan::shared_blocks.
  };
  static constexpr Index end_of_plan = max_element_count;

  Kind kind = Kind::arena;
  Index index = 0;
  Index offset = 0;
  Index element_count = 0;
  Index bytes = 0;
  /// The indices of the first and the last task that use the block.
  Index first_use = 0;
  Index last_use = 0;
  /// The index of the task that overwrites the block with another value.
  Index overwrite_task_index = end_of_plan;
  std::byte* address = nullptr;
  std::shared_ptr<void> storage = {};
  /// Whether a dynamic output may be a view of the block.
  bool may_be_aliased = false;
};

/// The run-time state of a block of Block::Kind::shared.
struct SharedBlock {
  /// A value that is stored `offset` bytes into the block.
  struct Member {
    Index value_id;
    Index offset;
  };

  Index block_id = 0;
  SmallVector<Member, 2> members;
  BufferSite site;
};

struct PlannedValue {
  Value value;
  /// Availability::run_time means that even the layout is unknown before the run.
  Availability availability = Availability::run_time;
  /// The block and the byte offset that store a value with Availability::layout_only.
  Index block = -1;
  Index offset = 0;
  Index last_use = -1;
  /// Whether a deferred task computed the value while planning, so that it must outlive the run.
  bool is_persistent = false;
  /// See OutputPlan::is_unaliased.
  bool is_unaliased = false;
  /// The bytes that the current run has allocated for the value.
  Index allocated_bytes = 0;
  /// See PlannedInput::constant_id.
  const void* constant_id = nullptr;

  PlannedInput as_input() const { return {&value, availability, constant_id}; }
};

/// An instruction that executes in every run.
struct Task {
  const Instruction* instruction = nullptr;
  Step step = {};
  /// Whether it is planned during the run, because its inputs' shapes or contents depend on data.
  bool is_deferred = false;
  /// Whether a later task executes this one as a stage of its RowPipeline.
  bool is_pipelined = false;
  /// The inputs that the `step` of a deferred task was planned for. It is empty while there is no plan.
  std::vector<Value> planned_inputs = {};
  /// The operands of a deferred task, cached so that its runs do not allocate.
  std::shared_ptr<Operands> operands = {};
  /// The values of dynamic size whose last use is this task.
  Dims released_values = {};
  /// Indices into Plan::shared_blocks of the blocks that this task uses first, and last.
  SmallVector<Index, 1> acquired_blocks = {};
  SmallVector<Index, 1> released_blocks = {};
};

/// The tasks and the memory layout that execute a Program for one set of input layouts.
struct Plan {
  /// The layout of each input, or an empty Value if the input is not a tensor.
  std::vector<Value> inputs;
  std::vector<PlannedValue> values;
  std::vector<Task> tasks;
  std::vector<Block> blocks;
  std::vector<SharedBlock> shared_blocks;
  Index arena_bytes = 0;
  /// The bytes of the values that were computed while planning.
  Index folded_bytes = 0;
  /// Whether the plan runs on the calling thread only, because that is faster.
  bool is_single_threaded = false;
  /// The bytes that a run has allocated: the arena, the outputs and the live values of dynamic size.
  Index allocated_bytes = 0;

  PlannedValue& value(Index value_id) { return values[static_cast<std::size_t>(value_id)]; }
  const PlannedValue& value(Index value_id) const { return values[static_cast<std::size_t>(value_id)]; }
  Block& block(Index block_id) { return blocks[static_cast<std::size_t>(block_id)]; }
  SharedBlock& shared_block(Index index) { return shared_blocks[static_cast<std::size_t>(index)]; }
};

/// Returns the dtype, shape and strides of `value` without its memory, or an empty Value if it is not a tensor.
inline Value get_layout(const Value& value) {
  if (!value.is_tensor()) return {};
  return Tensor(value.dtype(), value.shape(), value.tensor().strides(), nullptr);
}

inline bool has_layout(const Value& value, const Value& layout) {
  return value.is_tensor() ? layout.is_tensor() && value.tensor().has_same_layout(layout.tensor())
                           : !layout.is_tensor();
}

/// Returns the operands of `instruction`, which point into the values of `plan`.
[[gnu::noinline]] inline Operands make_operands(const Instruction& instruction, Plan& plan) {
  Operands operands;
  for (const Index value_id : instruction.inputs)
    operands.input_list.push_back(value_id == no_value ? PlannedInput{} : plan.value(value_id).as_input());
  for (const Index value_id : instruction.outputs)
    operands.output_list.push_back({.value = value_id == no_value ? nullptr : &plan.value(value_id).value});
  return operands;
}

}  // namespace onnxhl::detail
