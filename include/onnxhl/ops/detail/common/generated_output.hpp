#pragma once

#include <span>

#include "onnxhl/kernels/cast/cast.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops::detail {

using ValueGenerator = Function<void(const Frame&, std::span<double> values)>;

/// Plans output 0 from values that `generate` computes in double. `dtype` must be one of `permitted_dtypes`.
[[gnu::cold, gnu::noinline]] inline Kernel plan_generated_output(Planner& planner, DType dtype,
                                                                 DTypeSet permitted_dtypes, const Shape& shape,
                                                                 ValueGenerator generate) {
  require(permitted_dtypes.contains(dtype), "the output dtype is {}, but must be one of: {}", dtype, permitted_dtypes);
  planner.output(0, dtype, shape);
  const kernels::ElementwiseLoop convert = kernels::find_direct_cast_loop(dtype, DType::float64);
  const Scratch scratch =
      planner.scratch(convert == nullptr ? 0 : multiply_dims(shape) * get_element_bytes(DType::float64));
  return [fill = std::move(generate), convert, scratch](const Frame& frame) {
    const Tensor& output = frame.output(0);
    double* values = convert == nullptr ? output.data<double>() : frame.scratch<double>(scratch);
    fill(frame, {values, static_cast<std::size_t>(output.size())});
    const void* source = values;
    if (convert != nullptr) convert(output.raw_data(), &source, output.size(), nullptr);
  };
}

}  // namespace onnxhl::ops::detail
