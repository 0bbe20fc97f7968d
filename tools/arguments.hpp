#pragma once

// Parsers for the command-line arguments that have a structured syntax.

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxhl::cli {

struct Assignment {
  std::string name;
  std::string value;
};

/// Splits NAME=VALUE at its first '='.
inline std::optional<Assignment> split_assignment(const std::string& argument) {
  const std::size_t equals = argument.find('=');
  if (equals == 0 || equals == std::string::npos) return std::nullopt;
  return Assignment{argument.substr(0, equals), argument.substr(equals + 1)};
}

/// Parses a fraction such as "1/255". Returns nullopt if `argument` is not a fraction or its denominator is 0.
inline std::optional<double> parse_fraction(const std::string& argument) {
  char* remainder = nullptr;
  const double numerator = std::strtod(argument.c_str(), &remainder);
  if (remainder == argument.c_str() || *remainder != '/') return std::nullopt;
  const double denominator = std::strtod(remainder + 1, &remainder);
  if (*remainder != '\0' || denominator == 0) return std::nullopt;
  return numerator / denominator;
}

/// An inclusive range of lengths for one axis.
struct LengthRange {
  std::int64_t min_length = 1;
  std::int64_t max_length = min_length;
};

struct NamedShape {
  std::string name;
  std::vector<LengthRange> axes = {};
};

/// Parses an argument such as "NAME=1,3,8..256". "NAME=" denotes a scalar. Returns nullopt on a syntax error.
inline std::optional<NamedShape> parse_shape(const std::string& argument) {
  const std::size_t equals = argument.rfind('=');
  if (equals == 0 || equals == std::string::npos) return std::nullopt;
  std::string_view remainder = std::string_view(argument).substr(equals + 1);
  const auto consume_token = [&](std::string_view token) {
    const bool found = remainder.starts_with(token);
    if (found) remainder.remove_prefix(token.size());
    return found;
  };
  const auto consume_length = [&](std::int64_t& length) {
    const auto [parse_end, error] = std::from_chars(remainder.data(), remainder.data() + remainder.size(), length);
    return consume_token({remainder.data(), parse_end}) && error == std::errc() && length >= 0;
  };
  NamedShape shape{argument.substr(0, equals)};
  while (!remainder.empty()) {
    LengthRange axis;
    if ((!shape.axes.empty() && !consume_token(",")) || !consume_length(axis.min_length)) return std::nullopt;
    axis.max_length = axis.min_length;
    if (consume_token("..") && (!consume_length(axis.max_length) || axis.max_length < axis.min_length))
      return std::nullopt;
    shape.axes.push_back(axis);
  }
  return shape;
}

}  // namespace onnxhl::cli
