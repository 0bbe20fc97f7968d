#pragma once

#include <filesystem>
#include <string>

#include "onnxhl/core/value.hpp"
#include "onnxhl/graph/graph.hpp"
#include "onnxhl/io/source.hpp"

namespace onnxhl::io {

/// The dtypes that a .npy file can hold.
inline constexpr DTypeSet npy_dtypes = (types::numbers - DType::bfloat16) | types::complexes | DType::boolean;

struct NamedValue {
  /// The name is empty if the file stores none.
  std::string name = {};
  Value value = {};
};

namespace detail {

/// io/onnx/value_file.hpp defines these functions.
template <class Lazy>
struct ValueFiles {
  static NamedValue read(const Source& source, const ValueInfo& type);
  static void write(const std::filesystem::path& path, const Value& value, const ValueInfo& type);
};

}  // namespace detail

/// Reads a .npy or .pb file. `type` selects a tensor, a sequence or an optional, since a .pb file does not record that.
template <class Lazy = void>
NamedValue read_value(const Source& source, const ValueInfo& type = {}) {
  return detail::ValueFiles<Lazy>::read(source, type);
}

/// Reads a tensor from .npy or .pb.
template <class Lazy = void>
Tensor read_tensor(const Source& source) {
  return read_value<Lazy>(source).value.tensor();
}

/// Writes `value` as .npy if `path` has that extension, and otherwise as .pb with the name `type.name`. A regular file
/// is replaced atomically and keeps its permissions. A symbolic link is followed, and a FIFO or a device is written in
/// place.
template <class Lazy = void>
void write_value(const std::filesystem::path& path, const Value& value, const ValueInfo& type = {}) {
  detail::ValueFiles<Lazy>::write(path, value, type);
}

}  // namespace onnxhl::io
