/// Computes `destination[i] = (source[i] + shift[i % period]) * scale[i % period]`. `period` must be a multiple of the
/// lane count.
template <class Source>
void rescale_input(Target /*target*/, float* destination, const Source* source, Index count, const float* scale,
                   const float* shift, Index period) {
  Index i = 0;
  Index phase = 0;
  for (; i + lanes<float> <= count; i += lanes<float>) {
    store(destination + i, (load_as_float(source + i) + load(shift + phase)) * load(scale + phase));
    phase = phase + lanes<float> == period ? 0 : phase + lanes<float>;
  }
  Source tail[lanes<float>] = {};
  std::memcpy(tail, source + i, static_cast<std::size_t>(count - i) * sizeof(Source));
  store_partial(destination + i, (load_as_float(tail) + load(shift + phase)) * load(scale + phase), count - i);
}
