#pragma once

#include <algorithm>

#include "onnxhl/kernels/indexing/copy_blocks.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct EyeLike {
  static constexpr Signature signature{.name = "EyeLike", .types = types::numbers | DType::boolean, .since = 9};
  Index k = 0;
  /// The dtype of the output. `DType::undefined` selects the dtype of the input.
  DType dtype = DType::undefined;

  void read(NodeReader& node) {
    k = node.integer("k", k);
    if (node.has("dtype")) dtype = decode_dtype(node.integer("dtype"));
  }

  Kernel plan(Planner& planner) const {
    const Shape& shape = planner.shape(0);
    require(shape.size() == 2, "input has the shape {}, but must be a matrix", shape);
    const Tensor one(dtype == DType::undefined ? planner.dtype(0) : dtype, {});
    dispatch<signature.types>(one.dtype(),
                              [&]<class T>() { *reinterpret_cast<T*>(one.raw_data()) = static_cast<T>(1); });
    planner.skip(0);
    planner.output(0, one.dtype(), shape);
    const Index diagonal = std::clamp(k, -shape[0], shape[1]);
    const Index row = std::max<Index>(-diagonal, 0);
    const Index column = std::max<Index>(diagonal, 0);
    return [one, start_bytes = (row * shape[1] + column) * one.bytes(),
            diagonal_copy = kernels::CopyKernel(one.dtype(), {std::min(shape[0] - row, shape[1] - column)},
                                                {shape[1] + 1}, {0})](const Frame& frame) {
      const Tensor& output = frame.output(0);
      kernels::zero_fill_run(output.dtype(), output.raw_data(), output.bytes());
      diagonal_copy(output.raw_data() + start_bytes, one.raw_data(), frame.threads());
    };
  }
};

/// Returns a matrix with the shape and dtype of `data`, with ones on diagonal `k` and zeros elsewhere.
template <TensorOf<EyeLike::signature.types> Data>
Array<element_t<Data>> eye_like(const Data& data, Index k = 0, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(EyeLike{k}, threads, data);
}

template <TensorOf<EyeLike::signature.types> Data, WritableTensor<element_t<Data>> Out>
void eye_like_into(Out&& out, const Data& data, Index k = 0, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, EyeLike{k}, threads, data);
}

}  // namespace onnxhl::ops
