#pragma once

// These ElementwiseLoops convert between numbers and strings, independently of the locale.

#include <charconv>
#include <string>
#include <string_view>

#include "onnxhl/kernels/cast/convert.hpp"

namespace onnxhl::kernels {

/// Removes surrounding white space and a leading plus sign from `number`, because std::from_chars accepts neither.
inline std::string_view trim_number(std::string_view number) {
  constexpr std::string_view white_space = " \t\n\v\f\r";
  while (!number.empty() && white_space.contains(number.front())) number.remove_prefix(1);
  while (!number.empty() && white_space.contains(number.back())) number.remove_suffix(1);
  if (number.starts_with('+') && !number.starts_with("+-")) number.remove_prefix(1);
  return number;
}

[[gnu::cold, gnu::noinline]] inline double parse_real(std::string_view input) {
  const std::string_view number = trim_number(input);
  double value = 0;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), value);
  require(error != std::errc::invalid_argument && end == number.data() + number.size(), "'{}' is not a number",
          input.substr(0, 64));
  if (error == std::errc{}) return value;
  const std::size_t exponent = number.find_first_of("eE");
  const bool is_underflow = exponent != std::string_view::npos ? number[exponent + 1] == '-'
                                                               : number.find('.') < number.find_first_of("123456789");
  const std::int64_t sign = number[0] == '-' ? std::numeric_limits<std::int64_t>::min() : 0;
  return std::bit_cast<double>(sign | (is_underflow ? 0 : infinity_bits<double>));
}

/// Parses `count` strings as double, int64 or uint64. Integers are parsed exactly.
template <class Number>
[[gnu::cold]] void parse_numbers(void* output, const void* const* inputs, Index count, const void* /*parameters*/) {
  for (Index i = 0; i < count; ++i) {
    const std::string& input = static_cast<const std::string*>(inputs[0])[i];
    Number& value = static_cast<Number*>(output)[i];
    if constexpr (std::integral<Number>) {
      const std::string_view number = trim_number(input);
      const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), value);
      if (error == std::errc{} && end == number.data() + number.size()) continue;
    }
    value = convert_value<Number>(parse_real(input));
  }
}

/// Formats `count` numbers with the fewest digits that round-trip, without an exponent. Special values use ONNX's
/// spellings.
template <class Number>
[[gnu::cold]] void format_numbers(void* output, const void* const* inputs, Index count, const void* /*parameters*/) {
  for (Index i = 0; i < count; ++i) {
    const Number value = static_cast<const Number*>(inputs[0])[i];
    std::string& digits = static_cast<std::string*>(output)[i];
    if constexpr (std::floating_point<Number>) {
      char buffer[336];  // A subnormal double has up to 324 decimal places.
      digits.assign(buffer, std::to_chars(buffer, buffer + sizeof buffer, value, std::chars_format::fixed).ptr);
    } else {
      digits = text("{}", value);
    }
    if (is_nan(value)) digits.assign("NaN");
    if (digits.ends_with("inf")) digits.assign(digits.starts_with('-') ? "-INF" : "INF");
  }
}

}  // namespace onnxhl::kernels
