// Tests sums of many equal terms, for which a single float32 accumulator loses all but three or four digits.

#include "onnxhl/ops/causal_conv.hpp"
#include "onnxhl/ops/col2im.hpp"
#include "onnxhl/ops/conv.hpp"
#include "onnxhl/ops/conv_transpose.hpp"
#include "onnxhl/ops/cumulative.hpp"
#include "onnxhl/ops/lrn.hpp"
#include "onnxhl/ops/pool.hpp"
#include "onnxhl/ops/resize.hpp"
#include "onnxhl/ops/roi_pool.hpp"
#include "onnxhl/ops/softmax.hpp"
#include "support/tensors.hpp"

namespace onnxhl::test {
namespace {

constexpr Index side_length = 500;
constexpr Index term_count = side_length * side_length;
constexpr float term = 0.1F;
constexpr double max_relative_error = 5e-5;

Array<float> make_terms(const Shape& shape) { return make_filled<float>(shape, term); }

/// Returns the largest relative difference between `expected` and an element of `actual`.
double measure_relative_error(const Array<float>& actual, double expected) {
  REQUIRE_GT(actual.size(), 0);
  double max_error = 0;
  for (const float value : actual.storage()) {
    const double error = std::abs(value / expected - 1);
    max_error = error <= max_error ? max_error : error;
    if (std::isnan(error)) break;
  }
  return max_error;
}

}  // namespace

TEST_CASE("convolutions with long filters are accurate by every method") {
  const auto convolve = [](const Shape& input, const Shape& weights, Index group) {
    return ops::conv(make_terms(input), make_filled<float>(weights, 1), make_filled<float>({weights[0]}, 7),
                     {.group = group});
  };
  constexpr double expected = term_count * double{term} + 7;
  CHECK_LT(measure_relative_error(convolve({1, 1, term_count + 5}, {1, 1, term_count}, 1), expected),
           max_relative_error);
  CHECK_LT(measure_relative_error(convolve({1, 10, 52, side_length + 1}, {17, 10, 50, side_length}, 1), expected),
           max_relative_error);
  CHECK_LT(measure_relative_error(convolve({1, 3, side_length, side_length + 4}, {3, 1, side_length, side_length}, 3),
                                  expected),
           max_relative_error);
}

TEST_CASE("transposed and causal convolutions with long filters are accurate") {
  constexpr Index tap_count = 200'000;
  constexpr double expected = tap_count * double{term};
  const auto weights = make_filled<float>({1, 1, tap_count}, 1);
  const auto transposed =
      ops::conv_transpose(make_terms({1, 1, tap_count + 1}), weights, {}, {.pads = {tap_count - 1, tap_count - 1}});
  CHECK_LT(measure_relative_error(transposed, expected), max_relative_error);
  const auto causal =
      ops::causal_conv_with_state(make_terms({1, 1, 3}), weights, {}, make_terms({1, 1, tap_count - 1}));
  CHECK_LT(measure_relative_error(std::get<0>(causal), expected), max_relative_error);
}

TEST_CASE("means of large windows are accurate") {
  const auto image = make_terms({1, 2, side_length, side_length + 40});
  for (const Index stride : {1, 2, 40}) {
    const auto means = ops::average_pool(image, {.kernel_shape = {side_length, side_length}, .strides = {1, stride}});
    CHECK_LT(measure_relative_error(means, term), max_relative_error);
  }
  const auto regions = make_array<float>({1, 4}, {0, 0, side_length, side_length});
  CHECK_LT(measure_relative_error(ops::roi_align(image, regions, {0}), term), max_relative_error);
  const auto resized =
      ops::resize(make_terms({term_count, 2}), {.sizes = {1, 2}, .mode = ops::ResizeMode::linear, .antialias = true});
  CHECK_LT(measure_relative_error(resized, term), max_relative_error);
}

TEST_CASE("the mean of equal integers is that integer") {
  for (Index length = 1; length < 64; ++length) {
    for (const Index width : {length + 1, length + 40}) {
      CHECK_TENSOR_EQ(ops::average_pool(make_filled<float>({1, 2, 1, width}, 255), {.kernel_shape = {1, length}}),
                      make_filled<float>({1, 2, 1, width - length + 1}, 255));
    }
  }
}

TEST_CASE("LRN is accurate over a long window") {
  constexpr Index channel_count = 12'000;
  const auto result = ops::lrn(make_filled<float>({1, channel_count, 1}, 0.31F),
                               ops::LRN{.size = 2 * channel_count + 1, .alpha = 1, .beta = 1, .bias = 0});
  CHECK_LT(measure_relative_error(result, (2.0 * channel_count + 1) / channel_count / 0.31F), 2e-5);
}

TEST_CASE("Col2Im is accurate where many blocks overlap") {
  constexpr Index length = 4200;
  const auto image = ops::col2im(make_terms({1, length, length}), {2 * length - 1}, {length});
  CHECK_EQ(image.data()[length - 1], static_cast<float>(length * double{term}));
}

TEST_CASE("cumulative sums are accurate along any axis and in both directions") {
  for (const Index width : {1, 3}) {
    for (const bool reverse : {false, true}) {
      const auto sums = ops::cum_sum(make_terms({term_count, width}), 0, {.exclusive = reverse, .reverse = reverse});
      auto expected = sums;
      for (Index i = 0; i < term_count * width; ++i) {
        const Index count = reverse ? term_count - 1 - i / width : i / width + 1;
        expected.data()[i] = static_cast<float>(static_cast<double>(count) * term);
      }
      CHECK_TENSOR_EQ(sums, expected);
    }
  }
}

TEST_CASE("softmax includes terms far below the maximum along any axis") {
  for (const Index width : {1, 2}) {
    auto logits = make_filled<float>({term_count, width});
    std::fill_n(logits.data(), width, 17);
    const double tail_sum = (term_count - 1) * std::exp(-17.0);
    CHECK_EQ(ops::softmax(logits, 0).data()[0], doctest::Approx(1 / (1 + tail_sum)).epsilon(max_relative_error));
    CHECK_EQ(ops::log_softmax(logits, 0).data()[0] / -std::log1p(tail_sum),
             doctest::Approx(1).epsilon(max_relative_error));
  }
}

TEST_CASE_TEMPLATE("log_softmax keeps the tiny result of a dominant logit, and counts tied maxima", T, float, double) {
  for (const Shape& shape : {Shape{3, 1}, Shape{40, 1}, Shape{40, 9}}) {
    auto logits = make_filled<T>(shape);
    std::fill_n(logits.data(), shape[1], 50);
    const double tail_sum = static_cast<double>(shape[0] - 1) * std::exp(-50.0);
    CHECK_EQ(ops::log_softmax(logits, 0).data()[0] / -tail_sum, doctest::Approx(1).epsilon(1e-6));
    std::fill_n(logits.data(), 2 * shape[1], 50);
    CHECK_EQ(ops::log_softmax(logits, 0).data()[0], doctest::Approx(-std::log(2.0)).epsilon(1e-6));
  }
}

}  // namespace onnxhl::test
