#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxhl/core/tensor.hpp"

namespace onnxhl::cli {

enum class ImageFormat : std::uint8_t { png, jpeg };

inline std::optional<ImageFormat> image_format(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG")) return ImageFormat::png;
  if (bytes.starts_with("\xff\xd8\xff")) return ImageFormat::jpeg;
  return std::nullopt;
}

struct DecodedImage {
  /// The RGB pixels as uint8[height,width,3] or uint16[height,width,3], with the EXIF orientation applied.
  Tensor pixels;
  /// Describes each conversion that decoding applied, such as "converted from CMYK".
  std::vector<std::string> notes = {};
};

/// Decodes `bytes`, the contents of a PNG or JPEG file. The pixels are uint16 only for a 16-bit PNG with
/// `keep_16_bits`.
DecodedImage decode_image(std::string_view bytes, bool keep_16_bits = false);

}  // namespace onnxhl::cli
