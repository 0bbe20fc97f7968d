#pragma once

// Validates the inputs of a run against the model's declarations.

#include <span>
#include <string>
#include <vector>

#include "onnxhl/core/limits.hpp"
#include "onnxhl/core/value.hpp"
#include "onnxhl/graph/graph.hpp"

namespace onnxhl::detail {

inline bool matches_declaration(const Shape& shape, const std::vector<Dimension>& declared) {
  if (shape.size() != declared.size()) return false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (declared[axis].size.value_or(shape[axis]) != shape[axis]) return false;
  }
  return true;
}

/// Returns a hint for the likely cause of the mismatch between `shape` and `declared`, or an empty string.
[[gnu::cold]] inline std::string make_shape_hint(const Shape& shape, const std::vector<Dimension>& declared) {
  Shape batched = shape;
  batched.insert_at(0, 1);
  if (matches_declaration(batched, declared)) return ": add a batch axis of extent 1";
  const bool is_batch_missing = shape.size() + 1 == declared.size();
  const Shape& full_shape = is_batch_missing ? batched : shape;
  if (full_shape.size() < 3) return "";
  const Dims channels_last_order = make_channels_last_order(full_shape.size());
  Dims channels_first_order = make_all_axes(full_shape.size() - 1);
  channels_first_order.insert_at(1, static_cast<Index>(full_shape.size() - 1));
  const char* batch_hint = is_batch_missing ? "add a batch axis and " : "";
  if (matches_declaration(permute_dims(full_shape, channels_first_order), declared)) {
    return text(": it looks channels-last (NHWC) and the model is channels-first (NCHW), so {}transpose it by {}",
                batch_hint, channels_first_order);
  }
  if (matches_declaration(permute_dims(full_shape, channels_last_order), declared)) {
    return text(": it looks channels-first (NCHW) and the model is channels-last (NHWC), so {}transpose it by {}",
                batch_hint, channels_last_order);
  }
  return "";
}

inline void check_input(const Value& value, const ValueInfo& declared, const Limits& limits) {
  const auto throw_mismatch = [&](const std::string& hint) {
    fail(ErrorKind::invalid_input, "input '{}' is {}, but the model declares {}{}", declared.name, value, declared,
         hint);
  };
  if (value.is_none()) {
    if (!declared.is_optional()) throw_mismatch("");
    return;
  }
  const bool has_dtype = declared.dtype != DType::undefined;
  if (has_dtype && value.is_sequence() != declared.is_sequence()) throw_mismatch("");
  if (has_dtype && value.dtype() != declared.dtype && value.dtype() != DType::undefined) throw_mismatch("");
  if (value.is_sequence()) {
    for (const Tensor& element : value.sequence().tensors) {
      if (element.dtype() != (has_dtype ? declared.dtype : value.dtype()))
        throw_mismatch(text(": it holds a {}", element));
    }
    return;
  }
  if (value.shape().size() > limits.rank) {
    fail(ErrorKind::limit, "input '{}' has rank {}, but Limits::rank is {}", declared.name, value.shape().size(),
         limits.rank);
  }
  if (declared.shape && !matches_declaration(value.shape(), *declared.shape))
    throw_mismatch(make_shape_hint(value.shape(), *declared.shape));
}

/// Requires input axes that have the same symbolic name to have the same extent.
class DimensionConstraints {
 public:
  [[gnu::cold]] explicit DimensionConstraints(const std::vector<ValueInfo>& inputs) {
    NameMap<int> first_uses;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].shape || inputs[i].is_sequence()) continue;
      for (std::size_t axis = 0; axis < inputs[i].shape->size(); ++axis) {
        const std::string& name = (*inputs[i].shape)[axis].name;
        // Exporters use these strings to denote an unknown extent, not a symbolic name.
        if (name.empty() || name == "?" || name == "*" || name == "None" || name == "-1") continue;
        const int first = first_uses.try_emplace(name, static_cast<int>(uses_.size())).first->second;
        uses_.push_back({i, axis, static_cast<std::size_t>(first)});
      }
    }
  }

  /// Throws if two axes of `values` with the same name differ. Each value must have passed check_input.
  void check(std::span<const Value* const> values, const std::vector<ValueInfo>& inputs) const {
    for (const Use& use : uses_) {
      const Use& first = uses_[use.first];
      if (!values[use.input]->is_tensor() || !values[first.input]->is_tensor()) continue;
      const Index extent = values[use.input]->shape()[use.axis];
      const Index first_extent = values[first.input]->shape()[first.axis];
      if (extent == first_extent) continue;
      fail(ErrorKind::invalid_input, "dimension '{}' is {} in input '{}' (axis {}), but {} in input '{}' (axis {})",
           (*inputs[use.input].shape)[use.axis].name, first_extent, inputs[first.input].name, first.axis, extent,
           inputs[use.input].name, use.axis);
    }
  }

 private:
  struct Use {
    std::size_t input;
    std::size_t axis;
    std::size_t first;
  };
  SmallVector<Use, 8> uses_;
};

}  // namespace onnxhl::detail
