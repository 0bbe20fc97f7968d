#pragma once

// Parses the EXIF orientation tag, which specifies the rotation and reflection to apply to the stored pixels.

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace onnxhl::cli {

/// Returns the unsigned integer stored in `size` bytes at `offset`. Bytes past the end of `bytes` are read as zero.
inline std::size_t read_unsigned(std::string_view bytes, std::size_t offset, std::size_t size, bool big_endian = true) {
  std::size_t number = 0;
  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t byte_index = offset + (big_endian ? i : size - 1 - i);
    number = number << 8U | (byte_index < bytes.size() ? static_cast<unsigned char>(bytes[byte_index]) : 0U);
  }
  return number;
}

/// This signature and one byte of padding precede the TIFF data in an APP1 segment.
inline constexpr std::string_view exif_signature("Exif\0", 5);

/// Returns the TIFF orientation, from 1 (no transform) to 8, or nullopt if the tag is missing or malformed.
inline std::optional<std::size_t> read_exif_orientation(std::string_view exif) {
  constexpr std::size_t orientation_tag = 0x112;
  constexpr std::size_t long_type = 4;
  constexpr std::size_t entry_bytes = 12;
  if (exif.starts_with(exif_signature)) exif.remove_prefix(std::min(exif_signature.size() + 1, exif.size()));
  const auto read_field = [&](std::size_t offset, std::size_t size) {
    return read_unsigned(exif, offset, size, exif.starts_with("MM"));
  };
  const std::size_t directory = read_field(4, 4);
  for (std::size_t i = 0; i < read_field(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + i * entry_bytes;
    if (entry >= exif.size()) break;
    const std::size_t value = read_field(entry + 8, read_field(entry + 2, 2) == long_type ? 4 : 2);
    if (read_field(entry, 2) == orientation_tag && value >= 1 && value <= 8) return value;
  }
  return std::nullopt;
}

/// Returns the orientation from the first APP1 segment of `file` that has one. Like libjpeg, it skips any bytes between
/// segments.
inline std::optional<std::size_t> find_jpeg_orientation(std::string_view file) {
  constexpr std::size_t fill_byte = 0xFF;
  constexpr std::size_t app1 = 0xE1;
  constexpr std::size_t start_of_scan = 0xDA;
  for (std::size_t offset = 0; (offset = file.find('\xFF', offset)) < file.size() && offset + 4 <= file.size();) {
    const std::size_t marker = read_unsigned(file, ++offset, 1);
    if (marker == start_of_scan) break;
    // A stuffed zero, TEM, RST0 to RST7, SOI and EOI have no length.
    if (marker == fill_byte || marker <= 0x01 || (marker >= 0xD0 && marker <= 0xD9)) continue;
    const std::size_t length = std::max<std::size_t>(read_unsigned(file, offset + 1, 2), 2);
    const std::string_view segment = file.substr(offset + 3, length - 2);
    if (marker == app1 && segment.starts_with(exif_signature)) {
      if (const std::optional<std::size_t> orientation = read_exif_orientation(segment)) return orientation;
    }
    offset += 1 + length;
  }
  return std::nullopt;
}

/// Decodes the text in which ImageMagick and GIMP store EXIF data in a PNG file: an empty line, a line with a name,
/// a line with the byte count, and lines of hexadecimal digits.
inline std::string decode_raw_profile(std::string_view profile) {
  for (int line = 0; line < 3; ++line) profile.remove_prefix(profile.find('\n') + 1);
  std::string bytes;
  for (std::size_t offset = 0; offset + 2 <= profile.size(); ++offset) {
    unsigned char byte = 0;
    if (std::from_chars(&profile[offset], &profile[offset] + 2, byte, 16).ec != std::errc()) continue;
    bytes += static_cast<char>(byte);
    ++offset;
  }
  return bytes;
}

}  // namespace onnxhl::cli
