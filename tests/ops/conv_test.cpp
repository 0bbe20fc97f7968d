#include "onnxhl/ops/conv.hpp"

#include "onnxhl/ops/pool.hpp"
#include "support/windows.hpp"

namespace onnxhl::test {
namespace {

template <class T>
Array<T> compute_reference_conv(const WindowCase& window, const Tensor& input, const Tensor& weights,
                                const Tensor& bias, Index group_count) {
  const Index filter_count = weights.shape()[0];
  const Index group_channel_count = weights.shape()[1];
  const Index window_count = multiply_dims(window.output);
  auto result = make_filled<T>(Shape{input.shape()[0], filter_count}.append(window.output));
  for (Index position = 0; position < window_count; ++position) {
    const std::vector<Index> offsets = get_tap_offsets(window, position);
    for (Index plane = 0; plane < input.shape()[0] * filter_count; ++plane) {
      const Index m = plane % filter_count;
      const T* weight = weights.data<T>() + m * multiply_dims(weights.shape(), 1);
      const T* image = input.data<T>() + (plane / filter_count * group_count + m / (filter_count / group_count)) *
                                             group_channel_count * multiply_dims(window.input);
      T sum = bias.data<T>()[m];
      for (Index c = 0; c < group_channel_count; ++c, image += multiply_dims(window.input)) {
        for (const Index offset : offsets) sum += *weight++ * (offset < 0 ? 0 : image[offset]);
      }
      result.data()[plane * window_count + position] = sum;
    }
  }
  return result;
}

}  // namespace

TEST_CASE_TEMPLATE("conv matches a naive reference", T, float, double) {
  Random random(2);
  for (int iteration = 0; iteration < 200; ++iteration) {
    const WindowCase window = make_random_window(random);
    const bool depthwise = iteration % 3 == 0;
    const Index group_count =
        depthwise ? (random.next_bool() ? 8 * random.next_int(1, 3) : random.next_int(1, 20)) : random.next_int(1, 2);
    const bool has_few_filters = iteration % 6 == 1;
    const Index group_channel_count = depthwise ? 1 : random.next_int(1, has_few_filters ? 40 : 9);
    const Index filter_count = group_count * (depthwise ? 1 : random.next_int(1, has_few_filters ? 2 : 20));
    const auto input =
        random.make_array<T>(Shape{random.next_int(1, 2), group_count * group_channel_count}.append(window.input));
    const auto weights =
        random.make_array<T>(Shape{filter_count, group_channel_count}.append(window.options.kernel_shape));
    const auto bias = random.make_array<T>({filter_count});
    const ops::ConvOptions options{window.options.strides, window.options.pads, window.options.dilations, group_count};
    CAPTURE(iteration);
    CHECK_TENSOR_EQ(ops::conv(input, weights, bias, options),
                    compute_reference_conv<T>(window, input, weights, bias, group_count), 1e-4);
  }
}

TEST_CASE("depthwise conv matches a naive reference for kernel sizes 3, 5 and 7") {
  Random random(4);
  for (const Index kernel : {3, 5, 7}) {
    for (const auto& [channel_count, width] : {std::pair<Index, Index>{19, 7}, {19, 10}, {19, 23}, {8, 61}}) {
      const Index pad = kernel / 2;
      const WindowCase window{
          {.kernel_shape = {kernel, kernel}, .strides = {1, 1}, .pads = {pad, pad, pad, pad}, .dilations = {1, 1}},
          {5, width},
          {5, width}};
      const auto input = random.make_array({1, channel_count, 5, width});
      const auto weights = random.make_array({channel_count, 1, kernel, kernel});
      const auto bias = random.make_array({channel_count});
      CHECK_TENSOR_EQ(ops::conv(input, weights, bias, {.pads = window.options.pads, .group = channel_count}),
                      compute_reference_conv<float>(window, input, weights, bias, channel_count), 1e-4);
    }
  }
}

TEST_CASE("conv matches a naive reference when the filter count leaves a partial vector") {
  Random random(5);
  const WindowCase window{
      {.kernel_shape = {3, 3}, .strides = {1, 1}, .pads = {1, 1, 1, 1}, .dilations = {1, 1}}, {4, 9}, {4, 9}};
  for (const Index filter_count : {5, 8, 20, 24}) {
    for (const Index channel_count : {3, 8, 11}) {
      const auto input = random.make_array({1, channel_count, 4, 9});
      const auto weights = random.make_array({filter_count, channel_count, 3, 3});
      const auto bias = random.make_array({filter_count});
      CHECK_TENSOR_EQ(ops::conv(input, weights, bias, {.pads = window.options.pads}),
                      compute_reference_conv<float>(window, input, weights, bias, 1), 1e-4);
    }
  }
}

TEST_CASE("conv pads an odd total at the end for same_upper, and at the beginning for same_lower") {
  const auto input = make_array<float>({1, 1, 3}, {1, 2, 3});
  const auto weights = make_array<float>({1, 1, 2}, {10, 1});
  CHECK_TENSOR_EQ(ops::conv(input, weights, {}, {.auto_pad = ops::AutoPad::same_upper}),
                  make_array<float>({1, 1, 3}, {12, 23, 30}));
  CHECK_TENSOR_EQ(ops::conv(input, weights, {}, {.auto_pad = ops::AutoPad::same_lower}),
                  make_array<float>({1, 1, 3}, {1, 12, 23}));
}

TEST_CASE("conv accepts empty operands") {
  const auto bias = make_array<float>({2}, {5, 6});
  CHECK_TENSOR_EQ(ops::conv(make_filled<float>({0, 3, 4, 4}), make_filled<float>({2, 3, 3, 3})),
                  make_filled<float>({0, 2, 2, 2}));
  CHECK_TENSOR_EQ(ops::conv(make_filled<float>({1, 0, 2}), make_filled<float>({2, 0, 1}), bias),
                  make_array<float>({1, 2, 2}, {5, 5, 6, 6}));
  CHECK_TENSOR_EQ(ops::conv(make_filled<float>({1, 1, 0}), make_filled<float>({2, 1, 1}), bias, {.pads = {1, 0}}),
                  make_array<float>({1, 2, 1}, {5, 6}));
}

TEST_CASE("conv reports invalid shapes and attributes") {
  const auto input = make_filled<float>({1, 4, 5, 5});
  CHECK_ERROR_CONTAINS("4 channels", ops::conv(input, make_filled<float>({2, 3, 3, 3})));
  CHECK_ERROR_CONTAINS("rank 3", ops::conv(input, make_filled<float>({2, 4, 3})));
  CHECK_ERROR_CONTAINS("does not fit", ops::conv(input, make_filled<float>({2, 4, 9, 9})));
  CHECK_ERROR_CONTAINS("B has the shape [3], but must have 2 elements",
                       ops::conv(input, make_filled<float>({2, 4, 3, 3}), make_filled<float>({3})));
  CHECK_ERROR_CONTAINS("strides", ops::conv(input, make_filled<float>({2, 4, 3, 3}), {}, {.strides = {0, 1}}));
  CHECK_ERROR_CONTAINS("too large",
                       ops::conv(input, make_filled<float>({2, 4, 3, 3}), {}, {.pads = {Index{1} << 62, 0, 0, 0}}));
}

TEST_CASE("pooling matches a naive reference") {
  Random random(3);
  for (int iteration = 0; iteration < 100; ++iteration) {
    const bool is_wide = iteration % 2 == 1;
    const WindowCase window = make_random_window(random, is_wide ? 600 : 18);
    const Shape planes{random.next_int(1, 2), random.next_int(1, is_wide ? 3 : 20)};
    const auto input = random.make_array(Shape(planes).append(window.input));
    const Shape shape = Shape(planes).append(window.output);
    auto maxima = make_filled<float>(shape, -1);
    auto max_indices = make_filled<Index>(shape);
    auto mean = make_filled<float>(shape);
    auto padded_mean = make_filled<float>(shape);
    auto norm = make_filled<float>(shape);
    for (Index i = 0; i < multiply_dims(shape); ++i) {
      const std::vector<Index> offsets = get_tap_offsets(window, i % multiply_dims(window.output));
      const auto valid_tap_count =
          static_cast<float>(std::ssize(offsets) - std::count(offsets.begin(), offsets.end(), -1));
      for (const Index offset : offsets) {
        if (offset < 0) continue;
        const Index input_index = i / multiply_dims(window.output) * multiply_dims(window.input) + offset;
        const float value = input.data()[input_index];
        if (value > maxima.data()[i]) std::tie(maxima.data()[i], max_indices.data()[i]) = std::pair(value, input_index);
        mean.data()[i] += value / valid_tap_count;
        padded_mean.data()[i] += value / static_cast<float>(offsets.size());
        norm.data()[i] += std::abs(value);
      }
    }
    CAPTURE(iteration);
    CHECK_TENSOR_EQ(ops::max_pool(input, window.options), maxima);
    CHECK_TENSOR_EQ(std::get<1>(ops::max_pool_with_indices(input, window.options)), max_indices);
    CHECK_TENSOR_EQ(ops::average_pool(input, window.options), mean, 1e-5);
    CHECK_TENSOR_EQ(ops::average_pool(input, window.options, true), padded_mean, 1e-5);
    CHECK_TENSOR_EQ(ops::lp_pool(input, window.options, 1), norm, 1e-4);
  }
}

TEST_CASE("ceil_mode keeps a last window only if it starts in the input") {
  const auto input = make_array<std::uint8_t>({1, 1, 5}, {1, 2, 3, 4, 250});
  CHECK_TENSOR_EQ(ops::max_pool(input, {.kernel_shape = {2}, .strides = {2}, .ceil_mode = true}),
                  make_array<std::uint8_t>({1, 1, 3}, {2, 4, 250}));
  CHECK_TENSOR_EQ(ops::max_pool(input, {.kernel_shape = {2}, .strides = {2}, .pads = {1, 1}, .ceil_mode = true}),
                  make_array<std::uint8_t>({1, 1, 3}, {1, 3, 250}));
}

}  // namespace onnxhl::test
