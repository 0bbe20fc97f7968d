template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::detail::HalfPower& /*op*/, V x) {
  return math::abs(math::select(x == math::make_constant<V>(get_min_value<double>()), x, compute_sqrt(x)));
}
