#pragma once

#include <cmath>
#include <tuple>

#include "onnxhl/ops/detail/reduce/normalization.hpp"

namespace onnxhl::ops {

struct BatchNormalizationOptions {
  float epsilon = 1e-5F;
  /// The weight of the previous running statistics in training mode.
  float momentum = 0.9F;
};

struct BatchNormalization {
  static constexpr Signature signature{
      .name = "BatchNormalization", .types = types::floats, .inputs = {5}, .outputs = {1, 5}};
  BatchNormalizationOptions options = {};
  bool training = false;
  /// True if there are statistics for each position of each channel, which opsets before 9 permit.
  bool per_position = false;

  void read(NodeReader& node) {
    options = {.epsilon = node.real("epsilon", options.epsilon), .momentum = node.real("momentum", options.momentum)};
    // Before opset 14, the output count determines the mode, because exporters omitted `is_test` from inference models.
    const bool is_test = node.opset() < 7 && node.flag("is_test");
    training = node.opset() >= 14 ? node.flag("training_mode", training) : node.output_count() > 1 && !is_test;
    per_position = node.opset() < 9 && !node.flag("spatial", true);
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    const Tensor statistics = make_statistics_layout(planner);
    const kernels::ElementwiseLoop loop = kernels::choose_simd_loop<detail::Affine, T, 0, 1, 2>();
    if (training)
      return plan_training(planner, statistics, loop, detail::MeanVarianceKernel::make_loops<T>(),
                           update_statistics<T>);
    return plan_inference(planner, statistics, loop, fold_parameters<T>);
  }

 private:
  enum Input : std::uint8_t { scale = 1, bias, mean, variance };
  enum Output : std::uint8_t { running_mean = 1, running_var, saved_mean, saved_var };

  /// Validates the parameters, and returns the layout with which one of them broadcasts against X.
  [[gnu::noinline]] Tensor make_statistics_layout(const Planner& planner) const {
    const Shape& input = planner.shape(0);
    require(!input.empty(), "X is a scalar, but must have a batch axis");
    Shape shape(input.size(), 1);
    const bool uses_all_axes = per_position && (input.size() < 2 || planner.size(scale) != input[1]);
    for (std::size_t axis = 1; axis < shape.size() && (axis == 1 || uses_all_axes); ++axis) shape[axis] = input[axis];
    static constexpr const char* input_names[] = {"X", "scale", "B", "input_mean", "input_var"};
    for (std::size_t i = scale; i <= variance; ++i) {
      planner.require_dtype(i, types::floats);
      require(planner.size(i) == multiply_dims(shape),
              "{} has the shape {}, but must have {} elements for X of shape {}", input_names[i], planner.shape(i),
              multiply_dims(shape), input);
    }
    return {planner.dtype(0), shape, nullptr};
  }

  /// Writes `count` factors and then `count` offsets to `table`, which must have capacity for `4 * count` elements.
  template <class T>
  static void fold_parameters(const Frame& frame, void* table, Index count, float epsilon) {
    auto* values = static_cast<T*>(table);
    for (Index k = 0; k < 4; ++k)
      detail::transfer_floats(values + k * count, frame.input(scale + static_cast<std::size_t>(k)), false);
    for (Index i = 0; i < count; ++i) {
      values[i] /= std::sqrt(values[3 * count + i] + epsilon);
      values[count + i] -= values[2 * count + i] * values[i];
    }
  }

  [[gnu::noinline]] Kernel plan_inference(Planner& planner, const Tensor& statistics, kernels::ElementwiseLoop loop,
                                          void (*fold)(const Frame&, void*, Index, float)) const {
    const Tensor* input = &planner.strided(0);
    const Tensor& output = declare_broadcast_output(planner, {&input, 1});
    planner.allow_in_place(0, 0);
    bool is_constant = true;
    for (std::size_t i = scale; i <= variance; ++i) is_constant = is_constant && planner.is_constant(i);
    return [affine_kernel = detail::make_affine_kernel(output, *input, statistics, statistics, loop), fold, is_constant,
            is_folded = false, table = Tensor(statistics.dtype(), {4, statistics.size()}),
            epsilon = options.epsilon](const Frame& frame) mutable {
      if (!std::exchange(is_folded, is_constant)) fold(frame, table.raw_data(), table.size() / 4, epsilon);
      detail::run_affine(affine_kernel, frame, frame.input(0).raw_data(), table.raw_data(),
                         table.raw_data() + table.bytes() / 4);
    };
  }

  /// Writes the statistics outputs that the node has, and fills `table` with the factors and then the offsets of all
  /// channels.
  template <class T>
  static void update_statistics(const Frame& frame, const detail::MeanVarianceKernel& mean_variance, void* table,
                                BatchNormalizationOptions options) {
    auto* values = static_cast<T*>(table);
    const Index count = mean_variance.count();
    T* const batch[] = {mean_variance.means<T>(frame), mean_variance.variances<T>(frame)};
    for (std::size_t k = 0; k < 2; ++k) {
      detail::transfer_floats(values, frame.input(mean + k), false);
      for (Index i = 0; i < count; ++i) values[i] = values[i] * options.momentum + batch[k][i] * (1 - options.momentum);
      if (frame.has_output(running_mean + k)) detail::transfer_floats(values, frame.output(running_mean + k), true);
      if (frame.has_output(saved_mean + k)) detail::transfer_floats(batch[k], frame.output(saved_mean + k), true);
    }
    detail::transfer_floats(values, frame.input(scale), false);
    detail::transfer_floats(values + count, frame.input(bias), false);
    for (Index i = 0; i < count; ++i) values[i] /= std::sqrt(batch[1][i] + options.epsilon);
  }

  using UpdateFunction = void (*)(const Frame&, const detail::MeanVarianceKernel&, void* table,
                                  BatchNormalizationOptions);

  [[gnu::cold, gnu::noinline]] Kernel plan_training(Planner& planner, const Tensor& statistics,
                                                    kernels::ElementwiseLoop loop,
                                                    const detail::MeanVarianceKernel::Loops& loops,
                                                    UpdateFunction update) const {
    require(planner.size(0) > 0, "X has the shape {}, but must not be empty in training mode", planner.shape(0));
    const Tensor input(statistics.dtype(), planner.shape(0), nullptr);
    planner.output(0, input.shape());
    for (std::size_t k = 1; k < signature.outputs.most; ++k)
      planner.output(k, planner.stored_dtype(mean), planner.shape(mean));
    return
        [mean_variance = detail::MeanVarianceKernel(planner, input, statistics, loops), update,
         kernel_options = options,
         affine_kernel = detail::make_affine_kernel(input, input, statistics, statistics, loop),
         statistics_bytes = statistics.bytes(), scratch = planner.scratch(2 * statistics.bytes())](const Frame& frame) {
          auto* table = frame.scratch<std::byte>(scratch);
          mean_variance(frame);
          update(frame, mean_variance, table, kernel_options);
          detail::run_affine(affine_kernel, frame, frame.output(0).raw_data(), table, table + statistics_bytes);
        };
  }
};

/// Returns (x - mean) / sqrt(variance + epsilon) * scale + bias. `x` is [N, C, ...], and each parameter is [C].
template <TensorOf<types::floats> X, TensorOf<types::floats> Scale, TensorLike<Scale> Bias,
          TensorOf<types::floats> Mean, TensorLike<Mean> Variance>
Array<element_t<X>> batch_normalization(const X& x, const Scale& scale, const Bias& bias, const Mean& mean,
                                        const Variance& variance, BatchNormalizationOptions options = {},
                                        const ThreadPool& threads = {}) {
  return evaluate<element_t<X>>(BatchNormalization{options}, threads, x, scale, bias, mean, variance);
}

template <TensorOf<types::floats> X, WritableTensor<element_t<X>> Out, TensorOf<types::floats> Scale,
          TensorLike<Scale> Bias, TensorOf<types::floats> Mean, TensorLike<Mean> Variance>
void batch_normalization_into(Out&& out, const X& x, const Scale& scale, const Bias& bias, const Mean& mean,
                              const Variance& variance, BatchNormalizationOptions options = {},
                              const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, BatchNormalization{options}, threads, x, scale, bias, mean, variance);
}

/// Normalises `x` with the statistics of the batch. Returns the result and the updated running mean and variance.
template <TensorOf<types::floats> X, TensorOf<types::floats> Scale, TensorLike<Scale> Bias,
          TensorOf<types::floats> Mean, TensorLike<Mean> Variance>
auto batch_normalization_training(const X& x, const Scale& scale, const Bias& bias, const Mean& mean,
                                  const Variance& variance, BatchNormalizationOptions options = {},
                                  const ThreadPool& threads = {}) {
  return evaluate<element_t<X>, element_t<X>, element_t<Mean>, element_t<Mean>>(
      BatchNormalization{options, true}, threads, x, scale, bias, mean, variance);
}

/// Writes to `out`, which is a std::tie of the result, the running mean and the running variance.
template <class Out, TensorOf<types::floats> X, TensorOf<types::floats> Scale, TensorLike<Scale> Bias,
          TensorOf<types::floats> Mean, TensorLike<Mean> Variance>
void batch_normalization_training_into(Out&& out, const X& x, const Scale& scale, const Bias& bias, const Mean& mean,
                                       const Variance& variance, BatchNormalizationOptions options = {},
                                       const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, BatchNormalization{options, true}, threads, x, scale, bias, mean, variance);
}

}  // namespace onnxhl::ops
