#pragma once

// Assigns an arena offset to each block of a plan.

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "onnxhl/runtime/planning/plan.hpp"

namespace onnxhl::detail {

/// The free ranges of a growing arena. Each operation takes logarithmic time.
class FreeList {
 public:
  Index size() const { return size_; }

  /// Returns the start of the smallest free range that holds `bytes`, the lowest among equals, or grows the arena.
  Index allocate(Index bytes) {
    const auto best = gaps_by_size_.lower_bound({bytes, 0});
    if (best != gaps_by_size_.end()) {
      const auto [gap_bytes, start] = *best;
      erase_gap(gaps_.find(start));
      if (gap_bytes > bytes) insert_gap(start + bytes, gap_bytes - bytes);
      return start;
    }
    const Index start = size_ - erase_gap_before(size_);
    size_ = check_size(start + bytes);
    return start;
  }

  void deallocate(Index start, Index bytes) {
    if (const auto next = gaps_.find(start + bytes); next != gaps_.end()) bytes += erase_gap(next);
    const Index previous_bytes = erase_gap_before(start);
    insert_gap(start - previous_bytes, previous_bytes + bytes);
  }

 private:
  using GapMap = std::map<Index, Index>;

  void insert_gap(Index start, Index bytes) {
    gaps_.emplace(start, bytes);
    gaps_by_size_.emplace(bytes, start);
  }

  /// Returns the size of `gap`.
  Index erase_gap(GapMap::const_iterator gap) {
    const auto [start, bytes] = *gap;
    gaps_by_size_.erase({bytes, start});
    gaps_.erase(gap);
    return bytes;
  }

  /// Erases the free range that ends at `end`, and returns its size, or 0 if there is none.
  Index erase_gap_before(Index end) {
    const auto next = gaps_.lower_bound(end);
    if (next == gaps_.begin()) return 0;
    const auto gap = std::prev(next);
    return gap->first + gap->second == end ? erase_gap(gap) : 0;
  }

  /// The size of each free range, by its start.
  GapMap gaps_;
  /// The same ranges as (size, start).
  std::set<std::pair<Index, Index>> gaps_by_size_;
  Index size_ = 0;
};

/// The padding after each block. It keeps blocks whose sizes are powers of two from mapping to the same cache sets.
inline constexpr Index arena_gap_bytes = buffer_alignment;

/// Arena slots that are reused only by blocks of exactly the same size. With several threads, each thread writes the
/// same fraction of every tensor, so each cache line of a slot stays with one core.
class ExactSizeSlots {
 public:
  explicit ExactSizeSlots(bool is_enabled) : remaining_bytes_(is_enabled ? Index{16} << 20 : 0) {}

  /// Returns the offset of a free slot of size `bytes`, or -1 if such a block gets no slot.
  Index allocate(Index bytes, FreeList& arena) {
    if (bytes < min_slot_bytes) return -1;
    for (Slot& slot : slots_) {
      if (slot.bytes == bytes && std::exchange(slot.is_free, false)) return slot.start;
    }
    if (bytes > std::min(max_slot_bytes, remaining_bytes_)) return -1;
    remaining_bytes_ -= bytes;
    slots_.push_back({arena.allocate(bytes), bytes, false});
    return slots_.back().start;
  }

  bool deallocate(Index start, Index bytes) {
    if (bytes < min_slot_bytes) return false;
    for (Slot& slot : slots_) {
      if (slot.start == start) return slot.is_free = true;
    }
    return false;
  }

 private:
  struct Slot {
    Index start;
    Index bytes;
    bool is_free;
  };
  static constexpr Index min_slot_bytes = Index{16} << 10;
  static constexpr Index max_slot_bytes = Index{5} << 20;

  SmallVector<Slot, 8> slots_;
  Index remaining_bytes_;
};

inline void assign_arena_offsets(Plan& plan, int thread_count) {
  struct Event {
    Index time;
    Block* block;
  };
  SmallVector<Event, 1> events;
  for (Block& block : plan.blocks) {
    if (block.kind != Block::Kind::arena) continue;
    events.push_back({2 * block.first_use, &block});
    events.push_back({2 * block.last_use + 1, &block});
  }
  std::sort(events.begin(), events.end(),
            [](const Event& a, const Event& b) { return a.time != b.time ? a.time < b.time : a.block < b.block; });
  FreeList free_list;
  ExactSizeSlots slots(thread_count > 1);
  for (const Event& event : events) {
    const Index bytes = round_up(event.block->bytes, buffer_alignment) + arena_gap_bytes;
    if (event.time % 2 == 0) {
      const Index slot = slots.allocate(bytes, free_list);
      event.block->offset = slot >= 0 ? slot : free_list.allocate(bytes);
    } else if (!slots.deallocate(event.block->offset, bytes)) {
      free_list.deallocate(event.block->offset, bytes);
    }
  }
  plan.arena_bytes = free_list.size();
}

/// Makes only the blocks that are live during task `task_index` accessible under AddressSanitizer. Call it before that
/// task runs.
inline void expose_live_blocks(const Plan& plan, Index task_index) {
  for (const Block& block : plan.blocks) {
    if (block.kind == Block::Kind::arena && block.last_use == task_index - 1)
      set_accessible_bytes(block.address, 0, block.bytes);
  }
  for (const Block& block : plan.blocks) {
    if (block.kind == Block::Kind::arena && block.first_use == task_index)
      set_accessible_bytes(block.address, block.bytes, block.bytes);
  }
}

}  // namespace onnxhl::detail
