#pragma once

// Parses protobuf messages, and identifies the format of a file that fails to parse.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message.h>

#include "onnxhl/io/files.hpp"
#include "onnxhl/io/onnx/message_reader.hpp"

namespace onnxhl::io::detail {

inline constexpr Index max_message_bytes = std::numeric_limits<int>::max();

/// Parses `source` into the empty `message`, and returns false if it is malformed. `depth` is the maximum nesting depth
/// of subgraphs.
[[gnu::cold]] inline bool parse_message(const Source& source, google::protobuf::Message& message,
                                        std::size_t depth = 0) {
  const auto is_valid_size = [](Index size) { return size > 0 && size <= max_message_bytes; };
  // Each subgraph adds three levels of messages. The constant allows for the levels of types and tensors.
  const auto max_depth = static_cast<int>(3 * std::min<std::size_t>(depth, 10'000) + 16);
  if (!source.path()) {
    if (!is_valid_size(std::ssize(source.bytes()))) return false;
    google::protobuf::io::ArrayInputStream stream(source.bytes().data(), static_cast<int>(source.bytes().size()));
    return merge_stream(stream, message, max_depth);
  }
  const InputFile file(*source.path());
  const bool is_parsed = is_valid_size(file.size()) && MessageReader(file).merge(message, 0, file.size(), max_depth);
  file.check_unchanged();
  return is_parsed;
}

/// Returns the format of a file that starts with `head`, with a remedy, if it is commonly mistaken for a model.
/// Otherwise it returns null.
[[gnu::cold]] inline const char* identify_file_format(std::string_view head) {
  struct Format {
    std::size_t offset;
    std::string_view magic;
    const char* description;
  };
  static constexpr Format formats[] = {
      {0, "version https://git-lfs", "a Git LFS pointer: run `git lfs pull` to fetch the real file"},
      {0, "PK\x03\x04", "a zip archive, such as a PyTorch checkpoint or an .npz file: unpack it, or export to ONNX"},
      {0, "\x1f\x8b", "a gzip archive: unpack it"},
      {257, "ustar", "a tar archive: unpack it"},
      {0, "\x80\x02", "a Python pickle, such as an old PyTorch checkpoint: export it to ONNX"},
      {0, "\x80\x04", "a Python pickle: export it to ONNX"},
      {0, "\x89HDF", "an HDF5 file, such as a Keras model: export it to ONNX"},
      {4, "TFL3", "a TensorFlow Lite model: convert it to ONNX"},
      {4, "ORTM", "in ONNX Runtime's own format: use the .onnx file that it was made from"},
      {0, "GGUF", "a GGUF file: use an ONNX export of the model"},
      {8, "{\"", "a safetensors file, which holds weights but no graph: export the model to ONNX"},
      {0, "\x93NUMPY", "a NumPy array"},
      {0, "\x89PNG", "a PNG image"},
      {0, "\xff\xd8\xff", "a JPEG image"},
  };
  if (head.empty()) return "empty: a download or an export may have failed";
  for (const Format& format : formats) {
    if (head.substr(std::min(format.offset, head.size())).starts_with(format.magic)) return format.description;
  }
  const std::string_view trimmed = head.substr(std::min(head.find_first_not_of(" \t\r\n\xef\xbb\xbf"), head.size()));
  if (trimmed.starts_with('<')) return "an HTML or XML page: download the raw file, not the web page for it";
  return trimmed.starts_with('{') ? "JSON text, such as a server's error message or a configuration" : nullptr;
}

/// Returns the end offset of the first length-delimited field that extends past `head`, or 0 if `head` has none or is
/// malformed.
[[gnu::cold]] inline std::uint64_t compute_min_message_bytes(std::string_view head) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(head.data()),
                                               static_cast<int>(head.size()));
  constexpr unsigned varint = 0;
  constexpr unsigned length_delimited = 2;
  for (std::uint64_t value = 0;;) {
    const unsigned tag = input.ReadTag();
    if (tag == 0 || (tag % 8 != varint && tag % 8 != length_delimited) || !input.ReadVarint64(&value)) return 0;
    if (tag % 8 == varint) continue;
    if (value > static_cast<std::uint64_t>(max_message_bytes)) return 0;
    const std::uint64_t end = static_cast<std::uint64_t>(input.CurrentPosition()) + value;
    if (!input.Skip(static_cast<int>(value))) return end;
  }
}

/// Throws an Error that `source` is not in `expected_format`. It reports `default_description` unless a more specific
/// cause is detected.
[[noreturn, gnu::cold]] inline void throw_format_error(const Source& source, const char* expected_format,
                                                       const std::string& default_description) {
  const Payload head = read_bytes(source, 1 << 16);
  const Index size = get_source_bytes(source);
  std::string description = default_description;
  if (const char* format = identify_file_format(head.bytes)) {
    description = format;
  } else if (size > max_message_bytes) {
    description = "larger than protobuf's 2 GiB: export it with external data";
  } else if (const std::uint64_t min_bytes = compute_min_message_bytes(head.bytes);
             min_bytes > static_cast<std::uint64_t>(size)) {
    description = text("truncated, with {} bytes of at least {}: download or copy it again", size, min_bytes);
  }
  fail(ErrorKind::invalid_model, "{} is not {}. It is {}", source, expected_format, description);
}

}  // namespace onnxhl::io::detail
