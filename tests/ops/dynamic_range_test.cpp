// Tests norms and means whose intermediate sums overflow or underflow their dtype.

#include <limits>

#include "onnxhl/ops/global_pool.hpp"
#include "onnxhl/ops/lp_normalization.hpp"
#include "onnxhl/ops/pool.hpp"
#include "onnxhl/ops/reduce.hpp"
#include "support/layouts.hpp"

namespace onnxhl::test {
namespace {

/// Multiplies `values` by 2^exponent, which is exact.
template <class T>
Array<T> scale_by_power_of_two(Array<T> values, int exponent) {
  for (std::size_t i = 0; i < values.size(); ++i) values.data()[i] = std::ldexp(values.data()[i], exponent);
  return values;
}

/// Checks that scaling the input by 2^exponent scales each result by the same factor.
template <class T>
void check_scale_equivariance(int exponent) {
  Random random(1);
  for (int i = 0; i < 10; ++i) {
    const auto input =
        random.make_array<T>({2, random.next_int(1, 40), random.next_int(1, 5), random.next_int(2, 5)}, 0.5, 1);
    const Tensor permuted_input = copy_with_random_layout(scale_by_power_of_two(input, exponent), random);
    const View<T> scaled = make_view<T>(permuted_input);
    const auto check_result = [&](const Array<T>& actual, const Array<T>& expected) {
      CHECK_TENSOR_EQ(scale_by_power_of_two(actual, -exponent), expected, 1e-4);
    };
    const Ints axes = random.next_bool() ? Ints{0, 2} : Ints{3};
    const Index axis = random.next_int(0, 3);
    check_result(ops::reduce_l2(scaled, axes), ops::reduce_l2(input, axes));
    check_result(ops::global_lp_pool(scaled), ops::global_lp_pool(input));
    check_result(ops::global_lp_pool(scaled, {.p = 3}), ops::global_lp_pool(input, {.p = 3}));
    check_result(ops::lp_pool(scaled, {.kernel_shape = {1, 2}}), ops::lp_pool(input, {.kernel_shape = {1, 2}}));
    CHECK_TENSOR_EQ(ops::lp_normalization(scaled, {.axis = axis}), ops::lp_normalization(input, {.axis = axis}), 1e-6);
  }
}

template <class T>
void check_means() {
  constexpr T max = std::numeric_limits<T>::max();
  constexpr T infinity = std::numeric_limits<T>::infinity();
  const auto input =
      make_array<T>({1, 4, 4}, {max, max, max, max, max, max, -max, -max, max, max, -infinity, 1, 1, 2, 3, 6});
  const auto expected = make_array<T>({1, 4, 1}, {max, 0, -infinity, 3});
  CHECK_TENSOR_EQ(ops::reduce_mean(input, {2}), expected);
  CHECK_TENSOR_EQ(ops::global_average_pool(input), expected);
}

}  // namespace

TEST_CASE("norms neither overflow nor underflow") {
  for (const int sign : {-1, 1}) {
    check_scale_equivariance<float>(sign * 70);
    check_scale_equivariance<float>(sign * 100);
    check_scale_equivariance<double>(sign * 900);
  }
}

TEST_CASE("norms handle zeros, the largest finite values and non-finite values") {
  constexpr float max = std::numeric_limits<float>::max();
  constexpr float infinity = std::numeric_limits<float>::infinity();
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  const auto input = make_array<float>({5, 2}, {0, 0, max, -max, infinity, 1, nan, 1, 1, 0});
  CHECK_TENSOR_EQ(ops::reduce_l2(input, {1}), make_array<float>({5, 1}, {0, infinity, infinity, nan, 1}));
  CHECK_TENSOR_EQ(ops::lp_normalization(input, {.p = 1}),
                  make_array<float>({5, 2}, {0, 0, 0.5, -0.5, nan, 0, nan, nan, 1, 0}));
  CHECK_TENSOR_EQ(ops::reduce_l2(make_filled<float>({2, 0}), {1}), make_filled<float>({2, 1}));
}

TEST_CASE("a mean is finite if its terms are") {
  check_means<float>();
  check_means<double>();
}

}  // namespace onnxhl::test
