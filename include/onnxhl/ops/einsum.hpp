#pragma once

#include <string>
#include <string_view>

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/matmul/contraction.hpp"

namespace onnxhl::ops {

struct Einsum {
  static constexpr Signature signature{
      .name = "Einsum", .types = types::numbers, .inputs = {1, Arity::any}, .since = 12};
  template <class T>
  using Compute = std::conditional_t<std::integral<T>, std::uint64_t, arithmetic_t<T>>;
  std::string equation = {};

  void read(NodeReader& node) { equation = node.string("equation"); }

  template <class T>
  Kernel plan(Planner& planner) const {
    static constexpr T one = 1;
    return detail::ContractionPlanner(planner, equation, detail::plan_batched_matmul<T>, multiply_elements<T>, &one)
        .plan();
  }

 private:
  template <class T>
  static void multiply_elements(void* output, const void* const* inputs, Index count, const void* /*parameters*/) {
    const auto* a = static_cast<const T*>(inputs[0]);
    const auto* b = static_cast<const T*>(inputs[1]);
    for (Index i = 0; i < count; ++i) static_cast<T*>(output)[i] = a[i] * b[i];
  }
};

/// Evaluates `equation` in Einstein summation notation, as NumPy does: `einsum("bij,bjk->bik", a, b)`.
template <TensorOf<Einsum::signature.types> First, TensorLike<First>... Rest>
Array<element_t<First>> einsum(std::string_view equation, const First& first, const Rest&... rest) {
  return evaluate<element_t<First>>(Einsum{std::string(equation)}, {}, first, rest...);
}

template <TensorOf<Einsum::signature.types> First, WritableTensor<element_t<First>> Out, TensorLike<First>... Rest>
void einsum_into(Out&& out, std::string_view equation, const First& first, const Rest&... rest) {
  evaluate_into<element_t<First>>(out, Einsum{std::string(equation)}, {}, first, rest...);
}

}  // namespace onnxhl::ops
