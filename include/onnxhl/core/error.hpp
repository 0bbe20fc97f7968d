#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "onnxhl/core/support/text.hpp"

namespace onnxhl {

enum class ErrorKind : std::uint8_t {
  invalid_argument,  ///< An operator's operands or options are invalid or inconsistent.
  invalid_input,     ///< An input of a Session does not match the model's declaration.
  invalid_model,     ///< The file or the graph violates the ONNX specification.
  unsupported,       ///< The model is valid ONNX, but onnxhl does not implement it.
  limit,             ///< The operation exceeds one of the Limits.
  file,              ///< A file cannot be read or written.
  cancelled,         ///< The run was cancelled, or exceeded its deadline.
};

/// The only exception type that onnxhl throws.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

inline void append_text(std::string& output, const Error& error) { append_text(output, Verbatim{error.what()}); }

namespace detail {

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_formatted_error(
    ErrorKind kind, const char* pattern, std::initializer_list<TextArgument> arguments) {
  throw Error(kind, format_pattern(pattern, arguments));
}

}  // namespace detail

/// Throws an Error whose message is `text(pattern, arguments...)`.
template <class... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, const char* pattern, const Arguments&... arguments) {
  detail::throw_formatted_error(kind, pattern, {detail::TextArgument(arguments)...});
}

/// Throws an Error with ErrorKind::invalid_argument unless `condition` is true. It is active in release builds too.
template <class... Arguments>
[[gnu::always_inline]] inline void require(bool condition, const char* pattern, const Arguments&... arguments) {
  if (!condition) [[unlikely]]
    fail(ErrorKind::invalid_argument, pattern, arguments...);
}

}  // namespace onnxhl
