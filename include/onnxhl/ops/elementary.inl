template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Exp& /*op*/, V x) {
  return math::exp(x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Log& /*op*/, V x) {
  return math::log(x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Sin& /*op*/, V x) {
  return math::sin_or_cos<false>(x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Cos& /*op*/, V x) {
  return math::sin_or_cos<true>(x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Tanh& /*op*/, V x) {
  return math::tanh(x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Erf& /*op*/, V x) {
  return math::erf(x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Acos& /*op*/, V x) {
  const V one = math::make_constant<V>(1);
  return math::abs_atan2(compute_sqrt((one - x) * (one + x)), x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Asin& /*op*/, V x) {
  const V one = math::make_constant<V>(1);
  return math::copy_sign(math::abs_atan2(x, compute_sqrt((one - x) * (one + x))), x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Atan& /*op*/, V x) {
  return math::copy_sign(math::abs_atan2(x, math::make_constant<V>(1)), x);
}
