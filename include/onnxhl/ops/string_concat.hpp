#pragma once

#include <array>
#include <iterator>
#include <span>
#include <string>

#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct StringConcat {
  static constexpr Signature signature{.name = "StringConcat", .types = DType::string, .inputs = {2}, .since = 20};

  static Kernel plan(Planner& planner) {
    planner.require_same_dtype(1, 0);
    const Shape shape = broadcast_shapes(planner.shape(0), planner.shape(1));
    planner.output(0, shape);
    std::array<Strides, 2> strides;
    for (std::size_t i = 0; i < 2; ++i)
      strides[i] = broadcast_strides(planner.shape(i), planner.strided(i).strides(), shape);
    return [shape, strides](const Frame& frame) {
      const auto get_operand = [&](std::size_t i, Index index) -> const std::string& {
        return frame.in<std::string>(i)[get_element_offset(index, shape, strides[i], shape.size())];
      };
      const std::span<std::string> results = frame.output(0).elements<std::string>();
      Index total_bytes = 0;
      for (Index index = 0; std::string& result : results) {
        const std::string& prefix = get_operand(0, index);
        const std::string& suffix = get_operand(1, index++);
        check_memory(frame.context().limits, total_bytes += std::ssize(prefix) + std::ssize(suffix));
        result.assign(prefix).append(suffix);
      }
    };
  }
};

/// Appends each string of `b` to the corresponding string of `a`. The operands are broadcast.
template <TensorOf<DType::string> A, TensorLike<A> B>
Array<std::string> string_concat(const A& a, const B& b, const ThreadPool& threads = {}) {
  return evaluate<std::string>(StringConcat{}, threads, a, b);
}

template <TensorOf<DType::string> A, TensorLike<A> B, WritableTensor<std::string> Out>
void string_concat_into(Out&& out, const A& a, const B& b, const ThreadPool& threads = {}) {
  evaluate_into<std::string>(out, StringConcat{}, threads, a, b);
}

}  // namespace onnxhl::ops
