#pragma once

#include <algorithm>
#include <memory>

#include "onnxhl/operator/execution/step.hpp"
#include "onnxhl/operator/planning/packing_cache.hpp"

namespace onnxhl {

/// The base class of Planner that provides memory, caches and threads.
class StepResources {
 public:
  StepResources(Step& step, const ExecutionContext& context, const detail::ConstantCaches& caches)
      : step_(&step), context_(&context), caches_(caches) {}

  [[gnu::noinline]] Scratch scratch(Index bytes) {
    return {reserve_region(step_->scratch_bytes, step_->scratch_redzones, bytes), false};
  }
  /// Reserves `bytes` of scratch memory for each worker of the thread pool.
  [[gnu::noinline]] Scratch worker_scratch(Index bytes) {
    return {reserve_region(step_->worker_bytes, step_->worker_redzones, bytes), true};
  }

  /// Returns `make()`, computed once for the node and `key`. The result may depend only on constant inputs.
  template <class T, class Make>
  std::shared_ptr<const T> cached(Index key, const Make& make) {
    const auto make_item = [&]() -> NodeCache::Item { return std::make_shared<const T>(make()); };
    return std::static_pointer_cast<const T>(caches_.node != nullptr ? caches_.node->get(key, make_item) : make_item());
  }

  /// Returns `pack()`, computed once for all nodes of the Model that give the same `key`. Its size, `bytes`, counts
  /// against Limits::memory.
  template <class T, class Pack>
  std::shared_ptr<const T> get_packed(const PackingKey& key, Index bytes, const Pack& pack) {
    const auto make_item = [&]() -> NodeCache::Item { return std::make_shared<const T>(pack()); };
    if (caches_.model == nullptr) check_memory(limits(), bytes);
    return std::static_pointer_cast<const T>(
        caches_.model != nullptr ? caches_.model->get_or_pack(key, bytes, make_item) : make_item());
  }

  /// Returns `convert()`, a copy of the constant `input` with `layout`. All nodes of the Model share it.
  Tensor get_converted_constant(const PlannedInput& input, const Tensor& layout, FunctionRef<Tensor()> convert) {
    if (caches_.model != nullptr) return caches_.model->get_or_convert(input, layout, convert);
    check_memory(limits(), layout.bytes());
    return convert();
  }

  /// Subtracts `bytes` from the plan's budget for precomputed values. Returns false if the budget is insufficient.
  bool try_reserve_folded_bytes(Index bytes) const {
    if (caches_.folding_budget == nullptr || bytes > *caches_.folding_budget) return false;
    *caches_.folding_budget -= bytes;
    return true;
  }

  const ExecutionContext& context() const { return *context_; }
  const ThreadPool& threads() const { return context_->threads; }
  const Limits& limits() const { return context_->limits; }
  /// Records `flop_count`, the operation count of the naive algorithm, for profiling.
  void set_flop_count(double flop_count) { step_->flops = flop_count; }

 private:
  Index reserve_region(Index& total_bytes, detail::Redzones& redzones, Index bytes) {
    const Index offset = redzones.add_region(total_bytes, std::max<Index>(check_size(bytes), 1), buffer_alignment);
    check_memory(limits(), step_->scratch_bytes +
                               (step_->worker_bytes > 0 ? multiply_checked(step_->worker_bytes, threads().size()) : 0));
    return offset;
  }

  Step* step_;
  const ExecutionContext* context_;
  detail::ConstantCaches caches_;
};

}  // namespace onnxhl
