template <class T>
void accumulate_rows(Target /*destination*/, kernels::AccumulateArguments<T> arguments) {
  const Index vectorized_width = arguments.width - arguments.width % lanes<T>;
  for (Index row = 0; vectorized_width > 0 && row < arguments.row_count; ++row) {
    T* destination = arguments.destination + row * arguments.destination_stride;
    const T* source = arguments.source + row * arguments.source_stride;
    for (Index i = 0; i < vectorized_width; i += lanes<T>) {
      const Vec<T> term =
          load(source + i) * (arguments.scales != nullptr ? load(arguments.scales + i) : Vec<T>(arguments.factor));
      store(destination + i, arguments.overwrite ? term : load(destination + i) + term);
    }
  }
  // The remaining columns are processed one at a time, which keeps the inner loop long when rows are a few elements
  // wide.
  for (Index i = vectorized_width; i < arguments.width; ++i) {
    const T scale = arguments.scales != nullptr ? arguments.scales[i] : arguments.factor;
    for (Index row = 0; row < arguments.row_count; ++row) {
      T& sum = arguments.destination[row * arguments.destination_stride + i];
      const T term = arguments.source[row * arguments.source_stride + i] * scale;
      sum = arguments.overwrite ? term : sum + term;
    }
  }
}
