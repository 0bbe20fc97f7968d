#include "output/report.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

namespace onnxhl::cli {
namespace {

std::string format_number(double value, std::chars_format style, int precision) {
  char digits[400];
  return {digits, std::to_chars(digits, digits + sizeof digits, value, style, precision).ptr};
}

}  // namespace

std::string format_json(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

void print_json(const Json& json) { std::puts(format_json(json).c_str()); }

std::string format_fixed(double value, int decimals) {
  return format_number(value, std::chars_format::fixed, decimals);
}

std::string format_significant(double value, int digits) {
  return format_number(value, std::chars_format::general, digits);
}

std::string format_si(double value) {
  constexpr std::string_view prefixes = " kMGTP";
  std::size_t prefix = 0;
  for (; value >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) value /= 1000;
  return format_significant(value, 3) + " " + (prefix == 0 ? "" : std::string(1, prefixes[prefix]));
}

void Table::add_row(std::vector<std::string> row) {
  for (std::string& cell : row) cell = escape_control_characters(cell);
  rows_.push_back(std::move(row));
}

void Table::print() const {
  // The column width is capped so that one long cell does not widen every row.
  constexpr std::size_t max_column_width = 48;
  std::vector<std::size_t> widths(alignments_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(row[i].size(), max_column_width));
  }
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(row[i].size(), widths[i]), ' ');
      line += "  " + (alignments_[i] == 'r' ? padding + row[i] : row[i] + padding);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    std::puts(line.c_str());
  }
}

}  // namespace onnxhl::cli
