#pragma once

#include "onnxhl/kernels/elementwise/vector_loop.hpp"
#include "onnxhl/ops/detail/elementwise/typed_functions.hpp"

namespace onnxhl::ops {

struct Relu {
  static constexpr Signature signature = detail::make_unary_signature("Relu", types::floats | types::signed_integers);
  static constexpr detail::Pointwise pointwise{};
};

struct LeakyRelu {
  static constexpr Signature signature = detail::make_unary_signature("LeakyRelu", types::floats);
  static constexpr detail::Pointwise pointwise{};
  float alpha = 0.01F;

  void read(NodeReader& node) { alpha = node.real("alpha", alpha); }
};

struct PRelu {
  static constexpr Signature signature =
      detail::make_binary_signature("PRelu", types::floats | types::indices | DType::uint32 | DType::uint64);
  static constexpr detail::Pointwise pointwise{};
  /// True before opset 7, where a 1-D `slope` has one value for each channel.
  bool per_channel = false;

  void read(NodeReader& node) { per_channel = node.opset() < 7; }
  void adjust(Planner& planner, ElementwiseSpec& spec) const {
    const Shape& shape = planner.shape(0);
    if (per_channel && planner.rank(1) == 1 && shape.size() > 1 && planner.size(1) == shape[1]) {
      spec.axis = 1;
    } else {
      require(broadcast_shapes(shape, planner.shape(1)) == shape,
              "slope (shape {}) does not broadcast to the shape of X ({})", planner.shape(1), shape);
    }
  }
};

struct ThresholdedRelu {
  static constexpr Signature signature = detail::make_unary_signature("ThresholdedRelu", types::floats, 10);
  static constexpr detail::Pointwise pointwise{};
  float alpha = 1.0F;

  void read(NodeReader& node) { alpha = node.real("alpha", alpha); }
};

struct Elu {
  static constexpr Signature signature = detail::make_unary_signature("Elu", types::floats);
  static constexpr detail::Pointwise pointwise{.cost = 12};
  float alpha = 1.0F;

  void read(NodeReader& node) { alpha = node.real("alpha", alpha); }
};

struct Selu {
  static constexpr Signature signature = detail::make_unary_signature("Selu", types::floats);
  static constexpr detail::Pointwise pointwise{.cost = 12};
  float alpha = 1.67326319F;
  float gamma = 1.05070102F;

  void read(NodeReader& node) {
    alpha = node.real("alpha", node.opset() < 6 ? 1.6732F : alpha);
    gamma = node.real("gamma", node.opset() < 6 ? 1.0507F : gamma);
  }
};

struct Celu {
  static constexpr Signature signature = detail::make_unary_signature("Celu", types::floats, 12);
  static constexpr detail::Pointwise pointwise{.cost = 16};
  float alpha = 1.0F;

  void read(NodeReader& node) { alpha = node.real("alpha", alpha); }
};

struct Sigmoid {
  static constexpr Signature signature = detail::make_unary_signature("Sigmoid", types::floats);
  static constexpr detail::Pointwise pointwise{.cost = 12};
};

struct HardSigmoid {
  static constexpr Signature signature = detail::make_unary_signature("HardSigmoid", types::floats);
  static constexpr detail::Pointwise pointwise{};
  float alpha = 0.2F;
  float beta = 0.5F;

  void read(NodeReader& node) {
    alpha = node.real("alpha", alpha);
    beta = node.real("beta", beta);
  }
};

struct HardSwish {
  static constexpr Signature signature = detail::make_unary_signature("HardSwish", types::floats, 14);
  static constexpr detail::Pointwise pointwise{};
};

struct Swish {
  static constexpr Signature signature = detail::make_unary_signature("Swish", types::floats, 24);
  static constexpr detail::Pointwise pointwise{.cost = 12};
  float alpha = 1.0F;

  void read(NodeReader& node) { alpha = node.real("alpha", alpha); }
};

struct Softplus {
  static constexpr Signature signature = detail::make_unary_signature("Softplus", types::floats);
  static constexpr detail::Pointwise pointwise{.cost = 20};
};

struct Softsign {
  static constexpr Signature signature = detail::make_unary_signature("Softsign", types::floats);
  static constexpr detail::Pointwise pointwise{.cost = 6};
};

struct Mish {
  static constexpr Signature signature = detail::make_unary_signature("Mish", types::floats, 18);
  static constexpr detail::Pointwise pointwise{.cost = 16};
};

struct Gelu {
  static constexpr Signature signature = detail::make_unary_signature("Gelu", types::floats, 20);
  static constexpr detail::Pointwise pointwise{.cost = 20};
  enum class Approximation : std::uint8_t { none, tanh };
  Approximation approximate = Approximation::none;

  void read(NodeReader& node) { approximate = node.choice("approximate", {"none", "tanh"}, approximate); }
};

struct Shrink {
  static constexpr Signature signature = detail::make_unary_signature("Shrink", types::numbers, 9);
  static constexpr detail::Pointwise pointwise{};
  template <class T>
  using Compute = std::conditional_t<std::integral<T>, double, arithmetic_t<T>>;
  float lambda = 0.5F;
  float bias = 0.0F;

  void read(NodeReader& node) {
    lambda = node.real("lambd", lambda);
    bias = node.real("bias", bias);
  }
};

/// The number in `relu(x, 6)` could be mistaken for an upper bound.
template <>
inline constexpr bool detail::is_thread_count_ambiguous<Relu> = true;
/// The number in `softplus(x, 2)` could be mistaken for the `beta` parameter of other libraries.
template <>
inline constexpr bool detail::is_thread_count_ambiguous<Softplus> = true;
/// The slope is an operand, and `per_channel` applies only to old opsets, so a number is unambiguous.
template <>
inline constexpr bool detail::is_thread_count_ambiguous<PRelu> = false;

/// Returns max(x, 0).
inline constexpr detail::Unary<Relu> relu;
inline constexpr detail::UnaryInto<Relu> relu_into;
/// Returns alpha * x where x < 0, and x elsewhere.
inline constexpr detail::Unary<LeakyRelu> leaky_relu;
inline constexpr detail::UnaryInto<LeakyRelu> leaky_relu_into;
/// Returns slope * x where x < 0, and x elsewhere.
inline constexpr detail::Binary<PRelu> prelu;
inline constexpr detail::BinaryInto<PRelu> prelu_into;
/// Returns x where x > alpha, and 0 elsewhere.
inline constexpr detail::Unary<ThresholdedRelu> thresholded_relu;
inline constexpr detail::UnaryInto<ThresholdedRelu> thresholded_relu_into;
/// Returns alpha * (e^x - 1) where x < 0, and x elsewhere.
inline constexpr detail::Unary<Elu> elu;
inline constexpr detail::UnaryInto<Elu> elu_into;
/// Returns gamma * elu(x).
inline constexpr detail::Unary<Selu> selu;
inline constexpr detail::UnaryInto<Selu> selu_into;
/// Returns alpha * (e^(x / alpha) - 1) where x < 0, and x elsewhere.
inline constexpr detail::Unary<Celu> celu;
inline constexpr detail::UnaryInto<Celu> celu_into;
/// Returns 1 / (1 + e^-x).
inline constexpr detail::Unary<Sigmoid> sigmoid;
inline constexpr detail::UnaryInto<Sigmoid> sigmoid_into;
/// Returns alpha * x + beta, clipped to [0, 1].
inline constexpr detail::Unary<HardSigmoid> hard_sigmoid;
inline constexpr detail::UnaryInto<HardSigmoid> hard_sigmoid_into;
/// Returns x * clip(x / 6 + 1 / 2, 0, 1).
inline constexpr detail::Unary<HardSwish> hard_swish;
inline constexpr detail::UnaryInto<HardSwish> hard_swish_into;
/// Returns x * sigmoid(alpha * x).
inline constexpr detail::Unary<Swish> swish;
inline constexpr detail::UnaryInto<Swish> swish_into;
/// Returns ln(1 + e^x).
inline constexpr detail::Unary<Softplus> softplus;
inline constexpr detail::UnaryInto<Softplus> softplus_into;
/// Returns x / (1 + |x|).
inline constexpr detail::Unary<Softsign> softsign;
inline constexpr detail::UnaryInto<Softsign> softsign_into;
/// Returns x * tanh(softplus(x)).
inline constexpr detail::Unary<Mish> mish;
inline constexpr detail::UnaryInto<Mish> mish_into;
/// Returns x times the cumulative distribution function of the standard normal distribution at x.
inline constexpr detail::Unary<Gelu> gelu;
inline constexpr detail::UnaryInto<Gelu> gelu_into;
/// Returns x + bias where x < -lambda, x - bias where x > lambda, and 0 elsewhere.
inline constexpr detail::Unary<Shrink> shrink;
inline constexpr detail::UnaryInto<Shrink> shrink_into;

}  // namespace onnxhl::ops

#define ONNXHL_SIMD_BODY "onnxhl/ops/activation.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
