#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "onnxhl/core/threading/stop_scope.hpp"
#include "onnxhl/graph/engine.hpp"
#include "onnxhl/runtime/execution/deferred_task.hpp"
#include "onnxhl/runtime/execution/output_buffers.hpp"
#include "onnxhl/runtime/execution/profiler.hpp"
#include "onnxhl/runtime/execution/workspace.hpp"

namespace onnxhl {

/// Runs a Program: the main graph for a Session, or a subgraph for the kernel of If, Loop or Scan.
class Executor {
 public:
  enum class Role : std::uint8_t { main_graph, subgraph };

  [[gnu::noinline]] Executor(std::shared_ptr<const Program> program, std::shared_ptr<detail::Workspace> workspace,
                             Role role = Role::main_graph)
      : program_(std::move(program)),
        role_(role),
        workspace_(std::move(workspace)),
        results_(program_->outputs.size()),
        output_buffers_(role == Role::main_graph ? results_.size() : 0),
        output_sites_(role == Role::subgraph ? results_.size() : 0) {}
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  Executor(Executor&&) = delete;
  Executor& operator=(Executor&&) = delete;
  [[gnu::noinline]] ~Executor() {
    while (!plans_.empty()) evict_oldest_plan();
  }

  const Program& program() const { return *program_; }

  /// Runs the program on `inputs`, and replaces or fills each of `outputs`. Output tensors are row-major and have an
  /// owner. Output sequences share their tensors with the inputs.
  [[gnu::noinline]] void run(std::span<const Value* const> inputs, std::span<Output> outputs,
                             const RunOptions& options) {
    require(inputs.size() == program_->inputs.size() && outputs.size() == program_->outputs.size(),
            "the graph has {} inputs and {} outputs, but the run was given {} and {}", program_->inputs.size(),
            program_->outputs.size(), inputs.size(), outputs.size());
    context().stop = workspace_->single_threaded_context.stop = options.stop;
    detail::Plan* plan = nullptr;
    try {
      context().stop.check();
      {
        // The scope ends before `write_outputs`, which must not leave a bound output, possibly an input, half copied.
        const auto check_stop = [&] { options.stop.check(); };
        const detail::StopCheck check = check_stop;
        const detail::StopScope scope(options.stop.is_set() ? &check : nullptr);
        plan = &get_or_build_plan(inputs);
        bind_memory(*plan, inputs, outputs);
        run_tasks(*plan, options.profile);
      }
      write_outputs(*plan, outputs);
    } catch (...) {
      for (Output& output : outputs) {
        if (!output.is_bound) output.value = Value();
      }
      if (plan != nullptr) release_values(*plan);
      throw;
    }
    release_values(*plan);
  }

  /// Returns the layout of output `output_index` without running, or an empty Value if it depends on data.
  [[gnu::cold]] Value infer_output_layout(std::span<const Value* const> inputs, std::size_t output_index,
                                          const Stop& stop) {
    context().stop = stop;
    const detail::PlannedValue& output = get_or_build_plan(inputs).value(program_->outputs[output_index]);
    return output.availability == Availability::run_time ? Value() : detail::get_layout(output.value);
  }

 private:
  static constexpr std::size_t max_cached_plan_count = 8;
  /// Smaller outputs of dynamic size are copied, so that their address stays the same between runs.
  static constexpr Index min_moved_output_bytes = 64 << 10;

  ExecutionContext& context() const { return workspace_->context; }

  /// Returns the plan for the layouts of `inputs`, and moves it to the front of the LRU cache `plans_`.
  detail::Plan& get_or_build_plan(std::span<const Value* const> inputs) {
    const auto matches_inputs = [&](const std::unique_ptr<detail::Plan>& plan) {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (!detail::has_layout(*inputs[i], plan->inputs[i])) return false;
      }
      return true;
    };
    std::size_t plan_index = 0;
    while (plan_index < plans_.size() && !matches_inputs(plans_[plan_index])) ++plan_index;
    if (plan_index == plans_.size()) {
      if (plans_.size() == max_cached_plan_count) evict_oldest_plan();
      plan_index = plans_.size();
      const Index max_folded_bytes = std::max<Index>(program_->max_folded_bytes - workspace_->folded_bytes, 0);
      plans_.push_back(detail::PlanBuilder(*program_, inputs, context(), max_folded_bytes).build());
      if (role_ == Role::subgraph) workspace_->folded_bytes += plans_.back()->folded_bytes;
    }
    for (; plan_index > 0; --plan_index) std::swap(plans_[plan_index], plans_[plan_index - 1]);
    return *plans_.front();
  }

  void evict_oldest_plan() {
    if (role_ == Role::subgraph) workspace_->folded_bytes -= plans_.back()->folded_bytes;
    plans_.pop_back();
  }

  /// Records the address ranges of `inputs` and of the bound `outputs`. Only the main graph needs them: only the caller
  /// of a Session can bind outputs, or pass a non-owning view of an earlier result.
  void collect_caller_ranges(std::span<const Value* const> inputs, std::span<const Output> outputs) {
    input_ranges_.clear();
    for (const Value* input : inputs) input_ranges_.add(*input);
    input_ranges_.sort();
    bound_ranges_.clear();
    for (const Output& output : outputs) {
      if (output.is_bound) bound_ranges_.add(output.value);
    }
    bound_ranges_.sort();
  }

  void bind_memory(detail::Plan& plan, std::span<const Value* const> inputs, std::span<Output> outputs) {
    using Kind = detail::Block::Kind;
    Buffer& arena = workspace_->arena;
    arena.reserve(plan.arena_bytes);
    detail::set_accessible_bytes(arena.data(), 0, arena.size());
    if (role_ == Role::main_graph) collect_caller_ranges(inputs, outputs);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const detail::PlannedValue& planned = plan.value(program_->outputs[k]);
      if (planned.availability != Availability::run_time) check_bound_output(outputs[k], planned.value);
      if (planned.availability == Availability::run_time && can_reuse_output_buffer(outputs[k]))
        outputs[k].value = Value();
    }
    // A shared block has no address before its first task.
    const auto add_offset = [](std::byte* base, Index offset) { return base != nullptr ? base + offset : nullptr; };
    // An alias always refers to a block with a higher index, so the blocks are resolved in reverse order.
    for (auto block = plan.blocks.rbegin(); block != plan.blocks.rend(); ++block) {
      const auto index = static_cast<std::size_t>(block->index);
      if (block->kind == Kind::arena) block->address = arena.data() + block->offset;
      if (block->kind == Kind::input) block->address = inputs[index]->tensor().raw_data();
      if (block->kind == Kind::alias) block->address = add_offset(plan.blocks[index].address, block->offset);
      if (block->kind == Kind::output) block->address = acquire_result(plan, index, outputs[index]).raw_data();
    }
    for (detail::PlannedValue& planned : plan.values) {
      if (planned.block >= 0)
        planned.value.tensor().set_data(add_offset(plan.block(planned.block).address, planned.offset));
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (program_->inputs[i] != no_value && !inputs[i]->is_tensor())
        plan.value(program_->inputs[i]).value = *inputs[i];
    }
  }

  /// Returns true if this run may reuse the buffer of `output`: it is unbound, is large enough to have been moved
  /// there, and overlaps no input.
  bool can_reuse_output_buffer(const Output& output) const {
    if (output.is_bound || !output.value.is_tensor() || output.value.tensor().bytes() < min_moved_output_bytes)
      return false;
    return !input_ranges_.overlaps(output.value.tensor());
  }

  /// Returns true if the dynamic value `planned` can become an output without a copy, because only its producer shares
  /// its memory.
  bool can_move_to_output(const detail::PlannedValue& planned) const {
    const Tensor& tensor = planned.value.tensor();
    if (planned.availability != Availability::run_time || planned.is_persistent) return false;
    if (tensor.bytes() < min_moved_output_bytes || !tensor.is_contiguous()) return false;
    const auto owner_count = tensor.owner().use_count();
    return owner_count == 1 || (owner_count == 2 && planned.is_unaliased) || context().buffers.is_sole_user(tensor);
  }

  static void check_bound_output(const Output& output, const Value& result) {
    if (!output.is_bound) return;
    if (!result.is_tensor() || result.dtype() != output.value.dtype() || result.shape() != output.value.shape()) {
      fail(ErrorKind::invalid_input, "output '{}' is {}, but is bound to {}", output.name, result, output.value);
    }
  }

  /// Returns true if the memory of `bound` is contiguous, and overlaps no input and no other bound output.
  bool can_write_directly(const Output& bound) const {
    const Tensor& memory = bound.value.tensor();
    return memory.is_contiguous() && bound_ranges_.count_overlaps(memory) <= 1 && !input_ranges_.overlaps(memory);
  }

  /// Returns row-major memory for output `output_index`. It is the bound memory, if the run can safely write there.
  const Tensor& acquire_result(detail::Plan& plan, std::size_t output_index, const Output& output) {
    const Tensor& layout = plan.value(program_->outputs[output_index]).value.tensor();
    if (role_ == Role::subgraph) {
      results_[output_index] =
          workspace_->output_buffers.allocate_tensor(output_sites_[output_index], layout.dtype(), layout.shape());
    } else if (!output.is_bound) {
      results_[output_index] = output_buffers_[output_index].acquire(layout, output.value, input_ranges_);
    } else if (can_write_directly(output)) {
      results_[output_index] = output.value;
    } else {
      results_[output_index] = output_buffers_[output_index].acquire(layout, Value(), input_ranges_);
    }
    return results_[output_index].tensor();
  }

  void run_tasks(detail::Plan& plan, std::vector<StepProfile>* profile) {
    detail::Profiler profiler(profile);
    for (detail::Task& task : plan.tasks) {
      profiler.start();
      if constexpr (detail::is_poisoning_enabled) detail::expose_live_blocks(plan, &task - plan.tasks.data());
      try {
        context().stop.check();
        for (const Index index : task.acquired_blocks) {
          detail::SharedBlock& shared = plan.shared_block(index);
          check_run_memory(plan, plan.block(shared.block_id).bytes);
          detail::acquire_shared_block(plan, shared, workspace_->block_buffers);
        }
        if (task.is_deferred) {
          const detail::Operands& operands =
              detail::update_deferred_plan(task, plan, context(), *program_->constant_store);
          check_run_memory(plan, operands.count_allocated_bytes(task.step));
          operands.allocate_outputs(task.step, context().buffers);
        }
        detail::run_within_limits(
            task.step, plan.is_single_threaded && !task.is_deferred ? workspace_->single_threaded_context : context());
        record_allocations(task, plan);
      } catch (...) {
        detail::rethrow_for_node(*program_, plan, *task.instruction);
      }
      profiler.finish(task, plan);
      for (const Index value : task.released_values) release_value(plan, plan.value(value));
      for (const Index index : task.released_blocks) detail::release_shared_block(plan, plan.shared_block(index));
    }
  }

  /// Throws if `extra_bytes`, the tensors that the run holds and the packed constants exceed Limits::memory.
  void check_run_memory(const detail::Plan& plan, Index extra_bytes) const {
    const Limits& limits = context().limits;
    const Index bytes = plan.allocated_bytes + extra_bytes + program_->constant_store->packed_bytes();
    check_memory(limits, bytes + workspace_->block_buffers.count_used_bytes(limits.memory - bytes));
  }

  /// Adds the sizes of the tensors that `task` has allocated to Plan::allocated_bytes.
  void record_allocations(const detail::Task& task, detail::Plan& plan) const {
    for (std::size_t k = 0; k < task.step.output_plans.size(); ++k) {
      const OutputPlan::Kind kind = task.step.output_plans[k].kind;
      if (kind != OutputPlan::Kind::dynamic && !(task.is_deferred && kind == OutputPlan::Kind::allocated)) continue;
      detail::PlannedValue& planned = plan.value(task.instruction->outputs[k]);
      if (!planned.value.is_tensor() || !planned.value.tensor().owner()) continue;
      planned.is_unaliased = task.step.output_plans[k].is_unaliased;
      planned.allocated_bytes = planned.value.tensor().bytes();
      plan.allocated_bytes += planned.allocated_bytes;
      check_run_memory(plan, 0);
    }
  }

  /// Collects all results before it writes to any bound output, since bound memory may also be an input.
  void write_outputs(detail::Plan& plan, std::span<Output> outputs) {
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const detail::PlannedValue& planned = plan.value(program_->outputs[k]);
      const Value& value = planned.value;
      check_bound_output(outputs[k], value);
      if (!value.is_tensor() || (!outputs[k].is_bound && can_move_to_output(planned))) {
        results_[k] = value;
      } else if (results_[k].is_none()) {
        detail::check_string_memory(context().limits, value);
        kernels::copy(acquire_result(plan, k, outputs[k]), value.tensor(), context().threads);
      }
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      if (!outputs[k].is_bound) {
        outputs[k].value = std::move(results_[k]);
      } else if (results_[k].tensor().raw_data() != outputs[k].value.tensor().raw_data()) {
        kernels::copy(outputs[k].value.tensor(), results_[k].tensor(), context().threads);
      }
    }
  }

  /// Releases the memory of `planned`. A tensor keeps its layout, which the plan of a deferred task relies on.
  static void release_value(detail::Plan& plan, detail::PlannedValue& planned) {
    plan.allocated_bytes -= std::exchange(planned.allocated_bytes, 0);
    if (planned.is_persistent) return;
    if (planned.value.is_tensor()) {
      planned.value.tensor().set_data(nullptr, {});
    } else {
      planned.value = Value();
    }
  }

  void release_values(detail::Plan& plan) {
    for (detail::PlannedValue& planned : plan.values) {
      if (planned.availability == Availability::run_time) release_value(plan, planned);
    }
    for (const detail::SharedBlock& shared : plan.shared_blocks) detail::release_shared_block(plan, shared);
    for (Value& result : results_) result = Value();
  }

  std::shared_ptr<const Program> program_;
  Role role_;
  std::shared_ptr<detail::Workspace> workspace_;
  std::vector<std::unique_ptr<detail::Plan>> plans_;
  std::vector<Value> results_;
  std::vector<detail::OutputBuffers> output_buffers_;
  std::vector<detail::BufferSite> output_sites_;
  detail::AddressRanges input_ranges_;
  detail::AddressRanges bound_ranges_;
};

}  // namespace onnxhl
