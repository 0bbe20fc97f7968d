// Defines the ByteShuffles for the vector type `Bytes` of the enclosing namespace.

template <std::size_t N>
[[ONNXHL_SHUFFLES]] void merge_windows(std::byte* destination, Index destination_stride,
                                       const std::byte* const* sources, const ShuffleWindow* windows, Index first,
                                       Index last) {
  Bytes masks[N];
  const std::byte* starts[N];
  Index strides[N];
#pragma GCC unroll 4
  for (std::size_t k = 0; k < N; ++k) {
    masks[k] = load(windows[k].mask);
    starts[k] = sources[windows[k].start.source] + windows[k].start.offset;
    strides[k] = windows[k].start.stride;
  }
  for (Index i = first; i < last; ++i) {
    Bytes merged = shuffle_bytes(starts[0] + i * strides[0], masks[0]);
#pragma GCC unroll 4
    for (std::size_t k = 1; k < N; ++k) merged = merge_shuffled(merged, starts[k] + i * strides[k], masks[k]);
    store(destination + i * destination_stride, merged);
  }
}

[[ONNXHL_SHUFFLES]] inline void shuffle_rows(std::byte* destination, Index destination_row_stride,
                                             const std::byte* source, Index source_row_stride, const Index* source_rows,
                                             Index row_count, RowWindows windows) {
  constexpr Index vector_bytes = sizeof(Bytes);
  const Index last_offset = windows.bytes - vector_bytes;
  for (Index row = 0; row < row_count; ++row) {
    const std::byte* source_row = source + source_rows[row] * source_row_stride;
    std::byte* first_row = destination + row * destination_row_stride;
    // Two consecutive rows with the same source are shuffled once. Otherwise `second_row` equals `first_row`.
    if (row + 1 < row_count && source_rows[row + 1] == source_rows[row]) ++row;
    std::byte* second_row = destination + row * destination_row_stride;
    const Index* offset = windows.offsets;
    Index i = 0;
#pragma GCC unroll 2
    for (; i < last_offset; i += vector_bytes) {
      const Bytes shuffled = shuffle_bytes(source_row + *offset++, load(windows.masks + i));
      store(first_row + i, shuffled);
      store(second_row + i, shuffled);
    }
    const Bytes shuffled = shuffle_bytes(source_row + *offset, load(windows.masks + i));
    store(first_row + last_offset, shuffled);
    store(second_row + last_offset, shuffled);
  }
}

inline constexpr ByteShuffles loops{
    sizeof(Bytes), {merge_windows<1>, merge_windows<2>, merge_windows<3>, merge_windows<4>}, shuffle_rows};
