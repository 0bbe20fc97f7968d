#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "onnxhl/io/onnx/external_path.hpp"
#include "onnxhl/io/packing.hpp"

namespace onnxhl::io::detail {

/// The bytes [offset, offset + byte_count) of the file `location`, which hold elements of `dtype`.
struct ExternalRange {
  std::string location = {};
  Index offset = 0;
  Index byte_count = 0;
  DType dtype = DType::undefined;
};

/// Reads a model's external data. Ranges that overlap are merged into one extent, which is read once and shared.
/// Other ranges get a buffer each, so that it is released with its tensor.
class ExternalData {
 public:
  [[gnu::cold]] ExternalData(const Source& model, const ReadOptions& options)
      : resolver_(model, options), options_(&options) {}

  /// Checks `range` and records it. All ranges must be declared before the first is read.
  [[gnu::cold]] void declare(const ExternalRange& range) {
    File& file = open_data_file(range.location);
    if (range.offset > file.size || range.byte_count > file.size - range.offset) {
      const bool is_pointer =
          file.input && read_bytes(file.input->path(), 64).bytes.starts_with("version https://git-lfs");
      fail(ErrorKind::invalid_model, "its data is {} bytes at offset {} of '{}', which has only {}: {}",
           range.byte_count, range.offset, range.location, file.size,
           is_pointer ? "it is a Git LFS pointer" : "it may be truncated");
    }
    if (range.byte_count == 0) return;
    Extents& extents = file.extents[get_encoding(range)];
    Extent merged{
        .begin = range.offset, .end = range.offset + range.byte_count, .alignment = get_element_bytes(range.dtype)};
    for (auto next = extents.upper_bound(merged.begin); next != extents.end() && next->second.begin < merged.end;) {
      merged.begin = std::min(merged.begin, next->second.begin);
      merged.end = std::max(merged.end, next->second.end);
      merged.alignment = std::max(merged.alignment, next->second.alignment);
      next = extents.erase(next);
    }
    extents.emplace(merged.end, merged);
  }

  /// Returns a declared `range` as a tensor of `shape`. Any allocation is added to `allocated_bytes`, which must
  /// stay within Limits::memory.
  [[gnu::cold]] Tensor read(const ExternalRange& range, const Shape& shape, Index& allocated_bytes) {
    if (range.byte_count == 0) return {range.dtype, shape};
    File& file = open_data_file(range.location);
    const Encoding encoding = get_encoding(range);
    Extent& extent = file.extents.at(encoding).upper_bound(range.offset)->second;
    const Index expansion = std::max<Index>(8 / get_storage_bits(range.dtype), 1);
    if (!extent.contents.owner) {
      const Index byte_count = extent.end - extent.begin;
      if (!is_mapped_in_place(file, encoding)) {
        allocated_bytes = check_size(allocated_bytes + multiply_checked(byte_count, expansion));
        check_memory(options_->limits, allocated_bytes);
      }
      extent.contents = read_extent(file, extent, encoding);
      if (encoding.packed_dtype != DType::undefined) {
        const Tensor unpacked = unpack_tensor(range.dtype, {byte_count * expansion}, extent.contents);
        extent.contents = {{reinterpret_cast<char*>(unpacked.raw_data()), static_cast<std::size_t>(unpacked.bytes())},
                           unpacked.owner()};
      }
    }
    return {range.dtype, shape, extent.contents.bytes.data() + (range.offset - extent.begin) * expansion,
            extent.contents.owner};
  }

  /// Throws if any of the files has been modified since its first range was declared.
  [[gnu::cold]] void check_unchanged() const {
    for (const auto& [path, file] : files_) file->input->check_unchanged();
  }

 private:
  /// Ranges can share memory only if they have the same encoding.
  struct Encoding {
    /// This is DType::undefined if the stored bytes need no unpacking.
    DType packed_dtype;
    /// The file offset modulo the element size.
    Index misalignment;

    friend auto operator<=>(const Encoding&, const Encoding&) = default;
  };

  struct Extent {
    Index begin;
    Index end;
    /// The largest element size among its ranges.
    Index alignment;
    Payload contents = {};
  };
  /// The extents are disjoint and keyed by `end`.
  using Extents = std::map<Index, Extent>;

  struct File {
    Index size = 0;
    /// This is empty for an entry of ReadOptions::external_files.
    std::optional<InputFile> input = {};
    /// The whole file, if it is mapped or provided by the caller. Only a mapping has an owner.
    Payload contents = {};
    std::map<Encoding, Extents> extents = {};
  };

  static Encoding get_encoding(const ExternalRange& range) {
    const bool is_packed = get_storage_bits(range.dtype) < 8 || range.dtype == DType::boolean;
    return {is_packed ? range.dtype : DType::undefined, range.offset % get_element_bytes(range.dtype)};
  }

  static bool is_mapped_in_place(const File& file, const Encoding& encoding) {
    return file.contents.owner && encoding == Encoding{DType::undefined, 0};
  }

  [[gnu::cold]] static Payload read_extent(const File& file, const Extent& extent, const Encoding& encoding) {
    const Index byte_count = extent.end - extent.begin;
    const auto length = static_cast<std::size_t>(byte_count);
    if (is_mapped_in_place(file, encoding))
      return {{file.contents.bytes.data() + extent.begin, length}, file.contents.owner};
    // The padding aligns every range of the extent to its element size.
    const Index padding_bytes = (extent.begin - encoding.misalignment) % extent.alignment;
    const auto buffer = std::make_shared<Buffer>(padding_bytes + byte_count);
    char* const destination = buffer->data<char>() + padding_bytes;
    if (file.input) {
      file.input->read(destination, extent.begin, byte_count);
    } else {
      std::copy_n(file.contents.bytes.data() + extent.begin, byte_count, destination);
    }
    return {{destination, length}, buffer};
  }

  [[gnu::cold]] File& open_data_file(const std::string& location) {
    std::shared_ptr<File>& file = locations_[location];
    if (file) return *file;
    if (const auto provided = options_->external_files.find(location); provided != options_->external_files.end()) {
      const std::string_view bytes(reinterpret_cast<const char*>(provided->second.data()), provided->second.size());
      file = std::make_shared<File>(File{.size = std::ssize(bytes), .contents = {bytes}});
      return *file;
    }
    const InputFile input(resolver_.resolve(location));
    const auto [entry, is_new] = files_.try_emplace(input.path(), std::make_shared<File>(input.size(), input));
    file = entry->second;
    if (is_new && options_->map_external_data) {
      const auto size = static_cast<std::size_t>(input.size());
      if (const std::shared_ptr<void> mapping = os::map_file(input.path().c_str(), size))
        file->contents = {{static_cast<const char*>(mapping.get()), size}, mapping};
    }
    return *file;
  }

  ExternalPathResolver resolver_;
  const ReadOptions* options_;
  NameMap<std::shared_ptr<File>> locations_;
  /// The files are keyed by canonical path, since several locations may name one file.
  std::map<std::filesystem::path, std::shared_ptr<File>> files_;
};

}  // namespace onnxhl::io::detail
