#pragma once

#include <cstdint>
#include <type_traits>

#include "onnxhl/core/numeric/float_bits.hpp"
#include "onnxhl/kernels/indexing/copy_blocks.hpp"

namespace onnxhl::kernels {

/// The operation that combines an update with the existing element.
enum class ScatterReduction : std::uint8_t { none, add, mul, max, min };

namespace detail {

/// Combines `current` with `update`. Integers wrap around, and the minimum and maximum propagate NaN.
template <ScatterReduction Reduction, class T>
T reduce_update(T current, T update) {
  if constexpr (Reduction == ScatterReduction::max || Reduction == ScatterReduction::min) {
    const arithmetic_t<T> a = current;
    const arithmetic_t<T> b = update;
    return !is_nan(a) && (is_nan(b) || (Reduction == ScatterReduction::max ? b > a : b < a)) ? update : current;
  } else {
    using Wide = std::conditional_t<std::integral<T>, std::uint64_t, arithmetic_t<T>>;
    const auto a = static_cast<Wide>(current);
    const auto b = static_cast<Wide>(update);
    const Wide result = Reduction == ScatterReduction::add ? a + b : a * b;
    return static_cast<T>(result);
  }
}

template <ScatterReduction Reduction, class T>
void scatter_blocks(std::byte* destination, const std::byte* source, const IndexedBlocks& blocks) {
  const IndexedBlocks local_blocks = blocks;
  const auto* update = reinterpret_cast<const T*>(source);
  if (sizeof(T) >= 4 && local_blocks.bytes == sizeof(T)) {
    for (Index i = 0; i < local_blocks.count; ++i) {
      T& element = *reinterpret_cast<T*>(destination + local_blocks.offsets[i]);
      element = reduce_update<Reduction>(element, update[i]);
    }
    return;
  }
  for (Index i = 0; i < local_blocks.count; ++i) {
    auto* element = reinterpret_cast<T*>(destination + local_blocks.offsets[i]);
    const auto* end = reinterpret_cast<T*>(destination + local_blocks.offsets[i] + local_blocks.bytes);
    do {
      *element = reduce_update<Reduction>(*element, *update++);
    } while (++element != end);
  }
}

}  // namespace detail

/// Returns the loop that applies `reduction` to one row of packed, non-empty blocks and an indexed destination, or null
/// if T does not support it.
template <Element T>
BlockCopyLoop choose_block_scatter_loop(ScatterReduction reduction) {
  using enum ScatterReduction;
  if constexpr (ElementOf<T, types::numbers | DType::boolean>) {
    if (reduction == max) return detail::scatter_blocks<max, T>;
    if (reduction == min) return detail::scatter_blocks<min, T>;
  }
  if constexpr (ElementOf<T, types::signed_integers>) {
    return choose_block_scatter_loop<std::make_unsigned_t<T>>(reduction);
  } else if constexpr (ElementOf<T, types::numbers | types::complexes | DType::boolean>) {
    if (reduction == add) return detail::scatter_blocks<add, T>;
    if (reduction == mul) return detail::scatter_blocks<mul, T>;
  }
  return nullptr;
}

}  // namespace onnxhl::kernels
