#pragma once

// Overloads of the xtensor functions that do not follow arbitrary strides, for a View and xtensor's views of one.

#include <algorithm>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include "onnxhl/core/array.hpp"

namespace onnxhl {

template <class T>
class View;

}  // namespace onnxhl

namespace onnxhl::detail {

template <class E>
inline constexpr bool is_view_based = false;
template <class T>
inline constexpr bool is_view_based<View<T>> = true;
template <class E>
  requires requires { typename E::xexpression_type; }
inline constexpr bool is_view_based<E> = is_view_based<std::remove_cvref_t<typename E::xexpression_type>>;
/// The result of xt::flatten and xt::ravel.
template <class E, class Getter, std::size_t Rank, xt::layout_type Layout, class Tag>
inline constexpr bool is_view_based<xt::xtensor_view<xt::xiterator_owner_adaptor<E, Getter>, Rank, Layout, Tag>> =
    is_view_based<std::remove_cvref_t<E>>;

/// A View, or an xtensor view of one.
template <class E>
concept ViewBased = is_view_based<E>;

/// Makes an assignment evaluate its source into a temporary.
struct AssumeOverlap {
  template <class E>
  static bool check_overlap(const E& source) {
    return source.size() != 0;
  }
};

}  // namespace onnxhl::detail

namespace xt {

// xtensor takes the first and last elements as the bounds of an expression's memory, which fails for mixed-sign
// strides.

template <onnxhl::detail::ViewBased Source>
struct overlapping_memory_checker_traits<Source, std::enable_if_t<has_memory_address<Source>::value>> {
  static bool check_overlap(const Source& source, const memory_range& destination) {
    if (source.size() == 0) return false;
    if constexpr (onnxhl::StridedExpression<Source>) {
      const auto [min_offset, end_offset] =
          onnxhl::get_offset_range(onnxhl::Shape(source.shape().begin(), source.shape().end()),
                                   onnxhl::Strides(source.strides().begin(), source.strides().end()));
      const auto* first = source.data() + static_cast<std::ptrdiff_t>(source.data_offset());
      return destination.overlaps(first + min_offset, first + (end_offset - 1));
    } else {
      return std::any_of(source.begin(), source.end(), [&](const auto& element) {
        return destination.overlaps(std::addressof(element), std::addressof(element));
      });
    }
  }
};

template <onnxhl::detail::ViewBased Destination>
onnxhl::detail::AssumeOverlap make_overlapping_memory_checker(const Destination& /*destination*/) {
  return {};
}

/// Removes the axes of extent 1. xtensor's overload also removes every zero stride, and ignores the data offset.
template <class E>
  requires onnxhl::detail::ViewBased<std::remove_cvref_t<E>> && onnxhl::StridedExpression<E>
auto squeeze(E&& source) {
  dynamic_shape<std::size_t> shape;
  dynamic_shape<std::ptrdiff_t> strides;
  for (std::size_t axis = 0; axis < source.dimension(); ++axis) {
    if (source.shape()[axis] == 1) continue;
    shape.push_back(source.shape()[axis]);
    strides.push_back(source.strides()[axis]);
  }
  const std::size_t offset = source.data_offset();
  return strided_view(std::forward<E>(source), std::move(shape), std::move(strides), offset);
}

// These require a row-major or column-major operand, and so receive a copy. Argument-dependent lookup finds xtensor's
// overload at instantiation, so its header is not included here.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"  // a forwarded literal is no longer a constant

template <onnxhl::detail::ViewBased E, class... Arguments>
auto sort(const E& source, Arguments&&... arguments) {
  return sort(xarray<onnxhl::element_t<E>>(source), std::forward<Arguments>(arguments)...);
}

template <onnxhl::detail::ViewBased E, class... Arguments>
auto argsort(const E& source, Arguments&&... arguments) {
  return argsort(xarray<onnxhl::element_t<E>>(source), std::forward<Arguments>(arguments)...);
}

template <onnxhl::detail::ViewBased E, class... Arguments>
auto partition(const E& source, Arguments&&... arguments) {
  return partition(xarray<onnxhl::element_t<E>>(source), std::forward<Arguments>(arguments)...);
}

template <onnxhl::detail::ViewBased E, class Integer, std::size_t Count, class... Arguments>
auto partition(const E& source, const Integer (&kth)[Count], Arguments&&... arguments) {
  return partition(xarray<onnxhl::element_t<E>>(source), kth, std::forward<Arguments>(arguments)...);
}

template <onnxhl::detail::ViewBased E, class... Arguments>
auto argpartition(const E& source, Arguments&&... arguments) {
  return argpartition(xarray<onnxhl::element_t<E>>(source), std::forward<Arguments>(arguments)...);
}

template <onnxhl::detail::ViewBased E, class Integer, std::size_t Count, class... Arguments>
auto argpartition(const E& source, const Integer (&kth)[Count], Arguments&&... arguments) {
  return argpartition(xarray<onnxhl::element_t<E>>(source), kth, std::forward<Arguments>(arguments)...);
}

template <class E>
  requires onnxhl::detail::ViewBased<std::remove_cvref_t<E>>
auto median(E&& source, std::ptrdiff_t axis) {
  return median(xarray<onnxhl::element_t<E>>(source), axis);
}

namespace random {

/// A copy whose type makes argument-dependent lookup search xt::random.
template <class T>
struct OnnxhlViewCopy : xarray<T> {};

template <onnxhl::detail::ViewBased E, class... Arguments>
auto choice(const E& source, Arguments&&... arguments) {
  return choice(OnnxhlViewCopy<onnxhl::element_t<E>>{source}, std::forward<Arguments>(arguments)...);
}

}  // namespace random
#pragma GCC diagnostic pop

}  // namespace xt
