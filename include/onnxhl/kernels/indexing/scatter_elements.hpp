#pragma once

#include <cstring>
#include <type_traits>

#include "onnxhl/kernels/indexing/index_map.hpp"
#include "onnxhl/kernels/indexing/scatter_blocks.hpp"

namespace onnxhl::kernels {

/// Applies `count` single-element `updates` in order, each at its tuple of `indices`, and checks the bounds of each
/// tuple.
using ElementScatterLoop = void (*)(std::byte* destination, const std::byte* updates, const Index* indices, Index count,
                                    const ShortTupleIndexer& indexer);

namespace detail {

template <std::size_t Size>
void assign_elements(std::byte* destination, const std::byte* updates, const Index* indices, Index count,
                     const ShortTupleIndexer& indexer) {
  const ShortTupleIndexer local_indexer = indexer;
  for (; count > 0; --count, indices += local_indexer.depth, updates += Size)
    std::memcpy(destination + local_indexer.compute_offset(indices), updates, Size);
}

template <class T>
void add_elements(std::byte* destination, const std::byte* updates, const Index* indices, Index count,
                  const ShortTupleIndexer& indexer) {
  const ShortTupleIndexer local_indexer = indexer;
  for (Index i = 0; i < count; ++i, indices += local_indexer.depth) {
    T& element = *reinterpret_cast<T*>(destination + local_indexer.compute_offset(indices));
    element = reduce_update<ScatterReduction::add>(element, reinterpret_cast<const T*>(updates)[i]);
  }
}

}  // namespace detail

/// Returns the specialised loop for `reduction` and T. Only common combinations have one, and the others give null.
template <Element T>
ElementScatterLoop choose_element_scatter_loop(ScatterReduction reduction) {
  if constexpr (ElementOf<T, types::signed_integers>) {
    return choose_element_scatter_loop<std::make_unsigned_t<T>>(reduction);
  } else if constexpr (ElementOf<T, types::numbers | DType::boolean>) {
    if (reduction == ScatterReduction::none) return detail::assign_elements<sizeof(T)>;
    if constexpr (sizeof(T) >= 4) {
      if (reduction == ScatterReduction::add) return detail::add_elements<T>;
    }
  }
  return nullptr;
}

}  // namespace onnxhl::kernels
