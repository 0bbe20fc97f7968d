#pragma once

// Creates and compares tensors in tests, without the xtensor expressions that are slow to compile.

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include "onnxhl/core/support/function.hpp"
#include "onnxhl/core/tensor.hpp"

namespace onnxhl::test {

template <Element T>
Array<T> make_filled(const Shape& shape, const T& value = {}) {
  Array<T> result;
  result.resize(ArrayShape(shape.begin(), shape.end()), true);
  std::fill_n(result.data(), result.size(), value);
  return result;
}

template <Element T>
Array<T> make_array(const Shape& shape, const std::vector<T>& values) {
  Array<T> result = make_filled<T>(shape);
  REQUIRE(values.size() == result.size());
  std::copy(values.begin(), values.end(), result.data());
  return result;
}

/// Returns an array of `shape` with the values 0, 1, 2, ... in row-major order.
template <Element T>
Array<T> make_iota(const Shape& shape) {
  Array<T> result = make_filled<T>(shape);
  for (std::size_t i = 0; i < result.size(); ++i) result.data()[i] = static_cast<T>(static_cast<int>(i));
  return result;
}

class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  /// Returns a random integer in [min_value, max_value].
  Index next_int(Index min_value, Index max_value) {
    return min_value + static_cast<Index>(engine_()) % (max_value - min_value + 1);
  }
  bool next_bool() { return next_int(0, 1) == 1; }
  double next_real(double min_value, double max_value) {
    return min_value + (max_value - min_value) * static_cast<double>(engine_()) / 4294967296.0;
  }

  Shape make_shape(Index rank, Index min_value, Index max_value) {
    Shape result;
    for (Index axis = 0; axis < rank; ++axis) result.push_back(next_int(min_value, max_value));
    return result;
  }

  template <Element T = float>
  Array<T> make_array(const Shape& shape, double min_value = -1, double max_value = 1) {
    Array<T> result = make_filled<T>(shape);
    for (std::size_t i = 0; i < result.size(); ++i) result.data()[i] = static_cast<T>(next_real(min_value, max_value));
    return result;
  }

 private:
  std::mt19937 engine_;
};

/// Returns the element of `tensor` at row-major `index`, for any strides.
template <Element T>
const T& element_at(const Tensor& tensor, Index index) {
  return tensor.data<T>()[get_element_offset(index, tensor.shape(), tensor.strides(), tensor.rank())];
}

/// Describes the first difference between `actual` and `expected`. Returns an empty string if their dtypes and shapes
/// are equal and all elements are within `tolerance`.
std::string describe_difference(const Tensor& actual, const Tensor& expected, double tolerance = 0);

/// Returns the message of the Error that `action` throws, or an empty string if it throws none.
std::string catch_error_message(FunctionRef<void()> action);

inline bool contains(const std::string& message, const std::string& expected_text) {
  return message.contains(expected_text);
}

}  // namespace onnxhl::test

#define CHECK_TENSOR_EQ(...) CHECK_EQ(::onnxhl::test::describe_difference(__VA_ARGS__), std::string())
/// Checks that the statement throws an Error whose message contains `expected_text`.
#define CHECK_ERROR_CONTAINS(expected_text, ...)                                                              \
  do {                                                                                                        \
    const std::string message = ::onnxhl::test::catch_error_message([&] { static_cast<void>(__VA_ARGS__); }); \
    CHECK_MESSAGE(::onnxhl::test::contains(message, expected_text), message);                                 \
  } while (false)
