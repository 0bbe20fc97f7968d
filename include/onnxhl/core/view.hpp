#pragma once

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <iterator>
#include <type_traits>
#include <utility>

#include "onnxhl/core/array.hpp"
#include "onnxhl/core/view_overloads.hpp"
#include "onnxhl/core/view_storage.hpp"

namespace onnxhl::detail {

template <class T>
class ViewElements;

}  // namespace onnxhl::detail

template <class T>
struct xt::xcontainer_inner_types<onnxhl::detail::ViewElements<T>> {
  using storage_type = onnxhl::detail::ViewStorage<T>;
  using reference = T&;
  using const_reference = const T&;
  using size_type = std::size_t;
  using shape_type = onnxhl::ArrayShape;
  using strides_type = get_strides_t<shape_type>;
  using backstrides_type = strides_type;
  using inner_shape_type = shape_type;
  using inner_strides_type = strides_type;
  using inner_backstrides_type = strides_type;
  using temporary_type = onnxhl::Array<std::remove_const_t<T>>;
  static constexpr layout_type layout = layout_type::dynamic;
};

template <class T>
struct xt::xcontainer_inner_types<onnxhl::View<T>> : xcontainer_inner_types<onnxhl::detail::ViewElements<T>> {};

template <class T>
struct xt::xiterable_inner_types<onnxhl::detail::ViewElements<T>>
    : xcontainer_iterable_types<onnxhl::detail::ViewElements<T>> {};

namespace onnxhl {
namespace detail {

/// Returns false only if all indices of `shape` have distinct offsets under `strides`.
[[gnu::noinline]] inline bool may_overlap_itself(const Shape& shape, const Strides& strides) {
  const Dims order = get_memory_order(shape, strides);
  Index inner_span = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    const Index extent = shape[order[i]];
    if (extent <= 1) continue;
    const Index stride = std::abs(strides[order[i]]);
    if (stride < inner_span) return true;
    inner_span += stride * (extent - 1);
  }
  return false;
}

/// Gives View the indexing, steppers and iterators of xt::xcontainer, which follow strides. View must not be an
/// xt::xcontainer<View> itself: xt::eval passes those on uncopied, to algorithms that assume contiguous storage.
template <class T>
class ViewElements : public xt::xcontainer<ViewElements<T>> {
  using Base = xt::xcontainer<ViewElements>;
  using ArrayStrides = xt::get_strides_t<ArrayShape>;

 protected:
  ViewElements(T* data, const Shape& shape, const Strides& strides)
      : storage_(data, static_cast<std::size_t>(multiply_dims(shape)), is_contiguous(shape, strides)),
        shape_(shape.begin(), shape.end()),
        strides_(strides.begin(), strides.end()),
        backstrides_(shape.size(), 0) {
    xt::adapt_strides(shape_, strides_, backstrides_);
  }

 private:
  friend Base;
  ViewStorage<T>& storage_impl() noexcept { return storage_; }
  const ViewStorage<T>& storage_impl() const noexcept { return storage_; }
  const ArrayShape& shape_impl() const noexcept { return shape_; }
  const ArrayStrides& strides_impl() const noexcept { return strides_; }
  const ArrayStrides& backstrides_impl() const noexcept { return backstrides_; }

  ViewStorage<T> storage_;
  ArrayShape shape_;
  ArrayStrides strides_;
  ArrayStrides backstrides_;
};

}  // namespace detail

/// Returns a tensor over the caller's memory, without a copy. `strides` count elements; none means row-major.
template <Element T>
View<T> view(T* data, const Ints& shape, const Ints& strides = {});

/// An xtensor over the caller's memory, with any strides. `view` creates one.
/// Assignment writes the elements: the source is broadcast to the view's shape, and may overlap the view.
template <class T>
class View : public detail::ViewElements<T>, public xt::xsemantic_base<View<T>> {
  using Elements = detail::ViewElements<T>;
  using Semantic = xt::xsemantic_base<View>;

 public:
  using derived_type = View;
  using expression_tag = xt::xtensor_expression_tag;
  using temporary_type = Array<std::remove_const_t<T>>;
  using linear_iterator = detail::ViewIterator<T, Elements>;
  using const_linear_iterator = detail::ViewIterator<const T, Elements>;
  using reverse_linear_iterator = std::reverse_iterator<linear_iterator>;
  using const_reverse_linear_iterator = std::reverse_iterator<const_linear_iterator>;
  using Semantic::derived_cast;
  static constexpr std::size_t rank = SIZE_MAX;

  View(const View&) = default;
  View(View&&) = default;
  ~View() = default;

  /// Rebinds the variable to other memory, as in `frame = onnxhl::view(next, shape)`. No element is written.
  View& operator=(View&&) & = default;
  /// Writes the elements of `source`. A view of const elements is rebound instead.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): the source is copied first
  View& operator=(const View& source) {
    if constexpr (std::is_const_v<T>) {
      return *this = View(source);
    } else {
      return assign_through_temporary(source);
    }
  }
  template <class E>
  View& operator=(const xt::xexpression<E>& source) {
    return assign_through_temporary(source.derived_cast());
  }
  View& operator=(temporary_type&& source) { return assign_temporary(std::move(source)); }

  /// The layout is always dynamic, so that xtensor never derives a contiguous layout for a view of this view.
  xt::layout_type layout() const noexcept { return xt::layout_type::dynamic; }
  /// Returns true if the elements are contiguous and row-major.
  bool is_contiguous() const noexcept { return this->storage().is_contiguous(); }

  /// Changes the shape of a contiguous view, but not its element count. One extent may be -1, and is inferred.
  View& reshape(const Ints& shape) & {
    const Shape old_shape = get_shape();
    Shape new_shape = shape;
    if (const auto inferred = std::find(new_shape.begin(), new_shape.end(), -1); inferred != new_shape.end()) {
      *inferred = 1;
      *inferred = multiply_dims(old_shape) / std::max<Index>(count_elements(new_shape), 1);
    }
    if (new_shape == old_shape) return *this;
    require(is_contiguous() && count_elements(new_shape) == multiply_dims(old_shape),
            "a view of shape {} and strides {} cannot be reshaped to {}", old_shape, get_strides(), Shape(shape));
    return *this = View(this->data(), new_shape, make_contiguous_strides(new_shape));
  }
  /// Acts as `reshape`, because a view cannot allocate.
  void resize(const Ints& shape) { reshape(shape); }

  /// Returns the element at row-major `index`.
  T& flat(std::size_t index) { return linear_begin()[static_cast<Index>(index)]; }
  const T& flat(std::size_t index) const { return linear_begin()[static_cast<Index>(index)]; }
  T& data_element(std::size_t index) { return flat(index); }
  const T& data_element(std::size_t index) const { return flat(index); }

  linear_iterator linear_begin() { return {this->data(), is_contiguous() ? nullptr : this, 0}; }
  linear_iterator linear_end() { return linear_begin() + std::ssize(*this); }
  const_linear_iterator linear_begin() const { return linear_cbegin(); }
  const_linear_iterator linear_end() const { return linear_cend(); }
  const_linear_iterator linear_cbegin() const { return {this->data(), is_contiguous() ? nullptr : this, 0}; }
  const_linear_iterator linear_cend() const { return linear_cbegin() + std::ssize(*this); }
  reverse_linear_iterator linear_rbegin() { return reverse_linear_iterator(linear_end()); }
  reverse_linear_iterator linear_rend() { return reverse_linear_iterator(linear_begin()); }
  const_reverse_linear_iterator linear_rbegin() const { return linear_crbegin(); }
  const_reverse_linear_iterator linear_rend() const { return linear_crend(); }
  const_reverse_linear_iterator linear_crbegin() const { return const_reverse_linear_iterator(linear_cend()); }
  const_reverse_linear_iterator linear_crend() const { return const_reverse_linear_iterator(linear_cbegin()); }

  // The following members implement xtensor's assignment protocol.

  template <class S>
  bool has_linear_assign(const S& destination_strides) const noexcept {
    return is_contiguous() && Elements::has_linear_assign(destination_strides);
  }
  /// Hides the inherited SIMD interface, which assumes contiguous storage.
  void load_simd() const = delete;
  void store_simd() = delete;

  /// Writes `source`, which must not overlap the view. xt::noalias calls this.
  template <class E>
  View& assign_xexpression(const xt::xexpression<E>& source) {
    const bool is_same_shape = check_source_shape(source.derived_cast()) == get_shape();
    xt::assign_data(*this, source, is_same_shape && xt::detail::get_rhs_triviality(source.derived_cast()));
    return *this;
  }
  View& assign_temporary(temporary_type&& source) { return assign_xexpression(source); }
  /// Writes `source`, which reads this view at the index that is written.
  template <class E>
  View& computed_assign(const xt::xexpression<E>& source) {
    return may_overlap_itself() ? assign_through_temporary(source.derived_cast()) : assign_xexpression(source);
  }
  /// `operand` is passed by value, because it may be an element of the view.
  template <class Operand, class Function>
  View& scalar_computed_assign(Operand operand, Function function) {
    const auto update = [&](auto first, const auto& last) {
      for (; first != last; ++first) *first = static_cast<T>(function(*first, operand));
    };
    if (is_contiguous()) {
      update(this->data(), this->data() + this->size());
    } else if (may_overlap_itself()) {
      temporary_type copy(*this);
      update(copy.begin(), copy.end());
      assign_xexpression(copy);
    } else {
      update(this->begin(), this->end());
    }
    return *this;
  }

 private:
  template <Element U>
  friend View<U> view(U* data, const Ints& shape, const Ints& strides);

  View(T* data, const Shape& shape, const Strides& strides) : Elements(data, shape, strides) {}

  Shape get_shape() const { return Shape(this->shape().begin(), this->shape().end()); }
  Strides get_strides() const { return Strides(this->strides().begin(), this->strides().end()); }
  bool may_overlap_itself() const { return detail::may_overlap_itself(get_shape(), get_strides()); }

  /// Returns the shape of `source`. Throws if it does not broadcast to the shape of the view.
  template <class E>
  Shape check_source_shape(const E& source) const {
    try {
      const Shape source_shape(source.shape().begin(), source.shape().end());
      require(xt::broadcastable(source.shape(), this->shape()),
              "the assigned shape {} does not broadcast to the view's shape {}", source_shape, get_shape());
      return source_shape;
    } catch (const xt::broadcast_error& error) {
      fail(ErrorKind::invalid_argument, "the operands assigned to a view of shape {} do not broadcast: {}", get_shape(),
           error.what());
    }
  }

  /// Always copies `source`: xtensor's overlap test compares only first and last elements, and so misses overlaps.
  template <class E>
  View& assign_through_temporary(const E& source) {
    check_source_shape(source);
    return assign_temporary(temporary_type(source));
  }
};

template <Element T>
View<T> view(T* data, const Ints& shape, const Ints& strides) {
  require(count_elements(shape) == 0 || data != nullptr, "the data of a view of shape {} must not be null",
          Shape(shape));
  const Strides view_strides = strides.empty() ? make_contiguous_strides(shape) : Strides(strides);
  require(view_strides.size() == shape.size(), "the strides {} must have the same rank as the shape {}", view_strides,
          Shape(shape));
  get_offset_range(shape, view_strides);  // throws if an offset overflows
  return View<T>(data, shape, view_strides);
}

}  // namespace onnxhl
