#pragma once

// Conversions between any two dtypes, selected at run time. Only conversions to and from three intermediate dtypes
// (float32, float64 and int64) are compiled, and all others take two steps.

#include "onnxhl/kernels/cast/cast_string.hpp"
#include "onnxhl/kernels/cast/convert.hpp"
#include "onnxhl/kernels/elementwise/elementwise_kernel.hpp"

namespace onnxhl::kernels {

/// The rounding mode of a conversion to float8e8m0, whose values are powers of two.
enum class RoundMode : std::uint8_t { up, down, nearest };

struct CastOptions {
  /// Whether a value that overflows an 8-bit float becomes the largest finite value, rather than infinity or NaN.
  bool saturate = true;
  RoundMode round_mode = RoundMode::up;
};

/// Returns the number of bits that an element of `dtype` occupies in a file.
constexpr Index get_bit_width(DType dtype) {
  if ((DType::int2 | DType::uint2).contains(dtype)) return 2;
  return (types::tiny_integers | DType::float4e2m1).contains(dtype) ? 4 : 8 * get_element_bytes(dtype);
}

namespace detail {

inline Float8E8M0 round_to_power_of_two(double value, CastOptions options) {
  constexpr std::uint8_t nan = 255;
  if (is_nan(value)) return {nan};
  constexpr std::int64_t unit = std::int64_t{1} << 52;
  const std::int64_t carry = options.round_mode == RoundMode::up        ? unit - 1
                             : options.round_mode == RoundMode::nearest ? unit / 2
                                                                        : 0;
  const std::int64_t code = (get_magnitude_bits(value) + carry) / unit - 1023 + 127;
  if (!options.saturate && (code < 0 || code >= nan)) return {nan};
  return {static_cast<std::uint8_t>(std::clamp<std::int64_t>(code, 0, nan - 1))};
}

/// Converts `count` doubles to the 8-bit float type To. `parameters` starts with a CastOptions.
template <class To>
void convert_to_float8(void* output, const void* const* inputs, Index count, const void* parameters) {
  CastOptions options;
  std::memcpy(static_cast<void*>(&options), parameters, sizeof options);
  const auto convert_element = [options](double x) {
    if constexpr (std::same_as<To, Float8E8M0>) {
      return round_to_power_of_two(x, options);
    } else {
      return options.saturate ? To::from_saturated(x) : To(x);
    }
  };
  simd::transform<false>(static_cast<To*>(output), count, convert_element, static_cast<const double*>(inputs[0]));
}

inline constexpr DTypeSet integer_like = types::integers | types::tiny_integers | DType::boolean;

template <class To, class From>
consteval ElementwiseLoop select_direct_loop() {
  constexpr DTypeSet pair = dtype_of<To> | dtype_of<From>;
  constexpr DTypeSet common = types::numbers | DType::boolean;
  constexpr bool are_integers = (pair - integer_like).mask == 0;
  if constexpr (std::same_as<To, From> || (pair - (types::all - types::complexes)).mask != 0) {
    return nullptr;
  } else if constexpr (std::same_as<To, std::string>) {
    return format_numbers<From>;
  } else if constexpr (std::same_as<From, std::string>) {
    if constexpr (!std::same_as<To, float>) return parse_numbers<To>;
    return nullptr;
  } else if constexpr (ElementOf<To, types::float8s | DType::float8e8m0>) {
    if constexpr (std::same_as<From, double>) return convert_to_float8<To>;
    return nullptr;
  } else if constexpr (pair.contains(DType::float64) || (pair.contains(DType::int64) && are_integers) ||
                       std::same_as<To, float> || (std::same_as<From, float> && common.contains(dtype_of<To>))) {
    return convert<To, From>;
  } else {
    return nullptr;
  }
}

template <class Intermediate, class... Types>
consteval std::array<std::array<ElementwiseLoop, dtype_count>, 2> make_loop_table(std::tuple<Types...>* /*list*/) {
  return {{{select_direct_loop<Intermediate, Types>()...}, {select_direct_loop<Types, Intermediate>()...}}};
}

template <class Intermediate>
inline constexpr auto loop_table =
    detail::make_loop_table<Intermediate>(static_cast<onnxhl::detail::ElementTypes*>(nullptr));

}  // namespace detail

/// Returns the loop that converts `source_dtype` to `destination_dtype` in one step, or null if the dtypes are equal or
/// no such loop exists. A loop exists between float64 and every real dtype, between int64 and every integer dtype, and
/// from every real dtype to float32. Loops to 8-bit floats take CastOptions as their parameters.
[[gnu::noinline]] inline ElementwiseLoop find_direct_cast_loop(DType destination_dtype, DType source_dtype) {
  if (destination_dtype == DType::string && source_dtype == DType::uint64) return format_numbers<std::uint64_t>;
  if (destination_dtype == DType::uint64 && source_dtype == DType::string) return parse_numbers<std::uint64_t>;
  if (destination_dtype == DType::int32 && source_dtype == DType::uint8) return convert<std::int32_t, std::uint8_t>;
  if (destination_dtype == DType::int32 && source_dtype == DType::boolean) return convert<std::int32_t, bool>;
  for (const auto& [intermediate, loops] :
       {std::pair{DType::float32, &detail::loop_table<float>}, std::pair{DType::float64, &detail::loop_table<double>},
        std::pair{DType::int64, &detail::loop_table<std::int64_t>}}) {
    if (destination_dtype == intermediate) return (*loops)[0][static_cast<std::size_t>(source_dtype)];
    if (source_dtype == intermediate) return (*loops)[1][static_cast<std::size_t>(destination_dtype)];
  }
  return nullptr;
}

/// A conversion between different dtypes. It applies `first`, and then `second` unless that is null.
struct CastPath {
  ElementwiseLoop first = nullptr;
  ElementwiseLoop second = nullptr;
};

[[gnu::noinline]] inline CastPath find_cast_path(DType destination_dtype, DType source_dtype) {
  if (const ElementwiseLoop loop = find_direct_cast_loop(destination_dtype, source_dtype)) return {loop};
  const bool is_exact_in_float = get_element_bytes(source_dtype) <= 2;
  const bool are_integers = ((destination_dtype | source_dtype) - (detail::integer_like | DType::string)).mask == 0;
  // A string must be parsed as a float, because "0.5" would otherwise convert to false.
  const bool is_string_to_bool = source_dtype == DType::string && destination_dtype == DType::boolean;
  // An integer that float32 must round overflows float16 anyway, so no double rounding occurs.
  const bool is_integer_to_float16 = destination_dtype == DType::float16 && detail::integer_like.contains(source_dtype);
  DType intermediate = DType::float64;
  if (are_integers && !is_string_to_bool &&
      (!is_exact_in_float || destination_dtype == DType::string || get_element_bytes(destination_dtype) >= 4)) {
    intermediate = DType::int64;
  } else if ((is_exact_in_float || is_integer_to_float16) &&
             find_direct_cast_loop(destination_dtype, DType::float32) != nullptr) {
    intermediate = DType::float32;
  }
  const CastPath path{find_direct_cast_loop(intermediate, source_dtype),
                      find_direct_cast_loop(destination_dtype, intermediate)};
  require(path.first != nullptr && path.second != nullptr, "{} cannot be cast to {}", source_dtype, destination_dtype);
  return path;
}

}  // namespace onnxhl::kernels
