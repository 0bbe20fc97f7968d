#pragma once

// Mutations of any protobuf message, by reflection.

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include "fuzz/fuzz_random.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);

namespace onnxhl::fuzz {

using google::protobuf::Message;
using Field = google::protobuf::FieldDescriptor;

inline std::vector<const Field*> list_set_fields(const Message& message) {
  std::vector<const Field*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

/// Returns all messages of type T in the tree of `root`, including `root` itself.
template <class T>
std::vector<T*> collect_messages(Message& root) {
  std::vector<Message*> queue = {&root};
  std::vector<T*> matches;
  for (std::size_t next = 0; next < queue.size(); ++next) {
    Message* message = queue[next];
    if (auto* typed = dynamic_cast<T*>(message)) matches.push_back(typed);
    const auto* reflection = message->GetReflection();
    for (const Field* field : list_set_fields(*message)) {
      if (field->cpp_type() != Field::CPPTYPE_MESSAGE) continue;
      if (!field->is_repeated()) queue.push_back(reflection->MutableMessage(message, field));
      for (int i = 0; field->is_repeated() && i < reflection->FieldSize(*message, field); ++i) {
        queue.push_back(reflection->MutableRepeatedMessage(message, field, i));
      }
    }
  }
  return matches;
}

inline std::string mutate_string(std::string text) {
  const std::size_t size = text.size();
  text.resize(size + 8);
  text.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(text.data()), size, text.size()));
  return text;
}

template <class T, class Mutate>
void mutate_repeated_element(Message& message, const Field* field, FuzzRandom& random, const Mutate& mutate) {
  const auto list = message.GetReflection()->GetMutableRepeatedFieldRef<T>(&message, field);
  if (list.empty() || random.is_one_in(4)) list.Add(list.empty() ? T{} : list.Get(list.size() - 1));
  const int i = random.next_index(list.size());
  list.Set(i, static_cast<T>(mutate(list.Get(i))));
}

inline void mutate_list(Message& message, const Field* field, FuzzRandom& random) {
  const auto* reflection = message.GetReflection();
  const int size = reflection->FieldSize(message, field);
  if (size > 0 && random.is_one_in(4)) {
    reflection->SwapElements(&message, field, random.next_index(size), size - 1);
    if (random.is_one_in(2)) reflection->RemoveLast(&message, field);
    return;
  }
  const auto mutate_integer = [&](auto old) { return random.next_integer(static_cast<std::int64_t>(old)); };
  const auto mutate_real = [&](double old) { return random.next_real(old); };
  const Field::CppType type = field->cpp_type();
  if (type == Field::CPPTYPE_INT32) mutate_repeated_element<std::int32_t>(message, field, random, mutate_integer);
  if (type == Field::CPPTYPE_INT64) mutate_repeated_element<std::int64_t>(message, field, random, mutate_integer);
  if (type == Field::CPPTYPE_UINT64) mutate_repeated_element<std::uint64_t>(message, field, random, mutate_integer);
  if (type == Field::CPPTYPE_FLOAT) mutate_repeated_element<float>(message, field, random, mutate_real);
  if (type == Field::CPPTYPE_DOUBLE) mutate_repeated_element<double>(message, field, random, mutate_real);
  if (type == Field::CPPTYPE_STRING) mutate_repeated_element<std::string>(message, field, random, mutate_string);
  if (type != Field::CPPTYPE_MESSAGE) return;
  Message* added = reflection->AddMessage(&message, field);
  if (size > 0) added->CopyFrom(reflection->GetRepeatedMessage(message, field, random.next_index(size)));
}

/// Sets, changes or clears one field of `message`, preferring fields that are already set.
inline void mutate_field(Message& message, FuzzRandom& random) {
  const auto* reflection = message.GetReflection();
  const auto* type = message.GetDescriptor();
  const std::vector<const Field*> set_fields = list_set_fields(message);
  const Field* field = set_fields.empty() || random.is_one_in(4) ? type->field(random.next_index(type->field_count()))
                                                                 : random.choose_element(set_fields);
  if (random.is_one_in(8)) {
    reflection->ClearField(&message, field);
  } else if (field->is_repeated()) {
    mutate_list(message, field, random);
  } else if (field->cpp_type() == Field::CPPTYPE_INT32) {
    reflection->SetInt32(&message, field, random.next_index(30) - 1);
  } else if (field->cpp_type() == Field::CPPTYPE_INT64) {
    reflection->SetInt64(&message, field, random.next_integer(reflection->GetInt64(message, field)));
  } else if (field->cpp_type() == Field::CPPTYPE_FLOAT) {
    reflection->SetFloat(&message, field, static_cast<float>(random.next_real(reflection->GetFloat(message, field))));
  } else if (field->cpp_type() == Field::CPPTYPE_ENUM) {
    reflection->SetEnum(&message, field,
                        field->enum_type()->value(random.next_index(field->enum_type()->value_count())));
  } else if (field->cpp_type() == Field::CPPTYPE_STRING) {
    reflection->SetString(&message, field, mutate_string(reflection->GetString(message, field)));
  } else if (field->cpp_type() == Field::CPPTYPE_MESSAGE) {
    reflection->MutableMessage(&message, field);
  }
}

/// Writes `message` to libFuzzer's buffer and returns its size, or 0 if it does not fit.
inline std::size_t serialize_message(const Message& message, std::uint8_t* data, std::size_t capacity) {
  const std::size_t size = message.ByteSizeLong();
  return size <= capacity && message.SerializeToArray(data, static_cast<int>(size)) ? size : 0;
}

}  // namespace onnxhl::fuzz
