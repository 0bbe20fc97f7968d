#pragma once

// Finds consecutive convolutions and pools whose tensors exceed the cache, and merges them into RowPipelines.

#include <algorithm>
#include <utility>

#include "onnxhl/kernels/window/row_pipeline.hpp"
#include "onnxhl/operator/window_operator.hpp"
#include "onnxhl/runtime/planning/plan.hpp"

namespace onnxhl::detail {

inline bool can_join_pipeline(const Task& task) {
  // Only the last step of a pipeline would run its operand conversions.
  return !task.is_deferred && task.step.row_kernel != nullptr && task.step.converted_operands.empty();
}

/// Returns the cache footprint of pipelining task `task_index` with the next task, or 0 if that is impossible or
/// unprofitable.
inline Index estimate_link_bytes(Plan& plan, std::size_t task_index) {
  constexpr Index min_tensor_bytes = Index{1} << 20;
  const Task& producer = plan.tasks[task_index];
  const Task& consumer = plan.tasks[task_index + 1];
  if (!can_join_pipeline(producer) || !can_join_pipeline(consumer)) return 0;
  const PlannedValue& produced = plan.value(producer.instruction->outputs[0]);
  const PlannedValue& consumed = plan.value(consumer.instruction->inputs[0]);
  const Block& block = plan.block(produced.block);
  if (consumed.block != produced.block || consumed.offset != 0 ||
      !consumed.value.tensor().has_same_layout(produced.value.tensor()))
    return 0;
  if (block.last_use != static_cast<Index>(task_index + 1) || block.bytes < min_tensor_bytes) return 0;
  for (std::size_t i = 1; i < consumer.instruction->inputs.size(); ++i) {
    const Index other = consumer.instruction->inputs[i];
    if (other != no_value && plan.value(other).block == produced.block) return 0;
  }
  const kernels::WindowKernel& first = *producer.step.row_kernel->window_kernel;
  const kernels::WindowKernel& second = *consumer.step.row_kernel->window_kernel;
  const Index ring_row_count = kernels::RowPipeline::get_ring_row_count(first, second);
  if (4 * ring_row_count > first.shape().row_count()) return 0;
  return ring_row_count * first.shape().output.row_bytes + second.traits().resident_bytes;
}

/// Replaces the kernels of the tasks [`first`, `last`] with one RowPipeline, which task `last` runs.
inline void build_row_pipeline(Plan& plan, std::size_t first, std::size_t last) {
  SmallVector<const kernels::WindowKernel*, 8> stages;
  SmallVector<const Step*, 8> steps;
  std::vector<Kernel> stage_kernels;
  Step& last_step = plan.tasks[last].step;
  for (std::size_t task_index = first; task_index <= last; ++task_index) {
    Task& task = plan.tasks[task_index];
    stages.push_back(task.step.row_kernel->window_kernel.get());
    steps.push_back(&task.step);
    stage_kernels.push_back(std::move(task.step.kernel));
    task.step.output_plans[0].source = OutputPlan::no_source;
    for (const Index input : task.instruction->inputs) {
      const Index block = input == no_value ? -1 : plan.value(input).block;
      if (block >= 0) plan.block(block).last_use = std::max(plan.block(block).last_use, static_cast<Index>(last));
    }
    if (task_index == last) break;
    plan.block(plan.value(task.instruction->outputs[0]).block).bytes = 0;
    last_step.flops += std::exchange(task.step.flops, 0);
    task.is_pipelined = true;
  }
  const kernels::RowPipeline pipeline({stages.data(), stages.size()});
  last_step.worker_bytes = pipeline.worker_bytes();
  last_step.worker_redzones = pipeline.worker_redzones();
  last_step.kernel = [pipeline, steps, stage_kernels = std::move(stage_kernels)](const Frame& frame) {
    for (const Step* step : steps) {
      if (step->row_kernel->bind) step->row_kernel->bind(frame.with_inputs({step->inputs.data(), step->inputs.size()}));
    }
    pipeline.run(steps.front()->inputs[0]->tensor().raw_data(), frame.output(0).raw_data(),
                 frame.get_worker_memory({.per_worker = true}), frame.threads());
  };
}

[[gnu::noinline]] inline void build_row_pipelines(Plan& plan, const ThreadPool& threads) {
  constexpr Index cache_bytes = Index{2} << 20;
  constexpr double max_recomputed_fraction = 0.05;
  for (std::size_t first = 0, last = 0; first < plan.tasks.size(); first = ++last) {
    double recomputed_fraction = 0;
    for (Index resident_bytes = 0;
         last + 1 < plan.tasks.size() && last + 1 - first < kernels::RowPipeline::max_stage_count; ++last) {
      const Index bytes = estimate_link_bytes(plan, last);
      resident_bytes += bytes;
      if (bytes == 0 || resident_bytes > cache_bytes) break;
      recomputed_fraction += kernels::RowPipeline::estimate_recomputed_fraction(
          *plan.tasks[last].step.row_kernel->window_kernel, *plan.tasks[last + 1].step.row_kernel->window_kernel,
          threads.size());
      if (recomputed_fraction > max_recomputed_fraction) break;
    }
    if (last > first) build_row_pipeline(plan, first, last);
  }
}

}  // namespace onnxhl::detail
