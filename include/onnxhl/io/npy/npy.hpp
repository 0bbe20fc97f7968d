#pragma once

// Reads and writes NumPy's .npy format for numeric and bool dtypes. Reading supports versions 1 to 3, both byte orders,
// and C and Fortran order.

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "onnxhl/io/packing.hpp"
#include "onnxhl/io/values.hpp"
#include "onnxhl/kernels/copy/copy_kernel.hpp"

namespace onnxhl::io::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Returns NumPy's type code for `dtype` without the byte order, as in "f4", or an empty string if there is none.
[[gnu::cold]] inline std::string make_npy_type_code(DType dtype) {
  if (!npy_dtypes.contains(dtype)) return "";
  // "bool", "int8", "uint8", "float32" and "complex64" all start with NumPy's letter for their kind.
  return text("{}{}", get_name(dtype).substr(0, 1), get_element_bytes(dtype));
}

/// Parses the Python dictionary literal at the start of a .npy file.
class NpyHeader {
 public:
  explicit NpyHeader(std::string_view dictionary) : dictionary_(dictionary) {}

  [[gnu::cold]] DType parse_dtype() const {
    const std::string_view code = find_descr().substr(find_descr().find_first_of("<>|=") == 0 ? 1 : 0);
    for (std::size_t dtype_index = 1; dtype_index < dtype_count && !code.empty(); ++dtype_index) {
      if (make_npy_type_code(static_cast<DType>(dtype_index)) == code) return static_cast<DType>(dtype_index);
    }
    fail(ErrorKind::unsupported, "the header's 'descr' is '{}', but must be a numeric or bool dtype: use a .pb file",
         find_descr());
  }
  bool is_big_endian() const { return find_descr().starts_with('>'); }
  bool is_fortran_order() const { return find_value("fortran_order").starts_with("True"); }

  [[gnu::cold]] Shape parse_shape() const {
    std::string_view remaining = find_value("shape");
    require(remaining.starts_with('('), "the header's 'shape' must be a tuple");
    Shape shape;
    for (remaining = skip_characters(remaining.substr(1), " "); !remaining.starts_with(')');
         remaining = skip_characters(remaining, "L, ")) {
      Index extent = 0;
      const auto [parsed_end, error] = std::from_chars(remaining.data(), remaining.data() + remaining.size(), extent);
      constexpr std::size_t numpy_max_rank = 64;
      require(error == std::errc() && shape.size() < numpy_max_rank,
              "the header's shape is malformed: expected at most {} integers", numpy_max_rank);
      remaining.remove_prefix(static_cast<std::size_t>(parsed_end - remaining.data()));
      shape.push_back(extent);
    }
    return shape;
  }

 private:
  static std::string_view skip_characters(std::string_view remaining, const char* characters) {
    return remaining.substr(std::min(remaining.find_first_not_of(characters), remaining.size()));
  }

  [[gnu::cold]] std::string_view find_value(std::string_view key) const {
    const std::size_t colon = dictionary_.find(':', dictionary_.find(key));
    require(colon != std::string_view::npos, "the header lacks '{}'", key);
    return skip_characters(dictionary_.substr(colon + 1), " '\"");
  }

  [[gnu::cold]] std::string_view find_descr() const {
    const std::string_view remaining = find_value("descr");
    if (remaining.starts_with('[')) fail(ErrorKind::unsupported, "structured dtypes are not supported");
    return remaining.substr(0, remaining.find_first_of("'\""));
  }

  std::string_view dictionary_;
};

/// Parses the .npy contents `file`. If `file` has an owner, the tensor shares its bytes and may modify them.
[[gnu::cold]] inline Tensor read_npy(const Payload& file) {
  const std::string_view bytes = file.bytes;
  require(bytes.size() >= 12, "the file is truncated: it has {} bytes, but at least 12 are required", bytes.size());
  const int version = static_cast<std::uint8_t>(bytes[npy_magic.size()]);
  if (version < 1 || version > 3)
    fail(ErrorKind::unsupported, ".npy version {} is not supported: expected 1, 2 or 3", version);
  std::uint32_t header_bytes = 0;
  const std::size_t header_offset = version == 1 ? 10 : 12;
  std::copy_n(bytes.data() + 8, header_offset - 8, reinterpret_cast<char*>(&header_bytes));
  require(header_bytes <= bytes.size() - header_offset,
          "the file is truncated: it has {} bytes, but its header ends at byte {}", bytes.size(),
          header_offset + header_bytes);

  const NpyHeader header(bytes.substr(header_offset, header_bytes));
  const bool needs_byte_swap = header.is_big_endian();
  Tensor tensor = unpack_tensor(header.parse_dtype(), header.parse_shape(),
                                {bytes.substr(header_offset + header_bytes), file.owner});
  const Index scalar_bytes = get_scalar_bytes(tensor.dtype());
  for (Index offset = 0; needs_byte_swap && offset < tensor.bytes(); offset += scalar_bytes) {
    std::reverse(tensor.raw_data() + offset, tensor.raw_data() + offset + scalar_bytes);
  }
  if (!header.is_fortran_order()) return tensor;
  Dims order = make_all_axes(tensor.rank());
  std::reverse(order.begin(), order.end());
  return kernels::clone(tensor.as_strided(tensor.shape(), make_contiguous_strides(tensor.shape(), order)), 1);
}

/// Writes `tensor`, which must be row-major, to the .npy file `path`.
[[gnu::cold]] inline void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const std::string code = make_npy_type_code(tensor.dtype());
  if (code.empty()) fail(ErrorKind::unsupported, ".npy cannot hold {}: write a .pb file", tensor.dtype());
  std::string header = "{'descr': '" + text("{}{}", get_element_bytes(tensor.dtype()) == 1 ? "|" : "<", code);
  header += "', 'fortran_order': False, 'shape': (";
  for (const Index extent : tensor.shape()) header += text("{}, ", extent);
  header += "), }";
  constexpr Index preamble_bytes = 10;
  header.resize(static_cast<std::size_t>(round_up(preamble_bytes + std::ssize(header) + 1, 64) - preamble_bytes), ' ');
  header.back() = '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8U)};
  write_file(path, {npy_magic,
                    {version_and_length, sizeof version_and_length},
                    header,
                    {reinterpret_cast<const char*>(tensor.raw_data()), static_cast<std::size_t>(tensor.bytes())}});
}

}  // namespace onnxhl::io::detail
