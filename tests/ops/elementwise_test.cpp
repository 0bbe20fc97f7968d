#include <limits>

#include "onnxhl/ops/activation.hpp"
#include "onnxhl/ops/arithmetic.hpp"
#include "onnxhl/ops/clip.hpp"
#include "onnxhl/ops/comparison.hpp"
#include "onnxhl/ops/dropout.hpp"
#include "onnxhl/ops/elementary.hpp"
#include "onnxhl/ops/logic.hpp"
#include "onnxhl/ops/mod.hpp"
#include "onnxhl/ops/pow.hpp"
#include "onnxhl/ops/where.hpp"
#include "support/layouts.hpp"

namespace onnxhl::test {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

template <class T>
Array<T> make_vector(const std::vector<T>& values) {
  return make_array<T>({std::ssize(values)}, values);
}

Shape make_broadcastable_shape(const Shape& shape, Random& random) {
  Shape result = shape.slice(random.next_bool() ? 0 : static_cast<std::size_t>(random.next_int(0, std::ssize(shape))));
  for (Index& extent : result) extent = random.next_int(0, 2) == 0 ? 1 : extent;
  return result;
}

template <class T>
void check_subtraction(unsigned seed) {
  Random random(seed);
  const ThreadPool threads(3);
  for (int iteration = 0; iteration < 120; ++iteration) {
    const Shape full_shape = make_mixed_shape(random, 0, 5, iteration % 10 == 0 ? 100'000 : 5'000);
    const Tensor a = copy_with_random_layout(
        random.make_array<T>(random.next_bool() ? full_shape : make_broadcastable_shape(full_shape, random), 50, 100),
        random);
    const Tensor b =
        copy_with_random_layout(random.make_array<T>(make_broadcastable_shape(full_shape, random), 0, 50), random);
    const Shape shape = broadcast_shapes(a.shape(), b.shape());
    const Tensor broadcast_a = a.as_strided(shape, broadcast_strides(a.shape(), a.strides(), shape));
    const Tensor broadcast_b = b.as_strided(shape, broadcast_strides(b.shape(), b.strides(), shape));
    Array<T> expected = make_filled<T>(shape);
    for (Index i = 0; i < multiply_dims(shape); ++i) {
      expected.data()[i] = static_cast<T>(element_at<T>(broadcast_a, i) - element_at<T>(broadcast_b, i));
    }
    const Tensor result =
        a.shape() == shape && random.next_bool() ? a : copy_with_random_layout(make_filled<T>(shape), random);
    ops::sub_into(make_view<T>(result), make_view<T>(a), make_view<T>(b), threads);
    CHECK_TENSOR_EQ(result, expected);
  }
}

/// Returns the maximum error of `function` relative to `reference`, in ulp, for magnitudes from `min_magnitude` to
/// `max_magnitude`.
template <class Function>
double measure_max_ulp_error(const Function& function, double (*reference)(double), double min_magnitude,
                             double max_magnitude, bool both_signs = true) {
  constexpr Index count = 20'001;
  Array<float> x = make_filled<float>({count});
  for (Index i = 0; i < count; ++i) {
    const double magnitude =
        min_magnitude * std::pow(max_magnitude / min_magnitude, static_cast<double>(i) / (count - 1));
    x.data()[i] = static_cast<float>(both_signs && i % 2 == 1 ? -magnitude : magnitude);
  }
  const Array<float> y = function(x);
  double max_error = 0;
  for (Index i = 0; i < count; ++i) {
    const double expected = reference(x.data()[i]);
    const double error = std::abs(y.data()[i] - expected) / std::ldexp(1.0, std::max(std::ilogb(expected), -126) - 23);
    max_error = error <= max_error || std::isnan(max_error) ? max_error : error;
  }
  return max_error;
}

}  // namespace

TEST_CASE("elementwise operators support any strides, broadcasting and in-place output") {
  check_subtraction<float>(1);
  check_subtraction<std::uint8_t>(2);
  check_subtraction<std::int64_t>(3);
  check_subtraction<Float16>(4);
  CHECK_TENSOR_EQ(ops::sub(make_filled<float>({0, 3}), make_filled<float>({3})), make_filled<float>({0, 3}));
  CHECK_ERROR_CONTAINS("do not broadcast", ops::sub(make_filled<float>({2, 3}), make_filled<float>({2})));
}

TEST_CASE("the vector functions are accurate to a few ulp") {
  CHECK(measure_max_ulp_error(ops::exp, [](double x) { return std::exp(x); }, 1e-6, 88) < 2);
  CHECK(measure_max_ulp_error(ops::log, [](double x) { return std::log(x); }, 1e-44, 1e38, false) < 3);
  CHECK(measure_max_ulp_error(ops::log, [](double x) { return std::log(x); }, 0.51, 2, false) < 4);
  CHECK(measure_max_ulp_error(ops::tanh, [](double x) { return std::tanh(x); }, 1e-30, 50) < 6);
  CHECK(measure_max_ulp_error(ops::erf, [](double x) { return std::erf(x); }, 1e-30, 1e10) < 6);
  CHECK(measure_max_ulp_error(ops::sin, [](double x) { return std::sin(x); }, 1e-6, 1e6) < 4);
  CHECK(measure_max_ulp_error(ops::cos, [](double x) { return std::cos(x); }, 1e-6, 1e6) < 4);
  CHECK(measure_max_ulp_error(ops::atan, [](double x) { return std::atan(x); }, 1e-6, 1e10) < 4);
  CHECK(measure_max_ulp_error(ops::asin, [](double x) { return std::asin(x); }, 1e-3, 1) < 4);
  CHECK(measure_max_ulp_error(ops::acos, [](double x) { return std::acos(x); }, 1e-3, 0.99999) < 4);
  CHECK(measure_max_ulp_error(ops::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 1e-6, 85) < 4);
  CHECK(measure_max_ulp_error(ops::softplus, [](double x) { return std::log1p(std::exp(x)); }, 1e-6, 85) < 5);
  // Gelu must be accurate to 0.1% in the lower tail, where 1 + erf(x) suffers catastrophic cancellation.
  CHECK(measure_max_ulp_error(
            ops::gelu, [](double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; }, 1e-6, 5.5) < 8000);
}

TEST_CASE("quotients and roots are correctly rounded") {
  Random random(5);
  Array<float> a = random.make_array({500}, 0, 100);
  const Array<float> b = random.make_array({500}, 1, 100);
  a(0) = std::bit_cast<float>(infinity_bits<float>);
  const Array<float> quotients = ops::div(a, b);
  const Array<float> roots = ops::sqrt(a);
  CHECK((is_infinite(quotients(0)) && is_infinite(roots(0))));
  for (std::size_t i = 1; i < a.size(); ++i) {
    CHECK_EQ(quotients(i), static_cast<float>(double{a(i)} / b(i)));
    CHECK_EQ(roots(i), static_cast<float>(std::sqrt(double{a(i)})));
  }
}

TEST_CASE("the remainder of floats is that of std::fmod") {
  Random random(6);
  Array<float> a = random.make_array({2000});
  Array<float> b = random.make_array({2000});
  for (std::size_t i = 0; i < a.size(); ++i) {
    b(i) = std::ldexp(b(i), static_cast<int>(random.next_int(-140, 90)));
    a(i) = b(i) * (i % 2 == 0 ? std::round(a(i) * 100) : std::ldexp(a(i), static_cast<int>(random.next_int(-3, 30))));
  }
  b(0) = 0;
  b(1) = a(2) = std::numeric_limits<float>::infinity();
  Array<float> expected = a;
  for (std::size_t i = 0; i < a.size(); ++i) expected(i) = std::fmod(a(i), b(i));
  CHECK_TENSOR_EQ(ops::mod(a, b, {.fmod = true}), expected);
}

TEST_CASE("the vector functions handle infinities and NaN") {
  const auto x = make_vector<float>({-infinity, infinity, nan, 0});
  CHECK_TENSOR_EQ(ops::exp(x), make_vector<float>({0, infinity, nan, 1}));
  CHECK_TENSOR_EQ(ops::log(x), make_vector<float>({nan, infinity, nan, -infinity}));
  CHECK_TENSOR_EQ(ops::tanh(x), make_vector<float>({-1, 1, nan, 0}));
  CHECK_TENSOR_EQ(ops::erf(x), make_vector<float>({-1, 1, nan, 0}));
  CHECK_TENSOR_EQ(ops::sin(x), make_vector<float>({nan, nan, nan, 0}));
  CHECK_TENSOR_EQ(ops::sigmoid(x), make_vector<float>({0, 1, nan, 0.5}));
  CHECK_TENSOR_EQ(ops::relu(x), make_vector<float>({0, infinity, nan, 0}));
  CHECK_TENSOR_EQ(ops::sign(x), make_vector<float>({-1, 1, nan, 0}));
  CHECK_TENSOR_EQ(ops::max(x, 1.0F), make_vector<float>({1, infinity, nan, 1}));
  CHECK_TENSOR_EQ(ops::min(1.0F, x), make_vector<float>({-infinity, 1, nan, 0}));
  CHECK_TENSOR_EQ(ops::clip(x, -1.0F, 1.0F), make_vector<float>({-1, 1, nan, 0}));
  CHECK_TENSOR_EQ(ops::isnan(x), make_vector<bool>({false, false, true, false}));
  CHECK_TENSOR_EQ(ops::isinf(x, {.detect_negative = false}), make_vector<bool>({false, true, false, false}));
}

TEST_CASE("integer arithmetic wraps and rejects division by zero") {
  constexpr auto lowest = std::numeric_limits<std::int64_t>::min();
  const auto x = make_vector<std::int64_t>({lowest, -7, 7});
  CHECK_TENSOR_EQ(ops::div(x, make_vector<std::int64_t>({-1, 2, -2})), make_vector<std::int64_t>({lowest, -3, -3}));
  CHECK_TENSOR_EQ(ops::mod(x, make_vector<std::int64_t>({-1, 2, -2})), make_vector<std::int64_t>({0, 1, -1}));
  CHECK_TENSOR_EQ(ops::mod(x, make_vector<std::int64_t>({-1, 2, -2}), {.fmod = true}),
                  make_vector<std::int64_t>({0, -1, 1}));
  CHECK_TENSOR_EQ(ops::abs(x), make_vector<std::int64_t>({lowest, 7, 7}));
  CHECK_TENSOR_EQ(ops::mul(std::uint16_t{65535}, std::uint16_t{65535}), make_filled<std::uint16_t>({}, 1));
  CHECK_TENSOR_EQ(ops::div(std::int8_t{-128}, std::int8_t{-1}), make_filled<std::int8_t>({}, -128));
  CHECK_TENSOR_EQ(ops::bit_shift(std::uint8_t{3}, make_vector<std::uint8_t>({1, 7, 8})),
                  make_vector<std::uint8_t>({6, 128, 0}));
  CHECK_ERROR_CONTAINS("division by zero", ops::div(x, std::int64_t{0}));
  CHECK_ERROR_CONTAINS("division by zero", ops::mod(x, std::int64_t{0}));
}

TEST_CASE("pow with exponent 0.5 equals std::pow at -0 and minus infinity") {
  const auto check_half_power = []<class T>(T half) {
    const auto result = ops::pow(make_vector<T>({-T{0}, get_min_value<T>(), -1, 4}), half);
    CHECK_TENSOR_EQ(result, make_vector<T>({0, -get_min_value<T>(), std::numeric_limits<T>::quiet_NaN(), 2}));
    CHECK_FALSE(std::signbit(result(0)));
  };
  check_half_power(0.5F);
  check_half_power(0.5);
}

TEST_CASE("a zero remainder has the sign of the divisor, unless fmod is set") {
  CHECK_FALSE(std::signbit(ops::mod(make_vector<float>({-4}), 2.0F)(0)));
  CHECK(std::signbit(ops::mod(make_vector<float>({4}), -2.0F)(0)));
  CHECK(std::signbit(ops::mod(make_vector<float>({-4}), 2.0F, {.fmod = true})(0)));
}

TEST_CASE("celu with a negative alpha is accurate near zero") {
  CHECK_TENSOR_EQ(ops::celu(make_vector<float>({-1e-7F, -1e-10F}), {.alpha = -1}),
                  make_vector<float>({-1e-7F, -1e-10F}), 1e-13);
  CHECK_TENSOR_EQ(ops::celu(make_vector<float>({-1, -200}), {.alpha = -1}),
                  make_vector<float>({-1.7182818F, get_min_value<float>()}), 1e-6);
}

TEST_CASE("pow accepts mixed dtypes and is exact for integers") {
  const auto x = make_vector<float>({4, 9});
  CHECK_TENSOR_EQ(ops::pow(x, 2.0F), make_vector<float>({16, 81}));
  CHECK_TENSOR_EQ(ops::pow(x, 3), make_vector<float>({64, 729}));
  CHECK_TENSOR_EQ(ops::pow(x, 0.5F), make_vector<float>({2, 3}));
  CHECK_TENSOR_EQ(ops::pow(x, make_vector<float>({2, 0.5})), make_vector<float>({16, 3}));
  CHECK_TENSOR_EQ(ops::pow(std::int64_t{3}, std::uint8_t{39}), make_filled<std::int64_t>({}, 4052555153018976267));
  CHECK_TENSOR_EQ(ops::pow(make_vector<int>({2, -1, 1}), -3), make_vector<int>({0, -1, 1}));
  CHECK_TENSOR_EQ(ops::pow(make_vector<int>({10, 16}), 0.5F), make_vector<int>({3, 4}));
  CHECK_ERROR_CONTAINS("exponent Y is -1", ops::pow(0, -1));
}

TEST_CASE("the other elementwise operators produce known values") {
  const auto x = make_vector<float>({-2.5, -0.5, 1.5, 2.5});
  CHECK_TENSOR_EQ(ops::round(x), make_vector<float>({-2, 0, 2, 2}));
  CHECK_TENSOR_EQ(ops::leaky_relu(x, {.alpha = 2}), make_vector<float>({-5, -1, 1.5, 2.5}));
  CHECK_TENSOR_EQ(ops::shrink(x, {.lambda = 1, .bias = 1}), make_vector<float>({-1.5, 0, 0.5, 1.5}));
  CHECK_TENSOR_EQ(ops::clip(x, Omitted{}, 0.0F), make_vector<float>({-2.5, -0.5, 0, 0}));
  CHECK_TENSOR_EQ(ops::clip(x, 2.0F, 1.0F), make_filled<float>({4}, 1));
  CHECK_TENSOR_EQ(ops::mean(1.0F, 2.0F, x, 1.5F), make_vector<float>({0.5, 1, 1.5, 1.75}));
  const auto large = make_filled<Float16>({2}, Float16(60'000.0F));
  CHECK_TENSOR_EQ(ops::mean(large, large, large), large);
  CHECK_TENSOR_EQ(ops::logical_xor(ops::less(x, 2.0F), ops::greater(x, -1.0F)),
                  make_vector<bool>({true, false, false, true}));
  const auto strings = make_vector<std::string>({"a", "b"});
  CHECK_TENSOR_EQ(ops::where(ops::equal(strings, std::string("b")), std::string("c"), strings),
                  make_vector<std::string>({"a", "c"}));
  CHECK_ERROR_CONTAINS("slope", ops::prelu(x, make_filled<float>({2, 4})));
  CHECK_ERROR_CONTAINS("one value", ops::clip(x, x));
}

TEST_CASE("dropout zeroes the fraction given by ratio, and only in training mode") {
  const auto ones = make_filled<float>({4000}, 1);
  CHECK_TENSOR_EQ(std::get<0>(ops::dropout(ones)), ones);
  const auto [result, mask] = ops::dropout(ones, {.ratio = 0.75F, .training = true, .seed = 1});
  CHECK_TENSOR_EQ(result, ops::where(mask, 4.0F, 0.0F));
  CHECK(std::abs(std::count(mask.data(), mask.data() + mask.size(), true) - 1000) < 120);
  CHECK_ERROR_CONTAINS("ratio", ops::dropout(ones, {.ratio = 1, .training = true}));
}

}  // namespace onnxhl::test
