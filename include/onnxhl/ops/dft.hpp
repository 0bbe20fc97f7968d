#pragma once

#include <optional>

#include "onnxhl/ops/detail/elementwise/typed_functions.hpp"
#include "onnxhl/ops/detail/signal/fft_batch.hpp"

namespace onnxhl::ops {

struct DFT {
  static constexpr Signature signature{.name = "DFT", .types = types::floats, .inputs = {1, 3}, .since = 17};
  Index axis = -2;
  /// The input is truncated or padded with zeros to this length.
  std::optional<Index> length = {};
  bool inverse = false;
  /// If true, the signal is real, and its spectrum has only the first length / 2 + 1 bins.
  bool onesided = false;

  void read(NodeReader& node) {
    if (node.opset() < 20) axis = node.integer("axis", 1);
    inverse = node.flag("inverse", inverse);
    onesided = node.flag("onesided", onesided);
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    return detail::plan_fft<T>(planner, plan_batch(planner));
  }

 private:
  struct Input {
    enum : std::uint8_t { input, dft_length, axis };
  };

  [[gnu::noinline]] detail::FftBatch plan_batch(Planner& planner) const {
    Shape shape = planner.shape(Input::input);
    const Index component_count = detail::get_component_count(shape);
    const std::size_t axis_index =
        normalize_axis(planner.has_input(Input::axis) ? planner.integer(Input::axis) : axis, shape.size());
    require(axis_index + 1 < shape.size(),
            "axis is {}, but must not be the last axis of input (shape {}), which holds the real and imaginary parts",
            axis_index, shape);
    const Index input_length = shape[axis_index];
    const bool is_real_result = inverse && onesided;
    const Index transform_length = planner.has_input(Input::dft_length)
                                       ? planner.integer(Input::dft_length)
                                       : length.value_or(is_real_result ? 2 * (input_length - 1) : input_length);
    require(check_size(transform_length) > 0, "dft_length is {}, but must be positive", transform_length);
    shape[axis_index] = onesided && !inverse ? transform_length / 2 + 1 : transform_length;
    shape.back() = is_real_result ? 1 : 2;
    planner.output(0, shape);
    const Index inner_count = multiply_dims(shape, axis_index + 1, shape.size() - 1);
    const auto make_layout = [&](Index sample_count, Index part_count) {
      return detail::SignalLayout{sample_count, part_count, sample_count * inner_count * part_count, part_count,
                                  inner_count * part_count};
    };
    return {.outer_count = multiply_dims(shape, 0, axis_index),
            .inner_count = inner_count,
            .length = transform_length,
            .inverse = inverse,
            .is_half_spectrum = is_real_result,
            .source = make_layout(input_length, component_count),
            .destination = make_layout(shape[axis_index], shape.back())};
  }
};

/// Returns the discrete Fourier transform along `axis`. The last axis holds the real part and, optionally, the
/// imaginary part.
inline constexpr detail::Unary<DFT> dft;
inline constexpr detail::UnaryInto<DFT> dft_into;

}  // namespace onnxhl::ops
