#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "onnxhl/core/tensor.hpp"

namespace onnxhl {

/// One axis of a declared shape. It has a fixed `size`, a symbolic `name`, or neither if it is unknown.
struct Dimension {
  std::optional<Index> size = {};
  std::string name = {};
};

/// The structure of a value: a tensor, or a sequence, an optional or a map of another ValueType.
/// Each container has one element type, so every ValueType ends in exactly one tensor type.
class ValueType {
 public:
  enum class Kind : std::uint8_t { tensor, sequence, optional, map };

  /// Constructs the tensor type.
  ValueType() = default;

  static ValueType make_sequence(ValueType element) { return {Kind::sequence, std::move(element)}; }
  static ValueType make_optional(ValueType element) { return {Kind::optional, std::move(element)}; }
  static ValueType make_map(DType key_dtype, ValueType element) { return {Kind::map, std::move(element), key_dtype}; }

  Kind kind() const noexcept { return kind_; }
  /// Returns the type of a container's elements, which for a map are its values. A tensor type returns itself.
  const ValueType& element() const noexcept { return element_ ? *element_ : *this; }
  /// Returns the dtype of a map's keys, or DType::undefined for any other kind.
  DType key_dtype() const noexcept { return key_dtype_; }

  /// Returns element() if this is an optional, and otherwise this type.
  const ValueType& unwrap_optional() const noexcept { return kind_ == Kind::optional ? element() : *this; }

 private:
  ValueType(Kind kind, ValueType element, DType key_dtype = DType::undefined)
      : kind_(kind), key_dtype_(key_dtype), element_(std::make_shared<const ValueType>(std::move(element))) {}

  Kind kind_ = Kind::tensor;
  DType key_dtype_ = DType::undefined;
  std::shared_ptr<const ValueType> element_;
};

/// The declaration of a graph's input or output.
struct ValueInfo {
  std::string name = {};
  /// The dtype of the innermost tensors of `type`, or DType::undefined if it is not declared.
  DType dtype = DType::undefined;
  /// The shape of the innermost tensors of `type`, or std::nullopt if even the rank is not declared.
  std::optional<std::vector<Dimension>> shape = {};
  ValueType type = {};

  bool is_tensor() const noexcept { return type.kind() == ValueType::Kind::tensor; }
  bool is_optional() const noexcept { return type.kind() == ValueType::Kind::optional; }
  /// Returns true for a sequence and for an optional sequence.
  bool is_sequence() const noexcept { return type.unwrap_optional().kind() == ValueType::Kind::sequence; }
};

/// Appends the type of `info` without its name, as in "float32[batch,3,?,?]" or "sequence of map from int64 to
/// float32".
[[gnu::cold]] inline void append_text(std::string& out, const ValueInfo& info) {
  using Kind = ValueType::Kind;
  for (const ValueType* type = &info.type; type->kind() != Kind::tensor; type = &type->element()) {
    if (type->kind() == Kind::map) {
      out += text("map from {} to ", type->key_dtype());
    } else {
      out += type->kind() == Kind::optional ? "optional " : "sequence of ";
    }
  }
  out += get_name(info.dtype);
  if (!info.shape) return;
  out += '[';
  for (const Dimension& dimension : *info.shape) {
    if (&dimension != info.shape->data()) out += ',';
    out += dimension.size ? text("{}", *dimension.size)
                          : escape_control_characters(dimension.name.empty() ? "?" : dimension.name);
  }
  out += ']';
}

namespace detail {

/// Throws ErrorKind::unsupported unless a Value can hold the type of `info`: a tensor, a sequence of tensors, or an
/// optional of either.
[[gnu::cold]] inline void require_supported_type(const ValueInfo& info) {
  using Kind = ValueType::Kind;
  const ValueType& outer = info.type.unwrap_optional();
  const Kind kind = (info.is_sequence() ? outer.element() : outer).kind();
  if (kind == Kind::tensor) return;
  const char* container = info.is_sequence() ? "sequences of " : info.is_optional() ? "optional " : "";
  const char* element = kind == Kind::map ? "maps" : kind == Kind::sequence ? "sequences" : "optionals";
  fail(ErrorKind::unsupported, "{}{} are not supported, and the declared type is {}", container, element, info);
}

}  // namespace detail
}  // namespace onnxhl
