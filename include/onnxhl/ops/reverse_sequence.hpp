#pragma once

#include <algorithm>

#include "onnxhl/kernels/indexing/copy_blocks.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

/// One of `batch_axis` and `time_axis` must be 0, and the other 1.
struct ReverseSequenceOptions {
  Index batch_axis = 1;
  Index time_axis = 0;
};

struct ReverseSequence {
  static constexpr Signature signature{.name = "ReverseSequence", .types = types::all, .inputs = {2}, .since = 10};
  ReverseSequenceOptions options = {};

  void read(NodeReader& node) {
    options = {node.integer("batch_axis", options.batch_axis), node.integer("time_axis", options.time_axis)};
  }

  Kernel plan(Planner& planner) const {
    const Shape& shape = planner.shape(0);
    const auto [batch_axis, time_axis] = options;
    require(shape.size() >= 2, "input must have a batch axis and a time axis, but has the shape {}", shape);
    require(std::min(batch_axis, time_axis) == 0 && std::max(batch_axis, time_axis) == 1,
            "batch_axis ({}) and time_axis ({}) must be 0 and 1, in either order", batch_axis, time_axis);
    planner.require_dtype(1, DType::int64);
    require(planner.shape(1) == Shape{shape[batch_axis]},
            "sequence_lens has the shape {}, but must have one length for each of {} sequences", planner.shape(1),
            shape[batch_axis]);
    planner.output(0, shape);
    const Index block_bytes = multiply_dims(shape, 2) * get_element_bytes(planner.dtype(0));
    const Index byte_strides[] = {shape[1] * block_bytes, block_bytes};
    return
        [step_count = shape[time_axis], batch_stride = byte_strides[batch_axis], time_stride = byte_strides[time_axis],
         block_bytes, memory = planner.worker_scratch(shape[time_axis] * get_element_bytes(DType::int64)),
         gather = kernels::choose_block_copy_loop<kernels::IndexedSide::source>(planner.dtype(0), block_bytes)](
            const Frame& frame) {
          const auto reverse = [&](Index begin, Index end, int worker) {
            auto* offsets = frame.scratch<Index>(memory, worker);
            for (Index i = begin; i < end; ++i) {
              const Index length = frame.in<Index>(1)[i];
              require(length >= 0 && length <= step_count, "sequence_lens contains {}, but must be in [0, {}]", length,
                      step_count);
              for (Index t = 0; t < step_count; ++t) offsets[t] = (t < length ? length - 1 - t : t) * time_stride;
              gather(frame.output(0).raw_data() + i * batch_stride, frame.input(0).raw_data() + i * batch_stride,
                     {offsets, step_count, block_bytes, time_stride});
            }
          };
          frame.threads().parallel_for(frame.input(1).size(), step_count * (block_bytes / 16 + 2), reverse);
        };
  }
};

/// Reverses the first `lengths[i]` time steps of each sequence i.
template <TensorOf<ReverseSequence::signature.types> Data>
Array<element_t<Data>> reverse_sequence(const Data& data, const Ints& lengths, ReverseSequenceOptions options = {},
                                        const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(ReverseSequence{options}, threads, data, lengths);
}

template <TensorOf<ReverseSequence::signature.types> Data, WritableTensor<element_t<Data>> Out>
void reverse_sequence_into(Out&& out, const Data& data, const Ints& lengths, ReverseSequenceOptions options = {},
                           const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, ReverseSequence{options}, threads, data, lengths);
}

}  // namespace onnxhl::ops
