// LogSoftmax counts the maxima, whose terms are exactly 1, separately from the other terms. It then takes log1p of the
// sum minus 1, which preserves the near-zero result of a dominant logit.

/// Adds e^shifted to `sum`, or 1 to `maximum_count` in the lanes where `shifted` is 0.
template <class V>
[[gnu::always_inline]] inline void accumulate_log_softmax_term(V shifted, V& sum, V& maximum_count) {
  const V zero = math::make_constant<V>(0);
  sum += math::select(shifted == zero, zero, math::exp_nonpositive(shifted));
  maximum_count += math::select(shifted == zero, math::make_constant<V>(1), zero);
}

/// Returns the sum of e^(x - shift) over `row`, and writes the terms to `exponentials`. If `exponentials` is null, it
/// returns that sum minus 1.
template <class T>
[[gnu::always_inline]] inline T sum_exponentials(T* exponentials, const T* row, Index length, T shift,
                                                 Index prefetch_bytes) {
  using V = math::Pack<T>;
  constexpr ReduceOperation<kernels::ReduceKind::sum> add;
  double total = 0;
  double excess_maximum_count = exponentials == nullptr ? -1 : 0;
  for (Index first = 0; first < length; first += kernels::max_float_sum_length) {
    V sum(T{0});
    V maximum_count(T{0});
    const Index block_length = std::min(kernels::max_float_sum_length, length - first);
    math::for_each_pack<T>(block_length, [=, &sum, &maximum_count](Index i, Index n) {
      math::prefetch_ahead(row + first + i, prefetch_bytes);
      const V shifted = math::fill_tail_lanes(math::load_pack(row + first + i, n) - V(shift), n, V(T{-1000}));
      if (exponentials == nullptr) return accumulate_log_softmax_term(shifted, sum, maximum_count);
      const V exponential = math::exp_nonpositive(shifted);
      sum += exponential;
      math::store_pack(exponentials + first + i, exponential, n);
    });
    total += math::reduce_lanes(sum, add);
    if (exponentials == nullptr) excess_maximum_count += math::reduce_lanes(maximum_count, add);
  }
  return static_cast<T>(total + excess_maximum_count);
}

template <class T>
void compute_softmax_rows(T* output, const T* input, Index count, Index length, bool is_log_softmax) {
  using V = math::Pack<T>;
  const Index group_size = kernels::get_interleave_count(length);
  const Index prefetch_bytes = group_size * length * Index{sizeof(T)};
  T shifts[kernels::max_interleave_count];
  T normalizers[kernels::max_interleave_count];
  for (Index first = 0; first < count; first += group_size) {
    const Index row_count = std::min(group_size, count - first);
    const T* source = input + first * length;
    T* destination = output + first * length;
    reduce_rows<kernels::ReduceKind::maximum_ignoring_nan, T>(shifts, source, row_count, length);
    for (Index r = 0; r < row_count; ++r)
      normalizers[r] = sum_exponentials(is_log_softmax ? nullptr : destination + r * length, source + r * length,
                                        length, shifts[r], prefetch_bytes);
    for (Index r = 0; r < row_count; ++r)
      normalizers[r] = is_log_softmax ? std::log1p(normalizers[r]) : 1 / normalizers[r];
    for (Index r = 0; r < row_count; ++r, source += length, destination += length) {
      const T shift = shifts[r];
      const T normalizer = normalizers[r];
      math::for_each_pack<T>(length, [=](Index i, Index n) {
        math::prefetch_ahead(destination + i, prefetch_bytes);
        math::store_pack(destination + i,
                         is_log_softmax ? math::load_pack(source + i, n) - V(shift) - V(normalizer)
                                        : math::load_pack(destination + i, n) * V(normalizer),
                         n);
      });
    }
  }
}

/// Acts as `sum_exponentials` on the columns of one block of `row_count` rows. It overwrites `sums` and
/// `maximum_counts`, and writes the terms to `output`, or their logarithms if `is_log_softmax` is true.
template <class T>
[[gnu::always_inline]] inline void sum_column_exponentials(T* output, const T* input, Index row_count, Index stride,
                                                           Index width, const T* shifts, T* sums, T* maximum_counts,
                                                           bool is_log_softmax) {
  using V = math::Pack<T>;
  for (Index i = 0; i < width; i += math::pack_lane_count<T>) {
    math::store_pack(sums + i, V(T{0}));
    math::store_pack(maximum_counts + i, V(T{0}));
  }
  for (Index row = 0; row < row_count * stride; row += stride) {
    math::for_each_pack<T>(width, [=](Index i, Index n) {
      V term = math::load_pack(input + row + i, n) - math::load_pack(shifts + i);
      V sum = math::load_pack(sums + i);
      if (is_log_softmax) {
        V maximum_count = math::load_pack(maximum_counts + i);
        accumulate_log_softmax_term(term, sum, maximum_count);
        math::store_pack(maximum_counts + i, maximum_count);
      } else {
        term = math::exp_nonpositive(term);
        sum += term;
      }
      math::store_pack(sums + i, sum);
      math::store_pack(output + row + i, term, n);
    });
  }
}

template <class T>
void compute_softmax_columns(T* output, const T* input, Index length, Index stride, Index width, bool is_log_softmax) {
  using V = math::Pack<T>;
  constexpr Index block_length = kernels::sum_block_length;
  T shifts[kernels::softmax_tile_width];
  T sums[kernels::softmax_tile_width];
  T maximum_counts[kernels::softmax_tile_width];
  double totals[2][kernels::softmax_tile_width];
  for (Index i = 0; i < width; i += math::pack_lane_count<T>) math::store_pack(shifts + i, V(T{0}));
  reduce_columns<kernels::ReduceKind::maximum_ignoring_nan, T>(shifts, input, length, stride, width);
  for (Index first = 0; first < length; first += block_length) {
    sum_column_exponentials(output + first * stride, input + first * stride, std::min(block_length, length - first),
                            stride, width, shifts, sums, maximum_counts, is_log_softmax);
    for (Index i = 0; length > block_length && i < width; ++i) {
      sums[i] = static_cast<T>(totals[0][i] = (first > 0 ? totals[0][i] : 0) + sums[i]);
      maximum_counts[i] = static_cast<T>(totals[1][i] = (first > 0 ? totals[1][i] : 0) + maximum_counts[i]);
    }
  }
  for (Index i = 0; length > 0 && i < width; i += math::pack_lane_count<T>) {
    const V one(T{1});
    const V sum = math::load_pack(sums + i);
    if (is_log_softmax) {
      const V excess = sum + (math::load_pack(maximum_counts + i) - one);
      math::store_pack(sums + i, math::select(excess < one, math::log1p_small(excess), math::log(excess + one)));
    } else {
      math::store_pack(sums + i, divide(one, sum));
    }
  }
  for (Index row = 0; row < length * stride; row += stride) {
    math::for_each_pack<T>(width, [=, &sums](Index i, Index n) {
      const V value = math::load_pack(output + row + i, n);
      const V normalizer = math::load_pack(sums + i);
      math::store_pack(output + row + i, is_log_softmax ? value - normalizer : value * normalizer, n);
    });
  }
}

template <class T>
kernels::SoftmaxLoops<T> get_softmax_loops(Target /*target*/) {
  return {compute_softmax_rows<T>, compute_softmax_columns<T>};
}
