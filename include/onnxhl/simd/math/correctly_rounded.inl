// Correctly rounded division and square root of scalars or vectors. On Arm, xsimd 13 only approximates them for
// float32.

template <class V>
[[gnu::always_inline]] inline V divide(V a, V b) {
#ifdef __aarch64__
  if constexpr (std::same_as<V, xsimd::batch<float>>) return vdivq_f32(a, b);
#endif
  return static_cast<V>(a / b);
}

template <class V>
[[gnu::always_inline]] inline V compute_sqrt(V x) {
#ifdef __aarch64__
  if constexpr (std::same_as<V, xsimd::batch<float>>) return vsqrtq_f32(x);
#endif
  using std::sqrt;
  return sqrt(x);
}
