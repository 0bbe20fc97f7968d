template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::detail::Affine& /*op*/, V x, V scale,
                                                  V bias) {
  return math::fma(x, scale, bias);
}
