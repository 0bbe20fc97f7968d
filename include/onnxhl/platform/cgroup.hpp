#pragma once

// The CPU and memory limits of Linux control groups, versions 1 and 2.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>

namespace onnxhl::os::detail {

[[gnu::cold, gnu::noinline]] inline std::string concatenate(std::string_view head, std::string_view tail) {
  std::string result;
  result.append(head).append(tail);
  return result;
}

/// Returns the contents of the file `name` in `directory`, or an empty string if it cannot be read.
[[gnu::cold, gnu::noinline]] inline std::string read_text_file(std::string_view directory, const char* name) {
  std::string contents;
  if (std::FILE* file = std::fopen(concatenate(directory, name).c_str(), "re")) {
    char block[4096];
    while (std::feof(file) == 0 && std::ferror(file) == 0) contents.append(block, std::fread(block, 1, 4096, file));
    std::fclose(file);
  }
  return contents;
}

/// Removes the first field and its `separator` from `remaining`, and returns the field.
[[gnu::cold, gnu::noinline]] inline std::string_view consume_field(std::string_view& remaining, char separator) {
  const std::string_view field = remaining.substr(0, remaining.find(separator));
  remaining.remove_prefix(field.size() < remaining.size() ? field.size() + 1 : field.size());
  return field;
}

[[gnu::cold, gnu::noinline]] inline bool has_item(std::string_view comma_separated, std::string_view item) {
  while (!comma_separated.empty()) {
    if (consume_field(comma_separated, ',') == item) return true;
  }
  return false;
}

/// Decodes a path of /proc/self/mountinfo, which escapes a space as \040. The root directory becomes empty.
[[gnu::cold, gnu::noinline]] inline std::string decode_mount_path(std::string_view field) {
  std::string path;
  for (std::size_t i = 0; field != "/" && i < field.size(); ++i) {
    char character = field[i];
    if (character == '\\' && i + 3 < field.size()) {
      character = static_cast<char>((field[i + 1] - '0') * 64 + (field[i + 2] - '0') * 8 + (field[i + 3] - '0'));
      i += 3;
    }
    path.append(&character, 1);
  }
  return path;
}

/// Returns the process's path in the version 1 hierarchy of `controller`, or in version 2's if that is empty.
[[gnu::cold]] inline std::string_view find_cgroup_path(std::string_view memberships, std::string_view controller) {
  while (!memberships.empty()) {
    std::string_view line = consume_field(memberships, '\n');
    consume_field(line, ':');
    const std::string_view controllers = consume_field(line, ':');
    if (controllers == controller || has_item(controllers, controller)) return line;
  }
  return {};
}

/// Returns the limit of the cgroup at `directory`. A result that is not positive means no limit.
using LimitReader = std::int64_t (*)(std::string_view directory);

inline constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();

/// Returns the smallest limit of the cgroup at `path` under `mount_point` and of its ancestors, or `no_limit`.
[[gnu::cold, gnu::noinline]] inline std::int64_t read_hierarchy_limit(std::string_view mount_point,
                                                                      std::string_view path, LimitReader read_limit) {
  std::int64_t min_limit = no_limit;
  for (;; path = path.substr(0, path.rfind('/'))) {
    const std::int64_t limit = read_limit(concatenate(mount_point, path));
    if (limit > 0) min_limit = std::min(min_limit, limit);
    if (!path.starts_with('/')) return min_limit;
  }
}

/// Returns the smallest limit of the process's cgroups for `controller` and of their ancestors, or `no_limit`.
/// `root` is prepended to every path.
[[gnu::cold, gnu::noinline]] inline std::int64_t find_cgroup_limit(std::string_view root, std::string_view controller,
                                                                   LimitReader read_limit) {
  std::int64_t min_limit = no_limit;
  bool has_hierarchy = false;
  const std::string memberships = read_text_file(root, "/proc/self/cgroup");
  const std::string mounts = read_text_file(root, "/proc/self/mountinfo");
  for (std::string_view remaining = mounts; !remaining.empty();) {
    // ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS [TAG...] - TYPE SOURCE SUPER_OPTIONS
    std::string_view line = consume_field(remaining, '\n');
    const bool is_version_2 = line.contains(" - cgroup2 ");
    if (!is_version_2 && !(line.contains(" - cgroup ") && has_item(line.substr(line.rfind(' ') + 1), controller)))
      continue;
    for (int i = 0; i < 3; ++i) consume_field(line, ' ');
    // A container mounts only its own subtree.
    const std::string subtree = decode_mount_path(consume_field(line, ' '));
    std::string_view path = find_cgroup_path(memberships, is_version_2 ? "" : controller);
    if (path.empty() || !path.starts_with(subtree)) continue;
    path.remove_prefix(subtree.size());
    if (!path.empty() && !path.starts_with('/')) continue;
    has_hierarchy = true;
    const std::string mount_point = concatenate(root, decode_mount_path(consume_field(line, ' ')));
    min_limit = std::min(min_limit, read_hierarchy_limit(mount_point, path, read_limit));
  }
  if (has_hierarchy) return min_limit;
  // Without /proc, only the conventional mount points are known.
  return read_hierarchy_limit(concatenate(root, "/sys/fs/cgroup"), concatenate("/", controller), read_limit);
}

/// Returns the integer at `field_index` in the file `name` in `directory`. It is not positive if the file is missing or
/// sets no limit, which is written as "max" or -1.
[[gnu::cold, gnu::noinline]] inline std::int64_t read_integer_field(std::string_view directory, const char* name,
                                                                    int field_index = 0) {
  const std::string contents = read_text_file(directory, name);
  std::string_view remaining = contents;
  for (int i = 0; i < field_index; ++i) consume_field(remaining, ' ');
  return std::strtoll(remaining.data(), nullptr, 10);
}

[[gnu::cold]] inline std::int64_t read_cpu_limit(std::string_view directory) {
  std::int64_t quota = read_integer_field(directory, "/cpu.max");
  const bool is_version_2 = quota > 0;
  if (!is_version_2) quota = read_integer_field(directory, "/cpu.cfs_quota_us");
  if (quota <= 0) return 0;
  const std::int64_t period =
      is_version_2 ? read_integer_field(directory, "/cpu.max", 1) : read_integer_field(directory, "/cpu.cfs_period_us");
  return period > 0 ? (quota - 1) / period + 1 : 0;
}

[[gnu::cold]] inline std::int64_t read_memory_limit(std::string_view directory) {
  const std::int64_t bytes = read_integer_field(directory, "/memory.max");
  return bytes > 0 ? bytes : read_integer_field(directory, "/memory.limit_in_bytes");
}

/// Returns the CPU quota, rounded up to an integer number of CPUs. `root` is prepended to every path.
inline std::int64_t read_cgroup_cpu_count(const char* root = "") {
  return find_cgroup_limit(root, "cpu", read_cpu_limit);
}

inline std::int64_t read_cgroup_memory_bytes(const char* root = "") {
  return find_cgroup_limit(root, "memory", read_memory_limit);
}

}  // namespace onnxhl::os::detail
