#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>

#include "onnxhl/core/error.hpp"
#include "onnxhl/core/support/small_vector.hpp"

namespace onnxhl {

/// Extents, offsets and counts are signed, as they are in ONNX.
using Index = std::int64_t;

using Dims = SmallVector<Index, 6>;
using Shape = Dims;
/// The distance in elements between adjacent indices of each axis. A stride may be zero or negative.
using Strides = Dims;

/// The maximum element count of a tensor. It ensures that byte counts and sums of a few extents cannot overflow.
inline constexpr Index max_element_count = Index{1} << 56;

[[gnu::cold]] inline void append_text(std::string& output, const Dims& dims) {
  constexpr std::size_t max_printed_count = 32;
  output += "[";
  for (std::size_t i = 0; i < std::min(dims.size(), max_printed_count); ++i) {
    if (i > 0) output += ",";
    append_text(output, dims[i]);
  }
  output += dims.size() > max_printed_count ? ",...]" : "]";
}

/// Returns `a / b`, rounded up. Requires `a >= 0` and `b > 0`.
constexpr Index divide_up(Index a, Index b) { return a / b + static_cast<Index>(a % b != 0); }
constexpr Index round_up(Index a, Index multiple) { return divide_up(a, multiple) * multiple; }

/// Returns `value`, an untrusted size, pad or stride. Throws if its magnitude exceeds `max_element_count`, so that a
/// sum of a few such values cannot overflow.
inline Index check_size(Index value) {
  if (value > max_element_count || value < -max_element_count)
    fail(ErrorKind::limit, "the size {} is too large: its magnitude must be at most 2^56", value);
  return value;
}

/// Returns `a * b` for untrusted sizes. Throws if its magnitude exceeds `max_element_count`.
[[gnu::noinline]] inline Index multiply_checked(Index a, Index b) {
  const double estimate = static_cast<double>(a) * static_cast<double>(b);
  if (std::max(estimate, -estimate) > static_cast<double>(max_element_count)) {
    fail(ErrorKind::limit, "the size {} x {} is too large: its magnitude must be at most 2^56", a, b);
  }
  return a * b;
}

/// Returns the product of the extents [first, last) of `dims`, which must already be validated.
inline Index multiply_dims(const Dims& dims, std::size_t first = 0, std::size_t last = ~std::size_t{0}) {
  Index result = 1;
  for (std::size_t i = first; i < std::min(last, dims.size()); ++i) result *= dims[i];
  return result;
}

/// Validates the untrusted `shape` and returns its element count.
[[gnu::noinline]] inline Index count_elements(const Shape& shape) {
  double bound = 1;
  for (const Index extent : shape) {
    require(extent >= 0, "the shape {} has a negative extent", shape);
    bound *= static_cast<double>(std::max<Index>(extent, 1));
    if (bound > static_cast<double>(max_element_count)) {
      fail(ErrorKind::limit, "the shape {} is too large: the product of its nonzero extents must be at most 2^56",
           shape);
    }
  }
  return multiply_dims(shape);
}

/// Maps `axis` from [-rank, rank) to [0, rank). Throws if it is out of range.
[[gnu::noinline]] inline std::size_t normalize_axis(Index axis, std::size_t rank) {
  const auto signed_rank = static_cast<Index>(rank);
  require(axis >= -signed_rank && axis < signed_rank, "axis {} does not exist at rank {}: it must be in [{}, {})", axis,
          rank, -signed_rank, rank);
  return static_cast<std::size_t>(axis < 0 ? axis + signed_rank : axis);
}

/// Applies `normalize_axis` to each of `axes`. Throws if an axis occurs twice.
[[gnu::noinline]] inline Dims normalize_axes(const Dims& axes, std::size_t rank) {
  Dims result;
  Dims use_counts(rank, 0);
  for (const Index axis : axes) {
    result.push_back(static_cast<Index>(normalize_axis(axis, rank)));
    require(use_counts[result.back()]++ == 0, "the axes {} contain axis {} twice, but must be unique", axes,
            result.back());
  }
  return result;
}

/// Returns the axes 0, 1, ..., `rank` - 1.
[[gnu::noinline]] inline Dims make_all_axes(std::size_t rank) {
  Dims axes(rank);
  for (std::size_t i = 0; i < rank; ++i) axes[i] = static_cast<Index>(i);
  return axes;
}

/// Returns `dims[order[0]], dims[order[1]], ...`.
[[gnu::noinline]] inline Dims permute_dims(const Dims& dims, const Dims& order) {
  Dims result(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) result[i] = dims[order[i]];
  return result;
}

/// Returns the broadcast of `a` and `b` by NumPy's rule. Throws if they are incompatible.
[[gnu::noinline]] inline Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    Index& extent = result[result.size() - shorter.size() + i];
    require(extent == shorter[i] || extent == 1 || shorter[i] == 1, "the shapes {} and {} do not broadcast", a, b);
    if (extent == 1) extent = shorter[i];
  }
  return result;
}

}  // namespace onnxhl
