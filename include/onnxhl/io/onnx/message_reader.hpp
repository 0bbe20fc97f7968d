#pragma once

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message.h>
#include <onnx/onnx_pb.h>

#include "onnxhl/io/input_file.hpp"
#include "onnxhl/platform/os.hpp"

namespace onnxhl::io::detail {

/// Merges all of `stream` into `message`, whose submessages may nest `max_depth` deep.
[[gnu::cold]] inline bool merge_stream(google::protobuf::io::ZeroCopyInputStream& stream,
                                       google::protobuf::Message& message, int max_depth) {
  google::protobuf::io::CodedInputStream input(&stream);
  input.SetRecursionLimit(max_depth);
  return message.MergeFromCodedStream(&input) && input.ConsumedEntireMessage();
}

/// Parses a protobuf message from a file, with each tensor's data in memory only once. On a stream, protobuf grows a
/// large field by reallocating it. So the large fields of tensors are read into storage of their final size, and
/// protobuf parses the bytes between them.
class MessageReader {
 public:
  [[gnu::cold]] explicit MessageReader(const InputFile& file) : file_(&file), stream_(open_file(file.path())) {}

  /// Merges the bytes [begin, end) into `message`. Returns false if they are malformed.
  [[gnu::cold]] bool merge(google::protobuf::Message& message, Index begin, Index end, int max_depth) {
    for (const Field& field : find_large_fields(begin, end)) {
      if (!merge_with_protobuf(message, begin, field.tag_begin, max_depth) || !merge_field(message, field, max_depth))
        return false;
      begin = field.end;
    }
    return merge_with_protobuf(message, begin, end, max_depth);
  }

 private:
  static constexpr Index min_large_bytes = Index{1} << 20;

  /// A length-delimited field, whose value is the bytes [begin, end).
  struct Field {
    int number;
    Index tag_begin;
    Index begin;
    Index end;
  };

  /// The bytes [begin, end) of a file. Skipping reads nothing.
  class RangeStream final : public google::protobuf::io::CopyingInputStream {
   public:
    RangeStream(std::ifstream& stream, Index begin, Index end) : stream_(&stream), offset_(begin), end_(end) {}

    int Read(void* destination, int size) override {
      stream_->seekg(offset_);
      const int byte_count = Skip(size);
      return stream_->read(static_cast<char*>(destination), byte_count) ? byte_count : -1;
    }
    int Skip(int size) override {
      const Index byte_count = std::min<Index>(size, end_ - offset_);
      offset_ += byte_count;
      return static_cast<int>(byte_count);
    }

   private:
    std::ifstream* stream_;
    Index offset_;
    Index end_;
  };

  /// Returns the fields in [begin, end) of at least min_large_bytes. It stops at a malformed field or a group, which is
  /// left to protobuf.
  [[gnu::cold]] std::vector<Field> find_large_fields(Index begin, Index end) {
    enum WireType : std::uint8_t { varint = 0, fixed64 = 1, length_delimited = 2, fixed32 = 5 };
    std::vector<Field> fields;
    RangeStream range(stream_, begin, end);
    google::protobuf::io::CopyingInputStreamAdaptor buffered(&range);
    google::protobuf::io::CodedInputStream input(&buffered);
    for (bool is_valid = true; is_valid;) {
      const Index tag_begin = begin + input.CurrentPosition();
      if (end - tag_begin < min_large_bytes) break;
      const std::uint32_t tag = input.ReadTag();
      const std::uint32_t type = tag % 8;
      std::uint64_t value = 0;
      int length = 0;
      if (type == varint) {
        is_valid = tag != 0 && input.ReadVarint64(&value);
      } else if (type == fixed32 || type == fixed64) {
        is_valid = input.Skip(type == fixed32 ? 4 : 8);
      } else {
        is_valid = type == length_delimited && input.ReadVarintSizeAsInt(&length) && input.Skip(length);
      }
      if (!is_valid || length < min_large_bytes) continue;
      const Index field_end = begin + input.CurrentPosition();
      fields.push_back({static_cast<int>(tag / 8), tag_begin, field_end - length, field_end});
    }
    return fields;
  }

  [[gnu::cold]] bool merge_with_protobuf(google::protobuf::Message& message, Index begin, Index end, int max_depth) {
    if (begin == end) return true;
    RangeStream range(stream_, begin, end);
    google::protobuf::io::CopyingInputStreamAdaptor buffered(&range, 1 << 16);
    return merge_stream(buffered, message, max_depth) && stream_.good();
  }

  [[gnu::cold]] bool merge_field(google::protobuf::Message& message, const Field& field, int max_depth) {
    if (auto* tensor = dynamic_cast<onnx::TensorProto*>(&message); tensor != nullptr && read_data(*tensor, field))
      return true;
    const google::protobuf::FieldDescriptor* descriptor = message.GetDescriptor()->FindFieldByNumber(field.number);
    if (descriptor == nullptr || descriptor->message_type() == nullptr)
      return merge_with_protobuf(message, field.tag_begin, field.end, max_depth);
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    google::protobuf::Message* child = descriptor->is_repeated() ? reflection.AddMessage(&message, descriptor)
                                                                 : reflection.MutableMessage(&message, descriptor);
    return max_depth > 0 && merge(*child, field.begin, field.end, max_depth - 1);
  }

  /// Reads `field` and returns true if it holds the tensor's elements in their in-memory form.
  [[gnu::cold]] bool read_data(onnx::TensorProto& tensor, const Field& field) const {
    const Index byte_count = field.end - field.begin;
    const auto read_into = [&](void* destination) {
      os::advise_huge_pages(destination, static_cast<std::size_t>(byte_count));
      file_->read(static_cast<char*>(destination), field.begin, byte_count);
      return true;
    };
    const auto read_packed = [&]<class T>(google::protobuf::RepeatedField<T>& values) {
      if (!values.empty() || byte_count % Index{sizeof(T)} != 0) return false;
      const auto count = static_cast<int>(byte_count / Index{sizeof(T)});
      values.Reserve(count);
      return read_into(values.AddNAlreadyReserved(count));
    };
    if (field.number == onnx::TensorProto::kFloatDataFieldNumber) return read_packed(*tensor.mutable_float_data());
    if (field.number == onnx::TensorProto::kDoubleDataFieldNumber) return read_packed(*tensor.mutable_double_data());
    if (field.number != onnx::TensorProto::kRawDataFieldNumber) return false;
    std::string& bytes = *tensor.mutable_raw_data();
    bytes.resize_and_overwrite(static_cast<std::size_t>(byte_count), [&](char*, std::size_t) { return byte_count; });
    return read_into(bytes.data());
  }

  const InputFile* file_;
  std::ifstream stream_;
};

}  // namespace onnxhl::io::detail
