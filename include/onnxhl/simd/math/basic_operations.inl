// Operations with overloads for Vec<float> and for scalars, so that a formula or a loop is written once for both.
// Include it through vector_math.hpp.

namespace math {

using Floats = Vec<float>;
using Int32s = Vec<std::int32_t>;

template <class T>
concept Scalar = std::is_arithmetic_v<T>;

/// The unit that a loop over T processes: a vector for float32, and a single element for other types.
template <class T>
using Pack = std::conditional_t<std::is_same_v<T, float>, Floats, T>;
template <class T>
inline constexpr Index pack_lane_count = std::is_same_v<T, float> ? lanes<float> : 1;

template <class V>
[[gnu::always_inline]] inline V make_constant(double value) {
  return V(static_cast<std::conditional_t<Scalar<V>, V, float>>(value));
}

template <Scalar T>
T select(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}
[[gnu::always_inline]] inline Floats select(Floats::batch_bool_type condition, Floats if_true, Floats if_false) {
  return xs::select(condition, if_true, if_false);
}

/// Returns `a * b + c`.
inline double fma(double a, double b, double c) { return a * b + c; }
[[gnu::always_inline]] inline Floats fma(Floats a, Floats b, Floats c) { return xs::fma(a, b, c); }

template <Scalar T>
T abs(T x) {
  if constexpr (std::is_integral_v<T>) {
    return std::cmp_less(x, 0) ? static_cast<T>(0U - static_cast<std::make_unsigned_t<T>>(x)) : x;
  } else {
    return std::abs(x);
  }
}
[[gnu::always_inline]] inline Floats abs(Floats x) { return xs::abs(x); }

/// Returns -|x|.
inline double negate_abs(double x) { return -std::abs(x); }
[[gnu::always_inline]] inline Floats negate_abs(Floats x) {
  return x | xs::bitwise_cast<float>(Int32s(std::numeric_limits<std::int32_t>::min()));
}

/// `clamp_min` and `clamp_max` return `x` if `x` or `bound` is NaN.
template <class V>
[[gnu::always_inline]] inline V clamp_min(V x, V bound) {
#if defined(__x86_64__) && XSIMD_VERSION_MAJOR == 13
  if constexpr (!Scalar<V>) return xs::max(bound, x);
#endif
  return math::select(x < bound, bound, x);
}
template <class V>
[[gnu::always_inline]] inline V clamp_max(V x, V bound) {
#if defined(__x86_64__) && XSIMD_VERSION_MAJOR == 13
  if constexpr (!Scalar<V>) return xs::min(bound, x);
#endif
  return math::select(bound < x, bound, x);
}

/// Returns NaN in the lanes where `x` is NaN, and `result` in the others.
template <Scalar T>
T propagate_nan(T result, T x) {
  return is_nan(x) ? x : result;
}
[[gnu::always_inline]] inline Floats propagate_nan(Floats result, Floats x) {
  const Int32s headroom = Int32s(infinity_bits<float>) - xs::bitwise_cast<std::int32_t>(math::abs(x));
  return result | xs::bitwise_cast<float>(headroom >> 31);
}

/// `maximum` and `minimum` return NaN if `a` or `b` is NaN.
template <class V>
[[gnu::always_inline]] inline V maximum(V a, V b) {
  return math::propagate_nan(math::clamp_min(a, b), b);
}
template <class V>
[[gnu::always_inline]] inline V minimum(V a, V b) {
  return math::propagate_nan(math::clamp_max(a, b), b);
}

/// Returns `magnitude`, which must not be negative, with the sign of `x`.
inline double copy_sign(double magnitude, double x) { return std::copysign(magnitude, x); }
[[gnu::always_inline]] inline Floats copy_sign(Floats magnitude, Floats x) { return magnitude | (x ^ math::abs(x)); }

/// Rounds `x` to the nearest integer, with ties to even.
inline double round(double x) { return std::nearbyint(x); }
[[gnu::always_inline]] inline Floats round(Floats x) {
  if constexpr (isa != Isa::baseline) return xs::nearbyint(x);
  // Without SSE4.1 xsimd adds and subtracts 2^23, which -ffast-math cancels.
  const Floats magnitude = math::abs(x);
  return math::select(magnitude < Floats(0x1p23F), copy_sign(xs::to_float(xs::nearbyint_as_int(magnitude)), x), x);
}

/// Prefetches `bytes` past `address`. A long formula fills the reorder buffer, which delays the loads of the next
/// iteration.
[[gnu::always_inline]] inline void prefetch_ahead(const void* address, Index bytes = 1024) { prefetch(address, bytes); }

/// Loads `count` elements, at most a pack. The other lanes are zero.
template <class T>
[[gnu::always_inline]] inline Pack<T> load_pack(const T* source, [[maybe_unused]] Index count = pack_lane_count<T>) {
  if constexpr (pack_lane_count<T> == 1) {
    return *source;
  } else {
    return load_up_to(source, count);
  }
}

template <class T>
[[gnu::always_inline]] inline void store_pack(T* destination, Pack<T> values,
                                              [[maybe_unused]] Index count = pack_lane_count<T>) {
  if constexpr (pack_lane_count<T> == 1) {
    *destination = values;
  } else {
    store_up_to(destination, values, count);
  }
}

/// Replaces the lanes of `values` from index `count` onwards with `fill_value`.
template <class V>
[[gnu::always_inline]] inline V fill_tail_lanes(V values, [[maybe_unused]] Index count, [[maybe_unused]] V fill_value) {
  if constexpr (Scalar<V>) {
    return values;
  } else {
    static constexpr float lane_indices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    if (count == lanes<float>) return values;
    return math::select(load(lane_indices) < Floats(static_cast<float>(count)), values, fill_value);
  }
}

/// Reduces the lanes of `values` to one scalar with `combine`.
template <class V, class Combine>
[[gnu::always_inline]] inline auto reduce_lanes(V values, [[maybe_unused]] const Combine& combine) {
  if constexpr (Scalar<V>) {
    return values;
  } else {
    return xs::reduce(combine, values);
  }
}

/// Calls `body(first, length)` for the packs that cover [0, `count`). Only the last may be partial.
template <class T, class Body>
[[gnu::always_inline]] inline void for_each_pack(Index count, const Body& body) {
  Index i = 0;
  for (; i + pack_lane_count<T> <= count; i += pack_lane_count<T>) body(i, pack_lane_count<T>);
  if (pack_lane_count<T> > 1 && i < count) body(i, count - i);
}

}  // namespace math
