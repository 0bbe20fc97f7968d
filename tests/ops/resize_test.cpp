#include "onnxhl/ops/resize.hpp"

#include <xtensor/views/xview.hpp>

#include "support/coordinates.hpp"

namespace onnxhl::test {
namespace {

using ops::CoordinateMode;
using ops::ResizeMode;

double compute_source_coordinate(double x, double input_extent, double output_extent, CoordinateMode mode) {
  if (mode == CoordinateMode::align_corners)
    return output_extent > 1 ? x * (input_extent - 1) / (output_extent - 1) : 0;
  if (mode == CoordinateMode::asymmetric) return x * input_extent / output_extent;
  return mode == CoordinateMode::pytorch_half_pixel && output_extent == 1
             ? 0
             : (x + 0.5) * input_extent / output_extent - 0.5;
}

double compute_filter_weight(double x, ResizeMode mode) {
  constexpr double a = -0.75;
  if (mode == ResizeMode::linear) return x < 1 ? 1 - x : 0;
  if (x < 1) return (a + 2) * x * x * x - (a + 3) * x * x + 1;
  return x < 2 ? a * x * x * x - 5 * a * x * x + 8 * a * x - 4 * a : 0;
}

Tensor resize_axis_naively(const Tensor& data, std::size_t axis, const ops::ResizeOptions& options) {
  const Index extent = data.shape()[axis];
  Shape shape = data.shape();
  shape[axis] = options.sizes[axis];
  if (shape[axis] == extent) return data;
  const auto input_extent = static_cast<double>(extent);
  const auto output_extent = static_cast<double>(shape[axis]);
  const double filter_scale = options.antialias ? std::min(output_extent / input_extent, 1.0) : 1;
  return generate_tensor<double>(shape, [&](Dims position) {
    const double x = compute_source_coordinate(static_cast<double>(position[axis]), input_extent, output_extent,
                                               options.coordinates);
    const auto sample = [&](double tap) {
      position[axis] = std::clamp<Index>(static_cast<Index>(tap), 0, extent - 1);
      return at<double>(data, position);
    };
    if (options.mode == ResizeMode::nearest) return sample(std::ceil(x - 0.5));
    double sum = 0;
    double weight_sum = 0;
    for (auto k = static_cast<Index>(std::floor(x - 2 / filter_scale)); static_cast<double>(k) < x + 2 / filter_scale;
         ++k) {
      const auto tap = static_cast<double>(k);
      if (options.exclude_outside && (tap < 0 || tap >= input_extent)) continue;
      const double weight = compute_filter_weight(std::abs(tap - x) * filter_scale, options.mode);
      sum += weight * sample(tap);
      weight_sum += weight;
    }
    return sum / weight_sum;
  });
}

/// Returns the maximum absolute difference between `out` and a naive resize of `data`.
template <class T>
double measure_resize_error(const Tensor& out, const Tensor& data, const ops::ResizeOptions& options) {
  Tensor expected = generate_tensor<double>(
      data.shape(), [&](const Dims& position) { return static_cast<double>(at<T>(data, position)); });
  for (std::size_t axis = 0; axis < data.rank(); ++axis) expected = resize_axis_naively(expected, axis, options);
  double max_error = 0;
  for_each_coordinate(out.shape(), [&](const Dims& position) {
    const double exact = at<double>(expected, position);
    const double clamped = sizeof(T) == 1 ? std::clamp(exact, 0.0, 255.0) : exact;
    const double error = std::abs(static_cast<double>(at<T>(out, position)) - clamped);
    if (std::isnan(error) || error > max_error) max_error = error;
  });
  return max_error;
}

/// The tolerance is half an ulp of T at the tested magnitudes, plus the rounding error of float32.
template <class T>
constexpr double resize_tolerance = (std::integral<T> ? 0.5
                                     : sizeof(T) == 2 ? 0.125
                                                      : 0) +
                                    1e-3;

}  // namespace

TEST_CASE_TEMPLATE("resize matches a naive reference", T, std::uint8_t, float, Index) {
  Random random(6);
  const ThreadPool threads(3);
  for (int iteration = 0; iteration < 160; ++iteration) {
    Shape shape = random.make_shape(random.next_int(1, 4), 1, 4);
    for (int i = 0; i < 2; ++i)
      shape[random.next_int(0, std::ssize(shape) - 1)] = random.next_int(1, iteration % 8 == 0 ? 70 : 20);
    const Tensor data = make_random_strided<T>(random, shape);
    constexpr CoordinateMode modes[] = {CoordinateMode::half_pixel, CoordinateMode::pytorch_half_pixel,
                                        CoordinateMode::align_corners, CoordinateMode::asymmetric};
    ops::ResizeOptions options{.mode = static_cast<ResizeMode>(random.next_int(0, 2)),
                               .coordinates = modes[random.next_int(0, 3)],
                               .antialias = random.next_bool(),
                               .exclude_outside = random.next_bool()};
    for (const Index extent : shape)
      options.sizes.push_back(random.next_bool() ? extent : random.next_int(1, 2 * extent + 1));

    const Tensor out = make_random_strided<T>(random, options.sizes);
    ops::resize_into(make_view<T>(out), make_view<T>(data), options, threads);
    CAPTURE(iteration);
    CHECK_LE(measure_resize_error<T>(out, data, options), resize_tolerance<T>);
    CHECK_TENSOR_EQ(ops::resize(make_view<T>(data), options, 1), out, std::integral<T> ? 1 : 1e-3);
  }
}

TEST_CASE_TEMPLATE("resize handles images that span many vectors and batches of rows", T, std::uint8_t, Float16,
                   float) {
  Random random(7);
  const ThreadPool threads(3);
  for (int iteration = 0; iteration < 30; ++iteration) {
    constexpr Index channel_counts[] = {1, 1, 3, 7, 20};
    const Index channel_count = channel_counts[iteration % 5];
    const Shape shape{random.next_int(16, 45), random.next_int(2, 140 / channel_count), channel_count};
    const Tensor data = random.make_array<T>(shape, 0, 250);
    const ops::ResizeOptions options{.sizes = {random.next_int(5, 80), random.next_int(1, 2 * shape[1]), channel_count},
                                     .mode = static_cast<ResizeMode>(iteration % 3),
                                     .antialias = random.next_bool()};
    CAPTURE(iteration);
    CHECK_LE(measure_resize_error<T>(ops::resize(make_view<T>(data), options, threads), data, options),
             resize_tolerance<T>);
  }
}

TEST_CASE("resize follows each rounding mode") {
  using enum ops::NearestMode;
  const auto resize_nearest = [](ops::NearestMode nearest, float scale) {
    return ops::resize(make_iota<float>({4}),
                       {.scales = {scale}, .coordinates = CoordinateMode::asymmetric, .nearest = nearest});
  };
  CHECK_TENSOR_EQ(resize_nearest(round_prefer_floor, 2), make_array<float>({8}, {0, 0, 1, 1, 2, 2, 3, 3}));
  CHECK_TENSOR_EQ(resize_nearest(round_prefer_ceil, 2), make_array<float>({8}, {0, 1, 1, 2, 2, 3, 3, 3}));
  CHECK_TENSOR_EQ(resize_nearest(floor, 0.8F), make_array<float>({3}, {0, 1, 2}));
  CHECK_TENSOR_EQ(resize_nearest(ceil, 0.8F), make_array<float>({3}, {0, 2, 3}));
  CHECK_TENSOR_EQ(resize_nearest(by_direction, 0.8F), resize_nearest(ceil, 0.8F));
  CHECK_TENSOR_EQ(resize_nearest(by_direction, 1.3F), resize_nearest(floor, 1.3F));
  CHECK_TENSOR_EQ(ops::resize(make_iota<float>({9}),
                              {.scales = {0.5F}, .coordinates = CoordinateMode::half_pixel_symmetric, .nearest = ceil}),
                  make_array<float>({4}, {1, 3, 5, 7}));
}

TEST_CASE("resize derives the output's shape") {
  const auto data = make_iota<float>({10, 4});
  const auto get_output_shape = [&](ops::ResizeOptions options) {
    return Tensor(ops::resize(data, std::move(options))).shape();
  };
  CHECK(get_output_shape({.scales = {0.7F}, .axes = {0}}) == Shape{7, 4});
  CHECK(get_output_shape({.sizes = {data.shape()[1], 0}}) == Shape{4, 0});
  CHECK(get_output_shape({.sizes = {5, 5}, .aspect = ops::AspectPolicy::not_larger}) == Shape{5, 2});
  CHECK(get_output_shape({.sizes = {5, 5}, .aspect = ops::AspectPolicy::not_smaller}) == Shape{13, 5});
  CHECK_TENSOR_EQ(ops::resize(3.0F, {}), make_filled({}, 3.0F));

  auto destination = make_filled<float>({4, 2});
  ops::resize_into(xt::view(destination, xt::range(1, 3)), make_filled({1, 1}, 5.0F), {.mode = ResizeMode::linear});
  CHECK_TENSOR_EQ(destination, make_array<float>({4, 2}, {0, 0, 5, 5, 5, 5, 0, 0}));
}

TEST_CASE("resize crops to a region and extrapolates outside the input") {
  CHECK_TENSOR_EQ(ops::resize(make_array<float>({3}, {0, 10, 20}), {.sizes = {5},
                                                                    .mode = ResizeMode::linear,
                                                                    .coordinates = CoordinateMode::tf_crop_and_resize,
                                                                    .roi = {1.25, -0.25},
                                                                    .extrapolation_value = -1}),
                  make_array<float>({5}, {-1, 17.5, 10, 2.5, -1}));
}

TEST_CASE("align_corners maps the last output to the last input, also for a fractional scaled length") {
  const auto resize = [](const Array<float>& input, float scale) {
    return ops::resize(input,
                       {.scales = {scale}, .mode = ResizeMode::linear, .coordinates = CoordinateMode::align_corners});
  };
  CHECK_TENSOR_EQ(resize(make_array<float>({3}, {0, 30, 60}), 1.5F), make_array<float>({4}, {0, 20, 40, 60}), 1e-5);
  CHECK_TENSOR_EQ(resize(make_iota<float>({4}), 0.6F), make_array<float>({2}, {0, 3}));
  CHECK_TENSOR_EQ(resize(make_iota<float>({5}), 1.1F), make_iota<float>({5}));
}

TEST_CASE("resize preserves large integers, strings and complex numbers") {
  constexpr Index large = (Index{1} << 62) + 1;
  const ops::ResizeOptions linear_options{
      .sizes = {4}, .mode = ResizeMode::linear, .coordinates = CoordinateMode::align_corners};
  CHECK_TENSOR_EQ(ops::resize(make_array<Index>({2}, {large, large + 3}), linear_options),
                  make_array<Index>({4}, {large, large + 1, large + 2, large + 3}));
  using Complex = std::complex<float>;
  CHECK_TENSOR_EQ(ops::resize(make_array<Complex>({2}, {{0, 3}, {3, 0}}), linear_options),
                  make_array<Complex>({4}, {{0, 3}, {1, 2}, {2, 1}, {3, 0}}), 1e-6);
  const auto strings = make_filled<std::string>({1, 1, 1}, "word");
  CHECK_TENSOR_EQ(ops::resize(strings, {.scales = {2, 2, 3}}), make_filled<std::string>({2, 2, 3}, "word"));
  CHECK_ERROR_CONTAINS("nearest", ops::resize(strings, {.scales = {2, 2, 3}, .mode = ResizeMode::linear}));
}

TEST_CASE("resize reports invalid sizes and scales") {
  const auto data = make_iota<float>({2, 3});
  CHECK_ERROR_CONTAINS("both given", ops::resize(data, {.sizes = {2, 3}, .scales = {1, 1}}));
  CHECK_ERROR_CONTAINS("must have 2 values", ops::resize(data, {.sizes = {2}}));
  CHECK_ERROR_CONTAINS("positive", ops::resize(data, {.scales = {1, 0}}));
  CHECK_ERROR_CONTAINS("too large", ops::resize(data, {.scales = {1, 1e20F}}));
  CHECK_ERROR_CONTAINS("negative", ops::resize(data, {.sizes = {2, -3}}));
  CHECK_ERROR_CONTAINS("empty", ops::resize(make_iota<float>({0}), {.sizes = {2}}));
}

}  // namespace onnxhl::test
