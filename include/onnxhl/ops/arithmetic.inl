template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Add& /*op*/, V a, V b) {
  return static_cast<V>(a + b);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Sub& /*op*/, V a, V b) {
  return static_cast<V>(a - b);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Mul& /*op*/, V a, V b) {
  if constexpr (std::is_integral_v<V>) {
    return static_cast<V>(1U * a * b);  // Without 1U, uint16 would be promoted to int and overflow.
  } else {
    return a * b;
  }
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Div& /*op*/, V a, V b) {
  if constexpr (std::is_integral_v<V>) {
    require(b != 0, "integer division by zero: B contains 0, but must be non-zero");
    if (std::cmp_equal(b, -1)) return static_cast<V>(0U - static_cast<std::make_unsigned_t<V>>(a));
  }
  return divide(a, b);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Neg& /*op*/, V x) {
  return static_cast<V>(-x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Abs& /*op*/, V x) {
  return math::abs(x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Sign& /*op*/, V x) {
  const V zero = math::make_constant<V>(0);
  const V one = math::make_constant<V>(1);
  return math::propagate_nan(math::select(x > zero, one, math::select(x == zero, zero, static_cast<V>(zero - one))), x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Reciprocal& /*op*/, V x) {
  return divide(math::make_constant<V>(1), x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Sqrt& /*op*/, V x) {
  return compute_sqrt(x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Floor& /*op*/, V x) {
  using std::floor;
  return floor(x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Ceil& /*op*/, V x) {
  using std::ceil;
  return ceil(x);
}

template <class V>
[[gnu::always_inline]] inline V apply_elementwise(Target /*target*/, const ops::Round& /*op*/, V x) {
  return math::round(x);
}
