template <class Unsigned>
void write_unsigned_values(void* destination, const std::uint8_t* values, Index count, std::uint8_t offset) {
  const auto to_unsigned = [offset](std::uint8_t value) { return static_cast<Unsigned>(value ^ offset); };
  transform(static_cast<Unsigned*>(destination), count, to_unsigned, values);
}

template <DType Result>
void requantize(void* output, const void* const* inputs, Index count, const void* /*parameters*/) {
  constexpr std::uint8_t offset = kernels::get_sign_offset(Result);
  const auto* sums = static_cast<const std::int32_t*>(inputs[0]);
  const auto* multipliers = static_cast<const float*>(inputs[1]);
  for (Index i = 0; i < count; i += lanes<float>) {
    const Index n = std::min(lanes<float>, count - i);
    const math::Floats scaled = xs::to_float(load_up_to(sums + i, n)) * load_up_to(multipliers + i, n);
    Quantizer(load_unsigned_values(inputs[2], i, n, offset), offset)
        .write(static_cast<std::uint8_t*>(output) + i, scaled, n);
  }
}

inline void copy_sums(const kernels::AccumulatorBlock& block, Index row_count, Index column_count,
                      const kernels::IntegerGemmOutput& destination, Index row, Index column) {
  for (Index r = 0; r < row_count; ++r) {
    std::copy_n(block.sums + r * kernels::AccumulatorBlock::column_count, column_count,
                reinterpret_cast<std::int32_t*>(destination.data) + (row + r) * destination.stride + column);
  }
}

/// Requantises `block` into `destination`. T is float, or uint8_t for both 8-bit dtypes.
template <class T>
void rescale_sums(const kernels::AccumulatorBlock& block, Index row_count, Index column_count,
                  const kernels::IntegerGemmOutput& destination, Index row, Index column) {
  using math::Floats;
  constexpr int tile_height = 4;
  const kernels::RequantizeParameters parameters = destination.rescaling;
  kernels::Epilogue<float> epilogue = parameters.epilogue.offset_by(0, column);
  Quantizer quantizer(math::Int32s(parameters.unsigned_zero_point), kernels::get_sign_offset(destination.dtype));
  if (std::integral<T> && epilogue.activation == kernels::Activation::clamp) {
    quantizer.restrict_to(epilogue.low, epilogue.high);
    epilogue.activation = kernels::Activation::none;
  }
  const Index stride = destination.stride;
  T* const first = reinterpret_cast<T*>(destination.data) + row * stride + column;
  for (Index c = 0; c < column_count; c += lanes<float>) {
    const Index width = std::min(lanes<float>, column_count - c);
    const Floats scale = parameters.has_per_column_scales ? load_up_to(parameters.scales + column + c, width)
                                                          : Floats(*parameters.scales);
    const Floats bias = epilogue.bias != nullptr ? load(epilogue.bias + c) : Floats(0.0F);
    for (Index r = 0; r < row_count; r += tile_height) {
      Floats values[tile_height];
#pragma GCC unroll 4
      for (int i = 0; i < tile_height; ++i)
        values[i] = xs::fma(xs::to_float(load(block.sums + (r + i) * kernels::AccumulatorBlock::column_count + c)),
                            scale, bias);
      T* output = first + r * stride + c;
      if constexpr (std::integral<T>) {
        apply_activation(values, epilogue, c);
        if (r + tile_height <= row_count && width == lanes<float>) [[likely]] {
#pragma GCC unroll 4
          for (int i = 0; i < tile_height; ++i) quantizer.write(output + i * stride, values[i], lanes<float>);
          continue;
        }
#pragma GCC unroll 4
        for (int i = 0; i < tile_height; ++i) {
          if (r + i < row_count) quantizer.write(output + i * stride, values[i], width);
        }
      } else {
        apply_epilogue(values, row_count - r, width, epilogue, 0, c, output, stride);
      }
    }
  }
}

inline kernels::UnsignedConversionLoop get_unsigned_conversion_loop(Target /*target*/, Index element_bytes) {
  return element_bytes == 1 ? write_unsigned_values<std::uint8_t> : write_unsigned_values<std::int16_t>;
}

inline kernels::AccumulatorStoreLoop get_accumulator_store_loop(Target /*target*/, DType dtype) {
  if (dtype == DType::int32) return copy_sums;
  return dtype == DType::float32 ? rescale_sums<float> : rescale_sums<std::uint8_t>;
}

inline kernels::ElementwiseLoop get_requantize_loop(Target /*target*/, DType dtype) {
  return dtype == DType::int8 ? requantize<DType::int8> : requantize<DType::uint8>;
}
