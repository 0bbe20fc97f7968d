#pragma once

// Prints text, tables and JSON.

#include <cstdio>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "onnxhl/core/support/text.hpp"

namespace onnxhl::cli {

using Json = nlohmann::ordered_json;

/// Prints `text(pattern, arguments...)` as a line.
template <class... Arguments>
void print(const char* pattern, const Arguments&... arguments) {
  std::puts(text(pattern, arguments...).c_str());
}

/// Flushes standard output, then prints `text(pattern, arguments...)` as a line on standard error.
template <class... Arguments>
void print_error(const char* pattern, const Arguments&... arguments) {
  std::fflush(stdout);
  std::fprintf(stderr, "%s\n", text(pattern, arguments...).c_str());
}

/// Serialises `json` as ASCII, so that names cannot inject terminal escape sequences. Invalid UTF-8 bytes are replaced.
std::string format_json(const Json& json, int indent = 2);
void print_json(const Json& json);

std::string format_fixed(double value, int decimals);
/// Formats `value` with `digits` significant digits.
std::string format_significant(double value, int digits = 4);
/// Formats `value` with an SI prefix, such as "1.5 M".
std::string format_si(double value);

/// Returns the results of `describe` for each of `items`, joined by `separator`.
template <class Items, class Describe>
std::string join_strings(const Items& items, std::string_view separator, const Describe& describe) {
  std::string list;
  std::string_view next_separator;
  for (const auto& item : items) list.append(std::exchange(next_separator, separator)).append(describe(item));
  return list;
}

/// A text table whose columns are sized to their contents.
class Table {
 public:
  /// `alignments` has one character per column: 'l' aligns left, and 'r' aligns right.
  explicit Table(std::string_view alignments) : alignments_(alignments) {}

  void add_row(std::vector<std::string> row);
  void print() const;

 private:
  std::string alignments_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace onnxhl::cli
