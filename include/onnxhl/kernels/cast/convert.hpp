#pragma once

#include <algorithm>

#include "onnxhl/core/dtype.hpp"
#include "onnxhl/core/numeric/float_bits.hpp"
#include "onnxhl/core/shape.hpp"
#include "onnxhl/simd/primitives/float16.hpp"
#include "onnxhl/simd/primitives/transform.hpp"

namespace onnxhl::kernels {

/// Rounds `x` towards zero. An out-of-range value saturates, and NaN gives 0.
template <std::floating_point Real>
constexpr std::int64_t truncate_to_int64(Real x) {
  if (get_magnitude_bits(x) < get_magnitude_bits(Real{0x1p63})) [[likely]]
    return static_cast<std::int64_t>(x);
  if (is_nan(x)) return 0;
  return std::bit_cast<float_bits_t<Real>>(x) < 0 ? std::numeric_limits<std::int64_t>::min()
                                                  : std::numeric_limits<std::int64_t>::max();
}

/// Acts as `truncate_to_int64`, but an out-of-range `x` gives 0 unless `Saturate` is true. It is branchless, so that
/// loops vectorise.
template <bool Saturate, std::floating_point Real>
constexpr std::int32_t truncate_to_int32(Real x) {
  using Bits = float_bits_t<Real>;
  const auto bits = std::bit_cast<Bits>(x);
  const Bits in_range_mask = -Bits{get_magnitude_bits(x) < get_magnitude_bits(Real{0x1p31})};
  const std::int32_t saturated =
      (std::numeric_limits<std::int32_t>::max() ^ -std::int32_t{bits < 0}) & -std::int32_t{!is_nan(x)};
  return static_cast<std::int32_t>(std::bit_cast<Real>(bits & in_range_mask)) |
         (Saturate ? saturated & ~static_cast<std::int32_t>(in_range_mask) : 0);
}

/// Converts `x` to To, with defined behaviour for every value. A float is converted to a narrow or an unsigned integer
/// through int32 or int64, of which the low bits are kept.
template <Element To, Element From>
constexpr To convert_value(From x) {
  if constexpr (std::same_as<From, BFloat16>) {
    return convert_value<To>(std::bit_cast<float>(std::uint32_t{x.bits} << 16U));
  } else if constexpr (!std::same_as<From, arithmetic_t<From>>) {
    return convert_value<To>(static_cast<float>(x));
  } else if constexpr (ElementOf<From, types::tiny_integers>) {
    return convert_value<To>(x.value);
  } else if constexpr (std::same_as<To, BFloat16> && std::same_as<From, float>) {
    const auto bits = std::bit_cast<std::uint32_t>(x);
    const std::uint32_t rounded = is_nan(x) ? bits | 0x400000U : bits + 0x7FFFU + ((bits >> 16U) & 1U);
    return BFloat16::from_bits(static_cast<std::uint16_t>(rounded >> 16U));
  } else if constexpr (std::floating_point<From> && std::same_as<To, bool>) {
    return get_magnitude_bits(x) != 0;
  } else if constexpr (std::floating_point<From> && ElementOf<To, types::integers | types::tiny_integers>) {
    if constexpr (dtype_of<To> == DType::uint64) {
      if (!is_nan(x) && x >= From{0x1p63}) return x < From{0x1p64} ? static_cast<To>(x) : ~To{0};
    }
    if constexpr (sizeof(To) == 8 || dtype_of<To> == DType::uint32) return static_cast<To>(truncate_to_int64(x));
    return static_cast<To>(truncate_to_int32<sizeof(To) == 4>(x));
  } else {
    return static_cast<To>(x);
  }
}

/// Converts `count` floats to int64. Chunks that fit in int32 are converted through it, because x86 has no vector
/// conversion to int64 before AVX-512.
template <std::floating_point Real>
void convert_to_int64(std::int64_t* destination, const Real* source, Index count) {
  constexpr Index block_length = 32;
  constexpr Index chunk_length = 1024;
  const auto exceeds_int32 = [](Real x) { return get_magnitude_bits(x) >= get_magnitude_bits(Real{0x1p31}); };
  for (Index offset = 0; offset < count;) {
    const Index in_range_count =
        simd::skip_blocks<block_length>(source + offset, std::min(chunk_length, count - offset), exceeds_int32);
    simd::transform_wide(
        destination + offset, in_range_count, [](Real x) { return std::int64_t{static_cast<std::int32_t>(x)}; },
        source + offset);
    offset += in_range_count;
    if (in_range_count == chunk_length) continue;
    for (const Index end = std::min(offset + block_length, count); offset < end; ++offset)
      destination[offset] = truncate_to_int64(source[offset]);
  }
}

/// The ElementwiseLoop that applies `convert_value` to `count` elements.
template <Element To, Element From>
void convert(void* output, const void* const* inputs, Index count, const void* /*parameters*/) {
  constexpr DTypeSet pair = dtype_of<To> | dtype_of<From>;
  constexpr DTypeSet narrow_dtypes = DType::float32 | DType::bfloat16 | DType::int32 | DType::int16 | DType::uint16 |
                                     DType::int8 | DType::uint8 | DType::boolean;
  [[maybe_unused]] constexpr bool is_vectorized =
      (pair - narrow_dtypes).mask == 0 || pair.mask == (DType::float32 | DType::float64).mask ||
      pair.mask == types::indices.mask || pair.mask == (DType::int64 | DType::boolean).mask;
  using Stored = std::conditional_t<std::same_as<From, bool>, std::uint8_t, From>;
  [[maybe_unused]] auto* destination = static_cast<To*>(output);
  const auto* source = static_cast<const Stored*>(inputs[0]);
  [[maybe_unused]] const auto convert_element = [](const Stored& x) { return convert_value<To>(x); };
  if constexpr (std::same_as<To, BFloat16> && std::same_as<From, float>) {
    // Compilers do not vectorise stores of structs, so the bits are stored as integers.
    const auto convert_to_bits = [](float x) { return convert_value<BFloat16>(x).bits; };
    simd::transform_wide(static_cast<std::uint16_t*>(output), count, convert_to_bits, source);
  } else if constexpr (std::same_as<To, std::int64_t> && std::same_as<From, float>) {
    convert_to_int64(destination, source, count);
  } else if constexpr (is_vectorized) {
    simd::transform_wide(destination, count, convert_element, source);
  } else {
    Index offset = 0;
    if constexpr (pair.mask == (DType::float16 | DType::float32).mask)
      offset = simd::convert_float16(destination, source, count);
    simd::transform<false>(destination + offset, count - offset, convert_element, source + offset);
  }
}

}  // namespace onnxhl::kernels
