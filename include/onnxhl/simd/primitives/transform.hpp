#pragma once

#include "onnxhl/core/shape.hpp"
#include "onnxhl/simd/dispatch/isa.hpp"

namespace onnxhl::simd {

/// Computes `output[i] = function(inputs[i]...)`. If `Vectorize` is true and `function` is simple, the compiler
/// vectorises the loop. `output` may be one of `inputs`.
template <bool Vectorize = true, class Output, class Function, class... Inputs>
[[gnu::always_inline]] inline void transform(Output* output, Index count, Function function, const Inputs*... inputs) {
  Index i = 0;
#if defined(__GNUC__) && !defined(__clang__)
  // At -O2, g++ vectorises no loop that needs a run-time overlap check.
  if constexpr (Vectorize) {
    constexpr Index block_size = 32;
    for (; i + block_size <= count; i += block_size) {
#pragma GCC ivdep
      for (Index k = 0; k < block_size; ++k) output[i + k] = function(inputs[i + k]...);
    }
  }
#endif
  for (; i < count; ++i) output[i] = function(inputs[i]...);
}

namespace detail {

#ifdef ONNXHL_DISPATCH
template <auto Loop, class... Arguments>
[[gnu::target("avx2")]] auto call_on_avx2(Arguments... arguments) {
  return Loop(arguments...);
}
#endif

/// Calls `Loop`, an always_inline function, compiled for AVX2 if the CPU supports that. Otherwise it calls `Fallback`.
template <auto Loop, auto Fallback = Loop, class... Arguments>
[[gnu::always_inline]] inline auto dispatch_loop(Arguments... arguments) {
#ifdef ONNXHL_DISPATCH
  if (get_active_isa() != Isa::baseline) return call_on_avx2<Loop>(arguments...);
#endif
  return Fallback(arguments...);
}

template <Index BlockSize, class T, class Predicate>
[[gnu::always_inline]] inline Index skip_blocks(const T* values, Index count, Predicate predicate) {
  Index first = 0;
  for (; first + BlockSize <= count; first += BlockSize) {
    int found = 0;
    for (Index k = 0; k < BlockSize; ++k) found |= predicate(values[first + k]) ? -1 : 0;
    if (found != 0) break;
  }
  return first;
}

}  // namespace detail

/// Runs `transform` with AVX2 if the CPU supports it. The baseline loop is vectorised only if `VectorizeBaseline` is
/// true, because older CPUs gain nothing from vectors of 64-bit elements.
template <bool VectorizeBaseline = true, class Output, class Function, class... Inputs>
void transform_wide(Output* output, Index count, Function function, const Inputs*... inputs) {
  detail::dispatch_loop<transform<true, Output, Function, Inputs...>,
                        transform<VectorizeBaseline, Output, Function, Inputs...>>(output, count, function, inputs...);
}

/// Returns the element count of the leading full blocks of `values` in which no element satisfies `predicate`.
template <Index BlockSize, class T, class Predicate>
Index skip_blocks(const T* values, Index count, Predicate predicate) {
  return detail::dispatch_loop<detail::skip_blocks<BlockSize, T, Predicate>>(values, count, predicate);
}

}  // namespace onnxhl::simd
