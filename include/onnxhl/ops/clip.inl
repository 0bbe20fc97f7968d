template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::detail::ClipToOperands& /*op*/, V x,
                                                  V low, V high) {
  return math::clamp_max(math::clamp_min(x, low), high);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::detail::ClipToConstants& op, V x) {
  return apply_elementwise(Target{}, ops::detail::ClipToOperands{}, x, V(op.low), V(op.high));
}
