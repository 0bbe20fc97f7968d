#pragma once

// These templates make an ElementwiseLoop from a formula: a trivially copyable struct of options, which the loop
// receives as its `parameters`.

#include <cstring>
#include <type_traits>
#include <utility>

#include "onnxhl/kernels/elementwise/elementwise_kernel.hpp"
#include "onnxhl/simd/primitives/transform.hpp"

namespace onnxhl::kernels {

template <class Formula>
Formula unpack_parameters([[maybe_unused]] const void* parameters) {
  if constexpr (std::is_empty_v<Formula>) {
    return {};
  } else {
    Formula formula;
    std::memcpy(static_cast<void*>(&formula), parameters, sizeof formula);
    return formula;
  }
}

/// The ElementwiseLoop of a Formula that is callable with one element of type T for each of `Inputs`.
template <class Formula, class T, bool Vectorize, std::size_t... Inputs>
void run_scalar_loop(void* output, const void* const* inputs, Index count, const void* parameters) {
  const auto formula = unpack_parameters<Formula>(parameters);
  using Result = decltype(formula(static_cast<const T*>(inputs[Inputs])[0]...));
  auto* results = static_cast<Result*>(output);
  if constexpr (Vectorize) {
    simd::transform_wide<sizeof(T) <= 4>(results, count, formula, static_cast<const T*>(inputs[Inputs])...);
  } else {
    simd::transform<false>(results, count, formula, static_cast<const T*>(inputs[Inputs])...);
  }
}

}  // namespace onnxhl::kernels
