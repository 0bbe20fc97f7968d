#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <numbers>
#include <utility>
#include <vector>

#include "onnxhl/core/shape.hpp"
#include "onnxhl/core/threading/stop_scope.hpp"

namespace onnxhl::kernels {

/// A complex number whose component type V is a scalar, or a SIMD vector with one lane for each signal.
/// It replaces std::complex, whose multiplication calls a library function to handle infinities.
template <class V>
struct ComplexValue {
  V real;
  V imaginary;

  static ComplexValue zero() { return {V(0), V(0)}; }
  ComplexValue conjugate() const { return {real, -imaginary}; }
  ComplexValue operator+(const ComplexValue& b) const { return {real + b.real, imaginary + b.imaginary}; }
  ComplexValue operator-(const ComplexValue& b) const { return {real - b.real, imaginary - b.imaginary}; }
  template <std::floating_point T>
  ComplexValue operator*(T b) const {
    return {real * V(b), imaginary * V(b)};
  }
  template <class T>
  ComplexValue operator*(ComplexValue<T> b) const {
    return {real * V(b.real) - imaginary * V(b.imaginary), real * V(b.imaginary) + imaginary * V(b.real)};
  }
};

/// A planned forward Fourier transform of any positive length, in O(n log n). Lengths with small prime factors use
/// Stockham's mixed-radix algorithm. Other lengths use Bluestein's convolution with a power-of-two length.
template <std::floating_point T>
class Fft {
 public:
  using Complex = ComplexValue<T>;

  /// Returns the number of workspace elements that a transform of `length` needs.
  static Index get_workspace_element_count(Index length) { return 2 * get_padded_length(length); }

  [[gnu::noinline]] explicit Fft(Index length)
      : length_(length), padded_length_(get_padded_length(length)), roots_(allocate_table(padded_length_)) {
    for (Index k = 0; k < padded_length_; ++k) roots_.data()[k] = compute_root(k, padded_length_);
    if (padded_length_ == length_) return;
    chirp_ = allocate_table(length_);
    std::vector<Complex> workspace = allocate_table(2 * padded_length_);
    for (Index k = 0, square = 0; k < length_; square = (square + 2 * k + 1) % (2 * length_), ++k) {
      chirp_.data()[k] = compute_root(square, 2 * length_);
      workspace.data()[k] = workspace.data()[(padded_length_ - k) % padded_length_] = chirp_.data()[k].conjugate();
    }
    filter_ = allocate_table(padded_length_);
    std::copy_n(run_passes(workspace.data(), workspace.data() + padded_length_), padded_length_, filter_.data());
  }

  /// Transforms the signal at the start of `workspace`, and returns a pointer to the result within `workspace`.
  template <class Signal>
  [[gnu::noinline]] Signal* operator()(Signal* workspace) const {
    if (padded_length_ == length_) return run_passes(workspace, workspace + padded_length_);
    for (Index k = 0; k < padded_length_; ++k)
      workspace[k] = k < length_ ? workspace[k] * chirp_.data()[k] : Signal::zero();
    const Signal* spectrum = run_passes(workspace, workspace + padded_length_);
    for (Index k = 0; k < padded_length_; ++k) workspace[k] = (spectrum[k] * filter_.data()[k]).conjugate();
    Signal* result = run_passes(workspace, workspace + padded_length_);
    const T inverse_length = 1 / static_cast<T>(padded_length_);
    for (Index k = 0; k < length_; ++k) result[k] = result[k].conjugate() * chirp_.data()[k] * inverse_length;
    return result;
  }

 private:
  static constexpr Index max_radix = 31;

  static Index get_padded_length(Index length) {
    Index cofactor = length;
    for (Index radix = 2; radix <= max_radix; ++radix) {
      while (cofactor % radix == 0) cofactor /= radix;
    }
    return cofactor == 1 ? length : static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(2 * length - 1)));
  }

  [[gnu::noinline]] static std::vector<Complex> allocate_table(Index size) {
    return std::vector<Complex>(static_cast<std::size_t>(size));
  }

  /// Returns the root of unity e^(-2 pi i k / n).
  static Complex compute_root(Index k, Index n) {
    poll_stop(100);
    const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
    return {static_cast<T>(std::cos(angle)), static_cast<T>(std::sin(angle))};
  }

  template <class Signal>
  [[gnu::noinline]] Signal* run_passes(Signal* source, Signal* destination) const {
    for (Index stride = 1, radix = 2; stride < padded_length_; stride *= radix, std::swap(source, destination)) {
      while (padded_length_ / stride % radix != 0) ++radix;
      poll_stop(2 * radix * padded_length_);
      const Index input_stride = padded_length_ / radix;
      for (Index first = 0; first < input_stride; first += stride) {
        if (radix == 2) {
          apply_radix2_butterflies(destination + 2 * first, source + first, stride, roots_.data()[first]);
        } else {
          apply_odd_radix_butterflies(destination + radix * first, source + first, stride, radix, first);
        }
      }
    }
    return source;
  }

  template <class Signal>
  void apply_radix2_butterflies(Signal* destination, const Signal* source, Index count, Complex twiddle) const {
    for (Index i = 0; i < count; ++i) {
      const Signal a = source[i];
      const Signal b = source[i + padded_length_ / 2];
      destination[i] = a + b;
      destination[i + count] = (a - b) * twiddle;
    }
  }

  /// Computes `count` butterflies of an odd `radix`. Outputs k and radix - k share their products, as do inputs j and
  /// radix - j.
  template <class Signal>
  void apply_odd_radix_butterflies(Signal* destination, const Signal* source, Index count, Index radix,
                                   Index twiddle_stride) const {
    const Index input_stride = padded_length_ / radix;
    for (Index k = 0; 2 * k < radix; ++k) {
      for (Index i = 0; i < count; ++i) {
        Signal even = source[i];
        Signal odd = Signal::zero();
        for (Index j = 1, angle = 0; 2 * j < radix; ++j) {
          angle += k * input_stride;
          if (angle >= padded_length_) angle -= padded_length_;
          const Signal a = source[i + j * input_stride];
          const Signal b = source[i + (radix - j) * input_stride];
          even = even + (a + b) * roots_.data()[angle].real;
          odd = odd + (a - b) * roots_.data()[angle].imaginary;
        }
        const Signal rotated{-odd.imaginary, odd.real};
        destination[i + k * count] = (even + rotated) * roots_.data()[k * twiddle_stride];
        if (k > 0)
          destination[i + (radix - k) * count] = (even - rotated) * roots_.data()[(radix - k) * twiddle_stride];
      }
    }
  }

  Index length_;
  Index padded_length_;
  std::vector<Complex> roots_;
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
};

}  // namespace onnxhl::kernels
