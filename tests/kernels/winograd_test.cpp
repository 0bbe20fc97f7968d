#include "onnxhl/kernels/conv/filter_analysis.hpp"
#include "onnxhl/kernels/conv/winograd/winograd_conv.hpp"
#include "onnxhl/kernels/conv/winograd/winograd_conv_1d.hpp"
#include "support/tensors.hpp"

namespace onnxhl::test {
namespace {

/// Half of the documented bound on an output's error, as a fraction of the absolute sum of its terms.
constexpr double max_error_fraction = 0x1p-10;

/// A 2-D convolution of one channels-last image, padded to keep its size at stride 1.
struct ConvCase {
  Index height;
  Index width;
  Index channel_count;
  Index filter_count;
  Index kernel_height = 3;
  Index kernel_width = 3;
  Index stride = 1;

  kernels::WindowGeometry make_geometry() const {
    const auto make_axis = [&](Index extent, Index kernel) {
      return kernels::WindowAxis{extent, divide_up(extent, stride), kernel, stride, 1, kernel / 2, (kernel - 1) / 2};
    };
    const kernels::Window window{make_axis(height, kernel_height), make_axis(width, kernel_width)};
    constexpr Index element_bytes = sizeof(float);
    return {.input_channel_count = channel_count,
            .output_channel_count = filter_count,
            .window = window,
            .input_pixel_stride = channel_count,
            .output_pixel_stride = filter_count,
            .input = {0, width * channel_count * element_bytes},
            .output = {0, window[1].output * filter_count * element_bytes}};
  }
  Array<float> make_input(Random& random) const { return random.make_array({height, width, channel_count}); }
  Array<float> make_weights(Random& random) const {
    return random.make_array({filter_count, channel_count, kernel_height, kernel_width});
  }
};

const ConvCase conv_cases[] = {{16, 20, 16, 16},          {13, 18, 19, 21},      {6, 9, 136, 130},
                               {17, 22, 16, 24, 3, 3, 2}, {2, 90, 32, 40, 1, 3}, {61, 2, 33, 32, 5, 1},
                               {1, 70, 32, 35, 1, 7}};

Array<float> run_winograd(const ConvCase& conv, Array<float> input, const Array<float>& weights, int thread_count = 1) {
  const kernels::WindowGeometry shape = conv.make_geometry();
  std::unique_ptr<kernels::ConvKernel<float>> conv_kernel;
  if (conv.kernel_height == conv.kernel_width) {
    conv_kernel = std::make_unique<kernels::WinogradConv>(shape, thread_count);
  } else {
    conv_kernel = std::make_unique<kernels::WinogradConv1d>(shape, thread_count);
  }
  const ThreadPool threads(thread_count);
  const Buffer packed(conv_kernel->packed_element_count() * Index{sizeof(float)});
  conv_kernel->pack(packed.data<float>(), weights.data(), threads);
  const auto bias = make_filled<float>({conv.filter_count + 64});
  conv_kernel->bind(packed.data<float>(), weights.data(), {.bias = bias.data()});
  const Index scratch_bytes = round_up(conv_kernel->traits().scratch_bytes, buffer_alignment);
  const Buffer scratch(scratch_bytes * thread_count);
  auto output = make_filled<float>({shape.row_count(), shape.row_pixel_count(), conv.filter_count});
  conv_kernel->run(reinterpret_cast<std::byte*>(input.data()), reinterpret_cast<std::byte*>(output.data()),
                   {scratch.data(), scratch_bytes}, threads);
  return output;
}

/// Returns the largest error of `output`, as a fraction of the absolute sum of each element's terms. It is infinite
/// if a sum of zeros is not zero, or if NaN or an infinity is misplaced.
double measure_error_fraction(const ConvCase& conv, const Array<float>& input, const Array<float>& weights,
                              const Array<float>& output) {
  const kernels::WindowGeometry shape = conv.make_geometry();
  double max_fraction = 0;
  for (Index i = 0; i < std::ssize(output); ++i) {
    const Index pixel = i / conv.filter_count;
    const float* filter = weights.data() + i % conv.filter_count * conv.channel_count * shape.tap_count();
    double expected = 0;
    double term_sum = 0;
    for (Index tap = 0; tap < shape.tap_count(); ++tap) {
      const Index y = shape.window[0].get_input_start(pixel / shape.row_pixel_count()) + tap / conv.kernel_width;
      const Index x = shape.window[1].get_input_start(pixel % shape.row_pixel_count()) + tap % conv.kernel_width;
      if (y < 0 || y >= conv.height || x < 0 || x >= conv.width) continue;
      const float* channels = input.data() + (y * conv.width + x) * conv.channel_count;
      for (Index channel = 0; channel < conv.channel_count; ++channel) {
        const double term = static_cast<double>(channels[channel]) * filter[channel * shape.tap_count() + tap];
        expected += term;
        term_sum += std::abs(term);
      }
    }
    const double actual = output.data()[i];
    if (actual == expected || (std::isnan(actual) && std::isnan(expected))) continue;
    const double fraction = std::abs(actual - expected) / term_sum;
    max_fraction = std::isnan(fraction) ? std::numeric_limits<double>::infinity() : std::max(max_fraction, fraction);
  }
  return max_fraction;
}

double measure_winograd_error(const ConvCase& conv, const Array<float>& input, const Array<float>& weights) {
  return measure_error_fraction(conv, input, weights, run_winograd(conv, input, weights));
}

/// Sets the first `channel_count` channels of about one pixel in `period` to `value`.
void fill_random_pixels(Random& random, Array<float>& input, Index period, Index channel_count, float value) {
  for (std::size_t offset = 0; offset < input.size(); offset += input.shape()[2]) {
    if (random.next_int(1, period) == 1) std::fill_n(input.data() + offset, channel_count, value);
  }
}

}  // namespace

TEST_CASE("Winograd's error on uniform random data is a few rounding errors") {
  Random random(1);
  for (const ConvCase& conv : conv_cases)
    CHECK_LT(measure_winograd_error(conv, conv.make_input(random), conv.make_weights(random)), 4e-6);
}

TEST_CASE("a fill value does not affect the outputs whose windows exclude it") {
  Random random(2);
  for (const ConvCase& conv : conv_cases) {
    for (const float value : {-9999.0F, 1e6F, 1e20F, std::numeric_limits<float>::infinity(), std::nanf("")}) {
      Array<float> input = conv.make_input(random);
      fill_random_pixels(random, input, 25, random.next_bool() ? 1 : conv.channel_count, value);
      CAPTURE(conv.width);
      CAPTURE(value);
      CHECK_LT(measure_winograd_error(conv, input, conv.make_weights(random)), max_error_fraction);
    }
  }
}

TEST_CASE("a fill value is detected through sparse weights") {
  Random random(3);
  for (const ConvCase& conv : conv_cases) {
    Array<float> weights = conv.make_weights(random);
    for (float& weight : weights.storage()) weight = random.next_int(0, 3) == 0 ? weight : 0;
    Array<float> input = conv.make_input(random);
    fill_random_pixels(random, input, 25, 1, -1e9F);
    CAPTURE(conv.width);
    CHECK_LT(measure_winograd_error(conv, input, weights), max_error_fraction);
  }
}

TEST_CASE("windows of zeros give zeros, and pixels of any scale keep their precision") {
  Random random(4);
  for (const ConvCase& conv : conv_cases) {
    for (const double max_exponent : {0, 16, 60}) {
      Array<float> input = conv.make_input(random);
      for (Index offset = 0; offset < std::ssize(input); offset += conv.channel_count) {
        const double scale = random.next_int(0, 4) == 0 ? std::exp2(random.next_real(-max_exponent, max_exponent)) : 0;
        for (Index i = offset; i < offset + conv.channel_count; ++i) input.data()[i] *= static_cast<float>(scale);
      }
      CAPTURE(conv.width);
      CHECK_LT(measure_winograd_error(conv, input, conv.make_weights(random)), max_error_fraction);
    }
  }
}

TEST_CASE("the tiles that are recomputed do not depend on the thread count") {
  Random random(5);
  for (const ConvCase& conv : conv_cases) {
    Array<float> input = conv.make_input(random);
    fill_random_pixels(random, input, 40, conv.channel_count, 3000);
    const Array<float> weights = conv.make_weights(random);
    CHECK_TENSOR_EQ(run_winograd(conv, input, weights, 3), run_winograd(conv, input, weights));
  }
}

TEST_CASE("filters are learned unless one is hand-designed, has one sign or cancels across channels") {
  constexpr Index channel_count = 8;
  const auto is_learned_with = [&](const auto& get_weight) {
    Array<float> weights = Random(6).make_array({3, channel_count, 9});
    float* filter = weights.data() + channel_count * 9;
    for (Index i = 0; i < channel_count * 9; ++i) filter[i] = static_cast<float>(get_weight(filter, i));
    return kernels::are_learned_filters(weights.data(), 3, channel_count, 9);
  };
  CHECK(is_learned_with([](const float* filter, Index i) { return filter[i]; }));
  CHECK(is_learned_with([](const float* /*filter*/, Index /*i*/) { return 0; }));
  CHECK(is_learned_with([](const float* filter, Index i) { return std::rint(filter[i] * 127) * 0.0031F; }));
  CHECK_FALSE(is_learned_with([](const float* filter, Index i) { return std::abs(filter[i]); }));
  CHECK_FALSE(is_learned_with([](const float* filter, Index i) { return std::rint(filter[i] * 255); }));
  CHECK_FALSE(is_learned_with([](const float* filter, Index i) { return std::rint(filter[i] * 255) / 64; }));
  CHECK_FALSE(is_learned_with([](const float* /*filter*/, Index i) { return i % 9 == 4 ? -8 / 9.0 : 1 / 9.0; }));
  CHECK_FALSE(
      is_learned_with([](const float* filter, Index i) { return i / 9 % 2 == 0 ? filter[i] : -filter[i - 9]; }));
  CHECK_FALSE(is_learned_with([](const float* filter, Index i) { return std::rint(filter[i] * 30000); }));
  CHECK_FALSE(
      is_learned_with([](const float* filter, Index i) { return filter[std::min(i, channel_count * 9 - 1 - i)]; }));
  // The channels cancel except for a relative error of the size of float16's rounding.
  CHECK_FALSE(is_learned_with(
      [](const float* filter, Index i) { return i / 9 % 2 == 0 ? filter[i] : -filter[i - 9] * (1 + 0x1p-11F); }));
}

TEST_CASE("filters are not learned if two input channels have equal or opposite weights") {
  constexpr Index filter_count = 4;
  constexpr Index channel_count = 8;
  const auto is_learned_with = [&](float source_scale, float copy_scale) {
    Array<float> weights = Random(7).make_array({filter_count, channel_count, 9});
    for (Index filter = 0; filter < filter_count; ++filter) {
      for (Index tap = 0; tap < 9; ++tap) {
        weights(filter, 2, tap) *= source_scale;
        weights(filter, 5, tap) = weights(filter, 2, tap) * copy_scale;
      }
    }
    return kernels::are_learned_filters(weights.data(), filter_count, channel_count, 9);
  };
  CHECK_FALSE(is_learned_with(1, 1));
  CHECK_FALSE(is_learned_with(1, -1));
  CHECK(is_learned_with(1, 0));
  CHECK(is_learned_with(0, 0));
}

}  // namespace onnxhl::test
