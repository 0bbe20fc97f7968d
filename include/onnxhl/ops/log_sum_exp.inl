template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::detail::ShiftedExp& /*op*/, V x,
                                                  V shift) {
  return math::exp(x - shift);
}
