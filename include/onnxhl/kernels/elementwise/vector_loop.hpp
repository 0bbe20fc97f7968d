#pragma once

#include "onnxhl/kernels/elementwise/scalar_loop.hpp"
#include "onnxhl/simd/math/vector_math.hpp"

#define ONNXHL_SIMD_BODY "onnxhl/kernels/elementwise/vector_loop.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::kernels {

/// Makes a Formula that is defined in a SIMD body callable on scalars.
template <class Formula>
struct ScalarAdapter : Formula {
  template <class... Scalars>
  auto operator()(Scalars... scalars) const {
    return apply_elementwise(simd::baseline::Target{}, static_cast<const Formula&>(*this), scalars...);
  }
};

/// Returns the loop over T of a Formula that is defined in a SIMD body. Only float32 is compiled for every instruction
/// set.
template <class Formula, class T, std::size_t... Inputs>
ElementwiseLoop choose_simd_loop() {
  if constexpr (std::same_as<T, float>) {
    return simd::dispatch([](auto target) { return choose_vector_loop<Formula, Inputs...>(target); });
  } else if constexpr (std::floating_point<T>) {
    return run_scalar_loop<ScalarAdapter<Formula>, T, false, Inputs...>;
  } else {
    constexpr bool is_vectorized = Formula::pointwise.cost <= 4;
    return run_scalar_loop<ScalarAdapter<Formula>, T, is_vectorized, Inputs...>;
  }
}

}  // namespace onnxhl::kernels
