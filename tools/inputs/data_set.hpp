#pragma once

// Reads directories of input_K.pb and output_K.pb files, as in ONNX's backend tests.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "onnxhl/io/values.hpp"

namespace onnxhl::cli {

/// Returns the entries of `directory`, sorted by name.
std::vector<std::filesystem::path> list_directory(const std::filesystem::path& directory);

/// Returns the entries of `directory` whose names consist of `prefix`, a number and `suffix`, sorted by that number.
std::vector<std::pair<std::size_t, std::filesystem::path>> list_numbered_entries(const std::filesystem::path& directory,
                                                                                 std::string_view prefix,
                                                                                 std::string_view suffix);

/// Reads the files `prefix`K.pb in `directory`. A value without a stored name gets the name of `declared[K]`.
std::vector<io::NamedValue> read_data_set(const std::filesystem::path& directory, std::string_view prefix,
                                          const std::vector<ValueInfo>& declared);

}  // namespace onnxhl::cli
