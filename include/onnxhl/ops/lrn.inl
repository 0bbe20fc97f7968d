template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::detail::LrnScale& op, V x, V squares) {
  return x * math::exp(V(-op.beta) * math::log(math::fma(squares, V(op.weight), V(op.bias))));
}
