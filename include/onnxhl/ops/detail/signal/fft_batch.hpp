#pragma once

// Implements the kernel of DFT and STFT, which computes the Fourier transforms of many strided lines.

#include <algorithm>

#include <xsimd/xsimd.hpp>

#include "onnxhl/kernels/signal/fft.hpp"
#include "onnxhl/operator/planner.hpp"

namespace onnxhl::ops::detail {

/// Describes the layout of the lines in a tensor. Strides are in scalar elements.
struct SignalLayout {
  /// The number of samples in a line.
  Index length = 0;
  /// This is 1 for real samples and 2 for complex samples.
  Index component_count = 2;
  Index outer_stride = 0;
  Index inner_stride = 0;
  Index sample_stride = 0;
};

/// The index of STFT's input `window`.
inline constexpr std::size_t window_input_index = 2;

struct FftBatch {
  /// The batch has `outer_count * inner_count` lines.
  Index outer_count = 0;
  Index inner_count = 0;
  /// The length of the transform. Input lines are truncated or padded with zeros to this length.
  Index length = 0;
  bool inverse = false;
  /// True if the input is the first half of the spectrum of a real signal.
  bool is_half_spectrum = false;
  /// True if the input at `window_input_index` has a weight for each sample.
  bool has_window = false;
  SignalLayout source = {};
  SignalLayout destination = {};
};

inline Index get_component_count(const Shape& shape) {
  require(shape.size() >= 2 && (shape.back() == 1 || shape.back() == 2),
          "the signal has the shape {}, but must have a rank of at least 2 and a last axis of 1 (real) or 2 (complex)",
          shape);
  return shape.back();
}

/// Stores sample k of a line at `buffer[2 * k * lane_count]`, and its imaginary part `lane_count` elements later.
/// The inverse transform is computed as the conjugate of the forward transform of the conjugate.
template <class T>
[[gnu::noinline]] void read_line(const FftBatch& batch, T* buffer, Index lane_count, const T* input, const T* window) {
  const T sign = batch.inverse ? -1 : 1;
  const Index sample_count =
      std::min(batch.source.length, batch.is_half_spectrum ? batch.length / 2 + 1 : batch.length);
  const auto set_sample = [=](Index k, T real, T imaginary) {
    buffer[2 * k * lane_count] = real;
    buffer[(2 * k + 1) * lane_count] = imaginary;
  };
  for (Index k = sample_count; k < batch.length; ++k) set_sample(k, 0, 0);
  for (Index k = 0; k < sample_count; ++k) {
    const T* sample = input + k * batch.source.sample_stride;
    const T weight = window != nullptr ? window[k] : 1;
    const T real = weight * sample[0];
    const T imaginary = batch.source.component_count == 2 ? sign * weight * sample[1] : 0;
    set_sample(k, real, imaginary);
    if (batch.is_half_spectrum && k > 0) set_sample(batch.length - k, real, -imaginary);
  }
}

template <class T>
[[gnu::noinline]] void write_line(const FftBatch& batch, T* buffer, Index lane_count, T* output) {
  // The DC and Nyquist bins of a real signal are real, so their imaginary parts are only rounding error.
  if (batch.source.component_count == 1) {
    buffer[lane_count] = 0;
    if (batch.length % 2 == 0) buffer[(batch.length + 1) * lane_count] = 0;
  }
  const T sign = batch.inverse ? -1 : 1;
  const T scale = batch.inverse ? 1 / static_cast<T>(batch.length) : 1;
  for (Index k = 0; k < batch.destination.length; ++k) {
    T* sample = output + k * batch.destination.sample_stride;
    sample[0] = scale * buffer[2 * k * lane_count];
    if (batch.destination.component_count == 2) sample[1] = sign * scale * buffer[(2 * k + 1) * lane_count];
  }
}

template <class V>
inline constexpr Index interleave_count = 1;
template <class T>
inline constexpr Index interleave_count<xsimd::batch<T>> = xsimd::batch<T>::size;

/// Transforms one line in each lane of V, starting at `first_line`.
template <class V, class T>
void transform_lines(const Frame& frame, const FftBatch& batch, const kernels::Fft<T>& fft, T* workspace,
                     Index first_line) {
  constexpr Index lane_count = interleave_count<V>;
  const auto get_line_offset = [&](const SignalLayout& layout, Index lane) {
    return (first_line + lane) / batch.inner_count * layout.outer_stride +
           (first_line + lane) % batch.inner_count * layout.inner_stride;
  };
  for (Index lane = 0; lane < lane_count; ++lane) {
    read_line(batch, workspace + lane, lane_count,
              frame.in<T>(0) + (batch.source.length > 0 ? get_line_offset(batch.source, lane) : 0),
              batch.has_window ? frame.in<T>(window_input_index) : nullptr);
  }
  auto* result = reinterpret_cast<T*>(fft(reinterpret_cast<kernels::ComplexValue<V>*>(workspace)));
  for (Index lane = 0; lane < lane_count; ++lane)
    write_line(batch, result + lane, lane_count, frame.out<T>() + get_line_offset(batch.destination, lane));
}

template <class T>
[[gnu::noinline]] Kernel plan_fft(Planner& planner, const FftBatch& batch) {
  using Vector = xsimd::batch<T>;
  constexpr Index lane_count = interleave_count<Vector>;
  const Index line_count = batch.outer_count * batch.inner_count;
  if (line_count == 0) return {};
  // Reserving the workspace checks the memory limit before the FFT allocates its tables, which have a similar size.
  const Scratch workspace =
      planner.worker_scratch(multiply_checked(kernels::Fft<T>::get_workspace_element_count(batch.length),
                                              (line_count < lane_count ? 1 : lane_count) * 2 * Index{sizeof(T)}));
  return [batch, line_count, workspace, fft = kernels::Fft<T>(batch.length)](const Frame& frame) {
    const Index vector_count = line_count / lane_count;
    frame.threads().parallel_for(
        vector_count + line_count % lane_count, 40 * batch.length, [&](Index begin, Index end, int worker) {
          T* worker_workspace = frame.scratch<T>(workspace, worker);
          for (Index item = begin; item < end; ++item) {
            if (item < vector_count) {
              transform_lines<Vector>(frame, batch, fft, worker_workspace, item * lane_count);
            } else {
              transform_lines<T>(frame, batch, fft, worker_workspace, vector_count * lane_count + item - vector_count);
            }
          }
        });
  };
}

}  // namespace onnxhl::ops::detail
