#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "onnxhl/core/shape.hpp"
#include "onnxhl/core/support/function.hpp"
#include "onnxhl/core/threading/stop_scope.hpp"
#include "onnxhl/simd/primitives/vector128.hpp"

namespace onnxhl::kernels {

/// Greedy non-maximum suppression of the boxes of one class.
struct NmsKernel {
  struct Box {
    float low[2];
    float high[2];

    float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
  };
  static constexpr Index max_box_count = 0xFFFFFFFF;

  static Index get_scratch_bytes(Index count) { return get_group_bytes(count) + count * Index{sizeof(std::uint64_t)}; }

  Index box_count = 0;
  Index max_output_count = 0;
  float iou_threshold = 0;
  std::optional<float> score_threshold = {};
  bool centered = false;

  /// Calls `select_box` with the index of each selected box, by descending score and then by ascending index.
  [[gnu::noinline]] void run(const float* coordinates, const float* scores, std::byte* scratch,
                             FunctionRef<void(Index box)> select_box) const {
    auto* selected = reinterpret_cast<BoxGroup*>(scratch);
    auto* heap = reinterpret_cast<std::uint64_t*>(scratch + get_group_bytes(box_count));
    std::uint64_t* end = collect_candidates(scores, heap);
    std::make_heap(heap, end);
    for (Index selected_count = 0; end != heap && selected_count < max_output_count;) {
      poll_stop(4 * selected_count + 100);
      std::pop_heap(heap, end--);
      const Index index = max_box_count - static_cast<std::uint32_t>(*end);
      const Box box = read_box(coordinates + 4 * index);
      Index selected_index = 0;
      while (selected_index < selected_count && !is_suppressed_by(selected[selected_index / lane_count], box))
        selected_index += lane_count;
      if (selected_index < selected_count) continue;
      if (selected_count % lane_count == 0) selected[selected_count / lane_count] = {};
      selected[selected_count / lane_count].set_box(selected_count % lane_count, box);
      ++selected_count;
      select_box(index);
    }
  }

 private:
  using Batch = xsimd::batch<float>;
  static constexpr auto lane_count = static_cast<Index>(Batch::size);

  /// One SIMD vector of boxes. Unset lanes are empty boxes, which intersect no other box.
  struct BoxGroup {
    float low[2][lane_count];
    float high[2][lane_count];
    float area[lane_count];

    void set_box(Index lane, const Box& box) {
      for (int axis = 0; axis < 2; ++axis) {
        low[axis][lane] = box.low[axis];
        high[axis][lane] = box.high[axis];
      }
      area[lane] = box.area();
    }
  };

  static Index get_group_bytes(Index count) { return divide_up(count, lane_count) * Index{sizeof(BoxGroup)}; }

  /// Returns an integer that orders boxes by `score`, and then by descending index `box`. Unlike a float comparison,
  /// the order is total with NaN.
  static std::uint64_t make_priority_key(float score, Index box) {
    constexpr std::uint32_t sign = 0x80000000U;
    const auto bits = std::bit_cast<std::uint32_t>(score);
    const std::uint64_t ordered = bits > sign ? ~bits : bits | sign;
    return ordered << 32U | static_cast<std::uint64_t>(max_box_count - box);
  }

  /// Writes to `keys` the priority of each box that exceeds the score threshold, and returns the end. Few boxes do, so
  /// vectors of `scores` are skipped at once.
  std::uint64_t* collect_candidates(const float* scores, std::uint64_t* keys) const {
    const float threshold = score_threshold.value_or(0);
    const auto exceeds_threshold = [&](Index first) {
      return Batch::load_unaligned(scores + first) > Batch(threshold);
    };
    for (Index first = 0; first < box_count; first += 2 * lane_count) {
      const Index last = std::min(first + 2 * lane_count, box_count);
      if (score_threshold && last - first == 2 * lane_count &&
          xsimd::none(exceeds_threshold(first) | exceeds_threshold(first + lane_count)))
        continue;
      for (Index box = first; box < last; ++box) {
        if (!score_threshold || scores[box] > threshold) *keys++ = make_priority_key(scores[box], box);
      }
    }
    return keys;
  }

  Box read_box(const float* coordinates) const {
    Box box{};
    for (int axis = 0; axis < 2; ++axis) {
      box.low[axis] =
          centered ? coordinates[axis] - coordinates[axis + 2] / 2 : std::min(coordinates[axis], coordinates[axis + 2]);
      box.high[axis] =
          centered ? coordinates[axis] + coordinates[axis + 2] / 2 : std::max(coordinates[axis], coordinates[axis + 2]);
    }
    return box;
  }

  bool is_suppressed_by(const BoxGroup& group, const Box& box) const {
    const Batch zero(0.0F);
    const auto compute_overlap = [&](int axis) {
      return xsimd::max(xsimd::min(Batch::load_unaligned(group.high[axis]), Batch(box.high[axis])) -
                            xsimd::max(Batch::load_unaligned(group.low[axis]), Batch(box.low[axis])),
                        zero);
    };
    const Batch intersection = compute_overlap(0) * compute_overlap(1);
    const Batch union_area = Batch::load_unaligned(group.area) + Batch(box.area()) - intersection;
    return xsimd::any((intersection > zero) & (simd::divide(intersection, union_area) > Batch(iou_threshold)));
  }
};

}  // namespace onnxhl::kernels
