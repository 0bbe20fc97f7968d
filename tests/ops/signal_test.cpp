#include <complex>
#include <numbers>

#include "onnxhl/ops/cosine_window.hpp"
#include "onnxhl/ops/dft.hpp"
#include "onnxhl/ops/mel_weight_matrix.hpp"
#include "onnxhl/ops/sampling.hpp"
#include "onnxhl/ops/stft.hpp"
#include "support/tensors.hpp"

namespace onnxhl::test {
namespace {

/// Returns the mean of x^power.
template <class T>
double compute_moment(const Array<T>& x, int power) {
  double sum = 0;
  for (std::size_t i = 0; i < x.size(); ++i) sum += std::pow(x.data()[i], power);
  return sum / static_cast<double>(x.size());
}

}  // namespace

TEST_CASE("dft matches its definition for power-of-two, composite and prime lengths") {
  Random random(1);
  for (const Index length : {1, 2, 3, 4, 8, 9, 12, 31, 32, 37, 74, 105, 128, 211, 400}) {
    const auto x = random.make_array<double>({length, 2});
    auto expected = make_filled<double>({length, 2});
    for (Index k = 0; k < length; ++k) {
      std::complex<double> sum;
      for (Index n = 0; n < length; ++n) {
        sum += std::complex(x.data()[2 * n], x.data()[2 * n + 1]) *
               std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k * n) / static_cast<double>(length));
      }
      expected.data()[2 * k] = sum.real();
      expected.data()[2 * k + 1] = sum.imag();
    }
    CHECK_TENSOR_EQ(ops::dft(x), expected, 1e-10);
    CHECK_TENSOR_EQ(ops::dft(expected, {.inverse = true}), x, 1e-10);
    const auto real = random.make_array<double>({2, length, 3, 1});
    const auto half_spectrum = ops::dft(real, {.axis = 1, .onesided = true});
    CHECK_TENSOR_EQ(ops::dft(half_spectrum, {.axis = 1, .length = length, .inverse = true, .onesided = true}), real,
                    1e-10);
  }
  CHECK_ERROR_CONTAINS("last axis", ops::dft(make_filled<double>({4, 2}), {.axis = 1}));
  CHECK_ERROR_CONTAINS("must be positive", ops::dft(make_filled<double>({4, 2}), {.length = 0}));
}

TEST_CASE("stft is accurate in the low-magnitude bins of a constant signal") {
  constexpr Index length = 20;
  const auto get_angle = [](Index k) { return 2 * std::numbers::pi * static_cast<double>(k) / length; };
  Array<float> window = make_filled<float>({length});
  for (Index k = 0; k < length; ++k) window(k) = static_cast<float>(0.5 - 0.5 * std::cos(get_angle(k)));
  const Array<float> bins = ops::stft(make_filled<float>({1, 2 * length, 1}, 0.3F), 5, window);
  for (Index bin = 0; bin <= length / 2; ++bin) {
    double expected_bin = 0;
    for (Index k = 0; k < length; ++k) expected_bin += double{0.3F} * window(k) * std::cos(get_angle(k * bin));
    CHECK_LE(std::abs(bins(0, 1, bin, 0) - expected_bin), 1e-6 * std::abs(expected_bin) + 1e-14);
  }
}

TEST_CASE("stft transforms windowed frames") {
  const auto signal = make_iota<float>({1, 6, 1});
  CHECK_TENSOR_EQ(ops::stft(signal, 3, make_array<float>({2}, {1, 2})),
                  make_array<float>({1, 2, 2, 2}, {2, 0, -2, 0, 11, 0, -5, 0}), 1e-6);
  CHECK_ERROR_CONTAINS("frame_length is 7", ops::stft(signal, 1, Omitted{}, {.frame_length = 7}));
  CHECK_ERROR_CONTAINS("frame_step is 0", ops::stft(signal, 0));
}

TEST_CASE("windows and the mel matrix have their known values") {
  CHECK_TENSOR_EQ(ops::hann_window<float>(4), make_array<float>({4}, {0, 0.5, 1, 0.5}), 1e-7);
  CHECK_TENSOR_EQ(ops::hamming_window<float>(3, {.periodic = false}), make_array<float>({3}, {4.0F / 46, 1, 4.0F / 46}),
                  1e-7);
  CHECK_TENSOR_EQ(ops::blackman_window<float>(1, {.periodic = false}), make_filled<float>({1}, 1), 1e-7);
  CHECK_TENSOR_EQ(
      ops::mel_weight_matrix({.mel_bins = 1, .dft_length = 16, .sample_rate = 8000, .upper_edge_hertz = 4000}),
      make_array<float>({9, 1}, {0, 1, 0.5, 0, 0, 0, 0, 0, 0}));
  CHECK_ERROR_CONTAINS("negative", ops::hann_window<float>(-1));
}

TEST_CASE("random operators follow their distributions and their seeds") {
  const auto normal = ops::random_normal({20'000}, {.mean = 1, .scale = 2, .seed = 1});
  CHECK(std::abs(compute_moment(normal, 1) - 1) < 0.06);
  CHECK(std::abs(compute_moment(normal, 2) - 5) < 0.2);
  CHECK_TENSOR_EQ(ops::random_normal_like(normal, {.mean = 1, .scale = 2, .seed = 1}), normal);
  CHECK(!describe_difference(ops::random_uniform({8}), ops::random_uniform({8})).empty());
  const auto uniform = ops::random_uniform({20'000}, {.low = -1, .high = 2, .seed = 2});
  CHECK(std::abs(compute_moment(uniform, 1) - 0.5) < 0.03);
  CHECK(std::abs(compute_moment(uniform, 2) - 1) < 0.04);
  CHECK(std::abs(compute_moment(ops::bernoulli(make_filled({20'000}, 0.2F), 3), 1) - 0.2) < 0.015);
  const auto classes = ops::multinomial(make_array<float>({1, 3}, {0, -1e30F, std::log(3.0F)}), 20'000, 4);
  CHECK(std::abs(compute_moment(classes, 1) - 1.5) < 0.03);
  CHECK(compute_moment(classes, 2) == 2 * compute_moment(classes, 1));  // Class 1 has zero probability.
}

}  // namespace onnxhl::test
