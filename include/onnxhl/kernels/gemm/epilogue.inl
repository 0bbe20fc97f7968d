/// Loads `count` elements. Without native masks, `count` must equal lanes<T>.
template <class T>
[[gnu::always_inline]] inline Vec<T> load_masked(const T* source, Index count) {
  return has_native_masks ? load_partial(source, count) : load(source);
}

template <class T>
[[gnu::always_inline]] inline void store_masked(T* destination, Vec<T> values, Index count) {
  if constexpr (has_native_masks) {
    store_partial(destination, values, count);
  } else {
    store(destination, values);
  }
}

/// Returns the start of the vector that covers element `index` of `count`. Without native masks, `count` must be at
/// least lanes<T>, and the last vector overlaps the previous one instead of being partial.
template <class T>
[[gnu::always_inline]] inline Index get_vector_start(Index index, Index count) {
  return has_native_masks || index < count - lanes<T> ? index : count - lanes<T>;
}

/// Returns true if all `values` are finite. It tests the bits, because -ffast-math would remove a floating-point test.
[[gnu::always_inline]] inline bool is_all_finite(Vec<float> values) {
  const Vec<std::int32_t> exponent(infinity_bits<float>);
  return xs::none((xs::bitwise_cast<std::int32_t>(values) & exponent) == exponent);
}

/// Applies the activation to `values`, each of which holds the channels from `column` onwards. NaN is propagated.
template <class T, int Count>
[[gnu::always_inline]] inline void apply_activation(Vec<T> (&values)[Count], const kernels::Epilogue<T>& epilogue,
                                                    Index column) {
  using kernels::Activation;
  if constexpr (std::floating_point<T>) {
    if (epilogue.activation == Activation::clamp) {
      const Vec<T> low(epilogue.low);
      const Vec<T> high(epilogue.high);
#pragma GCC unroll 16
      for (int i = 0; i < Count; ++i) values[i] = xs::min(high, xs::max(low, values[i]));
    } else if (epilogue.activation == Activation::leaky_relu) {
      const Vec<T> slope = load(epilogue.slopes + column);
#pragma GCC unroll 16
      for (int i = 0; i < Count; ++i) values[i] = xs::select(values[i] < Vec<T>(0), values[i] * slope, values[i]);
    } else if (epilogue.activation == Activation::hard_swish) {
#pragma GCC unroll 16
      for (int i = 0; i < Count; ++i) {
        values[i] *= xs::min(Vec<T>(1), xs::max(Vec<T>(0), xs::fma(values[i], Vec<T>(T{1} / 6), Vec<T>(T{1} / 2))));
      }
    }
  }
}

/// The out-of-line version of `apply_epilogue`, for `values` in memory.
template <class T>
[[gnu::noinline]] void apply_epilogue_partial(const Vec<T>* values, Index row_count, Index width,
                                              const kernels::Epilogue<T>& shared_epilogue, Index row, Index column,
                                              T* output, Index stride) {
  const kernels::Epilogue<T> epilogue = shared_epilogue;
  for (Index i = 0; i < row_count; ++i) {
    Vec<T> value[1] = {values[i]};
    if (epilogue.residual != nullptr) {
      value[0] += load_partial(epilogue.residual + (row + i) * epilogue.residual_stride + column, width);
    }
    apply_activation(value, epilogue, column);
    store_partial(output + i * stride, value[0], width);
  }
}

/// Applies `epilogue` to `values`, which already include the bias, and stores them at intervals of `stride`. They start
/// at `row` and `column` of the epilogue. Only the first `row_count` vectors and `width` lanes are stored.
template <class T, int Count>
[[gnu::always_inline]] inline void apply_epilogue(Vec<T> (&values)[Count], Index row_count, Index width,
                                                  const kernels::Epilogue<T>& epilogue, Index row, Index column,
                                                  T* output, Index stride) {
  width = width < lanes<T> ? width : lanes<T>;
  if (row_count >= Count && (has_native_masks || width == lanes<T>)) [[likely]] {
    if (epilogue.residual != nullptr) {
      const Index residual_stride = epilogue.residual_stride;
      const T* residual = epilogue.residual + row * residual_stride + column;
#pragma GCC unroll 16
      for (int i = 0; i < Count; ++i, residual += residual_stride) values[i] += load_masked(residual, width);
    }
    apply_activation(values, epilogue, column);
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i, output += stride) store_masked(output, values[i], width);
  } else {
    Vec<T> spilled[Count];  // a copy, so that `values` never has its address taken and stays in registers
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i) spilled[i] = values[i];
    apply_epilogue_partial(spilled, row_count < Count ? row_count : Count, width, epilogue, row, column, output,
                           stride);
  }
}
