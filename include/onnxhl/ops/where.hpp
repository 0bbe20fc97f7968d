#pragma once

#include <bit>
#include <complex>
#include <string>

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/operator/elementwise.hpp"
#include "onnxhl/ops/detail/elementwise/number_operand.hpp"
#include "onnxhl/simd/primitives/transform.hpp"

namespace onnxhl::ops {

struct Where {
  /// The input positions.
  struct Input {
    static constexpr std::size_t condition = 0;
    static constexpr std::size_t x = 1;
    static constexpr std::size_t y = 2;
  };

  static constexpr Signature signature{
      .name = "Where", .types = types::all, .inputs = {3}, .since = 9, .typed_input = Input::x};

  Kernel plan(Planner& planner) const {
    planner.require_dtype(Input::condition, DType::boolean);
    planner.require_same_dtype(Input::y, Input::x);
    constexpr kernels::ElementwiseLoop loops_by_size[] = {blend_words<std::uint8_t>, blend_words<std::uint16_t>,
                                                          blend_words<std::uint32_t>, blend_words<std::uint64_t>,
                                                          select_elements<std::complex<double>>};
    const DType dtype = planner.dtype(Input::x);
    const auto element_bytes = static_cast<std::size_t>(get_element_bytes(dtype));
    const kernels::ElementwiseLoop loop =
        dtype == DType::string ? select_elements<std::string> : loops_by_size[std::countr_zero(element_bytes)];
    return plan_elementwise(
        planner, {.loop = loop, .input_count = 3, .cost = 4, .sources = {Input::x, Input::y, Input::condition}});
  }

 private:
  /// Selects with bit masks instead of branches, because conditions are often unpredictable.
  template <class Word>
  static void blend_words(void* output, const void* const* inputs, Index count, const void* /*parameters*/) {
    const auto select_word = [](Word x, Word y, std::uint8_t condition) {
      return static_cast<Word>(y ^ ((x ^ y) & (Word{0} - Word{condition != 0})));
    };
    simd::transform_wide(static_cast<Word*>(output), count, select_word, static_cast<const Word*>(inputs[0]),
                         static_cast<const Word*>(inputs[1]), static_cast<const std::uint8_t*>(inputs[2]));
  }

  template <class T>
  static void select_elements(void* output, const void* const* inputs, Index count, const void* /*parameters*/) {
    const auto* conditions = static_cast<const std::uint8_t*>(inputs[2]);
    for (Index i = 0; i < count; ++i)
      static_cast<T*>(output)[i] = static_cast<const T*>(inputs[conditions[i] != 0 ? 0 : 1])[i];
  }
};

/// Returns `x` where `condition` is true, and `y` elsewhere. All three operands are broadcast.
template <TensorOf<DType::boolean> Condition, class X, class Y>
  requires detail::CompatibleOperands<Where, X, Y>
Array<detail::common_element_t<X, Y>> where(const Condition& condition, const X& x, const Y& y,
                                            const ThreadPool& threads = {}) {
  using T = detail::common_element_t<X, Y>;
  return evaluate<T>(Where{}, threads, condition, detail::convert_operand<T, Where>(x),
                     detail::convert_operand<T, Where>(y));
}

template <TensorOf<DType::boolean> Condition, class X, class Y, WritableTensor<detail::common_element_t<X, Y>> Out>
  requires detail::CompatibleOperands<Where, X, Y>
void where_into(Out&& out, const Condition& condition, const X& x, const Y& y, const ThreadPool& threads = {}) {
  using T = detail::common_element_t<X, Y>;
  evaluate_into<T>(out, Where{}, threads, condition, detail::convert_operand<T, Where>(x),
                   detail::convert_operand<T, Where>(y));
}

}  // namespace onnxhl::ops
