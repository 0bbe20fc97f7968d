#pragma once

// Interpolation at data-dependent coordinates.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

#include <xsimd/xsimd.hpp>

#include "onnxhl/core/numeric/float_bits.hpp"
#include "onnxhl/core/shape.hpp"

namespace onnxhl::kernels {

/// Clamps the untrusted coordinate `x`, so that it and its neighbours convert to Index. NaN maps to the lower bound.
inline double clamp_coordinate(double x) {
  constexpr double max_magnitude = 0x1p52;
  return is_nan(x) ? -max_magnitude : std::clamp(x, -max_magnitude, max_magnitude);
}

/// Returns the floor of the clamped coordinate `x`. Without SSE4.1, std::floor is a library call.
inline Index floor_to_index(double x) {
  const auto truncated = static_cast<Index>(x);
  return truncated - (static_cast<double>(truncated) > x ? 1 : 0);
}

struct Tap {
  Index offset;
  double weight;
};

/// The taps of one sample along one axis.
struct AxisTaps {
  Tap taps[4];
  Index count = 0;

  /// Adds a tap at `position`. A position outside [0, extent) contributes zero, and is omitted.
  void add(Index position, double weight, Index extent, Index stride) {
    if (position >= 0 && position < extent) taps[count++] = {position * stride, weight};
  }
};

/// The two neighbours of a sample along one axis. A neighbour outside the axis contributes zero.
struct LinearNeighbors {
  Index positions[2];
  /// The weight of the second neighbour.
  double fraction;
  Index extent;
  Index stride;

  bool is_in_bounds(int k) const {
    return static_cast<std::uint64_t>(positions[k]) < static_cast<std::uint64_t>(extent);
  }
  Tap get_tap(int k) const { return {(is_in_bounds(k) ? positions[k] : 0) * stride, k == 0 ? 1 - fraction : fraction}; }
  AxisTaps get_valid_taps() const {
    AxisTaps valid_taps;
    for (int k = 0; k < 2; ++k) valid_taps.add(positions[k], get_tap(k).weight, extent, stride);
    return valid_taps;
  }
};

/// The channels that a TapTable is applied to. Strides are in elements.
struct ChannelLayout {
  Index count;
  Index input_stride;
  Index output_stride;
};

/// A block of samples, each a weighted sum of elements of one channel. It is built once and applied to all channels.
class TapTable {
 public:
  static constexpr Index capacity = 64;

  /// Returns the scratch bytes for samples with up to `taps_per_axis` taps on each of `rank` axes.
  static Index get_scratch_bytes(Index taps_per_axis, std::size_t rank) {
    return multiply_checked(count_elements(Shape(rank, taps_per_axis)), capacity * Index{sizeof(Tap)});
  }

  explicit TapTable(Tap* memory) : taps_(memory) {}

  void add_sample(double weight) {
    const Index first = tap_offsets_[sample_count_++];
    taps_[first] = {0, weight};
    tap_offsets_[sample_count_] = first + 1;
  }

  /// Adds a complete bilinear sample. It is branchless, because samples near the edges occur unpredictably.
  [[gnu::always_inline]] void add_sample(double weight, const LinearNeighbors& rows, const LinearNeighbors& columns) {
    Index end = tap_offsets_[sample_count_];
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      const Tap row = rows.get_tap(k / 2);
      const Tap column = columns.get_tap(k % 2);
      taps_[end] = {row.offset + column.offset, weight * column.weight * row.weight};
      end += Index{rows.is_in_bounds(k / 2)} & Index{columns.is_in_bounds(k % 2)};
    }
    tap_offsets_[++sample_count_] = end;
  }

  /// Multiplies the taps of the last sample by the taps of one more `axis`.
  void expand_last_sample(const AxisTaps& axis) {
    Tap* taps = taps_ + tap_offsets_[sample_count_ - 1];
    const Index count = tap_offsets_[sample_count_] - tap_offsets_[sample_count_ - 1];
    for (Index j = axis.count; j-- > 0;) {
      for (Index i = 0; i < count; ++i)
        taps[j * count + i] = {taps[i].offset + axis.taps[j].offset, taps[i].weight * axis.taps[j].weight};
    }
    tap_offsets_[sample_count_] = tap_offsets_[sample_count_ - 1] + count * axis.count;
  }

  /// The number of float32 channels that are blended at once if they are contiguous.
  static constexpr auto channel_interleave_count = static_cast<Index>(2 * xsimd::batch<float>::size);

  /// Computes the samples of `table` from `input`, and writes those of each channel contiguously to `output`.
  template <class T>
  static void blend(const TapTable& table, void* output, const void* input, ChannelLayout channels) {
    Index c = 0;
    if constexpr (std::same_as<T, float>) {
      for (; channels.input_stride == 1 && c + channel_interleave_count <= channels.count;
           c += channel_interleave_count) {
        table.blend_interleaved(static_cast<T*>(output) + c * channels.output_stride, channels.output_stride,
                                static_cast<const T*>(input) + c);
      }
    }
    for (; c < channels.count; ++c) {
      T* samples = static_cast<T*>(output) + c * channels.output_stride;
      for (Index k = 0; k < table.sample_count_; ++k) {
        samples[k] = sum_taps(table.taps_ + table.tap_offsets_[k], table.taps_ + table.tap_offsets_[k + 1],
                              static_cast<const T*>(input) + c * channels.input_stride);
      }
    }
  }

 private:
  void blend_interleaved(float* output, Index output_stride, const float* input) const {
    using Batch = xsimd::batch<float>;
    for (Index k = 0; k < sample_count_; ++k) {
      Batch low(tap_offsets_[k] == tap_offsets_[k + 1] ? 0.0F : -0.0F);  // A single tap must preserve -0.
      Batch high = low;
      for (const Tap *tap = taps_ + tap_offsets_[k], *end = taps_ + tap_offsets_[k + 1]; tap != end; ++tap) {
        const Batch weight(static_cast<float>(tap->weight));
        low += weight * Batch::load_unaligned(input + tap->offset);
        high += weight * Batch::load_unaligned(input + tap->offset + Batch::size);
      }
      float sums[channel_interleave_count];
      low.store_unaligned(sums);
      high.store_unaligned(sums + Batch::size);
#pragma GCC unroll 8
      for (Index c = 0; c < channel_interleave_count; ++c) output[c * output_stride + k] = sums[c];
    }
  }

  /// Returns the weighted sum of the taps [tap, end). A single tap of weight 1 copies its element, which keeps int64
  /// exact. Other integer results are rounded and saturated.
  template <class T>
  static T sum_taps(const Tap* tap, const Tap* end, const T* input) {
    if (end - tap == 1 && tap->weight == 1) return input[tap->offset];
    if constexpr (std::same_as<T, std::string>) {
      return {};
    } else {
      using Sum = std::conditional_t<std::is_arithmetic_v<T>, double, std::complex<double>>;
      Sum total = 0;
      for (; tap != end; ++tap) total += tap->weight * static_cast<Sum>(input[tap->offset]);
      if constexpr (std::integral<T>) {
        total = std::max(std::round(total), static_cast<double>(std::numeric_limits<T>::min()));
        if (total >= static_cast<double>(std::numeric_limits<T>::max())) return std::numeric_limits<T>::max();
      }
      return static_cast<T>(total);
    }
  }

  Tap* taps_;
  Index tap_offsets_[capacity + 1] = {};
  Index sample_count_ = 0;
};

using TapBlendLoop = void (*)(const TapTable&, void* output, const void* input, ChannelLayout);

}  // namespace onnxhl::kernels
