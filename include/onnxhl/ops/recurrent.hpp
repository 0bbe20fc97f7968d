#pragma once

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/recurrent/recurrent.hpp"

namespace onnxhl::ops {

/// The operator RNN, GRU or LSTM, for a `GateCount` of 1, 3 or 4 respectively.
template <Index GateCount>
struct Recurrent {
  static constexpr std::size_t state_count = GateCount == 4 ? 2 : 1;
  static constexpr Signature signature{.name = GateCount == 1   ? "RNN"
                                               : GateCount == 3 ? "GRU"
                                                                : "LSTM",
                                       .types = types::floats,
                                       .inputs = {3, GateCount == 4 ? 8 : 6},
                                       .outputs = {0, 1 + state_count}};
  RecurrentOptions options = {};

  void read(NodeReader& node) { options = detail::read_recurrent_options(node, GateCount); }

  template <class T>
  Kernel plan(Planner& planner) const {
    return detail::plan_recurrence<T>(planner, detail::resolve_recurrence(planner, options, GateCount));
  }
};

using Rnn = Recurrent<1>;
using Gru = Recurrent<3>;
using Lstm = Recurrent<4>;

/// The optional inputs of a recurrent operator, with ONNX's shapes. Each accepts an xtensor.
struct RecurrentInputs {
  Value bias = {};
  /// The dtype must be int32.
  Value sequence_lens = {};
  Value initial_h = {};
  /// `initial_c` and `peepholes` apply only to an LSTM.
  Value initial_c = {};
  Value peepholes = {};
};

template <Index GateCount>
struct RecurrentFunction {
  template <TensorOf<types::floats> X, TensorLike<X> W, TensorLike<X> R>
  auto operator()(const X& x, const W& w, const R& r, const RecurrentInputs& inputs = {},
                  const RecurrentOptions& options = {}, const ThreadPool& threads = {}) const {
    using T = element_t<X>;
    const auto run = [&]<class... Results>() {
      return evaluate<T, Results...>(Recurrent<GateCount>{options}, threads, x, w, r, inputs.bias, inputs.sequence_lens,
                                     inputs.initial_h, inputs.initial_c, inputs.peepholes);
    };
    if constexpr (GateCount == 4) {
      return run.template operator()<T, T, T>();
    } else {
      return run.template operator()<T, T>();
    }
  }
};

template <Index GateCount>
struct RecurrentIntoFunction {
  template <class Out, TensorOf<types::floats> X, TensorLike<X> W, TensorLike<X> R>
  void operator()(Out&& out, const X& x, const W& w, const R& r, const RecurrentInputs& inputs = {},
                  const RecurrentOptions& options = {}, const ThreadPool& threads = {}) const {
    evaluate_into<element_t<X>>(out, Recurrent<GateCount>{options}, threads, x, w, r, inputs.bias, inputs.sequence_lens,
                                inputs.initial_h, inputs.initial_c, inputs.peepholes);
  }
};

/// `auto [y, y_h] = rnn(x, w, r, {.bias = b})` returns the hidden state after every time step, and the final one.
inline constexpr RecurrentFunction<1> rnn;
/// `auto [y, y_h] = gru(x, w, r)` takes the gate weights in the order update, reset, hidden.
inline constexpr RecurrentFunction<3> gru;
/// `auto [y, y_h, y_c] = lstm(x, w, r)` takes the gate weights in the order input, output, forget, cell.
inline constexpr RecurrentFunction<4> lstm;

/// `out` is y alone, or a std::tie of y and the final states.
inline constexpr RecurrentIntoFunction<1> rnn_into;
inline constexpr RecurrentIntoFunction<3> gru_into;
inline constexpr RecurrentIntoFunction<4> lstm_into;

}  // namespace onnxhl::ops
