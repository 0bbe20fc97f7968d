#pragma once

#include <onnx/onnx_pb.h>

#include "onnxhl/graph/value_type.hpp"

namespace onnxhl::io::detail {

/// Reads the dtype and shape of a dense or sparse tensor type into `info`. Sparse tensors are converted to dense ones.
template <class TensorType>
[[gnu::cold]] void read_tensor_type(const TensorType& type, ValueInfo& info) {
  if (type.elem_type() != 0) info.dtype = decode_dtype(type.elem_type());
  if (!type.has_shape()) return;
  info.shape.emplace();
  for (const onnx::TensorShapeProto::Dimension& dimension : type.shape().dim()) {
    info.shape->push_back({.name = dimension.dim_param()});
    if (dimension.has_dim_value() && dimension.dim_value() >= 0) info.shape->back().size = dimension.dim_value();
  }
}

/// Returns the structure of `type`, and stores the dtype and shape of its innermost tensors in `info`.
[[gnu::cold]] inline ValueType read_value_type(const onnx::TypeProto& type, ValueInfo& info) {
  if (type.has_optional_type())
    return ValueType::make_optional(read_value_type(type.optional_type().elem_type(), info));
  if (type.has_sequence_type())
    return ValueType::make_sequence(read_value_type(type.sequence_type().elem_type(), info));
  if (type.has_map_type()) {
    const onnx::TypeProto::Map& map = type.map_type();
    const DType key_dtype = map.key_type() != 0 ? decode_dtype(map.key_type()) : DType::undefined;
    return ValueType::make_map(key_dtype, read_value_type(map.value_type(), info));
  }
  if (type.has_tensor_type()) {
    read_tensor_type(type.tensor_type(), info);
  } else if (type.has_sparse_tensor_type()) {
    read_tensor_type(type.sparse_tensor_type(), info);
  } else if (type.value_case() != onnx::TypeProto::VALUE_NOT_SET) {
    fail(ErrorKind::unsupported, "opaque values are not supported: expected a tensor, a sequence or an optional");
  }
  return {};
}

/// Returns an unnamed declaration of `type`. Throws ErrorKind::unsupported for an opaque type.
[[gnu::cold]] inline ValueInfo read_type(const onnx::TypeProto& type) {
  ValueInfo info;
  info.type = read_value_type(type, info);
  return info;
}

}  // namespace onnxhl::io::detail
