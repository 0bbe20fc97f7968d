#pragma once

#include <concepts>
#include <initializer_list>
#include <memory>
#include <type_traits>
#include <utility>

#include <xtensor/containers/xarray.hpp>
#include <xtensor/containers/xbuffer_adaptor.hpp>

#include "onnxhl/core/buffer.hpp"
#include "onnxhl/core/dtype.hpp"
#include "onnxhl/core/strides.hpp"

namespace onnxhl {

using ArrayShape = xt::svector<std::size_t, 6>;

/// The return type of operators: a row-major xtensor container of any rank that does not zero its storage.
template <class T>
using Array = xt::xarray_container<xt::uvector<T, AlignedAllocator<T>>, xt::layout_type::row_major, ArrayShape>;

/// Any xtensor container, view, adaptor or lazy expression.
template <class E>
concept Expression = xt::is_xexpression<std::remove_cvref_t<E>>::value;

namespace detail {

template <class E>
struct ElementType {
  using type = E;
};
template <Expression E>
struct ElementType<E> {
  using type = std::remove_cv_t<typename E::value_type>;
};

}  // namespace detail

/// The element type of an expression. A scalar is treated as a tensor of rank 0.
template <class E>
using element_t = typename detail::ElementType<std::remove_cvref_t<E>>::type;

/// An expression or a scalar whose element type is in `Permitted`.
template <class E, DTypeSet Permitted = types::all>
concept TensorOf = ElementOf<element_t<E>, Permitted>;

/// An expression or a scalar with the dtype of `Other`.
template <class E, class Other>
concept TensorLike = dtype_of<element_t<E>> == dtype_of<element_t<Other>>;

/// An expression whose elements are stored in memory and addressed by a pointer and strides.
template <class E>
concept StridedExpression = Expression<E> && requires(const std::remove_cvref_t<E>& e) {
  // xt::flatten of a view declares data(), but has only iterators.
  { e.storage().data() } -> std::convertible_to<const element_t<E>*>;
  { e.data() } -> std::convertible_to<const element_t<E>*>;
  e.data_offset();
  e.strides();
};

/// An expression that results of type T can be stored in.
template <class E, class T>
concept WritableTensor = Expression<E> && TensorLike<E, T> &&
                         requires(std::remove_reference_t<E>& e) { *e.begin() = std::declval<element_t<E>>(); };

/// A list of integers, constructed from a braced list of mixed integer types, a range of integers, or an xtensor.
class Ints : public Dims {
 public:
  struct Item {
    template <std::integral Integer>
    Item(Integer number) : value(static_cast<Index>(number)) {
      if constexpr (std::is_unsigned_v<Integer> && sizeof(Integer) == sizeof(Index)) {
        require(value >= 0, "the integer {} does not fit in int64", number);
      }
    }
    Index value;
  };

  Ints() = default;
  Ints(std::initializer_list<Item> items) {
    for (const Item item : items) push_back(item.value);
  }
  template <class Range>
    requires std::integral<std::remove_cvref_t<decltype(*std::begin(std::declval<const Range&>()))>>
  Ints(const Range& range) {
    for (const auto number : range) push_back(Item(number).value);
  }
};

/// Returns the half-open range of the element offsets of a tensor with `shape` and `strides`.
[[gnu::noinline]] inline std::pair<Index, Index> get_offset_range(const Shape& shape, const Strides& strides) {
  if (multiply_dims(shape) == 0) return {0, 0};
  std::pair<Index, Index> range{0, 1};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Index last_offset = multiply_checked(shape[axis] - 1, strides[axis]);
    (last_offset < 0 ? range.first : range.second) += last_offset;
  }
  return range;
}

}  // namespace onnxhl
