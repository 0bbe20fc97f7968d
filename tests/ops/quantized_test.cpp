#include "onnxhl/ops/dynamic_quantize.hpp"
#include "onnxhl/ops/quantized_conv.hpp"
#include "onnxhl/ops/quantized_matmul.hpp"
#include "support/tensors.hpp"

namespace onnxhl::test {
namespace {

using std::int32_t;
using std::int8_t;
using std::uint8_t;

/// Computes a 2-D ConvInteger with naive loops. `stride`, `dilation` and `pad` apply to both spatial axes.
Array<int32_t> compute_reference_conv(const Array<uint8_t>& x, int x_zero_point, const Array<int8_t>& w,
                                      const Array<int8_t>& w_zero_point, const Shape& shape, Index stride,
                                      Index dilation, Index pad) {
  const Shape input_shape = Tensor(x).shape();
  const Shape weight_shape = Tensor(w).shape();
  Array<int32_t> y = make_filled<int32_t>(shape);
  for (Index i = 0; i < multiply_dims(shape); ++i) {
    const Index filter = i / multiply_dims(shape, 2) % shape[1];
    const Index first_channel = filter / (shape[1] / (input_shape[1] / weight_shape[1])) * weight_shape[1];
    for (Index k = 0; k < multiply_dims(weight_shape, 1); ++k) {
      const Index row = i / shape[3] % shape[2] * stride + k / weight_shape[3] % weight_shape[2] * dilation - pad;
      const Index column = i % shape[3] * stride + k % weight_shape[3] * dilation - pad;
      if (row < 0 || row >= input_shape[2] || column < 0 || column >= input_shape[3]) continue;
      const Index plane =
          i / multiply_dims(shape, 1) * input_shape[1] + first_channel + k / multiply_dims(weight_shape, 2);
      y.data()[i] += (x.data()[(plane * input_shape[2] + row) * input_shape[3] + column] - x_zero_point) *
                     (w.data()[filter * multiply_dims(weight_shape, 1) + k] - w_zero_point.data()[filter]);
    }
  }
  return y;
}

}  // namespace

TEST_CASE("integer convolutions are exact, whether dense, grouped or depthwise") {
  Random random(1);
  for (int iteration = 0; iteration < 45; ++iteration) {
    const bool depthwise = iteration % 3 == 0;
    const Index group_count = depthwise ? random.next_int(2, 90) : iteration % 3;
    const Index group_channel_count = depthwise ? 1 : random.next_int(1, 5);
    const Index filter_count = group_count * (depthwise ? 1 : random.next_int(1, iteration < 30 ? 36 : 140));
    const Index stride = random.next_int(1, 2);
    const Index dilation = random.next_int(1, 2);
    const Index pad = random.next_int(0, 2);
    const auto x = random.make_array<uint8_t>(
        Shape{random.next_int(1, 2), group_count * group_channel_count}.append(random.make_shape(2, 5, 7)), 0, 256);
    const auto w = random.make_array<int8_t>(
        Shape{filter_count, group_channel_count}.append(random.make_shape(2, 1, 3)), -128, 128);
    const auto w_zero_point = random.make_array<int8_t>({filter_count}, -128, 128);
    const ops::QuantizedConvOptions options{
        {.strides = {stride, stride}, .pads = {pad, pad, pad, pad}, .dilations = {dilation, dilation}}, group_count};
    const auto sums = ops::conv_integer(x, w, uint8_t{200}, w_zero_point, options);
    const Shape shape = Tensor(sums).shape();
    CHECK_TENSOR_EQ(sums, compute_reference_conv(x, 200, w, w_zero_point, shape, stride, dilation, pad));

    const auto bias = random.make_array<int32_t>({filter_count}, -5000, 5000);
    const auto scales = random.make_array({filter_count}, 0.001, 0.01);
    Array<int8_t> expected = make_filled<int8_t>(shape);
    for (Index i = 0; i < multiply_dims(shape); ++i) {
      const Index filter = i / multiply_dims(shape, 2) % filter_count;
      const float real = static_cast<float>(sums.data()[i] + bias.data()[filter]) * (scales.data()[filter] / 4);
      expected.data()[i] = static_cast<int8_t>(std::clamp(std::nearbyint(real) - 3, -128.0F, 127.0F));
    }
    CHECK_TENSOR_EQ(ops::qlinear_conv(x, 0.5F, 200, w, scales, w_zero_point, 2.0F, int8_t{-3}, bias, options),
                    expected);
  }
}

TEST_CASE("matmul_integer accepts zero points for each row and each column") {
  Random random(2);
  for (int iteration = 0; iteration < 20; ++iteration) {
    const Index m = random.next_int(1, 60);
    const Index k = random.next_int(0, 9);
    const Index n = random.next_int(1, 70);
    const Index matrix_count = random.next_int(1, 2);
    const auto a = random.make_array<int8_t>({2, m, k}, -128, 128);
    const auto b = random.make_array<uint8_t>({matrix_count, k, n}, 0, 256);
    const auto a_zero_point = random.make_array<int8_t>({m}, -128, 128);
    const auto b_zero_point = random.make_array<uint8_t>({n}, 0, 256);
    Array<int32_t> expected = make_filled<int32_t>({2, m, n});
    for (Index i = 0; i < 2 * m * n * k; ++i) {
      const Index row = i / k / n;
      const Index column = i / k % n;
      expected.data()[i / k] +=
          (a.data()[row * k + i % k] - a_zero_point.data()[row % m]) *
          (b.data()[(row / m % matrix_count * k + i % k) * n + column] - b_zero_point.data()[column]);
    }
    CHECK_TENSOR_EQ(ops::matmul_integer(a, b, a_zero_point, b_zero_point, ThreadPool(3)), expected);
  }
}

TEST_CASE("matmul_integer is exact with weights that exceed the cache size, and without zero points") {
  Random random(3);
  const Index m = 50;
  const Index k = 1028;
  const Index n = 403;
  const auto a = random.make_array<uint8_t>({m, k}, 0, 256);
  const auto b = random.make_array<int8_t>({k, n}, -128, 128);
  const auto sums = ops::matmul_integer(a, b, Omitted{}, Omitted{}, ThreadPool(1));
  CHECK_TENSOR_EQ(ops::matmul_integer(a, b, Omitted{}, Omitted{}, ThreadPool(3)), sums);
  Index mismatch_count = 0;
  for (Index i = 0; i < m * n; i += 11) {
    int32_t sum = 0;
    for (Index j = 0; j < k; ++j) sum += a.data()[i / n * k + j] * b.data()[j * n + i % n];
    mismatch_count += sum != sums.data()[i] ? 1 : 0;
  }
  CHECK_EQ(mismatch_count, 0);
}

TEST_CASE("dynamic_quantize_linear finds the minimum and maximum at any index") {
  Random random(4);
  for (const Index count : {2, 17, 64, 131, 200'003}) {
    auto x = random.make_array({count}, -1, 4);
    const Index min_index = random.next_int(0, count - 1);
    x.data()[min_index] = -1.25F;
    x.data()[(min_index + random.next_int(1, count - 1)) % count] = 6.71875F;
    Array<uint8_t> expected = make_filled<uint8_t>({count});
    for (Index i = 0; i < count; ++i) expected.data()[i] = static_cast<uint8_t>(std::nearbyint(x.data()[i] * 32) + 40);
    const auto [quantized, scale, zero_point] = ops::dynamic_quantize_linear(x, ThreadPool(3));
    CHECK_TENSOR_EQ(quantized, expected);
    CHECK_TENSOR_EQ(scale, make_filled<float>({}, 0.03125F));
    CHECK_TENSOR_EQ(zero_point, make_filled<uint8_t>({}, 40));
  }
  CHECK_TENSOR_EQ(std::get<1>(ops::dynamic_quantize_linear(make_filled<float>({3}))), make_filled<float>({}, 1));
  CHECK_TENSOR_EQ(std::get<2>(ops::dynamic_quantize_linear(make_filled<float>({3}, -2))),
                  make_filled<uint8_t>({}, 255));
}

TEST_CASE("the largest products do not saturate") {
  CHECK_TENSOR_EQ(
      ops::matmul_integer(make_filled<uint8_t>({1001}, 255), make_filled<int8_t>({1001}, -128), Omitted{}, int8_t{127}),
      make_filled<int32_t>({}, -255 * 255 * 1001));
}

TEST_CASE("qlinear_matmul rounds ties to even, then adds the zero point and saturates") {
  const auto a = make_array<int8_t>({5, 1}, {1, 3, -5, 120, -120});
  const auto scales = make_array<float>({5}, {0.5F, 0.5F, 0.5F, 1e30F, 1e30F});
  CHECK_TENSOR_EQ(
      ops::qlinear_matmul(a, scales, int8_t{0}, make_filled<uint8_t>({1, 1}, 8), 1.0F, uint8_t{7}, 1.0F, uint8_t{11}),
      make_array<uint8_t>({5, 1}, {11, 13, 9, 255, 0}));
}

TEST_CASE("qlinear_matmul accepts float8") {
  const Float8E4M3FN zero_point = 0;
  const auto a = make_array<Float8E4M3FN>({2, 2}, {0.5, 1.5, 448, 448});
  CHECK_TENSOR_EQ(
      ops::qlinear_matmul(a, 2.0F, zero_point, make_array<int8_t>({2}, {3, 2}), 1.0F, int8_t{1}, 1.0F, zero_point),
      make_array<Float8E4M3FN>({2}, {5, 448}));
}

TEST_CASE("quantised operators reject parameters of the wrong shape") {
  const auto x = make_iota<uint8_t>({1, 2, 3});
  const auto w = make_iota<uint8_t>({4, 2, 1});
  const auto length_3_vector = make_iota<uint8_t>({3});
  CHECK_ERROR_CONTAINS("must hold one value", ops::conv_integer(x, w, length_3_vector));
  CHECK_ERROR_CONTAINS("does not broadcast", ops::conv_integer(x, w, Omitted{}, length_3_vector));
  CHECK_ERROR_CONTAINS("with group = 2", ops::conv_integer(x, w, Omitted{}, Omitted{}, {.group = 2}));
  CHECK_ERROR_CONTAINS("w_scale", ops::qlinear_conv(x, 1, 0, w, make_iota<float>({3}), uint8_t{0}, 1, uint8_t{0}));
  CHECK_ERROR_CONTAINS("does not broadcast", ops::matmul_integer(x, length_3_vector, length_3_vector));
  CHECK_ERROR_CONTAINS("vary along a row", ops::matmul_integer(x, length_3_vector, x));
}

}  // namespace onnxhl::test
