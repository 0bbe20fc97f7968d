#pragma once

#include <limits>
#include <optional>

#include "onnxhl/ops/variadic.hpp"

namespace onnxhl::ops {

namespace detail {

/// Clips its first operand to the range between the second and the third.
struct ClipToOperands {
  static constexpr Pointwise pointwise{};
};
struct ClipToConstants {
  static constexpr Pointwise pointwise{};
  float low = std::numeric_limits<float>::lowest();
  float high = std::numeric_limits<float>::max();
};

/// The input indices of Clip.
struct ClipInputIndex {
  enum : std::uint8_t { input, min, max };
};

}  // namespace detail

struct Clip {
  static constexpr Signature signature{.name = "Clip", .types = types::numbers, .inputs = {1, 3}};
  /// Holds the bounds before opset 11, where they are attributes.
  std::optional<detail::ClipToConstants> bounds = {};

  void read(NodeReader& node) {
    if (node.opset() >= 11) return;
    require(node.input_count() == 1,
            "the node has {} inputs, but must have 1: before opset 11, min and max are attributes", node.input_count());
    const detail::ClipToConstants defaults;
    bounds = {.low = node.real("min", defaults.low), .high = node.real("max", defaults.high)};
  }
};

template <DTypeSet Types>
Kernel plan_family(const Clip& clip, Planner& planner) {
  using detail::elementwise_info;
  using Input = detail::ClipInputIndex;
  if (clip.bounds) {
    constexpr const auto& info = elementwise_info<detail::ClipToConstants, Types - types::integers, 1>;
    return plan_elementwise(planner, detail::make_elementwise_spec(planner, info, &*clip.bounds));
  }
  for (const std::size_t i : {Input::min, Input::max}) {
    if (!planner.has_input(i)) continue;
    require(planner.size(i) == 1, "{} has the shape {}, but must contain exactly one value",
            i == Input::min ? "min" : "max", planner.shape(i));
  }
  const bool has_min = planner.has_input(Input::min);
  const bool has_max = planner.has_input(Input::max);
  if (!has_min && !has_max) return plan_identity_view(planner);
  const auto& one_sided_info =
      has_min ? elementwise_info<detail::BinaryMax, Types, 2> : elementwise_info<detail::BinaryMin, Types, 2>;
  ElementwiseSpec spec = detail::make_elementwise_spec(
      planner, has_min && has_max ? elementwise_info<detail::ClipToOperands, Types, 3> : one_sided_info, nullptr);
  if (!has_min) spec.sources[1] = Input::max;
  spec.axis = 0;  // This keeps a bound of shape [1] from adding an axis.
  return plan_elementwise(planner, spec);
}

/// Limits `x` to [`low`, `high`]. Either bound may be Omitted. If `low` exceeds `high`, the result is `high`.
template <TensorOf<Clip::signature.types> X, detail::OptionalConvertibleOperand<element_t<X>> Low,
          detail::OptionalConvertibleOperand<element_t<X>> High = Omitted>
Array<element_t<X>> clip(const X& x, const Low& low, const High& high = {}, const ThreadPool& threads = {}) {
  using T = element_t<X>;
  return evaluate<T>(Clip{}, threads, x, detail::convert_operand<T, Clip>(low), detail::convert_operand<T, Clip>(high));
}

template <TensorOf<Clip::signature.types> X, WritableTensor<element_t<X>> Out,
          detail::OptionalConvertibleOperand<element_t<X>> Low,
          detail::OptionalConvertibleOperand<element_t<X>> High = Omitted>
void clip_into(Out&& out, const X& x, const Low& low, const High& high = {}, const ThreadPool& threads = {}) {
  using T = element_t<X>;
  evaluate_into<T>(out, Clip{}, threads, x, detail::convert_operand<T, Clip>(low),
                   detail::convert_operand<T, Clip>(high));
}

}  // namespace onnxhl::ops

#define ONNXHL_SIMD_BODY "onnxhl/ops/clip.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
