#pragma once

#include "onnxhl/core/support/function.hpp"
#include "onnxhl/core/threading/stop_scope.hpp"
#include "onnxhl/kernels/window/window.hpp"

namespace onnxhl::kernels {

/// Calls `visit(offset)` for each tap of one window that is inside the input, in row-major order. `position` is the
/// row-major index of the window in its plane. This scalar loop serves cases that are too rare to vectorise.
[[gnu::noinline]] inline void for_each_tap(const Window& window, const Strides& strides, Index position,
                                           FunctionRef<void(Index offset)> visit) {
  const std::size_t rank = window.size();
  Dims tap_counts(rank);
  Index offset = 0;
  for (std::size_t i = rank; i-- > 0; position /= window[i].output) {
    const WindowAxis& axis = window[i];
    const IndexRange taps = axis.get_tap_range(position % axis.output);
    if (taps.size() == 0) return;
    tap_counts[i] = taps.size();
    offset += (axis.get_input_start(position % axis.output) + taps.begin * axis.dilation) * strides[i];
  }
  poll_stop(10 * multiply_dims(tap_counts));
  for (Dims tap(rank, 0);;) {
    visit(offset);
    std::size_t i = rank;
    while (i > 0 && tap[i - 1] + 1 == tap_counts[i - 1]) {
      --i;
      offset -= std::exchange(tap[i], 0) * window[i].dilation * strides[i];
    }
    if (i-- == 0) return;
    ++tap[i];
    offset += window[i].dilation * strides[i];
  }
}

}  // namespace onnxhl::kernels
