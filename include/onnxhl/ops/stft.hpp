#pragma once

#include <optional>

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/signal/fft_batch.hpp"

namespace onnxhl::ops {

struct StftOptions {
  /// The default is the length of the window, or of the signal if there is no window.
  std::optional<Index> frame_length = {};
  /// If true, only the first frame_length / 2 + 1 bins are returned.
  bool onesided = true;
};

struct STFT {
  /// The input positions.
  struct Input {
    static constexpr std::size_t signal = 0;
    static constexpr std::size_t frame_step = 1;
    static constexpr std::size_t window = 2;
    static constexpr std::size_t frame_length = 3;
  };

  static constexpr Signature signature{.name = "STFT", .types = types::floats, .inputs = {2, 4}, .since = 17};
  /// STFT computes in float64. In float32, the low-energy bins of a stationary signal cancel to exactly 0, and vocoders
  /// divide by them to compute the phase.
  template <class T>
  using Compute = double;
  bool onesided = true;

  void read(NodeReader& node) { onesided = node.flag("onesided", onesided); }

  template <class T>
  Kernel plan(Planner& planner) const {
    return detail::plan_fft<T>(planner, plan_fft_batch(planner));
  }

 private:
  [[gnu::noinline]] detail::FftBatch plan_fft_batch(Planner& planner) const {
    const Shape& shape = planner.shape(Input::signal);
    require(shape.size() == 2 || shape.size() == 3, "signal has the shape {}, but must be [batch, length, 1 or 2]",
            shape);
    // PyTorch exports real signals with rank 2.
    const Index component_count = shape.size() == 2 ? 1 : detail::get_component_count(shape);
    const Index sample_count = shape[1];
    const Index frame_step = planner.integer(Input::frame_step);
    require(frame_step > 0, "frame_step is {}, but must be positive", frame_step);
    planner.require_same_dtype(Input::window, Input::signal);
    const bool has_window = planner.has_input(Input::window);
    const Index length = planner.has_input(Input::frame_length) ? planner.integer(Input::frame_length)
                         : has_window                           ? planner.size(Input::window)
                                                                : sample_count;
    require(length > 0 && length <= sample_count, "frame_length is {}, but must be in [1, {}], the length of signal",
            length, sample_count);
    if (has_window)
      require(planner.size(Input::window) == length, "window has {} samples, but must have frame_length ({})",
              planner.size(Input::window), length);
    const Index frame_count = (sample_count - length) / frame_step + 1;
    const Index bin_count = onesided ? length / 2 + 1 : length;
    planner.output(0, {shape[0], frame_count, bin_count, 2});
    return {.outer_count = shape[0],
            .inner_count = frame_count,
            .length = length,
            .has_window = has_window,
            .source = {length, component_count, sample_count * component_count,
                       std::min(frame_step, sample_count) * component_count, component_count},
            .destination = {bin_count, 2, frame_count * bin_count * 2, bin_count * 2, 2}};
  }
};

/// Returns the Fourier transforms, as [batch, frame, bin, 2], of the frames of `signal`, which is [batch, length, 1 or
/// 2].
template <TensorOf<types::floats> Signal, OptionalTensorLike<Signal> Window = Omitted>
Array<element_t<Signal>> stft(const Signal& signal, Index frame_step, const Window& window = {},
                              StftOptions options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<Signal>>(STFT{options.onesided}, threads, signal, frame_step, window, options.frame_length);
}

template <TensorOf<types::floats> Signal, WritableTensor<element_t<Signal>> Out,
          OptionalTensorLike<Signal> Window = Omitted>
void stft_into(Out&& out, const Signal& signal, Index frame_step, const Window& window = {}, StftOptions options = {},
               const ThreadPool& threads = {}) {
  evaluate_into<element_t<Signal>>(out, STFT{options.onesided}, threads, signal, frame_step, window,
                                   options.frame_length);
}

}  // namespace onnxhl::ops
