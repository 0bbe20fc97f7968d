template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Relu& /*op*/, V x) {
  return math::clamp_min(x, math::make_constant<V>(0));
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::LeakyRelu& op, V x) {
  return math::select(x < math::make_constant<V>(0), x * V(op.alpha), x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::PRelu& /*op*/, V x, V slope) {
  if constexpr (std::is_integral_v<V>) {
    return std::cmp_less(x, 0) ? static_cast<V>(static_cast<std::uint64_t>(x) * static_cast<std::uint64_t>(slope)) : x;
  } else {
    return math::select(x < math::make_constant<V>(0), x * slope, x);
  }
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::ThresholdedRelu& op, V x) {
  return math::select(x > V(op.alpha), x, math::make_constant<V>(0));
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Elu& op, V x) {
  return math::select(x < math::make_constant<V>(0), V(op.alpha) * math::expm1_nonpositive(math::negate_abs(x)), x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Selu& op, V x) {
  return V(op.gamma) * apply_elementwise(Target{}, ops::Elu{.alpha = op.alpha}, x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Celu& op, V x) {
  const V t = math::negate_abs(divide(x, V(op.alpha)));
  const V expm1_value = op.alpha > 0 ? math::expm1_nonpositive(t) : -math::expm1_nonpositive(t) * math::exp(-t);
  return math::select(x < math::make_constant<V>(0), V(op.alpha) * expm1_value, x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Sigmoid& /*op*/, V x) {
  return math::sigmoid(x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::HardSigmoid& op, V x) {
  return math::clamp_max(math::clamp_min(math::fma(x, V(op.alpha), V(op.beta)), math::make_constant<V>(0)),
                         math::make_constant<V>(1));
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::HardSwish& /*op*/, V x) {
  return x * apply_elementwise(Target{}, ops::HardSigmoid{.alpha = 1.0F / 6}, x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Swish& op, V x) {
  return x * math::sigmoid(x * V(op.alpha));
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Softplus& /*op*/, V x) {
  return math::clamp_min(x, math::make_constant<V>(0)) + math::log1p_small(math::exp_nonpositive(math::negate_abs(x)));
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Softsign& /*op*/, V x) {
  return divide(x, math::make_constant<V>(1) + math::abs(x));
}

/// With n = (1 + e^x)^2 - 1, tanh(softplus(x)) is n / (n + 2).
template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Mish& /*op*/, V x) {
  const V e = math::exp(math::clamp_max(x, math::make_constant<V>(20)));
  const V n = e * (e + math::make_constant<V>(2));
  return x * divide(n, n + math::make_constant<V>(2));
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Gelu& op, V x) {
  if (op.approximate == ops::Gelu::Approximation::none) return x * math::normal_cdf(x);
  // (1 + tanh u) / 2 is sigmoid(2u).
  constexpr double scale = 1.5957691216057308;  // 2 sqrt(2 / pi)
  return x *
         math::sigmoid(x * math::fma(x * x, math::make_constant<V>(scale * 0.044715), math::make_constant<V>(scale)));
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Shrink& op, V x) {
  return math::select(x < V(-op.lambda), x + V(op.bias),
                      math::select(x > V(op.lambda), x - V(op.bias), math::make_constant<V>(0)));
}
