#pragma once

// Reads and writes files that hold one tensor, sequence or optional.

#include <new>
#include <string>

#include <onnx/onnx_pb.h>
// onnx_pb.h defines the macros that this needs.
#include <onnx/onnx-data.pb.h>

#include "onnxhl/io/npy/npy.hpp"
#include "onnxhl/io/onnx/parse.hpp"
#include "onnxhl/io/onnx/tensor_reader.hpp"
#include "onnxhl/io/values.hpp"

namespace onnxhl::io::detail {

[[gnu::cold]] inline Value read_proto(onnx::TensorProto& proto, DType /*declared_dtype*/, TensorReader& reader) {
  reader.declare(proto);
  return reader.read(proto);
}

[[gnu::cold]] inline Value read_proto(onnx::SequenceProto& proto, DType declared_dtype, TensorReader& reader) {
  if (proto.sparse_tensor_values_size() + proto.sequence_values_size() + proto.map_values_size() +
          proto.optional_values_size() >
      0) {
    fail(ErrorKind::unsupported, "the SequenceProto has elem_type {}, but only dense tensors are supported",
         proto.elem_type());
  }
  Sequence sequence{.dtype = declared_dtype};
  for (const onnx::TensorProto& element : proto.tensor_values()) reader.declare(element);
  for (onnx::TensorProto& element : *proto.mutable_tensor_values()) sequence.tensors.push_back(reader.read(element));
  if (!sequence.tensors.empty()) sequence.dtype = sequence.tensors.front().dtype();
  return sequence;
}

[[gnu::cold]] inline Value read_proto(onnx::OptionalProto& proto, DType declared_dtype, TensorReader& reader) {
  if (proto.has_tensor_value()) return read_proto(*proto.mutable_tensor_value(), declared_dtype, reader);
  if (proto.has_sequence_value()) return read_proto(*proto.mutable_sequence_value(), declared_dtype, reader);
  if (proto.has_sparse_tensor_value() || proto.has_map_value() || proto.has_optional_value()) {
    fail(ErrorKind::unsupported,
         "the OptionalProto has elem_type {}, but only dense tensors and sequences are supported", proto.elem_type());
  }
  return {};
}

template <class Proto>
[[gnu::cold]] NamedValue read_message(const Source& source, const char* expected_format, DType declared_dtype) {
  Proto proto;
  if (!parse_message(source, proto)) throw_format_error(source, expected_format, "damaged, or of another format");
  const ReadOptions options;
  TensorReader reader(source, options);
  try {
    NamedValue result{proto.name(), read_proto(proto, declared_dtype, reader)};
    reader.check_unchanged();
    return result;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::file && source.path()) fail(error.kind(), "cannot read {}: {}", source, error);
    throw_format_error(source, expected_format, text("malformed: {}", error));
  }
}

[[gnu::cold]] inline Tensor make_row_major(const Tensor& tensor) {
  return tensor.is_contiguous() ? tensor : kernels::clone(tensor, 1);
}

[[gnu::cold]] inline void write_proto(const Value& value, onnx::TensorProto& proto) {
  const Tensor tensor = make_row_major(value.tensor());
  proto.set_data_type(static_cast<int>(tensor.dtype()));
  for (const Index extent : tensor.shape()) proto.add_dims(extent);
  if (tensor.dtype() != DType::string) {
    proto.set_raw_data(pack_tensor(tensor));
    return;
  }
  for (const std::string& element : tensor.elements<std::string>()) proto.add_string_data(element);
}

[[gnu::cold]] inline void write_proto(const Value& value, onnx::SequenceProto& proto) {
  proto.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const Tensor& element : value.sequence().tensors) write_proto(element, *proto.add_tensor_values());
}

[[gnu::cold]] inline void write_proto(const Value& value, onnx::OptionalProto& proto) {
  using Proto = onnx::OptionalProto;
  proto.set_elem_type(value.is_tensor() ? Proto::TENSOR : value.is_sequence() ? Proto::SEQUENCE : Proto::UNDEFINED);
  if (value.is_tensor()) write_proto(value, *proto.mutable_tensor_value());
  if (value.is_sequence()) write_proto(value, *proto.mutable_sequence_value());
}

template <class Proto>
[[gnu::cold]] void write_message(const std::filesystem::path& path, const Value& value, const std::string& name) {
  Proto proto;
  if (!name.empty()) proto.set_name(name);
  write_proto(value, proto);
  if (proto.ByteSizeLong() > static_cast<std::size_t>(max_message_bytes)) {
    fail(ErrorKind::limit, "{} is larger than protobuf's 2 GiB: write a .npy file", value);
  }
  write_file(path, {proto.SerializeAsString()});
}

template <class Lazy>
NamedValue ValueFiles<Lazy>::read(const Source& source, const ValueInfo& type) {
  try {
    if (read_bytes(source, std::ssize(npy_magic)).bytes == npy_magic) {
      try {
        return {.value = read_npy(read_bytes(source))};
      } catch (const Error& error) {
        fail(error.kind(), "cannot read {} as a NumPy array: {}", source, error);
      }
    }
    onnxhl::detail::require_supported_type(type);
    if (type.is_optional()) return read_message<onnx::OptionalProto>(source, "an OptionalProto", type.dtype);
    if (type.is_sequence()) return read_message<onnx::SequenceProto>(source, "a SequenceProto", type.dtype);
    return read_message<onnx::TensorProto>(source, "a tensor in .npy or .pb format", type.dtype);
  } catch (const Error& error) {
    const bool is_malformed = error.kind() == ErrorKind::invalid_model || error.kind() == ErrorKind::invalid_argument;
    throw Error(is_malformed ? ErrorKind::invalid_input : error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::limit, "out of memory while reading {}", source);
  }
}

template <class Lazy>
void ValueFiles<Lazy>::write(const std::filesystem::path& path, const Value& value, const ValueInfo& type) {
  if (path.extension() == ".npy") {
    if (!value.is_tensor()) fail(ErrorKind::unsupported, ".npy cannot hold {}: write a .pb file", value);
    write_npy(path, make_row_major(value.tensor()));
  } else if (type.is_optional() || value.is_none()) {
    write_message<onnx::OptionalProto>(path, value, type.name);
  } else if (value.is_sequence()) {
    write_message<onnx::SequenceProto>(path, value, type.name);
  } else {
    write_message<onnx::TensorProto>(path, value, type.name);
  }
}

}  // namespace onnxhl::io::detail
