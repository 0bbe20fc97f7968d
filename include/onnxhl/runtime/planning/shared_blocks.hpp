#pragma once

// A task with dynamic outputs may return a view of an input, so the lifetime of that input is known only at run time.
// Its block is reference counted instead of being stored in the arena.

#include "onnxhl/runtime/planning/plan.hpp"

namespace onnxhl::detail {

/// Selects the blocks to reference count. Call it after lifetimes are final and before blocks are aliased.
inline void select_shared_blocks(Plan& plan) {
  // Keeping a smaller block until the run ends costs less than counting its references.
  constexpr Index min_shared_bytes = 4096;
  for (Block& block : plan.blocks) {
    if (!block.may_be_aliased) continue;
    if (block.kind == Block::Kind::arena && block.bytes >= min_shared_bytes && block.last_use != Block::end_of_plan) {
      block.kind = Block::Kind::shared;
      block.index = static_cast<Index>(plan.shared_blocks.size());
      plan.shared_blocks.emplace_back().block_id = &block - plan.blocks.data();
    } else {
      block.last_use = Block::end_of_plan;
    }
  }
}

/// Lists the values of each shared block, and the tasks at which it is acquired and released.
inline void schedule_shared_blocks(Plan& plan) {
  if (plan.shared_blocks.empty()) return;
  for (std::size_t value_id = 0; value_id < plan.values.size(); ++value_id) {
    const PlannedValue& planned = plan.values[value_id];
    if (planned.block < 0) continue;
    Index offset = planned.offset;
    const Block* root = &plan.block(planned.block);
    for (; root->kind == Block::Kind::alias; root = &plan.block(root->index)) offset += root->offset;
    if (root->kind != Block::Kind::shared) continue;
    plan.shared_block(root->index).members.push_back({static_cast<Index>(value_id), offset});
  }
  for (const SharedBlock& shared : plan.shared_blocks) {
    const Block& block = plan.block(shared.block_id);
    plan.tasks[static_cast<std::size_t>(block.first_use)].acquired_blocks.push_back(block.index);
    if (block.last_use == Block::end_of_plan) continue;
    plan.tasks[static_cast<std::size_t>(block.last_use)].released_blocks.push_back(block.index);
  }
}

inline void acquire_shared_block(Plan& plan, SharedBlock& shared, SharedBuffers& buffers) {
  const std::shared_ptr<Buffer>& buffer = buffers.acquire(shared.site, plan.block(shared.block_id).bytes);
  for (const SharedBlock::Member& member : shared.members) {
    plan.value(member.value_id).value.tensor().set_data(buffer->data() + member.offset, buffer);
  }
}

/// Drops the plan's references to `shared`. The memory stays valid while a view or a sequence refers to it.
inline void release_shared_block(Plan& plan, const SharedBlock& shared) {
  for (const SharedBlock::Member& member : shared.members) {
    plan.value(member.value_id).value.tensor().set_data(nullptr, {});
  }
}

}  // namespace onnxhl::detail
