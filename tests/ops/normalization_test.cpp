#include <limits>

#include "onnxhl/ops/batch_normalization.hpp"
#include "onnxhl/ops/group_normalization.hpp"
#include "onnxhl/ops/layer_normalization.hpp"
#include "onnxhl/ops/loss.hpp"
#include "onnxhl/ops/lp_normalization.hpp"
#include "onnxhl/ops/lrn.hpp"
#include "onnxhl/ops/mean_variance_normalization.hpp"
#include "onnxhl/ops/softmax.hpp"
#include "support/layouts.hpp"

namespace onnxhl::test {
namespace {

/// Standardises each group of `length` consecutive elements, then applies one scale and bias to each group of
/// `plane_size` elements.
Array<float> compute_reference_normalization(Array<float> x, Index length, const Array<float>& scale,
                                             const Array<float>& bias, Index plane_size) {
  for (Index first = 0; first < std::ssize(x); first += length) {
    float* row = x.data() + first;
    double mean = 0;
    double variance = 0;
    for (Index i = 0; i < length; ++i) mean += row[i] / static_cast<double>(length);
    for (Index i = 0; i < length; ++i) variance += std::pow(row[i] - mean, 2) / static_cast<double>(length);
    for (Index i = 0; i < length; ++i) {
      const Index k = (first + i) / plane_size % std::ssize(scale);
      row[i] = static_cast<float>((row[i] - mean) / std::sqrt(variance + 0.01) * scale.data()[k] + bias.data()[k]);
    }
  }
  return x;
}

}  // namespace

TEST_CASE("softmax supports any axis in any layout") {
  Random random(1);
  for (int iteration = 0; iteration < 100; ++iteration) {
    const Shape shape = make_mixed_shape(random, 3, 3, 20'000);
    const auto x = random.make_array(shape, 990, 1000);
    auto expected = x;
    auto logarithms = x;
    for (Index k = 0; k < shape[0] * shape[2]; ++k) {
      const auto get_offset = [&](Index row) { return (k / shape[2] * shape[1] + row) * shape[2] + k % shape[2]; };
      double sum = 0;
      for (Index row = 0; row < shape[1]; ++row) sum += std::exp(x.data()[get_offset(row)] - 1000.0);
      for (Index row = 0; row < shape[1]; ++row) {
        const double logarithm = x.data()[get_offset(row)] - 1000.0 - std::log(sum);
        logarithms.data()[get_offset(row)] = static_cast<float>(logarithm);
        expected.data()[get_offset(row)] = static_cast<float>(std::exp(logarithm));
      }
    }
    const Tensor input = copy_with_random_layout(x, random, random.next_bool());
    CHECK_TENSOR_EQ(ops::log_softmax(make_view<float>(input), 1), logarithms, 2e-5);
    ops::softmax_into(make_view<float>(input), make_view<float>(input), 1, 3);
    CHECK_TENSOR_EQ(input, expected, 1e-6);
  }
}

TEST_CASE("softmax handles masked scores") {
  auto scores = make_filled({17}, -std::numeric_limits<float>::infinity());
  auto expected_one_hot = make_filled<float>({17});
  scores.data()[3] = -5;
  expected_one_hot.data()[3] = 1;
  CHECK_TENSOR_EQ(ops::softmax(scores), expected_one_hot);
  CHECK_TENSOR_EQ(ops::hardmax(scores), expected_one_hot);
  CHECK_TENSOR_EQ(ops::softmax(make_filled({17}, std::numeric_limits<float>::lowest())), make_filled({17}, 1.0F / 17),
                  1e-8);
}

TEST_CASE("layer and group normalisation stay accurate far from zero, in any layout") {
  Random random(2);
  for (int iteration = 0; iteration < 60; ++iteration) {
    const Index group_count = random.next_int(1, 4);
    const Index channel_count = group_count * random.next_int(1, 9);
    const Index plane_size = random.next_int(1, iteration % 10 == 0 ? 3000 : 90);
    const auto x = random.make_array({2, channel_count, plane_size}, 99, 101);
    const Tensor input = copy_with_random_layout(x, random, false);
    auto scale = random.make_array({channel_count});
    auto bias = random.make_array({channel_count});
    CHECK_TENSOR_EQ(
        ops::group_normalization(make_view<float>(input), scale, bias, group_count, {.epsilon = 0.01F}),
        compute_reference_normalization(x, channel_count / group_count * plane_size, scale, bias, plane_size), 2e-4);
    CHECK_TENSOR_EQ(ops::layer_normalization(x, view(scale.data(), {channel_count, 1}),
                                             view(bias.data(), {channel_count, 1}), {.epsilon = 0.01F}),
                    compute_reference_normalization(x, plane_size, scale, bias, plane_size), 2e-4);
    scale = random.make_array({plane_size});
    bias = random.make_array({plane_size});
    CHECK_TENSOR_EQ(ops::layer_normalization(make_view<float>(input), scale, bias, {.epsilon = 0.01F}),
                    compute_reference_normalization(x, plane_size, scale, bias, 1), 2e-4);
  }
}

TEST_CASE("batch normalisation uses the given statistics, or in training those of the batch") {
  const auto x = make_array<float>({2, 2}, {1, 10, 3, 30});
  const auto make_values = [](double a, double b) { return make_array<double>({2}, {a, b}); };
  CHECK_TENSOR_EQ(ops::batch_normalization(x, make_values(2, 1), make_values(0, 5), make_values(1, 10),
                                           make_values(4, 100), {.epsilon = 0}),
                  make_array<float>({2, 2}, {0, 5, 2, 7}), 1e-6);
  const auto [y, mean, variance] = ops::batch_normalization_training(
      x, make_values(2, 1), make_values(0, 5), make_values(0, 0), make_values(3, 0), {.epsilon = 0, .momentum = 0.5});
  CHECK_TENSOR_EQ(y, make_array<float>({2, 2}, {-2, 4, 2, 6}), 1e-6);
  CHECK_TENSOR_EQ(mean, make_values(1, 10));
  CHECK_TENSOR_EQ(variance, make_values(2, 50));
  auto results = std::tuple(x, make_values(0, 0), make_values(3, 0));
  auto& [in_place, running_mean, running_variance] = results;
  ops::batch_normalization_training_into(std::tie(in_place, running_mean, running_variance), in_place,
                                         make_values(2, 1), make_values(0, 5), running_mean, running_variance,
                                         {.epsilon = 0, .momentum = 0.5});
  CHECK_TENSOR_EQ(in_place, y);
  CHECK_TENSOR_EQ(running_variance, variance);
  CHECK_ERROR_CONTAINS("must have 2 elements",
                       ops::batch_normalization(x, make_values(1, 1), make_values(0, 0), 0.0, make_values(1, 1)));
}

TEST_CASE("the other normalisations produce known values") {
  const auto x = make_array<float>({2, 2}, {3, -4, 0, 0});
  CHECK_TENSOR_EQ(ops::lp_normalization(x), make_array<float>({2, 2}, {0.6F, -0.8F, 0, 0}), 1e-6);
  CHECK_TENSOR_EQ(ops::lp_normalization(make_array<float>({2}, {1e-40F, 0}), {.p = 1}), make_array<float>({2}, {1, 0}));
  CHECK_TENSOR_EQ(ops::mean_variance_normalization(x, {.axes = {0}}), make_array<float>({2, 2}, {1, -1, -1, 1}), 1e-6);
  CHECK_TENSOR_EQ(ops::rms_normalization(x, 2.0, {.epsilon = 12.5}), make_array<double>({2, 2}, {1.2, -1.6, 0, 0}),
                  1e-6);
  CHECK_TENSOR_EQ(ops::lrn(x, {.size = 2, .alpha = 2, .beta = 1, .bias = 4}),
                  make_array<float>({2, 2}, {3.0F / 29, -0.2F, 0, 0}), 1e-6);
  CHECK_ERROR_CONTAINS("the channel count of X (2) must be divisible by num_groups (3)",
                       ops::group_normalization(x, x, x, 3));
}

TEST_CASE("losses apply weights and ignore_index, and validate their labels") {
  const auto x = make_array<float>({3, 2}, {-1, -2, -3, -4, -5, -6});
  const auto labels = make_array<int>({3}, {1, 9, 0});
  CHECK_TENSOR_EQ(ops::negative_log_likelihood_loss(x, labels, make_array<float>({2}, {1, 3}), {.ignore_index = 9}),
                  make_filled({}, 2.75F));
  CHECK_TENSOR_EQ(
      ops::softmax_cross_entropy_loss(x, labels, Omitted{}, {.reduction = ops::LossReduction::none, .ignore_index = 9}),
      make_array<float>({3}, {1.3132617F, 0, 0.3132617F}), 1e-6);
  CHECK_ERROR_CONTAINS("label 9", ops::negative_log_likelihood_loss(x, labels));
}

}  // namespace onnxhl::test
