#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "onnxhl/core/array.hpp"

namespace onnxhl {

template <class T>
class SharedArray;

}  // namespace onnxhl

template <class T>
struct xt::xcontainer_inner_types<onnxhl::SharedArray<T>>
    : xcontainer_inner_types<xarray_adaptor<xbuffer_adaptor<T*, smart_ownership, std::shared_ptr<void>>,
                                            layout_type::row_major, onnxhl::ArrayShape>> {
  using temporary_type = onnxhl::Array<std::remove_const_t<T>>;
};

template <class T>
struct xt::xiterable_inner_types<onnxhl::SharedArray<T>> : xcontainer_iterable_types<onnxhl::SharedArray<T>> {};

namespace onnxhl {

/// A row-major xtensor container that keeps a shared buffer alive. Copies share the buffer too.
/// Assigning an expression of the same shape writes to that buffer. Assigning or resizing to another shape allocates
/// a new buffer, and leaves the shared one unchanged.
template <class T>
class SharedArray : public xt::xstrided_container<SharedArray<T>>, public xt::xcontainer_semantic<SharedArray<T>> {
  using Base = xt::xstrided_container<SharedArray>;
  using Semantic = xt::xcontainer_semantic<SharedArray>;

 public:
  using expression_tag = xt::xtensor_expression_tag;
  using storage_type = typename Base::storage_type;
  using temporary_type = typename Semantic::temporary_type;
  static constexpr std::size_t rank = SIZE_MAX;

  /// `owner`, if any, keeps `elements` alive.
  SharedArray(std::span<T> elements, const ArrayShape& shape, std::shared_ptr<void> owner)
      : storage_(elements.data(), elements.size(), std::move(owner)) {
    Base::resize(shape, true);
  }

  template <class E>
  SharedArray& operator=(const xt::xexpression<E>& source) {
    if (has_shape(source.derived_cast().shape())) return Semantic::operator=(source);
    return *this = temporary_type(source);
  }
  SharedArray& operator=(temporary_type&& source) {
    if (has_shape(source.shape())) {
      std::move(source.begin(), source.end(), this->begin());
      return *this;
    }
    const auto owner = std::make_shared<temporary_type>(std::move(source));
    return *this = SharedArray({owner->data(), owner->size()}, owner->shape(), owner);
  }

  /// The elements are uninitialised afterwards, unless `shape` is the current shape.
  template <class S = ArrayShape>
  void resize(const S& shape, bool /*force*/ = false) {
    if (!has_shape(shape)) *this = temporary_type(ArrayShape(std::begin(shape), std::end(shape)));
  }

 private:
  friend class xt::xcontainer<SharedArray>;
  storage_type& storage_impl() noexcept { return storage_; }
  const storage_type& storage_impl() const noexcept { return storage_; }

  template <class S>
  bool has_shape(const S& shape) const {
    return std::equal(std::begin(shape), std::end(shape), this->shape().begin(), this->shape().end(),
                      [](auto a, auto b) { return std::cmp_equal(a, b); });
  }

  storage_type storage_;
};

}  // namespace onnxhl
