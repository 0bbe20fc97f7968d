#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <random>

#include "onnxhl/core/threading/stop_scope.hpp"

namespace onnxhl::kernels {

/// An optional seed. Without a value, the random numbers differ in each run of the program.
using Seed = std::optional<std::uint32_t>;

[[gnu::cold, gnu::noinline]] inline std::uint32_t resolve_seed(Seed seed) {
  return seed ? *seed : std::random_device()();
}

/// A generator whose output depends only on the seed, unlike the standard distributions, which vary between platforms.
class RandomGenerator {
 public:
  explicit RandomGenerator(Seed seed) : state_(resolve_seed(seed)) { state_ = next_bits(); }

  /// Returns a uniform value in [0, 1), with 53 random bits.
  double next_uniform() { return static_cast<double>(static_cast<std::int64_t>(next_bits() >> 11U)) * 0x1p-53; }

  /// Returns a standard normal value by Marsaglia's polar method, which generates two values at a time.
  double next_normal() {
    has_cached_normal_ = !has_cached_normal_;
    if (!has_cached_normal_) return cached_normal_;
    poll_stop(100);
    for (;;) {
      const double x = 2 * next_uniform() - 1;
      const double y = 2 * next_uniform() - 1;
      const double square = x * x + y * y;
      if (square >= 1 || square == 0) continue;
      const double scale = std::sqrt(-2 * std::log(square) / square);
      cached_normal_ = x * scale;
      return y * scale;
    }
  }

 private:
  /// Returns the next output of SplitMix64. The standard engines are several times slower, or statistically weak.
  std::uint64_t next_bits() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t state_;
  double cached_normal_ = 0;
  bool has_cached_normal_ = false;
};

/// Reproduces the output of NumPy's RandomState, which ONNX's test vectors for Dropout contain.
class NumpyRandomGenerator {
 public:
  [[gnu::cold, gnu::noinline]] explicit NumpyRandomGenerator(Seed seed) : engine_(resolve_seed(seed)) {}

  /// Returns a uniform value in [0, 1), with 53 random bits.
  [[gnu::noinline]] double next_uniform() {
    const auto high = static_cast<double>(engine_() >> 5U);
    const auto low = static_cast<double>(engine_() >> 6U);
    return (high * 0x1p26 + low) * 0x1p-53;
  }

 private:
  std::mt19937 engine_;
};

}  // namespace onnxhl::kernels
