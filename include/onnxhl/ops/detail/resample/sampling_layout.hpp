#pragma once

#include "onnxhl/kernels/resample/tap_table.hpp"
#include "onnxhl/operator/planner.hpp"

namespace onnxhl::ops::detail {

/// Requests a layout for input 0, [N,C,axes...], which is sampled about `sample_count` times per image. The layout is
/// channels-last if the copy is profitable.
[[gnu::noinline]] inline void require_sampling_layout(Planner& planner, Index sample_count) {
  const Shape& shape = planner.shape(0);
  const bool is_profitable = planner.dtype(0) == DType::float32 &&
                             shape[1] >= kernels::TapTable::channel_interleave_count &&
                             sample_count >= multiply_dims(shape, 2) / 4;
  planner.require_input_layout(0, make_channels_last_order(shape.size()),
                               [&](const Strides& strides) { return !is_profitable || strides[1] == 1; });
}

}  // namespace onnxhl::ops::detail
