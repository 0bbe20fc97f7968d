// The vectorised part of WinogradGuard. Each lane is one filter.

/// Returns a bit for each lane in which an output of absolute value `output_magnitude` fails stage 1.
[[gnu::always_inline]] inline std::uint64_t find_small_lanes(Vec<float> output_magnitude, Vec<float> tile_magnitude) {
  return (output_magnitude * Vec<float>(kernels::WinogradGuard::max_output_ratio) < tile_magnitude).mask();
}

/// Returns true if stage 1 accepts a whole tile, whose smallest absolute output is `min_output_magnitude`.
[[gnu::always_inline]] inline bool is_tile_accurate(Vec<float> min_output_magnitude, Vec<float> tile_magnitude) {
  return find_small_lanes(min_output_magnitude, tile_magnitude) == 0 && is_all_finite(tile_magnitude);
}

/// Runs stages 2 and 3 on `sums`, the outputs of a tile without their bias. `output_mask` has a bit for each output
/// that is inside the image.
[[gnu::noinline]] inline void correct_tile(kernels::WinogradGuard& guard, Index tile_index,
                                           kernels::IndexRange filter_range, Vec<float> tile_magnitude,
                                           unsigned output_mask, float* sums) {
  float magnitudes[lanes<float>];
  store(magnitudes, tile_magnitude);
  const std::uint64_t lane_mask = (std::uint64_t{1} << filter_range.size()) - 1;
  bool is_accurate = is_all_finite(load_up_to(magnitudes, filter_range.size()));
  // This pass has no branch that depends on the data, and usually leaves one output for the next.
  for (int output = 0, end = std::bit_width(output_mask); output < end; ++output) {
    const bool is_large = find_small_lanes(xs::abs(load(sums + output * lanes<float>)), tile_magnitude) == 0;
    output_mask &= ~(static_cast<unsigned>(is_large) << output);
  }
  for (; is_accurate && output_mask != 0; output_mask &= output_mask - 1) {
    const int output = std::countr_zero(output_mask);
    std::uint64_t small_lanes = find_small_lanes(xs::abs(load(sums + output * lanes<float>)), tile_magnitude);
    for (small_lanes &= lane_mask; is_accurate && small_lanes != 0; small_lanes &= small_lanes - 1) {
      const int lane = std::countr_zero(small_lanes);
      is_accurate = guard.has_large_terms(tile_index, output, filter_range.begin + lane, magnitudes[lane]);
    }
  }
  if (!is_accurate) guard.recompute_tile(tile_index, filter_range, sums, lanes<float>);
}
