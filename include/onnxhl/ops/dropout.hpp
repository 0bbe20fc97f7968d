#pragma once

#include <optional>

#include "onnxhl/kernels/cast/cast.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/operator/elementwise.hpp"
#include "onnxhl/ops/detail/common/node_generator.hpp"

namespace onnxhl::ops {

struct DropoutOptions {
  /// The probability that an element is dropped in training mode.
  float ratio = 0.5F;
  bool training = false;
  kernels::Seed seed = {};
};

struct Dropout {
  static constexpr Signature signature{
      .name = "Dropout", .types = types::floats | types::float8s, .inputs = {1, 3}, .outputs = {1, 2}, .pure = false};
  DropoutOptions options = {};
  /// This is false before opset 10, where the mask has the dtype of the data.
  bool boolean_mask = true;
  detail::NodeGenerator generator = {};

  void read(NodeReader& node) {
    // Before opset 12, the runtime selects the mode, and exporters omitted `is_test` from inference models.
    node.ignore("is_test");
    options.ratio = node.real("ratio", options.ratio);
    if (node.has("seed")) options.seed = static_cast<std::uint32_t>(node.integer("seed"));
    generator.read(node);
    boolean_mask = node.opset() >= 10;
  }

  Kernel plan(Planner& planner) const {
    planner.require_dtype(Input::ratio, signature.types);
    planner.require_dtype(Input::training_mode, DType::boolean);
    const bool is_training =
        planner.has_input(Input::training_mode) ? read_scalar(planner, Input::training_mode) != 0 : options.training;
    if (!is_training && !planner.has_output(Output::mask)) return plan_identity_view(planner);
    const double ratio = !is_training                      ? 0
                         : planner.has_input(Input::ratio) ? read_scalar(planner, Input::ratio)
                                                           : options.ratio;
    require(!is_nan(ratio) && ratio >= 0 && ratio < 1, "ratio is {}, but must be in [0, 1)", ratio);
    planner.output(Output::output, planner.shape(Input::data));
    planner.output(Output::mask, boolean_mask ? DType::boolean : planner.dtype(Input::data),
                   planner.shape(Input::data));
    return [ratio, source = generator.get_source<kernels::NumpyRandomGenerator>(planner, options.seed)](
               const Frame& frame) { apply_dropout(frame, ratio, *source); };
  }

 private:
  struct Input {
    enum : std::uint8_t { data, ratio, training_mode };
  };
  struct Output {
    enum : std::uint8_t { output, mask };
  };

  /// Converts `count` elements from `source_dtype` to `destination_dtype`, at least one of which is float64.
  [[gnu::noinline]] static void convert_elements(DType destination_dtype, void* destination, DType source_dtype,
                                                 const void* source, Index count) {
    const kernels::CastOptions cast_options;
    if (destination_dtype == source_dtype) {
      std::copy_n(static_cast<const double*>(source), count, static_cast<double*>(destination));
    } else {
      kernels::find_direct_cast_loop(destination_dtype, source_dtype)(destination, &source, count, &cast_options);
    }
  }

  [[gnu::noinline]] static double read_scalar(Planner& planner, std::size_t input_index) {
    planner.require_single_element(input_index);
    double value = 0;
    convert_elements(DType::float64, &value, planner.dtype(input_index), planner.contents(input_index).raw_data(), 1);
    return value;
  }

  static void apply_dropout(const Frame& frame, double ratio, kernels::NumpyRandomGenerator& source) {
    constexpr Index block_size = 256;
    const Tensor& input = frame.input(Input::data);
    double results[2][block_size];
    for (Index first = 0; first < input.size(); first += block_size) {
      const Index count = std::min(block_size, input.size() - first);
      convert_elements(DType::float64, results[0], input.dtype(),
                       input.raw_data() + first * get_element_bytes(input.dtype()), count);
      for (Index i = 0; i < count; ++i) {
        results[Output::mask][i] = ratio == 0 || source.next_uniform() >= ratio ? 1 : 0;
        results[Output::output][i] *= results[Output::mask][i] / (1 - ratio);
      }
      for (std::size_t k = 0; k < 2; ++k) {
        if (!frame.has_output(k)) continue;
        const Tensor& output = frame.output(k);
        convert_elements(output.dtype(), output.raw_data() + first * get_element_bytes(output.dtype()), DType::float64,
                         results[k], count);
      }
    }
  }
};

/// In training mode, zeroes random elements of `x` and scales the rest by 1 / (1 - ratio). Returns the result and the
/// mask of retained elements.
template <TensorOf<Dropout::signature.types> X>
auto dropout(const X& x, DropoutOptions options = {}) {
  return evaluate<element_t<X>, element_t<X>, bool>(Dropout{options}, {}, x);
}

/// Writes to `out`, which is either the result or a std::tie of the result and the mask.
template <class Out, TensorOf<Dropout::signature.types> X>
void dropout_into(Out&& out, const X& x, DropoutOptions options = {}) {
  evaluate_into<element_t<X>>(out, Dropout{options}, {}, x);
}

}  // namespace onnxhl::ops
