#pragma once

// Tensor mutations that keep the payload consistent with the shape, so that the loader accepts the result.

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include <onnx/onnx_pb.h>

#include "fuzz/fuzz_random.hpp"
#include "onnxhl/io/packing.hpp"

namespace onnxhl::fuzz {

inline DType get_dtype(const onnx::TensorProto& tensor) {
  const bool is_valid = tensor.data_type() > 0 && std::cmp_less(tensor.data_type(), dtype_count);
  return is_valid ? static_cast<DType>(tensor.data_type()) : DType::float32;
}

/// Repeats or truncates the payload of `tensor` to match its shape. If the shape has too many elements, one dimension
/// is set to 0.
inline void resize_payload(onnx::TensorProto& tensor, FuzzRandom& random) {
  constexpr double max_payload_element_count = 8192;
  double count = 1;
  for (const Index extent : tensor.dims()) count *= static_cast<double>(extent);
  if (!(count >= 0 && count <= max_payload_element_count)) {
    tensor.set_dims(random.next_index(tensor.dims_size()), 0);
    count = 0;
  }
  std::string old_payload = tensor.raw_data();
  if (old_payload.empty()) old_payload = std::string("\1\0\0\0\0\0\0\0", 8);
  std::vector<std::string> strings(tensor.string_data().begin(), tensor.string_data().end());
  strings.emplace_back("12");
  tensor.clear_raw_data();
  tensor.clear_string_data();
  if (get_dtype(tensor) == DType::string) {
    while (tensor.string_data_size() < count) tensor.add_string_data(random.choose_element(strings));
    return;
  }
  const auto bytes =
      static_cast<std::size_t>(io::detail::get_storage_bytes(get_dtype(tensor), static_cast<Index>(count)));
  while (tensor.raw_data().size() < bytes)
    tensor.mutable_raw_data()->append(old_payload, 0, bytes - tensor.raw_data().size());
}

inline void mutate_shape(onnx::TensorProto& tensor, FuzzRandom& random) {
  auto& dims = *tensor.mutable_dims();
  if (dims.empty() || random.is_one_in(5)) {
    dims.Add(random.is_one_in(2) ? 1 : random.next_extent());
    dims.SwapElements(random.next_index(dims.size()), dims.size() - 1);
  } else if (random.is_one_in(5)) {
    dims.erase(dims.begin() + random.next_index(dims.size()));
  } else {
    random.choose_element(dims) = random.next_extent();
  }
  resize_payload(tensor, random);
}

template <class T, class Mutate>
void mutate_raw_elements(std::string& bytes, FuzzRandom& random, const Mutate& mutate) {
  const Index count = std::ssize(bytes) / Index{sizeof(T)};
  if (count == 0) return;
  const auto get_address = [&](Index i) { return bytes.data() + i * Index{sizeof(T)}; };
  const Index chosen = random.next_index(count);
  T value{};
  std::memcpy(&value, get_address(chosen), sizeof value);
  value = static_cast<T>(mutate(value));
  const bool mutates_all = random.is_one_in(4);
  for (Index i = mutates_all ? 0 : chosen; i < (mutates_all ? count : chosen + 1); ++i)
    std::memcpy(get_address(i), &value, sizeof value);
}

inline void mutate_elements(onnx::TensorProto& tensor, FuzzRandom& random) {
  const DType dtype = get_dtype(tensor);
  if (dtype == DType::string) {
    if (tensor.string_data().empty()) return;
    random.choose_element(*tensor.mutable_string_data()) = random.choose_one<const char*>(
        {"", " ", "-INF", "nan", "1e999", "-9223372036854775809", "0x1p4", "a b  c", "\xff", "\xc3", "İß", "\xf0\x9f"});
    return;
  }
  std::string& bytes = *tensor.mutable_raw_data();
  const auto mutate_integer = [&](Index old) { return random.next_integer(old); };
  const auto mutate_real = [&](double old) { return random.next_real(old); };
  if (dtype == DType::float32) {
    mutate_raw_elements<float>(bytes, random, mutate_real);
  } else if (dtype == DType::float64) {
    mutate_raw_elements<double>(bytes, random, mutate_real);
  } else if (get_element_bytes(dtype) >= 8) {
    mutate_raw_elements<std::int64_t>(bytes, random, mutate_integer);
  } else if (get_element_bytes(dtype) == 4) {
    mutate_raw_elements<std::int32_t>(bytes, random, mutate_integer);
  } else if (get_element_bytes(dtype) == 2) {
    mutate_raw_elements<std::int16_t>(bytes, random, mutate_integer);
  } else {
    mutate_raw_elements<std::int8_t>(bytes, random, mutate_integer);
  }
}

/// Replaces every occurrence of one extent in `tensors`, so that compatible operands stay compatible.
inline void mutate_shared_extent(const std::vector<onnx::TensorProto*>& tensors, FuzzRandom& random) {
  const onnx::TensorProto& chosen_tensor = *random.choose_element(tensors);
  if (chosen_tensor.dims().empty()) return;
  const Index old_extent = random.choose_element(chosen_tensor.dims());
  const Index new_extent = random.next_extent();
  for (onnx::TensorProto* tensor : tensors) {
    std::replace(tensor->mutable_dims()->begin(), tensor->mutable_dims()->end(), old_extent, new_extent);
    resize_payload(*tensor, random);
  }
}

/// Replaces most occurrences of one dtype in `tensors`.
inline void mutate_shared_dtype(const std::vector<onnx::TensorProto*>& tensors, FuzzRandom& random) {
  const int old_dtype = random.choose_element(tensors)->data_type();
  const int new_dtype = 1 + random.next_index(random.is_one_in(2) ? 13 : Index{dtype_count} - 1);
  for (onnx::TensorProto* tensor : tensors) {
    if (tensor->data_type() != old_dtype || random.is_one_in(8)) continue;
    tensor->set_data_type(new_dtype);
    resize_payload(*tensor, random);
  }
}

inline void mutate_tensors(const std::vector<onnx::TensorProto*>& tensors, FuzzRandom& random) {
  if (tensors.empty()) return;
  const int choice = random.next_index(10);
  if (choice < 4) {
    mutate_elements(*random.choose_element(tensors), random);
  } else if (choice < 7) {
    mutate_shape(*random.choose_element(tensors), random);
  } else if (choice < 9) {
    mutate_shared_extent(tensors, random);
  } else {
    mutate_shared_dtype(tensors, random);
  }
}

}  // namespace onnxhl::fuzz
