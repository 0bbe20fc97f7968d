#pragma once

// Functions that read and write whole files.

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "onnxhl/core/buffer.hpp"
#include "onnxhl/core/limits.hpp"
#include "onnxhl/io/input_file.hpp"
#include "onnxhl/io/source.hpp"
#include "onnxhl/platform/os.hpp"

namespace onnxhl::io {

/// A range of a file's bytes. If `owner` is null, `bytes` is valid only while the file is being read.
struct Payload {
  std::string_view bytes = {};
  std::shared_ptr<void> owner = {};
};

namespace detail {

/// Returns `path` and each path that its symbolic links lead to in turn, with their directories made canonical.
/// The last need not exist. It is still a link only if the links form a cycle.
[[gnu::cold]] inline std::vector<std::filesystem::path> follow_links(std::filesystem::path path) {
  constexpr std::size_t max_link_count = 40;
  std::vector<std::filesystem::path> chain;
  for (std::error_code error; !error && chain.size() <= max_link_count;) {
    const std::filesystem::path directory = std::filesystem::canonical(path.parent_path() / ".", error);
    chain.push_back(error ? path : directory / path.filename());
    if (!error) path = directory / std::filesystem::read_symlink(chain.back(), error);
  }
  return chain;
}

/// Writes `parts` and closes `stream`.
[[gnu::cold]] inline std::error_code write_parts(std::ofstream& stream, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) stream.write(part.data(), std::ssize(part));
  if (stream) stream.close();
  return stream ? std::error_code() : std::error_code(errno != 0 ? errno : EIO, std::generic_category());
}

/// Creates or replaces the regular file `path` atomically. A replaced file's owner and permissions are kept.
[[gnu::cold]] inline std::error_code replace_file(const std::filesystem::path& path,
                                                  std::initializer_list<std::string_view> parts) {
  static constinit std::atomic<Index> file_count = 0;
  const std::filesystem::path temporary_path =
      path.parent_path() / text(".onnxhl-{}-{}-{}.partial", os::get_process_id(), ++file_count,
                                std::chrono::steady_clock::now().time_since_epoch().count());
  std::ofstream stream(temporary_path, std::ios::binary | std::ios::noreplace);
  if (!stream) return {errno, std::generic_category()};
  // Some file systems have no permissions to set.
  std::error_code ignored;
  if (const auto status = std::filesystem::status(path, ignored); std::filesystem::is_regular_file(status)) {
    os::copy_file_owner(path.c_str(), temporary_path.c_str());
    std::filesystem::permissions(temporary_path, status.permissions() & std::filesystem::perms::all, ignored);
  }
  std::error_code error = write_parts(stream, parts);
  if (!error) std::filesystem::rename(temporary_path, path, error);
  if (error) std::filesystem::remove(temporary_path, ignored);
  return error;
}

}  // namespace detail

/// Returns the first `max_bytes` bytes of `source`, or all if it is shorter. A file's bytes are copied to aligned
/// memory.
[[gnu::cold]] inline Payload read_bytes(const Source& source, Index max_bytes = max_element_count) {
  if (!source.path()) return {source.bytes().substr(0, static_cast<std::size_t>(max_bytes))};
  const detail::InputFile file(*source.path());
  const Index size = std::min(file.size(), max_bytes);
  check_memory({}, size);
  const auto buffer = std::make_shared<Buffer>(size);
  file.read(buffer->data<char>(), 0, size);
  return {{buffer->data<char>(), static_cast<std::size_t>(size)}, buffer};
}

/// Writes the concatenation of `parts` to the file that `path` resolves to. A regular file is replaced atomically.
/// A FIFO, a device or an open file descriptor, such as /dev/stdout, is written in place.
[[gnu::cold]] inline void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (!std::filesystem::status_known(status)) detail::throw_file_error("write", path, error);
  const std::vector<std::filesystem::path> chain = detail::follow_links(path);
  const bool is_descriptor = std::ranges::any_of(chain, [](const std::filesystem::path& link) {
    return to_utf8(link).starts_with("/proc/") && link.parent_path().filename() == "fd";
  });
  if (is_descriptor || std::filesystem::is_other(status)) {
    std::ofstream stream(path,
                         std::ios::binary | (std::filesystem::is_regular_file(status) ? std::ios::app : std::ios::out));
    error = detail::write_parts(stream, parts);
  } else {
    error = detail::replace_file(chain.back(), parts);
  }
  if (error) detail::throw_file_error("write", path, error);
}

}  // namespace onnxhl::io
