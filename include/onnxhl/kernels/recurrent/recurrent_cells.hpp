#pragma once

// The elementwise part of RNN, GRU and LSTM, which runs between their matrix products.

#include <cmath>

#include "onnxhl/simd/math/vector_math.hpp"

namespace onnxhl::kernels {

enum class GateFunction : std::uint8_t {
  relu,
  tanh,
  sigmoid,
  affine,
  leaky_relu,
  thresholded_relu,
  scaled_tanh,
  hard_sigmoid,
  elu,
  softsign,
  softplus,
};

struct GateActivation {
  GateFunction function = GateFunction::tanh;
  float alpha = 0;
  float beta = 0;

  [[gnu::noinline]] double operator()(double x) const {
    switch (function) {
      case GateFunction::relu:
        return x < 0 ? 0 : x;
      case GateFunction::tanh:
        return std::tanh(x);
      case GateFunction::sigmoid:
        return 1 / (1 + std::exp(-x));
      case GateFunction::affine:
        return alpha * x + beta;
      case GateFunction::leaky_relu:
        return x < 0 ? alpha * x : x;
      case GateFunction::thresholded_relu:
        return x < alpha ? 0 : x;
      case GateFunction::scaled_tanh:
        return alpha * std::tanh(beta * x);
      case GateFunction::hard_sigmoid:
        return std::clamp(alpha * x + beta, 0.0, 1.0);
      case GateFunction::elu:
        return x < 0 ? alpha * std::expm1(x) : x;
      case GateFunction::softsign:
        return x / (1 + std::abs(x));
      case GateFunction::softplus:
        return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    }
    return x;
  }
};

enum class CellKind : std::uint8_t {
  rnn,
  lstm,
  /// A GRU whose reset gate is applied after the product of the hidden state.
  gru_linear,
  /// A GRU whose reset gate is applied to the hidden state before that product, in the stage `gru_reset`.
  gru,
  gru_reset,
};

struct CellOptions {
  Index hidden_size = 0;
  GateActivation activations[3] = {};
  /// The bound on the inputs of the activations. Zero disables clipping.
  float clip = 0;
  bool input_forget = false;
};

/// The operands of one time step of one sequence. The gates, in ONNX's order, are `input_projection +
/// hidden_projection`.
template <class T>
struct CellStep {
  const T* input_projection;
  const T* hidden_projection;
  T* hidden;
  /// The cell state of an LSTM, or the output of the stage `gru_reset`.
  T* auxiliary_state;
  /// The peephole weights, or null.
  const T* peepholes;
};

template <class T>
using CellLoop = void (*)(CellKind, const CellOptions&, const CellStep<T>&);

}  // namespace onnxhl::kernels

#define ONNXHL_SIMD_BODY "onnxhl/kernels/recurrent/recurrent_cells.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::kernels {

template <class T>
CellLoop<T> choose_cell_loop() {
  return simd::dispatch<std::same_as<T, float>>([](auto target) { return get_cell_loop<T>(target); });
}

}  // namespace onnxhl::kernels
