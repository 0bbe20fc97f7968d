/// Runs `loop` on the last partial vector of `count` elements, padded to a full vector, so that no formula is compiled
/// twice.
[[gnu::noinline]] inline void run_vector_loop_tail(kernels::ElementwiseLoop loop, float* output,
                                                   const void* const* inputs, std::size_t input_count, Index count,
                                                   const void* parameters) {
  const Index tail_count = count % lanes<float>;
  float buffers[kernels::ElementwiseKernel::max_input_count][lanes<float>];
  const void* padded[kernels::ElementwiseKernel::max_input_count] = {};
  for (std::size_t k = 0; k < input_count; ++k) {
    store(buffers[k], load_partial(static_cast<const float*>(inputs[k]) + count - tail_count, tail_count));
    padded[k] = buffers[k];
  }
  loop(buffers[0], padded, lanes<float>, parameters);
  store_partial(output + count - tail_count, load(buffers[0]), tail_count);
}

/// The ElementwiseLoop of a Formula that a SIMD body defines as `apply_elementwise(Target, const Formula&, V...)`.
template <class Formula, std::size_t... Inputs>
void run_vector_loop(void* output, const void* const* inputs, Index count, const void* parameters) {
  const auto options = kernels::unpack_parameters<Formula>(parameters);
  const float* const sources[] = {static_cast<const float*>(inputs[Inputs])...};
  auto* destination = static_cast<float*>(output);
  constexpr Index floats_per_line = cache_line_bytes / Index{sizeof(float)};
  for (Index i = 0; i + lanes<float> <= count; i += lanes<float>) {
    if (lanes<float> >= floats_per_line || i % floats_per_line == 0) {
      (math::prefetch_ahead(sources[Inputs] + i), ...);
      math::prefetch_ahead(destination + i);
    }
    store(destination + i, apply_elementwise(Target{}, options, load(sources[Inputs] + i)...));
  }
  if (count % lanes<float> != 0) {
    run_vector_loop_tail(run_vector_loop<Formula, Inputs...>, destination, inputs, sizeof...(Inputs), count,
                         parameters);
  }
}

template <class Formula, std::size_t... Inputs>
kernels::ElementwiseLoop choose_vector_loop(Target /*target*/) {
  return run_vector_loop<Formula, Inputs...>;
}
