#pragma once

#include <optional>

#include "onnxhl/kernels/reduce/normalization_loops.hpp"
#include "onnxhl/ops/detail/common/precision.hpp"
#include "onnxhl/ops/detail/reduce/normalization.hpp"

namespace onnxhl::ops {

struct LayerNormalizationOptions {
  /// The first of the trailing axes that are normalised together.
  Index axis = -1;
  float epsilon = 1e-5F;
};

/// Implements the attributes and the kernel that LayerNormalization and RMSNormalization share.
struct RowNormalization {
  LayerNormalizationOptions options = {};
  /// The dtype of the outputs Mean and InvStdDev. They are computed in at least float32.
  DType stash_type = DType::float32;

  [[gnu::cold, gnu::noinline]] void read(NodeReader& node) {
    options = {.axis = node.integer("axis", options.axis), .epsilon = node.real("epsilon", options.epsilon)};
    stash_type = detail::read_precision(node, "stash_type", stash_type);
  }

 protected:
  template <class T>
  [[gnu::noinline]] Kernel plan_rows(Planner& planner, bool subtracts_mean) const {
    RowPlan rows = make_row_plan(planner, subtracts_mean);
    if (!rows.is_affine_fused) {
      const DType scale_dtype = planner.dtype(Input::scale);
      rows.affine = plan_affine(planner, rows, kernels::choose_simd_loop<detail::Affine, T, 0, 1, 2>(),
                                {.output = detail::select_float_conversion<T>(scale_dtype, true),
                                 .inputs = {nullptr, detail::select_float_conversion<T>(scale_dtype, false)}});
    }
    return [rows = std::move(rows), loops = kernels::choose_normalization_loops<T>()](const Frame& frame) {
      normalize_rows<T>(rows, loops, frame);
    };
  }

 private:
  struct Input {
    enum : std::uint8_t { x, scale, bias };
  };
  struct Output {
    enum : std::uint8_t { y, mean, inv_std_dev };
  };

  struct RowPlan {
    Index count = 0;
    Index length = 0;
    bool subtracts_mean = true;
    float epsilon = 0;
    /// True if the scale and bias are single rows with the dtype of X. Otherwise `affine` applies them in a second
    /// pass.
    bool is_affine_fused = true;
    std::optional<kernels::ElementwiseKernel> affine = {};
    Scratch unscaled = {};
    Scratch statistics = {};
  };

  [[gnu::noinline]] RowPlan make_row_plan(Planner& planner, bool subtracts_mean) const {
    const Shape& shape = planner.shape(Input::x);
    const std::size_t axis =
        std::cmp_equal(options.axis, shape.size()) ? shape.size() : normalize_axis(options.axis, shape.size());
    RowPlan rows{.count = multiply_dims(shape, 0, axis),
                 .length = multiply_dims(shape, axis),
                 .subtracts_mean = subtracts_mean,
                 .epsilon = options.epsilon};
    // Only RMSNormalization permits a scale, and therefore a result, whose dtype differs from that of X.
    planner.require_dtype(Input::scale, subtracts_mean ? planner.stored_dtype(Input::x) : types::floats);
    planner.require_same_dtype(Input::bias, Input::x);
    const bool has_same_dtype = planner.stored_dtype(Input::scale) == planner.stored_dtype(Input::x);
    rows.is_affine_fused = has_same_dtype;
    for (const std::size_t i : {Input::scale, Input::bias}) {
      if (!planner.has_input(i)) continue;
      const Strides strides = broadcast_strides(planner.shape(i), make_contiguous_strides(planner.shape(i)), shape);
      rows.is_affine_fused = rows.is_affine_fused && planner.size(i) == rows.length &&
                             is_contiguous(shape.slice(axis), strides.slice(axis));
    }
    if (has_same_dtype) {
      planner.output(Output::y, shape);
    } else {
      planner.output(Output::y, planner.stored_dtype(Input::scale), shape);
    }
    Shape statistics_shape = shape.slice(0, axis);
    statistics_shape.resize(shape.size(), 1);
    planner.output(Output::mean, stash_type, statistics_shape);
    planner.output(Output::inv_std_dev, stash_type, statistics_shape);
    planner.allow_in_place(Output::y, Input::x);
    planner.set_flop_count(8 * static_cast<double>(planner.size(Input::x)));
    if (planner.output_count() > 1)
      rows.statistics = planner.scratch(2 * rows.count * get_element_bytes(planner.dtype(Input::x)));
    return rows;
  }

  [[gnu::cold, gnu::noinline]] static kernels::ElementwiseKernel plan_affine(
      Planner& planner, RowPlan& rows, kernels::ElementwiseLoop loop, const kernels::OperandConversions& conversions) {
    const auto make_contiguous_layout = [&](std::size_t i) {
      return Tensor(planner.dtype(i), planner.shape(i), nullptr);
    };
    rows.unscaled = planner.scratch(make_contiguous_layout(Input::x).bytes());
    return detail::make_affine_kernel(Tensor(planner.dtype(Input::scale), planner.shape(Input::x), nullptr),
                                      make_contiguous_layout(Input::x), make_contiguous_layout(Input::scale),
                                      planner.has_input(Input::bias)
                                          ? make_contiguous_layout(Input::bias)
                                          : detail::make_zero_bias_layout(planner.dtype(Input::x)),
                                      loop, conversions);
  }

  template <class T>
  static void normalize_rows(const RowPlan& rows, const kernels::NormalizationLoops<T>& loops, const Frame& frame) {
    const T* input = frame.in<T>(Input::x);
    const T* scales = rows.is_affine_fused ? frame.in<T>(Input::scale) : nullptr;
    const T* biases = frame.in<T>(Input::bias);
    T* output = rows.is_affine_fused && frame.has_output(Output::y) ? frame.out<T>() : frame.scratch<T>(rows.unscaled);
    T* statistics = frame.has_output(Output::mean) || frame.has_output(Output::inv_std_dev)
                        ? frame.scratch<T>(rows.statistics)
                        : nullptr;
    const Index length = rows.length;
    const Index output_length = frame.has_output(Output::y) ? length : 0;
    frame.threads().parallel_for(rows.count, length + 40, [&](Index begin, Index end, int) {
      const Index interleave_size = kernels::get_interleave_count(length);
      kernels::RowStatistics<T> row_statistics[kernels::max_interleave_count];
      for (Index first = begin; first < end; first += interleave_size) {
        const Index count = std::min(interleave_size, end - first);
        loops.compute_statistics(row_statistics, input + first * length, count, length, rows.subtracts_mean,
                                 rows.epsilon);
        for (Index k = 0, row = first; k < count; ++k, ++row) {
          loops.apply(output + row * output_length, input + row * length, output_length, row_statistics[k], scales,
                      rows.is_affine_fused ? biases : nullptr);
          if (statistics == nullptr) continue;
          statistics[row] = row_statistics[k].mean;
          statistics[rows.count + row] = row_statistics[k].inverse_std_dev;
        }
      }
    });
    if (frame.has_output(Output::mean)) detail::transfer_floats(statistics, frame.output(Output::mean), true);
    if (frame.has_output(Output::inv_std_dev)) {
      detail::transfer_floats(statistics + rows.count, frame.output(Output::inv_std_dev), true);
    }
    if (rows.affine && output_length > 0) {
      detail::run_affine(*rows.affine, frame, output, frame.input(Input::scale).raw_data(),
                         biases != nullptr ? static_cast<const void*>(biases) : &detail::zero_bias);
    }
  }
};

struct LayerNormalization : RowNormalization {
  static constexpr Signature signature{
      .name = "LayerNormalization", .types = types::floats, .inputs = {2, 3}, .outputs = {1, 3}, .since = 17};
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_rows<T>(planner, true);
  }
};

struct RMSNormalization : RowNormalization {
  static constexpr Signature signature = detail::make_binary_signature("RMSNormalization", types::floats, 23);
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_rows<T>(planner, false);
  }
};

/// Returns (x - mean) / sqrt(variance + epsilon) * scale + bias, with the mean and variance over the trailing axes.
template <TensorOf<types::floats> X, TensorLike<X> Scale, OptionalTensorLike<X> Bias = Omitted>
Array<element_t<X>> layer_normalization(const X& x, const Scale& scale, const Bias& bias = {},
                                        LayerNormalizationOptions options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<X>>(LayerNormalization{{options}}, threads, x, scale, bias);
}

/// Writes to `out`, which is either the result or a std::tie of the result, the means and the inverse standard
/// deviations.
template <class Out, TensorOf<types::floats> X, TensorLike<X> Scale, OptionalTensorLike<X> Bias = Omitted>
void layer_normalization_into(Out&& out, const X& x, const Scale& scale, const Bias& bias = {},
                              LayerNormalizationOptions options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, LayerNormalization{{options}}, threads, x, scale, bias);
}

/// Returns x / sqrt(mean(x^2) + epsilon) * scale in the dtype of `scale`, with the mean over the trailing axes.
template <TensorOf<types::floats> X, TensorOf<types::floats> Scale>
Array<element_t<Scale>> rms_normalization(const X& x, const Scale& scale, LayerNormalizationOptions options = {},
                                          const ThreadPool& threads = {}) {
  return evaluate<element_t<X>, element_t<Scale>>(RMSNormalization{{options}}, threads, x, scale);
}

template <TensorOf<types::floats> X, TensorOf<types::floats> Scale, WritableTensor<element_t<Scale>> Out>
void rms_normalization_into(Out&& out, const X& x, const Scale& scale, LayerNormalizationOptions options = {},
                            const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, RMSNormalization{{options}}, threads, x, scale);
}

}  // namespace onnxhl::ops
