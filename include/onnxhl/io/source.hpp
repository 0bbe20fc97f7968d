#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "onnxhl/core/support/text.hpp"

namespace onnxhl::io {

/// Returns `path` encoded as UTF-8, regardless of the operating system's encoding.
inline std::string to_utf8(const std::filesystem::path& path) {
  const std::u8string name = path.u8string();
  return {name.begin(), name.end()};
}

inline std::filesystem::path from_utf8(std::string_view name) { return std::u8string(name.begin(), name.end()); }

/// The input of a read function: a file, or a buffer that the caller keeps valid until the function returns.
class Source {
 public:
  /// A string is interpreted as a path. Pass a string that holds a file's contents as `{text.data(), text.size()}`.
  template <std::convertible_to<std::filesystem::path> Path>
  Source(const Path& path) : path_(std::in_place, path) {}

  /// `bytes` is a vector, span or array of std::byte, char or unsigned char.
  template <class Range>
    requires(!std::convertible_to<Range, std::filesystem::path> && sizeof(*std::data(std::declval<Range&>())) == 1)
  Source(const Range& bytes) : Source(std::data(bytes), std::size(bytes)) {}

  Source(const void* data, std::size_t size) : bytes_(static_cast<const char*>(data), size) {}

  /// Returns std::nullopt if the source is a buffer.
  const std::optional<std::filesystem::path>& path() const noexcept { return path_; }
  std::string_view bytes() const noexcept { return bytes_; }

 private:
  std::optional<std::filesystem::path> path_;
  std::string_view bytes_;
};

[[gnu::cold]] inline void append_text(std::string& out, const Source& source) {
  out += source.path() ? text("'{}'", to_utf8(*source.path())) : text("the buffer of {} bytes", source.bytes().size());
}

}  // namespace onnxhl::io
