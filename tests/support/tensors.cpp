#include "support/tensors.hpp"

namespace onnxhl::test {
namespace {

template <class T>
std::string describe_element_difference(const T& actual, const T& expected, double tolerance) {
  if constexpr (ElementOf<T, types::complexes>) {
    return describe_element_difference(actual.real(), expected.real(), tolerance) +
           describe_element_difference(actual.imag(), expected.imag(), tolerance);
  } else if constexpr (std::same_as<T, std::string>) {
    return actual == expected ? "" : text("'{}', expected '{}'", actual, expected);
  } else {
    const auto a = static_cast<double>(+actual);
    const auto b = static_cast<double>(+expected);
    const bool is_close =
        +actual == +expected || (tolerance > 0 && std::abs(a - b) <= tolerance) || (std::isnan(a) && std::isnan(b));
    return is_close ? "" : text("{}, expected {}", +actual, +expected);
  }
}

}  // namespace

std::string describe_difference(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape())
    return text("got {}, expected {}", actual, expected);
  return dispatch<types::all>(actual.dtype(), [&]<class T>() -> std::string {
    for (Index i = 0; i < actual.size(); ++i) {
      const std::string difference =
          describe_element_difference(element_at<T>(actual, i), element_at<T>(expected, i), tolerance);
      if (!difference.empty()) return text("element {} of {} is {}", i, actual, difference);
    }
    return "";
  });
}

std::string catch_error_message(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace onnxhl::test
