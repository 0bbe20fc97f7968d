#pragma once

// Provides the code that elementwise operators share. Each operator is a formula: a struct with its options, a
// signature, and
//   - `static constexpr Pointwise pointwise`;
//   - `operator()` on elements, or else an overload of `apply_elementwise` in a SIMD body, on vectors and on elements;
//   - optionally `Compute` (see Operator) and `adjust(Planner&, ElementwiseSpec&)`.

#include <cstring>
#include <optional>
#include <utility>

#include "onnxhl/kernels/elementwise/scalar_loop.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/operator/elementwise.hpp"

namespace onnxhl::kernels {

/// Selects the SIMD loop of `Formula`. It is only declared here, so that formulas without a SIMD body do not parse its
/// header.
template <class Formula, class T, std::size_t... Inputs>
ElementwiseLoop choose_simd_loop();

}  // namespace onnxhl::kernels

namespace onnxhl::ops {

namespace detail {

constexpr Signature make_unary_signature(std::string_view name, DTypeSet permitted_dtypes, int since = 1) {
  return {.name = name, .types = permitted_dtypes, .since = since};
}
constexpr Signature make_binary_signature(std::string_view name, DTypeSet permitted_dtypes, int since = 1) {
  return {.name = name, .types = permitted_dtypes, .inputs = {2}, .since = since};
}

template <class X, class Op>
concept OperandOf = TensorOf<X, Op::signature.types>;

struct Pointwise {
  /// The approximate number of CPU cycles for eight results.
  Index cost = 2;
  /// True if the result has the dtype bool.
  bool is_predicate = false;
};

/// The default compute type of a formula. It widens the less common integer types to reduce the instantiation count.
template <class T>
using common_compute_t =
    std::conditional_t<ElementOf<T, DType::int8 | DType::int16 | DType::uint16>, std::int32_t,
                       std::conditional_t<dtype_of<T> == DType::uint32, std::int64_t,
                                          std::conditional_t<std::same_as<T, bool>, std::uint8_t, arithmetic_t<T>>>>;

/// Implements broadcasting before opset 7, where the second operand is aligned with the first starting at `axis`.
struct LegacyBroadcast {
  std::optional<Index> axis = {};

  [[gnu::noinline]] void read(NodeReader& node) {
    if (node.opset() >= 7) return;
    if (node.flag("broadcast") && node.has("axis")) axis = node.integer("axis");
    node.ignore("axis");
  }
  void adjust(Planner& /*planner*/, ElementwiseSpec& spec) const { spec.axis = axis; }
};

/// The compute type of formulas whose integer results wrap around, and therefore do not depend on signedness.
template <class T>
using wrapping_t = typename std::conditional_t<ElementOf<T, types::integers>, std::make_unsigned<T>,
                                               std::type_identity<arithmetic_t<T>>>::type;

template <class Formula, class T>
struct ElementwiseCompute : std::type_identity<common_compute_t<T>> {};
template <class Formula, class T>
  requires requires { typename Formula::template Compute<T>; }
struct ElementwiseCompute<Formula, T> : std::type_identity<typename Formula::template Compute<T>> {};

template <class Formula, class T, std::size_t... Inputs>
kernels::ElementwiseLoop select_loop() {
  if constexpr (std::invocable<const Formula&, std::conditional_t<Inputs == 0, T, T>...>) {
    constexpr bool is_cheap = Formula::pointwise.cost <= 4 && std::is_arithmetic_v<T>;
    return kernels::run_scalar_loop<Formula, T, is_cheap, Inputs...>;
  } else {
    return kernels::choose_simd_loop<Formula, T, Inputs...>();
  }
}

/// Holds the loops of a formula for one dtype. A table of these compiles much faster than one `plan` for each dtype.
struct TypedLoop {
  DType dtype = DType::undefined;
  kernels::ElementwiseLoop (*select)() = nullptr;
  kernels::ElementwiseLoop widen = nullptr;
  kernels::ElementwiseLoop narrow = nullptr;
};

template <class Formula, class T, std::size_t... Inputs>
consteval TypedLoop make_typed_loop(std::index_sequence<Inputs...> /*inputs*/) {
  using Wide = typename ElementwiseCompute<Formula, T>::type;
  TypedLoop entry{dtype_of<T>, select_loop<Formula, Wide, Inputs...>};
  if constexpr (!std::same_as<T, Wide> && !(std::integral<T> && std::integral<Wide> && sizeof(T) == sizeof(Wide))) {
    entry.widen = kernels::convert<Wide, T>;
    if constexpr (!Formula::pointwise.is_predicate) entry.narrow = kernels::convert<T, Wide>;
  }
  return entry;
}

template <DTypeSet Types, class... Listed>
struct TypeList : TypeList<Types - static_cast<DType>(std::countr_zero(Types.mask)), Listed...,
                           type_of<static_cast<DType>(std::countr_zero(Types.mask))>> {};
template <class... Listed>
struct TypeList<DTypeSet{}, Listed...> {
  template <class Formula, std::size_t InputCount>
  static constexpr TypedLoop loops[] = {make_typed_loop<Formula, Listed>(std::make_index_sequence<InputCount>{})...,
                                        {}};
};

/// Describes a formula to the planner without depending on its type.
struct ElementwiseInfo {
  const TypedLoop* loops;
  std::size_t input_count;
  Index cost;
  bool is_predicate;
  std::size_t option_bytes;
};

template <class Formula, DTypeSet Types, std::size_t InputCount = Formula::signature.inputs.least>
  requires(sizeof(Formula) <= sizeof(ElementwiseParameters) && std::is_trivially_copyable_v<Formula>)
inline constexpr ElementwiseInfo elementwise_info{TypeList<Types>::template loops<Formula, InputCount>, InputCount,
                                                  Formula::pointwise.cost, Formula::pointwise.is_predicate,
                                                  std::is_empty_v<Formula> ? 0 : sizeof(Formula)};

/// Selects the loop in `info` for the dtype of input 0. Throws if another input has a different dtype.
[[gnu::noinline]] inline ElementwiseSpec make_elementwise_spec(const Planner& planner, const ElementwiseInfo& info,
                                                               const void* options) {
  for (std::size_t i = 1; i < planner.input_count(); ++i) planner.require_same_dtype(i, 0);
  const TypedLoop* entry = info.loops;
  while (entry->select != nullptr && entry->dtype != planner.dtype(0)) ++entry;
  require(entry->select != nullptr, "input 0 has the dtype {}, which this version of the operator does not support",
          planner.dtype(0));
  ElementwiseSpec spec{.loop = entry->select(),
                       .input_count = info.input_count,
                       .result = info.is_predicate ? DType::boolean : DType::undefined,
                       .cost = info.cost,
                       .conversions = {.output = entry->narrow}};
  spec.conversions.inputs.fill(entry->widen);
  if (info.option_bytes > 0) std::memcpy(&spec.parameters, options, info.option_bytes);
  return spec;
}

}  // namespace detail

template <DTypeSet Types, class Formula>
  requires std::same_as<decltype(Formula::pointwise), const detail::Pointwise>
Kernel plan_family(const Formula& formula, Planner& planner) {
  ElementwiseSpec spec = detail::make_elementwise_spec(planner, detail::elementwise_info<Formula, Types>, &formula);
  if constexpr (requires { formula.adjust(planner, spec); }) formula.adjust(planner, spec);
  return plan_elementwise(planner, spec);
}

}  // namespace onnxhl::ops
