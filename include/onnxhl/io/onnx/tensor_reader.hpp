#pragma once

#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include <onnx/onnx_pb.h>

#include "onnxhl/io/onnx/external_data.hpp"
#include "onnxhl/io/packing.hpp"

namespace onnxhl::io::detail {

/// Converts the TensorProtos of one file to Tensors. It moves their data out, so each proto can be read only once.
class TensorReader {
 public:
  [[gnu::cold]] TensorReader(const Source& source, const ReadOptions& options)
      : external_(source, options), limits_(options.limits) {}

  /// Records the range of `proto`'s external data. Every tensor must be declared before the first is read.
  [[gnu::cold]] void declare(const onnx::TensorProto& proto) {
    if (proto.data_location() != onnx::TensorProto::EXTERNAL) return;
    try {
      external_.declare(parse_external_range(proto));
    } catch (const Error& error) {
      // A tensor that is never read, as in a function that is never called, need not be valid.
      declaration_errors_.emplace(&proto, error);
    }
  }

  [[gnu::cold]] void declare(const onnx::SparseTensorProto& proto) {
    declare(proto.values());
    declare(proto.indices());
  }

  /// Throws if an external data file has been modified since it was declared.
  [[gnu::cold]] void check_unchanged() const { external_.check_unchanged(); }

  [[gnu::cold]] Tensor read(onnx::TensorProto& proto) {
    try {
      return read_dense(proto);
    } catch (const Error& error) {
      rethrow_with_tensor_name(proto, error);
    }
  }

  [[gnu::cold]] Tensor read(onnx::SparseTensorProto& proto) {
    try {
      return read_sparse(proto);
    } catch (const Error& error) {
      rethrow_with_tensor_name(proto.values(), error);
    }
  }

 private:
  [[noreturn, gnu::cold]] static void rethrow_with_tensor_name(const onnx::TensorProto& proto, const Error& error) {
    fail(error.kind() == ErrorKind::invalid_argument ? ErrorKind::invalid_model : error.kind(), "tensor '{}': {}",
         proto.name(), error);
  }

  [[gnu::cold]] Shape read_shape(const google::protobuf::RepeatedField<std::int64_t>& dims) const {
    if (static_cast<std::size_t>(dims.size()) > limits_.rank) {
      fail(ErrorKind::limit, "the tensor has rank {}, but Limits::rank is {}", dims.size(), limits_.rank);
    }
    return {dims.begin(), dims.end()};
  }

  [[gnu::cold]] Tensor read_dense(onnx::TensorProto& proto) {
    if (proto.has_segment()) fail(ErrorKind::unsupported, "tensors stored in segments are not supported");
    const DType dtype = decode_dtype(proto.data_type());
    const Shape shape = read_shape(proto.dims());
    const Index count = count_elements(shape);
    if (dtype == DType::string) {
      check_value_count(proto.string_data_size(), count, dtype, shape);
      return Tensor::copy_from_range(proto.string_data()).reshaped(shape);
    }
    if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
      if (const auto failed = declaration_errors_.find(&proto); failed != declaration_errors_.end())
        throw Error(failed->second);
      const ExternalRange range = parse_external_range(proto);
      check_stored_bytes(dtype, shape, range.byte_count);
      return external_.read(range, shape, copied_bytes_);
    }
    Payload payload;
    if (!proto.raw_data().empty()) {
      const std::shared_ptr<std::string> raw(proto.release_raw_data());
      payload = {*raw, raw};
    } else {
      payload = extract_typed_field(proto, dtype, shape);
    }
    if (!is_usable_in_place(dtype, payload)) check_memory(limits_, copied_bytes_ += std::ssize(payload.bytes));
    return unpack_tensor(dtype, shape, payload);
  }

  static void check_value_count(Index actual, Index expected, DType dtype, const Shape& shape) {
    require(actual == expected, "the tensor data holds {} values, but {}{} requires {}", actual, dtype, shape,
            expected);
  }

  /// Returns the contents of the typed field for `dtype`, such as int32_data, in the format of raw_data. The field's
  /// element type may be wider than `dtype`.
  [[gnu::cold]] static Payload extract_typed_field(onnx::TensorProto& proto, DType dtype, const Shape& shape) {
    std::shared_ptr<void> owner;
    const char* values = nullptr;
    Index count = 0;
    Index stride = 0;
    const auto move_field = [&]<class T>(google::protobuf::RepeatedField<T>* field) {
      const auto moved = std::make_shared<google::protobuf::RepeatedField<T>>(std::move(*field));
      if (dtype == DType::boolean) std::ranges::replace_if(*moved, [](T value) { return value != 0; }, T{1});
      owner = moved;
      values = reinterpret_cast<const char*>(moved->data());
      count = moved->size();
      stride = sizeof(T);
    };
    if (dtype == DType::float32 || dtype == DType::complex64) {
      move_field(proto.mutable_float_data());
    } else if (dtype == DType::float64 || dtype == DType::complex128) {
      move_field(proto.mutable_double_data());
    } else if (dtype == DType::uint32 || dtype == DType::uint64) {
      move_field(proto.mutable_uint64_data());
    } else if (dtype == DType::int64) {
      move_field(proto.mutable_int64_data());
    } else {
      move_field(proto.mutable_int32_data());
    }
    const Index scalar_bytes = get_scalar_bytes(dtype);
    check_value_count(count, get_storage_bytes(dtype, multiply_dims(shape)) / scalar_bytes, dtype, shape);
    const auto byte_count = static_cast<std::size_t>(count * scalar_bytes);
    if (scalar_bytes == stride && count > 0) return {{values, byte_count}, owner};
    const auto buffer = std::make_shared<Buffer>(count * scalar_bytes);
    for (Index i = 0; i < count; ++i)
      std::copy_n(values + i * stride, scalar_bytes, buffer->data<char>() + i * scalar_bytes);
    return {{buffer->data<char>(), byte_count}, buffer};
  }

  [[gnu::cold]] ExternalRange parse_external_range(const onnx::TensorProto& proto) const {
    ExternalRange range{.dtype = decode_dtype(proto.data_type())};
    for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
      if (entry.key() == "location") range.location = entry.value();
      if (entry.key() != "offset" && entry.key() != "length") continue;
      Index& value = entry.key() == "offset" ? range.offset : range.byte_count;
      const char* end = entry.value().data() + entry.value().size();
      const auto [parsed_end, error] = std::from_chars(entry.value().data(), end, value);
      require(error == std::errc() && parsed_end == end && value >= 0,
              "the {} of its external data is '{}', but must be a non-negative integer", entry.key(), entry.value());
    }
    if (range.byte_count == 0)
      range.byte_count = get_storage_bytes(range.dtype, count_elements(read_shape(proto.dims())));
    return range;
  }

  [[gnu::cold]] Tensor read_sparse(onnx::SparseTensorProto& proto) {
    const Tensor values = read_dense(*proto.mutable_values());
    const Tensor indices = proto.has_indices() ? read_dense(*proto.mutable_indices()) : Tensor(DType::int64, {0});
    const Shape shape = read_shape(proto.dims());
    const Index bytes = count_elements(shape) * get_element_bytes(values.dtype());
    const bool is_linear = indices.shape() == Shape{values.size()};
    require(
        indices.dtype() == DType::int64 && (is_linear || indices.shape() == Shape{values.size(), std::ssize(shape)}),
        "the sparse indices are {}, but must be int64[{}] or int64[{},{}] for {} values and the shape {}", indices,
        values.size(), values.size(), shape.size(), values.size(), shape);
    check_sparse_growth(bytes, values.bytes() + indices.bytes());

    Tensor dense(values.dtype(), shape);
    const bool is_string = dense.dtype() == DType::string;
    if (!is_string) std::fill_n(dense.raw_data(), bytes, std::byte{0});
    const Shape extents = is_linear ? Shape{dense.size()} : shape;
    const Index* index = indices.data<Index>();
    const Index element_bytes = get_element_bytes(dense.dtype());
    for (Index i = 0; i < values.size(); ++i) {
      Index offset = 0;
      for (const Index extent : extents) {
        require(*index >= 0 && *index < extent, "the sparse index {} is outside the shape {}", *index, shape);
        offset = offset * extent + *index++;
      }
      if (is_string) {
        dense.data<std::string>()[offset] = values.data<std::string>()[i];
      } else {
        std::copy_n(values.raw_data() + i * element_bytes, element_bytes, dense.raw_data() + offset * element_bytes);
      }
    }
    return dense;
  }

  /// Allows a sparse tensor to grow by a factor of 1000 when converted to dense. Any excess counts against
  /// Limits::folded_bytes.
  [[gnu::cold]] void check_sparse_growth(Index dense_bytes, Index stored_bytes) {
    check_memory(limits_, copied_bytes_ += dense_bytes);
    sparse_excess_bytes_ += std::max<Index>(dense_bytes - 1000 * stored_bytes, 0);
    if (sparse_excess_bytes_ > limits_.folded_bytes) {
      fail(ErrorKind::limit,
           "the sparse tensor of {} bytes requires {} bytes as a dense tensor, but Limits::folded_bytes is {}",
           stored_bytes, dense_bytes, limits_.folded_bytes);
    }
  }

  ExternalData external_;
  std::map<const onnx::TensorProto*, Error> declaration_errors_;
  Limits limits_;
  Index copied_bytes_ = 0;
  Index sparse_excess_bytes_ = 0;
};

}  // namespace onnxhl::io::detail
