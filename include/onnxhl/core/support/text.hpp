#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace onnxhl {

/// Returns `text` with control characters escaped as \xNN, so that a name from a model cannot inject terminal commands.
[[gnu::cold, gnu::noinline]] inline std::string escape_control_characters(std::string_view text) {
  std::string result;
  const auto get_byte = [&](std::size_t i) { return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U; };
  for (std::size_t i = 0; i < text.size();) {
    const unsigned lead_byte = get_byte(i);
    const std::size_t length = lead_byte < 0x80 ? 1 : lead_byte < 0xE0 ? 2 : lead_byte < 0xF0 ? 3 : 4;
    const bool is_c1_control = lead_byte == 0xC2 && get_byte(i + 1) < 0xA0;
    bool is_printable =
        length == 1 ? lead_byte >= 0x20 && lead_byte != 0x7F : lead_byte >= 0xC2 && lead_byte <= 0xF4 && !is_c1_control;
    for (std::size_t k = 1; k < length; ++k) is_printable = is_printable && (get_byte(i + k) & 0xC0U) == 0x80;
    if (is_printable) {
      result.append(text.substr(i, length));
    } else {
      const char escaped[] = {'\\', 'x', "0123456789abcdef"[lead_byte >> 4U], "0123456789abcdef"[lead_byte & 15U]};
      result.append(escaped, sizeof escaped);
    }
    i += is_printable ? length : 1;
  }
  return result;
}

/// Text that is already escaped, such as the message of another Error.
struct Verbatim {
  std::string_view text;
};

[[gnu::cold, gnu::noinline]] inline void append_text(std::string& output, Verbatim value) { output += value.text; }
[[gnu::cold, gnu::noinline]] inline void append_text(std::string& output, std::string_view value) {
  output += escape_control_characters(value);
}

namespace detail {

/// Appends the decimal digits of `magnitude`. All integer types share this function, because std::to_chars emits about
/// 900 bytes of code for each.
[[gnu::cold, gnu::noinline]] inline void append_integer(std::string& output, std::uint64_t magnitude,
                                                        bool is_negative) {
  char digits[24];
  std::size_t first = sizeof digits;
  do {
    digits[--first] = static_cast<char>('0' + magnitude % 10);
    magnitude /= 10;
  } while (magnitude != 0);
  if (is_negative) digits[--first] = '-';
  output.append(digits + first, sizeof digits - first);
}

}  // namespace detail

template <std::integral Integer>
void append_text(std::string& output, Integer value) {
  const auto bits = static_cast<std::uint64_t>(value);
  const bool is_negative = std::cmp_less(+value, 0);
  detail::append_integer(output, is_negative ? 0 - bits : bits, is_negative);
}

template <std::floating_point Real>
[[gnu::cold]] void append_text(std::string& output, Real value) {
  char digits[48];
  output += std::string_view(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
}

namespace detail {

struct TextArgument {
  template <class T>
  explicit TextArgument(const T& argument)
      : value(&argument),
        append([](std::string& output, const void* erased) { append_text(output, *static_cast<const T*>(erased)); }) {}
  template <std::size_t N>
  explicit TextArgument(const char (&literal)[N]) : value(literal), append(&append_literal) {}

  static void append_literal(std::string& output, const void* text) {
    append_text(output, Verbatim{static_cast<const char*>(text)});
  }

  const void* value;
  void (*append)(std::string&, const void*);
};

[[gnu::cold, gnu::noinline]] inline std::string format_pattern(std::string_view pattern,
                                                               std::initializer_list<TextArgument> arguments) {
  std::string result;
  for (const TextArgument& argument : arguments) {
    const std::size_t placeholder_offset = pattern.find("{}");
    if (placeholder_offset == std::string_view::npos) break;
    result += pattern.substr(0, placeholder_offset);
    argument.append(result, argument.value);
    pattern.remove_prefix(placeholder_offset + 2);
  }
  result += pattern;
  return result;
}

}  // namespace detail

/// Replaces each "{}" in `pattern` with the next of `arguments`: a number, a string (escaped), a DType or a Shape.
/// std::format would add 110 KB of code, and about 30% of compile time, to each file that uses an operator.
template <class... Arguments>
std::string text(const char* pattern, const Arguments&... arguments) {
  return detail::format_pattern(pattern, {detail::TextArgument(arguments)...});
}

}  // namespace onnxhl
