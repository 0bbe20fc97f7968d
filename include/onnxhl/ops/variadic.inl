template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::detail::BinaryMin& /*op*/, V a, V b) {
  return math::minimum(a, b);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::detail::BinaryMax& /*op*/, V a, V b) {
  return math::maximum(a, b);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::detail::BinarySum& /*op*/, V a, V b) {
  return a + b;
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::detail::DividedSum& op, V a, V b) {
  return divide(a + b, V(op.divisor));
}
