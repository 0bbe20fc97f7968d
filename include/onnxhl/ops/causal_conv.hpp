#pragma once

#include <cmath>

#include "onnxhl/kernels/elementwise/accumulate.hpp"
#include "onnxhl/kernels/reduce/long_sum.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct CausalConvOptions {
  /// If true, each result y is replaced by y * sigmoid(y).
  bool silu = false;
};

struct CausalConvWithState {
  static constexpr Signature signature{.name = "CausalConvWithState",
                                       .types = types::floats - DType::float64,
                                       .inputs = {2, 4},
                                       .outputs = {1, 2},
                                       .since = 27};
  CausalConvOptions options = {};

  void read(NodeReader& node) { options.silu = node.choice("activation", {"none", "silu", "swish"}, 0) != 0; }

  template <std::same_as<float> T>
  Kernel plan(Planner& planner) const {
    for (const std::size_t i : {Input::weight, Input::bias, Input::past_state})
      planner.require_same_dtype(i, Input::input);
    const Shape& x = planner.shape(Input::input);
    const Shape& w = planner.shape(Input::weight);
    require(x.size() == 3 && w.size() == 3 && w[2] > 0,
            "input (shape {}) and weight (shape {}) must have rank 3, and weight must have at least one tap", x, w);
    const Shape state{x[0], x[1], w[2] - 1};
    planner.require_shape(Input::weight, "weight", {x[1], 1, w[2]});
    planner.require_shape(Input::bias, "bias", {x[1]});
    planner.require_shape(Input::past_state, "past_state", state);
    planner.output(Output::output, x);
    planner.output(Output::present_state, state);
    planner.set_flop_count(2 * static_cast<double>(planner.size(Input::input)) * static_cast<double>(w[2]));
    return [op = *this, row_count = x[0] * x[1], scratch = planner.worker_scratch((x[2] + w[2]) * Index{sizeof(T)}),
            cost = multiply_checked(x[2] + 20, w[2] + 10)](const Frame& frame) {
      frame.threads().parallel_for(row_count, cost, [&](Index begin, Index end, int worker) {
        for (Index row = begin; row < end; ++row) op.convolve_row(frame, row, frame.scratch<T>(scratch, worker));
      });
    };
  }

 private:
  struct Input {
    enum : std::uint8_t { input, weight, bias, past_state };
  };
  struct Output {
    enum : std::uint8_t { output, present_state };
  };

  /// Convolves one channel of one sequence. `concatenated` is scratch memory for the past state followed by the input.
  void convolve_row(const Frame& frame, Index row, float* concatenated) const {
    const Index length = frame.input(Input::input).shape()[2];
    const Index channel = row % frame.input(Input::input).shape()[1];
    const Index tap_count = frame.input(Input::weight).shape()[2];
    const Index state_length = tap_count - 1;
    frame.has_input(Input::past_state)
        ? std::copy_n(frame.in<float>(Input::past_state) + row * state_length, state_length, concatenated)
        : std::fill_n(concatenated, state_length, 0.0F);
    std::copy_n(frame.in<float>(Input::input) + row * length, length, concatenated + state_length);
    if (frame.has_output(Output::present_state)) {
      std::copy_n(concatenated + length, state_length, frame.out<float>(Output::present_state) + row * state_length);
    }
    if (!frame.has_output(Output::output)) return;
    float* y = frame.out<float>(Output::output) + row * length;
    std::fill_n(y, length, frame.has_input(Input::bias) ? frame.in<float>(Input::bias)[channel] : 0.0F);
    const float* weights = frame.in<float>(Input::weight) + channel * tap_count;
    kernels::accumulate_terms(y, length, tap_count, [&](kernels::IndexRange outputs, kernels::IndexRange tap_range) {
      for (Index tap = tap_range.begin; tap < tap_range.end; ++tap) {
        poll_stop(outputs.size());
        kernels::accumulate<float>({.destination = y + outputs.begin,
                                    .source = concatenated + outputs.begin + tap,
                                    .width = outputs.size(),
                                    .factor = weights[tap]});
      }
    });
    for (Index i = 0; options.silu && i < length; ++i) y[i] /= 1 + std::exp(-y[i]);
  }
};

/// Convolves each channel of `x` [batch, channels, length] with its own filter in `weights` [channels, 1, k].
/// `past_state` holds the k - 1 preceding inputs. Returns the result and the next state.
template <TensorOf<CausalConvWithState::signature.types> X, TensorLike<X> W, OptionalTensorLike<X> B = Omitted,
          OptionalTensorLike<X> State = Omitted>
auto causal_conv_with_state(const X& x, const W& weights, const B& bias = {}, const State& past_state = {},
                            const CausalConvOptions& options = {}, const ThreadPool& threads = {}) {
  using T = element_t<X>;
  return evaluate<T, T, T>(CausalConvWithState{options}, threads, x, weights, bias, past_state);
}

template <class Out, TensorOf<CausalConvWithState::signature.types> X, TensorLike<X> W,
          OptionalTensorLike<X> B = Omitted, OptionalTensorLike<X> State = Omitted>
void causal_conv_with_state_into(Out&& out, const X& x, const W& weights, const B& bias = {},
                                 const State& past_state = {}, const CausalConvOptions& options = {},
                                 const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, CausalConvWithState{options}, threads, x, weights, bias, past_state);
}

}  // namespace onnxhl::ops
