#include "inputs/data_set.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

namespace onnxhl::cli {
namespace {

namespace fs = std::filesystem;

bool is_same_kind(const ValueInfo& a, const ValueInfo& b) {
  return a.is_sequence() == b.is_sequence() && a.is_optional() == b.is_optional();
}

/// Reads `file` as each kind in `declared` (tensor, sequence or optional) that differs from `default_info`, because the
/// protobuf field of the name depends on the message type. Returns the first value whose stored name matches its
/// declaration.
std::optional<io::NamedValue> read_as_other_kind(const fs::path& file, const ValueInfo& default_info,
                                                 const std::vector<ValueInfo>& declared) {
  for (const ValueInfo& info : declared) {
    if (is_same_kind(info, default_info)) continue;
    try {
      if (io::NamedValue stored = io::read_value(file, info); stored.name == info.name) return stored;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the file has another message type
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<fs::path> list_directory(const fs::path& directory) {
  std::error_code error;
  std::vector<fs::path> entries(fs::directory_iterator(directory, error), {});
  if (error) fail(ErrorKind::file, "cannot read the directory {}: {}", io::Source(directory), error.message());
  std::sort(entries.begin(), entries.end());
  return entries;
}

std::vector<std::pair<std::size_t, fs::path>> list_numbered_entries(const fs::path& directory, std::string_view prefix,
                                                                    std::string_view suffix) {
  std::vector<std::pair<std::size_t, fs::path>> entries;
  for (const fs::path& entry : list_directory(directory)) {
    const std::string name = io::to_utf8(entry.filename());
    if (!name.starts_with(prefix)) continue;
    std::size_t number = 0;
    const auto parsed = std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
    if (parsed.ec == std::errc() && parsed.ptr == suffix) entries.emplace_back(number, entry);
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

std::vector<io::NamedValue> read_data_set(const fs::path& directory, std::string_view prefix,
                                          const std::vector<ValueInfo>& declared) {
  std::vector<io::NamedValue> values;
  for (const auto& [index, file] : list_numbered_entries(directory, prefix, ".pb")) {
    const ValueInfo default_info = index < declared.size() ? declared[index] : ValueInfo{};
    const std::optional<io::NamedValue> other = read_as_other_kind(file, default_info, declared);
    io::NamedValue& stored = values.emplace_back(other ? *other : io::read_value(file, default_info));
    if (stored.name.empty()) stored.name = default_info.name;
    if (stored.name.empty()) {
      fail(ErrorKind::invalid_input,
           "{} stores no name, so its index ({}) must be less than the count of declared values ({})", io::Source(file),
           index, declared.size());
    }
  }
  return values;
}

}  // namespace onnxhl::cli
