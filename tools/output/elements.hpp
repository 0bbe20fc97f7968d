#pragma once

// Reads and formats the elements of a row-major tensor of any dtype.

#include <complex>
#include <string>

#include "onnxhl/core/tensor.hpp"

namespace onnxhl::cli {

/// Reads the element at `index` as a complex double. Integers above 2^53 lose precision, so it must not be used to
/// compare them.
using NumberReader = std::complex<double> (*)(const Tensor&, Index index);

inline NumberReader get_number_reader(DType dtype) {
  return dispatch<types::all - DType::string>(dtype, []<class T>() -> NumberReader {
    return [](const Tensor& tensor, Index index) -> std::complex<double> {
      const T& element = tensor.data<T>()[index];
      if constexpr (ElementOf<T, types::complexes>) {
        return element;
      } else {
        return static_cast<double>(element);
      }
    };
  });
}

inline std::string format_element(const Tensor& tensor, Index index) {
  return dispatch<types::all>(tensor.dtype(), [&]<class T>() {
    const T& element = tensor.data<T>()[index];
    if constexpr (std::same_as<T, std::string>) {
      return text("'{}'", element);
    } else if constexpr (ElementOf<T, types::complexes>) {
      return text("({}, {})", element.real(), element.imag());
    } else {
      return text("{}", +element);
    }
  });
}

}  // namespace onnxhl::cli
