#pragma once

#include <algorithm>

#include "onnxhl/kernels/indexing/copy_blocks.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct TriluOptions {
  /// The diagonal that bounds the triangle: 0 is the main diagonal, and positive values are above it.
  Index k = 0;
  bool upper = true;
};

struct Trilu {
  static constexpr Signature signature{
      .name = "Trilu", .types = types::all - DType::float8e8m0, .inputs = {1, 2}, .since = 14};
  bool upper = true;

  void read(NodeReader& node) { upper = node.flag("upper", upper); }

  Kernel plan(Planner& planner) const {
    require(planner.rank(0) >= 2, "input must hold matrices (rank 2 or more), but has the shape {}", planner.shape(0));
    planner.require_dtype(1, DType::int64);
    if (planner.has_input(1))
      require(planner.size(1) == 1, "k must be one value, but has the shape {}", planner.shape(1));
    planner.output(0, planner.shape(0));
    planner.allow_in_place(0, 0);
    return [*this](const Frame& frame) {
      const Tensor& data = frame.input(0);
      const Index row_bytes = data.shape().back() * get_element_bytes(data.dtype());
      frame.threads().parallel_for(data.bytes() / row_bytes, row_bytes / 16 + 20,
                                   [&](Index begin, Index end, int) { mask_rows(frame, begin, end); });
    };
  }

 private:
  void mask_rows(const Frame& frame, Index begin, Index end) const {
    const Tensor& data = frame.input(0);
    const DType dtype = data.dtype();
    const Index height = data.shape()[data.rank() - 2];
    const Index width = data.shape().back();
    const Index row_bytes = width * get_element_bytes(dtype);
    const Index k = frame.has_input(1) ? std::clamp(*frame.in<Index>(1), -height, width) : 0;
    std::byte* destination = frame.output(0).raw_data() + begin * row_bytes;
    const std::byte* source = data.raw_data() + begin * row_bytes;
    for (Index row = begin % height; begin < end; ++begin, destination += row_bytes, source += row_bytes) {
      const Index left_bytes = std::clamp<Index>(row + k + (upper ? 0 : 1), 0, width) * get_element_bytes(dtype);
      const Index copy_offset = upper ? left_bytes : 0;
      if (destination != source)
        kernels::copy_run(dtype, destination + copy_offset, source + copy_offset,
                          upper ? row_bytes - left_bytes : left_bytes);
      kernels::zero_fill_run(dtype, destination + left_bytes - copy_offset,
                             upper ? left_bytes : row_bytes - left_bytes);
      if (++row == height) row = 0;
    }
  }
};

/// Keeps a triangle of each matrix in the last two axes, and zeroes the rest.
template <TensorOf<Trilu::signature.types> Data>
Array<element_t<Data>> trilu(const Data& data, TriluOptions options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Trilu{options.upper}, threads, data, options.k);
}

template <TensorOf<Trilu::signature.types> Data, WritableTensor<element_t<Data>> Out>
void trilu_into(Out&& out, const Data& data, TriluOptions options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Trilu{options.upper}, threads, data, options.k);
}

}  // namespace onnxhl::ops
