#pragma once

#include <filesystem>
#include <fstream>
#include <random>
#include <string_view>

#include "onnxhl/core/support/text.hpp"

namespace onnxhl::test {

class TemporaryDirectory {
 public:
  TemporaryDirectory() { std::filesystem::create_directory(path); }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { std::filesystem::remove_all(path); }

  /// Creates or overwrites a file in place, with its parent directories, and returns its path.
  std::filesystem::path write_file(const std::filesystem::path& relative_path, std::string_view contents) const {
    std::filesystem::create_directories((path / relative_path).parent_path());
    std::ofstream(path / relative_path, std::ios::binary) << contents;
    return path / relative_path;
  }

  const std::filesystem::path path = std::filesystem::temp_directory_path() / text("onnxhl-{}", std::random_device()());
};

}  // namespace onnxhl::test
