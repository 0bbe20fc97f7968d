#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "onnxhl/core/shared_array.hpp"
#include "onnxhl/core/view.hpp"

namespace onnxhl {

/// A tensor whose dtype is known only at run time: a pointer, a shape and strides.
/// Copies share the elements. A Tensor keeps its elements alive unless it borrows them.
class Tensor {
 public:
  [[gnu::noinline]] Tensor() noexcept {}  // NOLINT(modernize-use-equals-default): stays out of line
  [[gnu::noinline]] Tensor(const Tensor&) = default;
  [[gnu::noinline]] Tensor(Tensor&&) noexcept = default;
  [[gnu::noinline]] Tensor& operator=(const Tensor&) = default;
  [[gnu::noinline]] Tensor& operator=(Tensor&&) noexcept = default;
  [[gnu::noinline]] ~Tensor() = default;

  /// Allocates a row-major tensor. Numeric elements are uninitialised.
  [[gnu::noinline]] Tensor(DType dtype, const Shape& shape) : Tensor(dtype, shape, nullptr) { allocate(); }

  // The overloads without `owner` replace a default argument, whose destructor each call site would inline.

  /// Creates a row-major tensor over the memory at `data`, which `owner`, if not null, keeps alive.
  [[gnu::noinline]] Tensor(DType dtype, const Shape& shape, const void* data, std::shared_ptr<void> owner)
      : Tensor(dtype, shape, data) {
    owner_.swap(owner);
  }
  [[gnu::noinline]] Tensor(DType dtype, const Shape& shape, const void* data)
      : dtype_(dtype), size_(count_elements(shape)), shape_(shape), strides_(make_contiguous_strides(shape)) {
    set_data(data);
  }

  [[gnu::noinline]] Tensor(DType dtype, const Shape& shape, const Strides& strides, const void* data,
                           std::shared_ptr<void> owner)
      : Tensor(dtype, shape, strides, data) {
    owner_.swap(owner);
  }
  [[gnu::noinline]] Tensor(DType dtype, const Shape& shape, const Strides& strides, const void* data)
      : dtype_(dtype), size_(count_elements(shape)), shape_(shape), strides_(strides) {
    require(shape.size() == strides.size(), "the strides {} must have the same rank as the shape {}", strides, shape);
    set_data(data);
  }

  /// Borrows `expression` if it is a strided lvalue, takes ownership of an rvalue, and evaluates a lazy expression.
  template <Expression E>
    requires TensorOf<E>
  Tensor(E&& expression) : Tensor(convert_expression(std::forward<E>(expression))) {}

  template <Element T>
  static Tensor scalar(const T& value) {
    return copy_from_range(std::span<const T>(&value, 1)).reshaped({});
  }

  /// Returns a tensor of rank 1 that contains a copy of `values`.
  template <class Range>
  static Tensor copy_from_range(const Range& values) {
    using T = std::remove_cvref_t<decltype(*std::begin(values))>;
    Tensor result(dtype_of<T>, {static_cast<Index>(std::size(values))});
    std::copy(std::begin(values), std::end(values), result.data<T>());
    return result;
  }

  DType dtype() const noexcept { return dtype_; }
  const Shape& shape() const noexcept { return shape_; }
  const Strides& strides() const noexcept { return strides_; }
  std::size_t rank() const noexcept { return shape_.size(); }
  Index size() const noexcept { return size_; }
  Index bytes() const noexcept { return size_ * get_element_bytes(dtype_); }
  bool is_contiguous() const { return onnxhl::is_contiguous(shape_, strides_); }
  /// Returns the owner of the elements. It is null unless they are guaranteed to live as long as this tensor.
  const std::shared_ptr<void>& owner() const noexcept { return owner_; }

  std::byte* raw_data() const noexcept { return data_; }

  /// Returns a pointer to the first element. Throws if T is not the tensor's element type.
  template <Element T>
  T* data() const {
    if (dtype_ != dtype_of<T>) [[unlikely]]
      throw_dtype_mismatch(dtype_of<T>);
    return reinterpret_cast<T*>(data_);
  }

  /// Returns the elements as a span. Throws if the tensor is not row-major.
  template <Element T>
  std::span<T> elements() const {
    require_contiguous();
    return {data<T>(), static_cast<std::size_t>(size_)};
  }

  /// Returns an xtensor that shares the buffer of this row-major tensor. Throws if T is not its element type.
  template <Element T>
  SharedArray<T> as() const {
    return SharedArray<T>(elements<T>(), ArrayShape(shape_.begin(), shape_.end()), owner_);
  }

  /// Returns a view of this row-major tensor with `shape`, which must have the same element count.
  [[gnu::noinline]] Tensor reshaped(const Shape& shape) const {
    require_contiguous();
    require(count_elements(shape) == size_, "the shape {} cannot be reshaped to {}: the element counts must be equal",
            shape_, shape);
    return {dtype_, shape, data_, owner_};
  }

  /// Returns a view with `shape` and `strides` that starts at element `offset`. The caller must keep it in bounds.
  [[gnu::noinline]] Tensor as_strided(const Shape& shape, const Strides& strides, Index offset = 0) const {
    return {dtype_, shape, strides, data_ == nullptr ? nullptr : data_ + offset * get_element_bytes(dtype_), owner_};
  }

  /// Sets the address of the elements to `data`. The layout is unchanged.
  void set_data(const void* data) noexcept { data_ = static_cast<std::byte*>(const_cast<void*>(data)); }
  [[gnu::noinline]] void set_data(const void* data, std::shared_ptr<void> owner) noexcept {
    set_data(data);
    owner_ = std::move(owner);
  }

  /// Allocates new storage for this tensor, whose strides must be contiguous in some axis order.
  [[gnu::noinline]] void allocate() {
    if (dtype_ == DType::string) {
      allocate_strings();
      return;
    }
    auto buffer = std::make_shared<Buffer>(bytes());
    data_ = buffer->data();
    owner_ = std::move(buffer);
  }

  /// Returns the half-open range of byte addresses that contains all elements.
  std::pair<std::intptr_t, std::intptr_t> address_range() const {
    const auto [min_offset, end_offset] = get_offset_range(shape_, strides_);
    const auto base = reinterpret_cast<std::intptr_t>(data_);
    return {base + min_offset * get_element_bytes(dtype_), base + end_offset * get_element_bytes(dtype_)};
  }

  /// Returns true if the address ranges of this tensor and `other` intersect.
  [[gnu::noinline]] bool overlaps(const Tensor& other) const {
    if (size_ == 0 || other.size_ == 0) return false;
    const auto [first, last] = address_range();
    const auto [other_first, other_last] = other.address_range();
    return first < other_last && other_first < last;
  }

  bool has_same_layout(const Tensor& other) const {
    return dtype_ == other.dtype_ && shape_ == other.shape_ && has_same_strides(shape_, strides_, other.strides_);
  }

 private:
  template <class E>
  static Tensor convert_expression(E&& expression) {
    using Plain = std::remove_cvref_t<E>;
    using T = element_t<E>;
    constexpr bool is_view = std::same_as<Plain, View<T>> || std::same_as<Plain, View<const T>>;
    if constexpr (!StridedExpression<E>) {
      Tensor result(dtype_of<T>, Shape(expression.shape().begin(), expression.shape().end()));
      std::copy_n(expression.template cbegin<xt::layout_type::row_major>(), result.size(), result.data<T>());
      return result;
    } else if constexpr (std::is_lvalue_reference_v<E> || is_view) {
      return {dtype_of<T>, Shape(expression.shape().begin(), expression.shape().end()),
              Strides(expression.strides().begin(), expression.strides().end()),
              std::as_const(expression).data() + expression.data_offset()};
    } else {
      const auto stored_expression = std::make_shared<Plain>(std::forward<E>(expression));
      Tensor result = convert_expression(*stored_expression);
      // A view or an adaptor is also stored, but may not own its elements. Only a container is its own temporary_type.
      constexpr bool owns_elements = requires { requires std::same_as<typename Plain::temporary_type, Plain>; };
      result.owner_ = std::shared_ptr<void>(stored_expression, owns_elements ? stored_expression.get() : nullptr);
      return result;
    }
  }

  [[gnu::cold, gnu::noinline]] void allocate_strings() {
    void* strings = new std::string[static_cast<std::size_t>(size_)];
    set_data(strings, {strings, [](void* first) { delete[] static_cast<std::string*>(first); }});
  }

  [[gnu::noinline]] void require_contiguous() const {
    require(is_contiguous(), "the tensor of shape {} has strides {}, and is not row-major", shape_, strides_);
  }
  [[noreturn, gnu::cold, gnu::noinline]] void throw_dtype_mismatch(DType requested) const {
    fail(ErrorKind::invalid_argument, "the tensor holds {}, not {}", dtype_, requested);
  }

  DType dtype_ = DType::undefined;
  Index size_ = 0;
  std::byte* data_ = nullptr;
  Shape shape_;
  Strides strides_;
  std::shared_ptr<void> owner_;
};

/// Appends the dtype and shape of `tensor`, as in "float32[1,3,224,224]".
[[gnu::cold]] inline void append_text(std::string& output, const Tensor& tensor) {
  append_text(output, tensor.dtype());
  append_text(output, tensor.shape());
}

}  // namespace onnxhl
