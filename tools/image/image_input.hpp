#pragma once

#include <filesystem>

#include "commands.hpp"
#include "onnxhl/graph/graph.hpp"

namespace onnxhl::cli {

/// Returns true if the file at `path` starts with a PNG or JPEG signature.
bool is_image(const std::filesystem::path& path);

/// Reads the image at `path` and converts it to the dtype, layout and size that `input` declares. The conversions are
/// reported on standard error.
Tensor read_image(const std::filesystem::path& path, const ValueInfo& input, const ImageOptions& options);

}  // namespace onnxhl::cli
