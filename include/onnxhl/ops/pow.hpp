#pragma once

#include <cmath>

#include "onnxhl/kernels/cast/cast.hpp"
#include "onnxhl/ops/arithmetic.hpp"

namespace onnxhl::ops {

namespace detail {

/// Computes std::pow(x, 0.5): the square root, except that -0 gives +0 and minus infinity gives plus infinity.
struct HalfPower {};

}  // namespace detail

struct Pow {
  static constexpr Signature signature = detail::make_binary_signature("Pow", types::floats | types::indices);
  detail::LegacyBroadcast broadcast = {};

  void read(NodeReader& node) { broadcast.read(node); }

  Kernel plan(Planner& planner) const {
    planner.require_dtype(1, types::numbers);
    const DTypeSet dtypes = planner.dtype(0) | planner.dtype(1);
    const bool is_scalar_exponent = planner.size(1) == 1;
    ElementwiseSpec spec{.input_count = 2, .cost = is_scalar_exponent ? 8 : 200, .axis = broadcast.axis};
    DType compute_dtype = DType::float64;
    spec.loop =
        is_scalar_exponent ? run_scalar_exponent_loop<double> : kernels::run_scalar_loop<Power, double, false, 0, 1>;
    if ((dtypes - types::integers).mask == 0) {
      compute_dtype = DType::int64;
      spec.loop = kernels::run_scalar_loop<Power, std::int64_t, false, 0, 1>;
    } else if ((dtypes - (types::floats - DType::float64)).mask == 0) {
      compute_dtype = DType::float32;
      spec.loop =
          is_scalar_exponent ? run_scalar_exponent_loop<float> : kernels::run_scalar_loop<Power, float, false, 0, 1>;
    }
    spec.conversions = {.output = kernels::find_direct_cast_loop(planner.dtype(0), compute_dtype),
                        .inputs = {kernels::find_direct_cast_loop(compute_dtype, planner.dtype(0)),
                                   kernels::find_direct_cast_loop(compute_dtype, planner.dtype(1))}};
    return plan_elementwise(planner, spec);
  }

 private:
  struct Power {
    template <std::floating_point T>
    T operator()(T base, T exponent) const {
      return std::pow(base, exponent);
    }

    std::int64_t operator()(std::int64_t base, std::int64_t exponent) const {
      if (exponent < 0) {
        require(base != 0, "the exponent Y is {}, but must not be negative for an integer base X of 0",
                Index{exponent});
        if (base != 1 && base != -1) return 0;
        exponent &= 1;
      }
      std::uint64_t result = 1;
      for (auto square = static_cast<std::uint64_t>(base); exponent > 0; exponent /= 2, square *= square) {
        if (exponent % 2 != 0) result *= square;
      }
      return static_cast<std::int64_t>(result);
    }
  };

  /// An ElementwiseLoop for a scalar exponent, which in real models is nearly always 2, 3 or 1/2.
  template <class T>
  static void run_scalar_exponent_loop(void* output, const void* const* inputs, Index count,
                                       const void* /*parameters*/) {
    const T exponent = *static_cast<const T*>(inputs[1]);
    const auto* base = static_cast<const T*>(inputs[0]);
    auto* result = static_cast<T*>(output);
    const auto is_exponent = [bits = std::bit_cast<float_bits_t<T>>(exponent)](T value) {
      return bits == std::bit_cast<float_bits_t<T>>(value);
    };
    if (is_exponent(2)) {
      simd::transform(result, count, [](T x) { return x * x; }, base);
    } else if (is_exponent(3)) {
      simd::transform(result, count, [](T x) { return x * x * x; }, base);
    } else if (is_exponent(0.5)) {
      kernels::choose_simd_loop<detail::HalfPower, T, 0>()(output, inputs, count, nullptr);
    } else {
      kernels::run_scalar_loop<Power, T, false, 0, 1>(output, inputs, count, nullptr);
    }
  }
};

namespace detail {

/// The result type of pow. A base that is a C++ number takes the dtype of the exponent tensor if that is
/// floating-point, or if it is int64 and the base is an integer.
template <class Base, class Exponent>
using power_t = std::conditional_t<PlainNumber<Base> && Expression<Exponent> &&
                                       (TensorOf<Exponent, types::floats> ||
                                        (std::integral<Base> && TensorOf<Exponent, DType::int64>)),
                                   element_t<Exponent>, element_t<Base>>;

}  // namespace detail

/// Computes `base` ^ `exponent` in the dtype of the base tensor. The exponent keeps its own dtype.
template <class Base, TensorOf<types::numbers> Exponent>
  requires TensorOf<detail::power_t<Base, Exponent>, Pow::signature.types>
Array<detail::power_t<Base, Exponent>> pow(const Base& base, const Exponent& exponent, const ThreadPool& threads = {}) {
  using T = detail::power_t<Base, Exponent>;
  return evaluate<T>(Pow{}, threads, detail::convert_operand<T, Pow>(base), exponent);
}

template <class Base, TensorOf<types::numbers> Exponent, WritableTensor<detail::power_t<Base, Exponent>> Out>
  requires TensorOf<detail::power_t<Base, Exponent>, Pow::signature.types>
void pow_into(Out&& out, const Base& base, const Exponent& exponent, const ThreadPool& threads = {}) {
  using T = detail::power_t<Base, Exponent>;
  evaluate_into<T>(out, Pow{}, threads, detail::convert_operand<T, Pow>(base), exponent);
}

}  // namespace onnxhl::ops

#define ONNXHL_SIMD_BODY "onnxhl/ops/pow.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
