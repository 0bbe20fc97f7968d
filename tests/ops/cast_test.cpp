#include "onnxhl/ops/cast.hpp"

#include <limits>

#include "onnxhl/ops/dynamic_quantize.hpp"
#include "onnxhl/ops/quantize.hpp"
#include "support/layouts.hpp"

namespace onnxhl::test {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

Tensor cast_to(DType dtype, const Tensor& tensor) {
  Tensor result(dtype, tensor.shape());
  const Value inputs[] = {tensor};
  detail::Destination outputs[] = {{.tensor = result}};
  detail::call_operator<float>(ops::Cast{dtype}, {}, inputs, outputs);
  return result;
}

/// Checks that Cast matches SmallFloat's scalar conversion for every `Half` value, and for each midpoint between two
/// values and its adjacent floats.
template <class Half>
void check_half_conversions() {
  Array<Half> halves = make_filled<Half>({65536});
  Array<float> exact = make_filled<float>({65536});
  std::vector<float> boundary_values;
  for (std::size_t bits = 0; bits < halves.size(); ++bits) {
    exact.data()[bits] = halves.data()[bits] = Half::from_bits(static_cast<std::uint16_t>(bits));
    if (bits == 0) continue;
    const auto midpoint = static_cast<float>((double{exact.data()[bits - 1]} + exact.data()[bits]) / 2);
    boundary_values.insert(boundary_values.end(),
                           {std::nextafter(midpoint, -infinity), midpoint, std::nextafter(midpoint, infinity)});
  }
  CHECK_TENSOR_EQ(ops::cast<float>(halves), exact);
  CHECK_TENSOR_EQ(ops::cast<Half>(make_array<float>({std::ssize(boundary_values)}, boundary_values)),
                  make_array<Half>({std::ssize(boundary_values)}, {boundary_values.begin(), boundary_values.end()}));
}

}  // namespace

TEST_CASE("cast converts between all pairs of dtypes") {
  const auto bits = make_array<double>({3}, {1, 0, 1});
  for (std::size_t source = 1; source < dtype_count; ++source) {
    for (std::size_t destination = 1; destination < dtype_count; ++destination) {
      const DTypeSet pair = static_cast<DType>(source) | static_cast<DType>(destination);
      if ((pair - ops::castable).mask != 0) continue;
      const Tensor values = pair.contains(DType::float8e8m0) ? Tensor(make_filled<double>({3}, 1)) : Tensor(bits);
      INFO(text("{}", pair));
      CHECK_TENSOR_EQ(cast_to(DType::float64,
                              cast_to(static_cast<DType>(destination), cast_to(static_cast<DType>(source), values))),
                      values);
    }
  }
  CHECK_ERROR_CONTAINS("cannot be cast", cast_to(DType::complex64, bits));
}

TEST_CASE("the vectorised conversions of 16-bit floats round correctly") {
  check_half_conversions<Float16>();
  check_half_conversions<BFloat16>();
}

TEST_CASE("casts from float to integer are defined for NaN and out-of-range values") {
  const auto x = make_array<float>({6}, {nan, infinity, -infinity, -1.9F, 300.7F, 0x1p63F});
  using Int = std::numeric_limits<int>;
  using Long = std::numeric_limits<std::int64_t>;
  CHECK_TENSOR_EQ(ops::cast<int>(x), make_array<int>({6}, {0, Int::max(), Int::min(), -1, 300, Int::max()}));
  CHECK_TENSOR_EQ(ops::cast<std::int64_t>(x),
                  make_array<std::int64_t>({6}, {0, Long::max(), Long::min(), -1, 300, Long::max()}));
  CHECK_TENSOR_EQ(ops::cast<std::uint8_t>(x), make_array<std::uint8_t>({6}, {0, 0, 0, 255, 44, 0}));
  CHECK_TENSOR_EQ(ops::cast<std::uint64_t>(0x1p63F), make_filled<std::uint64_t>({}, 1ULL << 63U));
  CHECK_TENSOR_EQ(ops::cast<bool>(make_array<float>({3}, {-0.0F, 0.25, nan})),
                  make_array<bool>({3}, {false, true, true}));
}

TEST_CASE("casts to and from strings preserve every digit") {
  const auto digits = make_array<std::string>({2}, {"9007199254740993", "18446744073709551615"});
  const auto numbers = make_array<std::uint64_t>({2}, {9007199254740993, ~0ULL});
  CHECK_TENSOR_EQ(ops::cast<std::uint64_t>(digits), numbers);
  CHECK_TENSOR_EQ(ops::cast<std::string>(numbers), digits);
  CHECK_TENSOR_EQ(ops::cast<std::string>(make_array<float>({3}, {0.1F, -infinity, nan})),
                  make_array<std::string>({3}, {"0.1", "-INF", "NaN"}));
  CHECK_TENSOR_EQ(ops::cast<float>(make_array<std::string>({5}, {"+Inf", "nan", "1E8", "-1e999", "1e-999"})),
                  make_array<float>({5}, {infinity, nan, 1e8, -infinity, 0}));
  CHECK_TENSOR_EQ(ops::cast<int>(std::string("100.5")), make_filled({}, 100));
  CHECK_ERROR_CONTAINS("'1x' is not a number", ops::cast<float>(std::string("1x")));
}

TEST_CASE("numbers are formatted without an exponent") {
  CHECK_TENSOR_EQ(ops::cast<std::string>(make_array<float>({4}, {1e5F, -1e10F, 1e-7F, 314.15927F})),
                  make_array<std::string>({4}, {"100000", "-10000000000", "0.0000001", "314.15927"}));
  CHECK_TENSOR_EQ(ops::cast<std::string>(Float16(10000.0F)), make_filled<std::string>({}, "10000"));
  using Double = std::numeric_limits<double>;
  const auto extremes = make_array<double>({4}, {Double::lowest(), -Double::min(), -Double::denorm_min(), 1e20});
  const auto strings = ops::cast<std::string>(extremes);
  for (const std::string& digits : strings) CHECK_FALSE(digits.contains('e'));
  CHECK_TENSOR_EQ(ops::cast<double>(strings), extremes);
}

TEST_CASE("white space around a number is ignored") {
  const auto strings = make_array<std::string>({3}, {"\t1\n", " +2\r\n", "\v\f-9007199254740993 "});
  CHECK_TENSOR_EQ(ops::cast<Index>(strings), make_array<Index>({3}, {1, 2, -9007199254740993}));
  CHECK_TENSOR_EQ(ops::cast<float>(strings), make_array<float>({3}, {1, 2, -0x1p53F}));
  CHECK_ERROR_CONTAINS("is not a number", ops::cast<float>(std::string("\t\n")));
  CHECK_ERROR_CONTAINS("is not a number", ops::cast<float>(std::string("1\t2")));
}

TEST_CASE("casts to 8-bit floats follow saturate and round_mode") {
  const auto to_float = [](const auto& narrow) { return ops::cast<float>(narrow); };
  CHECK_TENSOR_EQ(to_float(ops::cast<Float8E4M3FN>(1e6F)), make_filled<float>({}, 448));
  CHECK_TENSOR_EQ(to_float(ops::cast<Float8E5M2>(1e6F, {.saturate = false})), make_filled({}, infinity));
  const auto x = make_array<float>({3}, {4, 5, 6});
  CHECK_TENSOR_EQ(to_float(ops::cast<Float8E8M0>(x)), make_array<float>({3}, {4, 8, 8}));
  CHECK_TENSOR_EQ(to_float(ops::cast<Float8E8M0>(x, {.round_mode = ops::RoundMode::down})),
                  make_array<float>({3}, {4, 4, 4}));
  CHECK_TENSOR_EQ(to_float(ops::cast<Float8E8M0>(x, {.round_mode = ops::RoundMode::nearest})),
                  make_array<float>({3}, {4, 4, 8}));
}

TEST_CASE("bit_cast preserves the bit pattern") {
  CHECK_TENSOR_EQ(ops::bit_cast<std::uint32_t>(1.0F), make_filled<std::uint32_t>({}, 0x3F800000));
  CHECK_TENSOR_EQ(ops::cast<int>(ops::bit_cast<Int4>(UInt4(15))), make_filled({}, -1));
  CHECK_ERROR_CONTAINS("differ in width", ops::bit_cast<Int4>(std::int8_t{1}));
}

TEST_CASE("quantisation rounds to even and saturates") {
  const auto x = make_array<float>({6}, {1, 3, -5, 1e20F, -infinity, nan});
  CHECK_TENSOR_EQ(ops::quantize_linear(x, 2.0F, std::uint8_t{9}), make_array<std::uint8_t>({6}, {9, 11, 7, 255, 0, 0}));
  CHECK_TENSOR_EQ(ops::cast<int>(ops::quantize_linear(x, 2.0F, Int4(1))), make_array<int>({6}, {1, 3, -1, 7, -8, -8}));
  const auto [quantized, scale, zero_point] = ops::dynamic_quantize_linear(make_array<float>({3}, {-10, 0, 500}));
  CHECK_TENSOR_EQ(quantized, make_array<std::uint8_t>({3}, {0, 5, 255}));
  CHECK_TENSOR_EQ(scale, make_filled<float>({}, 2));
  CHECK_TENSOR_EQ(zero_point, make_filled<std::uint8_t>({}, 5));
  CHECK_ERROR_CONTAINS("matches axis 0",
                       ops::dequantize_linear(quantized, make_filled<float>({2}), Omitted{}, {.axis = 0}));
  CHECK_ERROR_CONTAINS("block_size 2 requires", ops::dequantize_linear(quantized, make_filled<float>({3}), Omitted{},
                                                                       {.axis = 0, .block_size = 2}));
}

TEST_CASE("each block has its own scale and zero point") {
  Random random(5);
  for (int iteration = 0; iteration < 60; ++iteration) {
    const Shape shape = make_mixed_shape(random, 1, 3, 3000);
    const ops::QuantizeOptions options{random.next_int(0, std::ssize(shape) - 1), random.next_int(1, 40)};
    const Index extent = shape[options.axis];
    const Index inner = multiply_dims(shape, static_cast<std::size_t>(options.axis) + 1);
    Shape scale_shape = shape;
    scale_shape[options.axis] = divide_up(extent, options.block_size);
    const Tensor quantized = copy_with_random_layout(random.make_array<std::int8_t>(shape, -128, 127), random);
    const auto scales = random.make_array(scale_shape, 0.5, 2);
    const auto zero_points = random.make_array<std::int8_t>(scale_shape, -128, 127);
    auto expected = make_filled<float>(shape);
    for (Index i = 0; i < quantized.size(); ++i) {
      const Index k =
          (i / inner / extent * scale_shape[options.axis] + i / inner % extent / options.block_size) * inner +
          i % inner;
      expected.data()[i] =
          static_cast<float>(element_at<std::int8_t>(quantized, i) - zero_points.data()[k]) * scales.data()[k];
    }
    CHECK_TENSOR_EQ(ops::dequantize_linear(make_view<std::int8_t>(quantized), scales, zero_points, options), expected);
    CHECK_TENSOR_EQ(ops::quantize_linear(expected, scales, zero_points, options), quantized);
  }
}

}  // namespace onnxhl::test
