#pragma once

// Converts between tensors and the storage format of files, which is little-endian and packs 4-bit and 2-bit elements
// starting at the least significant bit of each byte.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>

#include "onnxhl/core/tensor.hpp"
#include "onnxhl/io/files.hpp"

namespace onnxhl::io::detail {

static_assert(std::endian::native == std::endian::little, "onnxhl reads files on little-endian machines only");

constexpr Index get_storage_bits(DType dtype) {
  if (dtype == DType::int2 || dtype == DType::uint2) return 2;
  return types::tiny_integers.contains(dtype) || dtype == DType::float4e2m1 ? 4 : 8 * get_element_bytes(dtype);
}

constexpr Index get_storage_bytes(DType dtype, Index count) {
  const Index bits = get_storage_bits(dtype);
  return bits < 8 ? divide_up(count, 8 / bits) : count * (bits / 8);
}

/// Returns the size of one real scalar of `dtype`. A complex element consists of two scalars.
constexpr Index get_scalar_bytes(DType dtype) {
  return get_element_bytes(dtype) / (types::complexes.contains(dtype) ? 2 : 1);
}

/// Returns true if a tensor of `dtype` can use `payload` without a copy. A bool other than 0 or 1 needs a copy, since
/// reading it is undefined behaviour.
inline bool is_usable_in_place(DType dtype, const Payload& payload) {
  const auto address = reinterpret_cast<std::uintptr_t>(payload.bytes.data());
  if (!payload.owner || get_storage_bits(dtype) < 8 ||
      address % static_cast<std::uintptr_t>(get_element_bytes(dtype)) != 0)
    return false;
  return dtype != DType::boolean ||
         std::ranges::all_of(payload.bytes, [](char byte) { return byte == 0 || byte == 1; });
}

[[gnu::noinline]] inline void check_stored_bytes(DType dtype, const Shape& shape, Index byte_count) {
  const Index expected = get_storage_bytes(dtype, count_elements(shape));
  require(byte_count == expected, "the tensor data holds {} bytes, but {}{} requires {}", byte_count, dtype, shape,
          expected);
}

/// Converts `payload` to a tensor of `dtype` and `shape`. The size of `payload` is checked before any allocation.
[[gnu::noinline]] inline Tensor unpack_tensor(DType dtype, const Shape& shape, const Payload& payload) {
  const Index byte_count = std::ssize(payload.bytes);
  check_stored_bytes(dtype, shape, byte_count);
  if (is_usable_in_place(dtype, payload)) return {dtype, shape, payload.bytes.data(), payload.owner};

  Tensor tensor(dtype, shape);
  const auto* source = reinterpret_cast<const std::uint8_t*>(payload.bytes.data());
  auto* destination = reinterpret_cast<std::uint8_t*>(tensor.raw_data());
  const Index bits = get_storage_bits(dtype);
  if (dtype == DType::boolean) {
    std::transform(source, source + byte_count, destination, [](std::uint8_t byte) { return byte != 0; });
  } else if (bits >= 8) {
    std::copy_n(source, byte_count, destination);
  } else {
    const int sign_bit = dtype == DType::int4 || dtype == DType::int2 ? 1 << (bits - 1) : 0;
    for (Index bit = 0, end = tensor.size() * bits; bit < end; bit += bits) {
      const int field = (source[bit >> 3] >> (bit & 7)) & ((1 << bits) - 1);
      *destination++ = static_cast<std::uint8_t>((field ^ sign_bit) - sign_bit);
    }
  }
  return tensor;
}

/// Returns the elements of `tensor` in the storage format. `tensor` must be row-major and must not hold strings.
[[gnu::noinline]] inline std::string pack_tensor(const Tensor& tensor) {
  const auto* source = reinterpret_cast<const char*>(tensor.raw_data());
  const Index bits = get_storage_bits(tensor.dtype());
  if (bits >= 8) return {source, source + tensor.bytes()};
  std::string bytes(static_cast<std::size_t>(get_storage_bytes(tensor.dtype(), tensor.size())), '\0');
  for (Index bit = 0; bit < tensor.size() * bits; bit += bits) {
    char& byte = bytes.data()[bit >> 3];
    byte = static_cast<char>(byte | ((*source++ & ((1 << bits) - 1)) << (bit & 7)));
  }
  return bytes;
}

}  // namespace onnxhl::io::detail
