#pragma once

#include <optional>

#include "onnxhl/kernels/reduce/softmax.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

enum class LossReduction : std::uint8_t { none, sum, mean };

struct LossOptions {
  /// The reduction `mean` divides the sum of the losses by the sum of their weights.
  LossReduction reduction = LossReduction::mean;
  /// Elements with this label contribute nothing to the loss.
  std::optional<Index> ignore_index = {};
};

/// Implements the kernel that both loss operators share. The inputs are values [N, C, ...], labels [N, ...] and weights
/// [C].
struct Loss {
  LossOptions options = {};

  [[gnu::cold, gnu::noinline]] void read(NodeReader& node) {
    options.reduction = node.choice("reduction", {"none", "sum", "mean"}, options.reduction);
    if (node.has("ignore_index")) options.ignore_index = node.integer("ignore_index");
  }

 protected:
  template <class T>
  [[gnu::noinline]] Kernel plan_loss(Planner& planner, bool applies_softmax) const {
    declare_outputs(planner);
    const Index scratch_bytes = applies_softmax && !planner.has_output(Output::log_prob)
                                    ? planner.size(Input::input) * get_element_bytes(dtype_of<T>)
                                    : 0;
    return [kernel_options = options, applies_softmax, scratch = planner.scratch(scratch_bytes)](const Frame& frame) {
      const T* log_probabilities = frame.in<T>(Input::input);
      const Shape& shape = frame.input(Input::input).shape();
      if (applies_softmax && frame.input(Input::input).size() > 0) {
        T* result = frame.has_output(Output::log_prob) ? frame.out<T>(Output::log_prob) : frame.scratch<T>(scratch);
        kernels::compute_softmax(result, log_probabilities, shape[0], shape[1], multiply_dims(shape, 2), true,
                                 frame.threads());
        log_probabilities = result;
      }
      if (frame.has_output(Output::loss)) gather_losses(frame, log_probabilities, kernel_options);
    };
  }

 private:
  /// SoftmaxCrossEntropyLoss names these inputs scores, labels and weights.
  struct Input {
    enum : std::uint8_t { input, target, weight };
  };
  struct Output {
    enum : std::uint8_t { loss, log_prob };
  };

  [[gnu::noinline]] void declare_outputs(Planner& planner) const {
    const Shape& shape = planner.shape(Input::input);
    require(shape.size() >= 2, "input (scores) has the shape {}, but must have a batch axis and a class axis", shape);
    Shape target_shape = shape;
    target_shape.erase_at(1);
    planner.require_dtype(Input::target, types::indices);
    planner.require_same_dtype(Input::weight, Input::input);
    require(planner.shape(Input::target) == target_shape,
            "target (labels) has the shape {}, but must have {} for an input of shape {}", planner.shape(Input::target),
            target_shape, shape);
    if (planner.has_input(Input::weight)) {
      require(planner.size(Input::weight) == shape[1],
              "weight has {} elements, but must have one for each of the {} classes", planner.size(Input::weight),
              shape[1]);
    }
    planner.output(Output::loss, options.reduction == LossReduction::none ? target_shape : Shape());
    planner.output(Output::log_prob, shape);
  }

  template <class T>
  static void gather_losses(const Frame& frame, const T* log_probabilities, const LossOptions& options) {
    const Tensor& labels = frame.input(Input::target);
    const Index class_count = frame.input(Input::input).shape()[1];
    const Index inner_count = multiply_dims(labels.shape(), 1);
    const T* weights = frame.in<T>(Input::weight);
    T* losses = frame.out<T>();
    double total = 0;
    double total_weight = 0;
    for (Index first = 0; first < labels.size(); first += inner_count) {
      for (Index index = first; index < first + inner_count; ++index) {
        const Index label =
            labels.dtype() == DType::int64 ? labels.data<Index>()[index] : labels.data<std::int32_t>()[index];
        T loss = 0;
        if (label != options.ignore_index) {
          require(label >= 0 && label < class_count,
                  "target contains the label {}, but each label must be in [0, {}) or equal ignore_index", Index{label},
                  Index{class_count});
          const T weight = weights != nullptr ? weights[label] : 1;
          loss = -weight * log_probabilities[first * class_count + label * inner_count + index - first];
          total += loss;
          total_weight += weight;
        }
        if (options.reduction == LossReduction::none) losses[index] = loss;
      }
    }
    if (options.reduction == LossReduction::none) return;
    *losses = static_cast<T>(options.reduction == LossReduction::mean ? total / total_weight : total);
  }
};

struct NegativeLogLikelihoodLoss : Loss {
  static constexpr Signature signature{
      .name = "NegativeLogLikelihoodLoss", .types = types::floats, .inputs = {2, 3}, .since = 12};
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_loss<T>(planner, false);
  }
};

struct SoftmaxCrossEntropyLoss : Loss {
  static constexpr Signature signature{
      .name = "SoftmaxCrossEntropyLoss", .types = types::floats, .inputs = {2, 3}, .outputs = {1, 2}, .since = 12};
  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_loss<T>(planner, true);
  }
};

template <class Op>
struct LossFunction {
  template <TensorOf<types::floats> X, TensorOf<types::indices> Labels, OptionalTensorLike<X> Weights = Omitted>
  Array<element_t<X>> operator()(const X& x, const Labels& labels, const Weights& weights = {},
                                 LossOptions options = {}, const ThreadPool& threads = {}) const {
    return evaluate<element_t<X>>(Op{{options}}, threads, x, labels, weights);
  }
};

template <class Op>
struct LossIntoFunction {
  template <TensorOf<types::floats> X, WritableTensor<element_t<X>> Out, TensorOf<types::indices> Labels,
            OptionalTensorLike<X> Weights = Omitted>
  void operator()(Out&& out, const X& x, const Labels& labels, const Weights& weights = {}, LossOptions options = {},
                  const ThreadPool& threads = {}) const {
    evaluate_into<element_t<X>>(out, Op{{options}}, threads, x, labels, weights);
  }
};

/// Returns the negative log-probability of each label, multiplied by the weight of its class.
inline constexpr LossFunction<NegativeLogLikelihoodLoss> negative_log_likelihood_loss;
inline constexpr LossIntoFunction<NegativeLogLikelihoodLoss> negative_log_likelihood_loss_into;
/// Returns `negative_log_likelihood_loss` of the `log_softmax` of the scores.
inline constexpr LossFunction<SoftmaxCrossEntropyLoss> softmax_cross_entropy_loss;
inline constexpr LossIntoFunction<SoftmaxCrossEntropyLoss> softmax_cross_entropy_loss_into;

}  // namespace onnxhl::ops
