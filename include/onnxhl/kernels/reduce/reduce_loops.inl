/// Accumulates `x`, an element or a vector, into the result `partial`. Integers wrap around.
template <kernels::ReduceKind Kind>
struct ReduceOperation {
  template <class V>
  [[gnu::always_inline]] V operator()(V partial, V x) const {
    using kernels::ReduceKind;
    if constexpr (Kind == ReduceKind::minimum) {
      return math::minimum(partial, x);
    } else if constexpr (Kind == ReduceKind::maximum) {
      return math::maximum(partial, x);
    } else if constexpr (Kind == ReduceKind::maximum_ignoring_nan) {
      return math::clamp_min(partial, x);
    } else if constexpr (Kind == ReduceKind::sum_of_magnitudes) {
      return ReduceOperation<ReduceKind::sum>{}(partial, math::abs(x));
    } else if constexpr (std::is_integral_v<V> && std::is_signed_v<V>) {
      using Unsigned = std::make_unsigned_t<V>;
      return static_cast<V>((*this)(static_cast<Unsigned>(partial), static_cast<Unsigned>(x)));
    } else if constexpr (Kind == ReduceKind::product) {
      return partial * x;
    } else if constexpr (Kind == ReduceKind::sum_of_squares) {
      return partial + x * x;
    } else {
      return partial + x;
    }
  }
};

template <kernels::ReduceKind Kind, class T>
[[gnu::noinline]] void reduce_rows(void* output, const void* input, Index count, Index length) {
  using V = math::Pack<T>;
  constexpr Index lane_count = math::pack_lane_count<T>;
  constexpr ReduceOperation<Kind> accumulate_element;
  constexpr ReduceOperation<kernels::get_partial_reduce_kind(Kind)> combine;
  constexpr T identity = kernels::get_identity<T>(Kind);
  const auto* row = static_cast<const T*>(input);
  for (T *result = static_cast<T*>(output), *end = result + count; result != end; ++result, row += length) {
    if (length < 5) {
      T partial = identity;
      for (Index i = 0; i < length; ++i) partial = accumulate_element(partial, row[i]);
      *result = partial;
    } else {
      V partial(identity);
      Index i = 0;
      // Only one of the four operations depends on the previous iteration.
      for (; i + 4 * lane_count <= length; i += 4 * lane_count) {
        V block_partial(identity);
#pragma GCC unroll 4
        for (Index k = 0; k < 4; ++k)
          block_partial = accumulate_element(block_partial, math::load_pack(row + i + k * lane_count));
        partial = combine(partial, block_partial);
      }
      for (; i < length; i += lane_count) {
        const Index valid_count = std::min(lane_count, length - i);
        partial = accumulate_element(
            partial, math::fill_tail_lanes(math::load_pack(row + i, valid_count), valid_count, V(identity)));
      }
      *result = math::reduce_lanes(partial, combine);
    }
  }
}

template <kernels::ReduceKind Kind, class T>
[[gnu::noinline]] void reduce_columns(void* output, const void* input, Index length, Index stride, Index width) {
  using V = math::Pack<T>;
  constexpr Index max_row_count = 8;
  constexpr T identity = kernels::get_identity<T>(Kind);
  auto* result = static_cast<T*>(output);
  for (Index first = 0; first < length; first += max_row_count) {
    const T* rows = static_cast<const T*>(input) + first * stride;
    const Index count = std::min(max_row_count, length - first);
    math::for_each_pack<T>(width, [=](Index i, Index n) {
      V partial(identity);
      for (Index row = 0; row < count; ++row)
        partial = ReduceOperation<Kind>{}(partial, math::load_pack(rows + row * stride + i, n));
      if (first > 0)
        partial = ReduceOperation<kernels::get_partial_reduce_kind(Kind)>{}(math::load_pack(result + i, n), partial);
      math::store_pack(result + i, partial, n);
    });
  }
}

template <kernels::ReduceKind Kind, class T>
void reduce_blocks(void* output, const void* input, Index count, Index length, Index width) {
  using V = math::Pack<T>;
  constexpr Index lane_count = math::pack_lane_count<T>;
  const auto* block = static_cast<const T*>(input);
  auto* result = static_cast<T*>(output);
  // Full-width stores are faster, and the next block overwrites their excess lanes. The last blocks need partial
  // stores.
  const Index overrun_block_count = count - divide_up(lane_count, width);
  for (Index k = 0; k < count; ++k, block += length * width, result += width) {
    for (Index i = 0; i < width; i += lane_count) {
      const Index n = k < overrun_block_count ? lane_count : std::min(lane_count, width - i);
      V partial(kernels::get_identity<T>(Kind));
      for (Index row = 0; row < length; ++row)
        partial = ReduceOperation<Kind>{}(partial, math::load_pack(block + row * width + i, n));
      math::store_pack(result + i, partial, n);
    }
  }
}

template <kernels::ReduceKind Kind, class T>
kernels::ReduceLoops get_reduce_loops(Target /*target*/) {
  return {reduce_rows<Kind, T>, reduce_columns<Kind, T>, reduce_blocks<Kind, T>};
}
