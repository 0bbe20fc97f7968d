template <class T>
[[gnu::always_inline]] inline T sum_squared_deviations(const T* row, Index length, T mean) {
  using V = math::Pack<T>;
  constexpr Index lane_count = math::pack_lane_count<T>;
  V sum(T{0});
  Index i = 0;
  for (; i + 4 * lane_count <= length; i += 4 * lane_count) {
    V block_sum(T{0});
#pragma GCC unroll 4
    for (Index k = 0; k < 4; ++k) {
      const V deviation = math::load_pack(row + i + k * lane_count) - V(mean);
      block_sum = math::fma(deviation, deviation, block_sum);
    }
    sum += block_sum;
  }
  for (; i < length; i += lane_count) {
    const Index valid_count = std::min(lane_count, length - i);
    const V deviation = math::fill_tail_lanes(math::load_pack(row + i, valid_count) - V(mean), valid_count, V(T{0}));
    sum = math::fma(deviation, deviation, sum);
  }
  return math::reduce_lanes(sum, ReduceOperation<kernels::ReduceKind::sum>{});
}

template <class T>
void compute_row_statistics(kernels::RowStatistics<T>* results, const T* rows, Index count, Index length,
                            bool subtract_mean, float epsilon) {
  // Summing in blocks bounds the rounding error of long rows, for which `count` is always 1.
  constexpr Index block_length = 4096;
  const double inverse_length = 1 / static_cast<double>(length);
  T sums[kernels::max_interleave_count];
  double totals[kernels::max_interleave_count];
  for (Index r = 0; r < count; ++r) totals[r] = 0;
  for (Index first = 0; subtract_mean && first < length; first += block_length) {
    reduce_rows<kernels::ReduceKind::sum, T>(sums, rows + first, count, std::min(block_length, length - first));
    for (Index r = 0; r < count; ++r) totals[r] += sums[r];
  }
  for (Index r = 0; r < count; ++r) results[r].mean = static_cast<T>(std::exchange(totals[r], 0) * inverse_length);
  for (Index first = 0; first < length; first += block_length) {
    for (Index r = 0; r < count; ++r)
      totals[r] +=
          sum_squared_deviations(rows + r * length + first, std::min(block_length, length - first), results[r].mean);
  }
  for (Index r = 0; r < count; ++r)
    results[r].inverse_std_dev = 1 / std::sqrt(static_cast<T>(totals[r] * inverse_length) + epsilon);
}

template <class T>
void standardize_uniformly(T* output, const T* row, Index length, T mean, T factor, T bias) {
  using V = math::Pack<T>;
  math::for_each_pack<T>(length, [=](Index i, Index n) {
    math::store_pack(output + i, math::fma(math::load_pack(row + i, n) - V(mean), V(factor), V(bias)), n);
  });
}

template <class T>
void standardize_row(T* output, const T* row, Index length, kernels::RowStatistics<T> statistics, const T* scales,
                     const T* biases) {
  using V = math::Pack<T>;
  math::for_each_pack<T>(length, [=](Index i, Index n) {
    V value = (math::load_pack(row + i, n) - V(statistics.mean)) * V(statistics.inverse_std_dev);
    if (scales != nullptr) value *= math::load_pack(scales + i, n);
    if (biases != nullptr) value += math::load_pack(biases + i, n);
    math::store_pack(output + i, value, n);
  });
}

template <class T>
kernels::NormalizationLoops<T> get_normalization_loops(Target /*target*/) {
  return {compute_row_statistics<T>, standardize_row<T>, standardize_uniformly<T>};
}
