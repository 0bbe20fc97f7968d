#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include "onnxhl/core/error.hpp"
#include "onnxhl/core/shape.hpp"
#include "onnxhl/io/source.hpp"

namespace onnxhl::io::detail {

[[noreturn, gnu::cold]] inline void throw_file_error(const char* action, const std::filesystem::path& path,
                                                     std::error_code error = {errno, std::generic_category()}) {
  fail(ErrorKind::file, "cannot {} {}: {}", action, Source(path), error.message());
}

/// Returns the size of `source`. Throws unless it is a buffer or a regular file, since reading a pipe or a device might
/// not terminate.
[[gnu::cold]] inline Index get_source_bytes(const Source& source) {
  if (!source.path()) return std::ssize(source.bytes());
  const std::filesystem::path& path = *source.path();
  if (path.native().contains('\0')) {
    fail(ErrorKind::file,
         "the path contains a null character: pass the contents of a file as {data, size}, not as a string");
  }
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error == std::errc::not_supported) fail(ErrorKind::file, "cannot read {}: it is not a regular file", source);
  if (error) throw_file_error("read", path, error);
  return static_cast<Index>(size);
}

[[gnu::cold]] inline std::ifstream open_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw_file_error("read", path);
  return file;
}

/// One version of a regular file, identified by its size and modification time. It holds no file descriptor, so a
/// model may have any number of data files.
class InputFile {
 public:
  [[gnu::cold]] explicit InputFile(std::filesystem::path path)
      : path_(std::move(path)), size_(get_source_bytes(path_)), write_time_(read_write_time()) {}

  const std::filesystem::path& path() const noexcept { return path_; }
  Index size() const noexcept { return size_; }

  /// Reads `byte_count` bytes at `offset`. Throws if the file has changed since construction.
  [[gnu::cold]] void read(char* destination, Index offset, Index byte_count) const {
    std::ifstream stream = open_file(path_);
    stream.seekg(offset).read(destination, byte_count);
    const std::error_code error =
        stream.eof() ? std::make_error_code(std::errc::io_error) : std::error_code(errno, std::generic_category());
    check_unchanged();
    if (!stream) throw_file_error("read", path_, error);
  }

  [[gnu::cold]] void check_unchanged() const {
    if (get_source_bytes(path_) == size_ && read_write_time() == write_time_) return;
    fail(ErrorKind::file, "cannot read {}: it was modified while it was being read", Source(path_));
  }

 private:
  std::filesystem::file_time_type read_write_time() const {
    std::error_code ignored;
    return std::filesystem::last_write_time(path_, ignored);
  }

  std::filesystem::path path_;
  Index size_;
  std::filesystem::file_time_type write_time_;
};

}  // namespace onnxhl::io::detail
