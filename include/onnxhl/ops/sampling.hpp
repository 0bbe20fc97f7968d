#pragma once

#include <algorithm>
#include <cmath>

#include "onnxhl/kernels/reduce/softmax.hpp"
#include "onnxhl/ops/random.hpp"

namespace onnxhl::ops {

struct Bernoulli {
  static constexpr Signature signature{.name = "Bernoulli", .types = types::floats, .since = 15, .pure = false};
  static constexpr DTypeSet result_types = types::numbers | DType::boolean;
  template <class T>
  using Compute = double;
  Seed seed = {};
  /// The default is the dtype of the input.
  DType dtype = DType::undefined;
  detail::NodeGenerator generator = {};

  void read(NodeReader& node) {
    *this = {detail::read_seed(node), detail::read_dtype(node, dtype)};
    generator.read(node);
  }

  template <class T>
  [[gnu::cold, gnu::noinline]] Kernel plan(Planner& planner) const {
    return detail::plan_generated_output(planner, dtype == DType::undefined ? planner.stored_dtype(0) : dtype,
                                         result_types, planner.shape(0),
                                         [source = generator.get_source<kernels::RandomGenerator>(planner, seed)](
                                             const Frame& frame, std::span<double> values) {
                                           const T* probability = frame.in<T>(0);
                                           for (double& value : values)
                                             value = static_cast<int>(source->next_uniform() < *probability++);
                                         });
  }
};

struct Multinomial {
  static constexpr Signature signature{.name = "Multinomial", .types = types::floats, .since = 7, .pure = false};
  Index sample_size = 1;
  Seed seed = {};
  DType dtype = DType::int32;
  detail::NodeGenerator generator = {};

  void read(NodeReader& node) {
    *this = {node.integer("sample_size", sample_size), detail::read_seed(node), detail::read_dtype(node, dtype)};
    generator.read(node);
  }

  template <class T>
  [[gnu::cold, gnu::noinline]] Kernel plan(Planner& planner) const {
    const Shape& shape = planner.shape(0);
    require(shape.size() == 2 && shape[1] > 0,
            "input has the shape {}, but must be [batch, classes] with at least one class", shape);
    return detail::plan_generated_output(
        planner, dtype, types::indices, {shape[0], sample_size},
        [source = generator.get_source<kernels::RandomGenerator>(planner, seed), class_count = shape[1],
         count = static_cast<std::size_t>(sample_size),
         probability_scratch = planner.scratch(shape[1] * Index{sizeof(T)}),
         scratch = planner.scratch(shape[1] * get_element_bytes(DType::float64))](const Frame& frame,
                                                                                  std::span<double> values) {
          const T* logits = frame.in<T>(0);
          for (std::size_t first = 0; first < values.size(); first += count, logits += class_count) {
            kernels::compute_softmax(frame.scratch<T>(probability_scratch), logits, 1, class_count, 1, false,
                                     frame.threads());
            sample_classes(values.subspan(first, count), frame.scratch<T>(probability_scratch), class_count,
                           frame.scratch<double>(scratch), *source);
          }
        });
  }

 private:
  template <class T>
  static void sample_classes(std::span<double> samples, const T* probabilities, Index class_count, double* cumulative,
                             kernels::RandomGenerator& source) {
    double total = 0;
    for (Index k = 0; k < class_count; ++k) cumulative[k] = total += probabilities[k];
    require(!is_nan(total),
            "each row of log-probabilities in input must have a finite value, and neither NaN nor +infinity");
    for (double& class_index : samples) {
      poll_stop(100);
      class_index = static_cast<double>(
          std::upper_bound(cumulative, cumulative + class_count - 1, source.next_uniform() * total) - cumulative);
    }
  }
};

/// Returns a tensor whose elements are 1 with the corresponding `probabilities`, and 0 otherwise.
template <TensorOf<types::floats> X>
Array<element_t<X>> bernoulli(const X& probabilities, Seed seed = {}) {
  return evaluate<element_t<X>>(Bernoulli{seed}, {}, probabilities);
}

template <TensorOf<Bernoulli::result_types> Out, TensorOf<types::floats> X>
void bernoulli_into(Out&& out, const X& probabilities, Seed seed = {}) {
  evaluate_into<element_t<X>>(out, Bernoulli{seed, dtype_of<element_t<Out>>}, {}, probabilities);
}

/// Samples `sample_size` class indices for each row of `logits`, which are unnormalised log-probabilities.
template <ElementOf<types::indices> Class = std::int32_t, TensorOf<types::floats> X>
Array<Class> multinomial(const X& logits, Index sample_size = 1, Seed seed = {}) {
  return evaluate<element_t<X>, Class>(Multinomial{sample_size, seed, dtype_of<Class>}, {}, logits);
}

template <TensorOf<types::indices> Out, TensorOf<types::floats> X>
void multinomial_into(Out&& out, const X& logits, Index sample_size = 1, Seed seed = {}) {
  evaluate_into<element_t<X>>(out, Multinomial{sample_size, seed, dtype_of<element_t<Out>>}, {}, logits);
}

}  // namespace onnxhl::ops
