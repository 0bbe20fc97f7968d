#pragma once

// Planning takes far longer than copying a few elements, as in shape arithmetic. An operator may therefore define `bool
// run_small(SmallOperands, SmallResult&) const`, which its typed functions try first on row-major arguments. If it
// returns false or throws, the call falls back to `plan`, which also reports any error.

#include <cstring>
#include <span>

#include "onnxhl/core/value.hpp"

namespace onnxhl {

/// An argument of a typed function. `is_supported` is true if it is omitted, or row-major and not empty.
struct SmallOperand {
  static constexpr std::size_t max_rank = 6;

  template <StridedExpression E>
  explicit SmallOperand(const E& tensor)
      : dtype(dtype_of<element_t<E>>), shape(tensor.dimension()), is_supported(tensor.dimension() <= max_rank) {
    for (std::size_t axis = shape.size(); is_supported && axis-- > 0;) {
      const Index extent = shape[axis] = static_cast<Index>(tensor.shape()[axis]);
      is_supported = extent == 1 || (extent > 1 && static_cast<Index>(tensor.strides()[axis]) == size);
      if (is_supported) size *= extent;
    }
    if (is_supported) data = reinterpret_cast<const std::byte*>(tensor.data() + tensor.data_offset());
  }
  template <Element T>
  explicit SmallOperand(const T& scalar) : data(reinterpret_cast<const std::byte*>(&scalar)), dtype(dtype_of<T>) {}
  explicit SmallOperand(const Dims& list)
      : data(reinterpret_cast<const std::byte*>(list.data())),
        dtype(DType::int64),
        size(std::ssize(list)),
        shape{size},
        is_supported(size > 0) {}
  template <std::same_as<Value> V>
  explicit SmallOperand(const V& value) : is_supported(value.is_none()) {}

  bool has_integer_dtype() const { return types::indices.contains(dtype); }
  Index bytes() const { return size * get_element_bytes(dtype); }
  /// Returns element `i` of int32 or int64 data.
  Index integer(Index i) const {
    if (dtype == DType::int32) return reinterpret_cast<const std::int32_t*>(data)[i];
    return reinterpret_cast<const Index*>(data)[i];
  }
  Dims integers() const {
    Dims list(static_cast<std::size_t>(size));
    for (Index i = 0; i < size; ++i) list[i] = integer(i);
    return list;
  }

  const std::byte* data = nullptr;
  DType dtype = DType::undefined;
  Index size = 1;
  Shape shape;
  bool is_supported = true;
};

using SmallOperands = std::span<const SmallOperand>;

/// A row-major result with the dtype of operand 0. It has its own storage, so the caller's destination may overlap the
/// operands.
struct SmallResult {
  static constexpr Index capacity = 1024;

  /// Returns true if a result of `shape` and `dtype` fits in `data`. Call it before writing.
  bool try_reserve(DType dtype) {
    bytes = count_elements(shape) * get_element_bytes(dtype);
    return bytes <= capacity;
  }

  Shape shape;
  Index bytes = 0;
  alignas(16) std::byte data[capacity];
};

namespace detail {

template <class Op, class T, class... Arguments>
concept HasSmallPath =
    sizeof...(Arguments) > 0 && dtype_of<T> != DType::string&& requires(const Op& op, SmallResult& result) {
      op.run_small(SmallOperands(), result);
    } && (std::constructible_from<SmallOperand, const Arguments&> && ...);

template <class Op>
[[gnu::noinline]] bool try_run_small(const Op& op, DType dtype, SmallOperands operands, SmallResult& result) {
  if (operands[0].dtype != dtype) return false;
  for (const SmallOperand& operand : operands) {
    if (!operand.is_supported) return false;
  }
  try {
    return op.run_small(operands, result);
  } catch (const Error&) {
    return false;
  }
}

template <class T>
[[gnu::noinline]] Array<T> to_array(const SmallResult& result) {
  Array<T> array(ArrayShape(result.shape.begin(), result.shape.end()));
  std::memcpy(static_cast<void*>(array.data()), result.data, static_cast<std::size_t>(result.bytes));
  return array;
}

/// Copies `result` to `out`. Returns false if `out` has another shape or is not row-major.
template <StridedExpression Out>
bool try_write_small_result(Out& out, const SmallResult& result) {
  const SmallOperand destination(out);
  if (!destination.is_supported || destination.shape != result.shape || destination.bytes() != result.bytes)
    return false;
  std::memcpy(const_cast<std::byte*>(destination.data), result.data, static_cast<std::size_t>(result.bytes));
  return true;
}

}  // namespace detail
}  // namespace onnxhl
