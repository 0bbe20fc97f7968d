#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct Range {
  /// The input positions.
  struct Input {
    static constexpr std::size_t start = 0;
    static constexpr std::size_t limit = 1;
    static constexpr std::size_t delta = 2;
  };

  static constexpr DTypeSet integer_types = DType::int16 | types::indices;
  static constexpr Signature signature{
      .name = "Range", .types = types::floats | integer_types, .inputs = {3}, .since = 11};

  /// Floating-point ranges are computed in float64, which is at least as precise as either `stash_type`.
  static void read(NodeReader& node) {
    const DType stash = decode_dtype(node.integer("stash_type", 1));
    require(stash == DType::float32 || stash == DType::float64, "stash_type is {}, but must be float32 or float64",
            stash);
  }

  static Kernel plan(Planner& planner) {
    for (std::size_t i = 0; i < 3; ++i) {
      planner.require_same_dtype(i, Input::start);
      planner.require_single_element(i);
    }
    return integer_types.contains(planner.dtype(Input::start)) ? plan_integers(planner) : plan_floats(planner);
  }

 private:
  template <class T, class Number>
  static void write_progression(T* out, Index count, Number start, Number delta) {
#pragma GCC unroll 4
    for (Index i = 0; i < count; ++i) out[i] = static_cast<T>(start + static_cast<Number>(i) * delta);
  }

  template <DTypeSet Types, class Number>
  static Kernel plan_progression(Planner& planner, Index count, Number start, Number delta) {
    planner.output(0, {count});
    return [=](const Frame& frame) {
      dispatch<Types>(frame.output(0).dtype(),
                      [&]<class T>() { write_progression(frame.out<T>(), count, start, delta); });
    };
  }

  /// Uses unsigned arithmetic, because the difference of two int64 values may overflow int64.
  static Kernel plan_integers(Planner& planner) {
    const auto read_integer = [&](std::size_t i) -> Index {
      return planner.dtype(i) == DType::int16 ? *planner.contents(i).data<std::int16_t>() : planner.integer(i);
    };
    const Index start = read_integer(Input::start);
    const Index limit = read_integer(Input::limit);
    const Index delta = read_integer(Input::delta);
    require(delta != 0, "delta is zero, but must be nonzero");
    const auto to_unsigned = [](Index number) { return static_cast<std::uint64_t>(number); };
    const std::uint64_t distance = to_unsigned(std::max(start, limit)) - to_unsigned(std::min(start, limit));
    const std::uint64_t delta_magnitude = delta > 0 ? to_unsigned(delta) : 0 - to_unsigned(delta);
    const std::uint64_t count = (delta > 0 ? start < limit : start > limit) ? (distance - 1) / delta_magnitude + 1 : 0;
    if (count > to_unsigned(max_element_count))
      fail(ErrorKind::limit,
           "the range from start {} to limit {} by delta {} is too large: the maximum element count is {}", start,
           limit, delta, max_element_count);
    return plan_progression<integer_types>(planner, static_cast<Index>(count), to_unsigned(start), to_unsigned(delta));
  }

  static Kernel plan_floats(Planner& planner) {
    const double start = planner.reals(Input::start)[0];
    const double limit = planner.reals(Input::limit)[0];
    const double delta = planner.reals(Input::delta)[0];
    require(delta != 0, "delta is zero, but must be nonzero");
    const double count = std::ceil((limit - start) / delta);
    require(count <= static_cast<double>(max_element_count),
            "the range from start {} to limit {} by delta {} is too large: the maximum element count is {}", start,
            limit, delta, max_element_count);
    return plan_progression<types::floats>(planner, static_cast<Index>(std::max(count, 0.0)), start, delta);
  }
};

/// Returns `start`, `start + delta`, ... up to but excluding `limit`.
template <ElementOf<Range::signature.types> T>
Array<T> range(T start, T limit, T delta = 1, const ThreadPool& threads = {}) {
  return evaluate<T>(Range{}, threads, start, limit, delta);
}

template <ElementOf<Range::signature.types> T, WritableTensor<T> Out>
void range_into(Out&& out, T start, T limit, T delta = 1, const ThreadPool& threads = {}) {
  evaluate_into<T>(out, Range{}, threads, start, limit, delta);
}

}  // namespace onnxhl::ops
