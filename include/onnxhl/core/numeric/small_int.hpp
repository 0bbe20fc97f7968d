#pragma once

#include <concepts>
#include <cstdint>

namespace onnxhl {

/// A 4-bit or 2-bit integer. Tensors store one in each byte, whereas files pack them.
template <int Width, class Byte>
struct SmallInt {
  static constexpr int lowest = std::signed_integral<Byte> ? -(1 << (Width - 1)) : 0;
  static constexpr int highest = lowest + (1 << Width) - 1;
  Byte value;

  SmallInt() = default;
  /// Keeps the low bits of `number`, as a conversion between built-in integers does.
  constexpr SmallInt(std::integral auto number)
      : value(static_cast<Byte>(((static_cast<std::uint8_t>(number) - lowest) & ((1 << Width) - 1)) + lowest)) {}
  constexpr operator Byte() const { return value; }
};

using Int4 = SmallInt<4, std::int8_t>;
using UInt4 = SmallInt<4, std::uint8_t>;
using Int2 = SmallInt<2, std::int8_t>;
using UInt2 = SmallInt<2, std::uint8_t>;

}  // namespace onnxhl
