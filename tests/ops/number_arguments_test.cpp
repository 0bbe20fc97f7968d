// Tests how a typed function interprets a scalar argument: as an operand, as a thread count or as a compile error.

#include <cstdint>
#include <limits>
#include <type_traits>

#include "onnxhl/ops/activation.hpp"
#include "onnxhl/ops/arithmetic.hpp"
#include "onnxhl/ops/clip.hpp"
#include "onnxhl/ops/comparison.hpp"
#include "onnxhl/ops/dft.hpp"
#include "onnxhl/ops/elementary.hpp"
#include "onnxhl/ops/global_pool.hpp"
#include "onnxhl/ops/logic.hpp"
#include "onnxhl/ops/lp_normalization.hpp"
#include "onnxhl/ops/lrn.hpp"
#include "onnxhl/ops/mean_variance_normalization.hpp"
#include "onnxhl/ops/mod.hpp"
#include "onnxhl/ops/pow.hpp"
#include "onnxhl/ops/shape.hpp"
#include "onnxhl/ops/where.hpp"
#include "support/tensors.hpp"

namespace onnxhl::test {
namespace {

static_assert(std::is_convertible_v<int, ThreadPool> && std::is_convertible_v<std::size_t, ThreadPool>);
static_assert(!std::is_constructible_v<ThreadPool, float> && !std::is_constructible_v<ThreadPool, double> &&
              !std::is_constructible_v<ThreadPool, bool>);

/// Evaluates to true if the expression compiles for an Array<T> named `x` and an Array<bool> named `mask`.
#define COMPILES(T, ...)                       \
  []<class X = Array<T>>() {                   \
    return requires(X& x, Array<bool>& mask) { \
      __VA_ARGS__;                             \
      (void)x;                                 \
      (void)mask;                              \
    };                                         \
  }()

/// Checks both forms of `function`: a pool may follow the operands, but a scalar may not.
#define CHECK_NUMBER_IS_AMBIGUOUS(T, function, out, ...)                             \
  static_assert(COMPILES(T, ops::function(__VA_ARGS__, ThreadPool(2))));             \
  static_assert(COMPILES(T, ops::function##_into(out, __VA_ARGS__, ThreadPool(2)))); \
  static_assert(!COMPILES(T, ops::function(__VA_ARGS__, 2)));                        \
  static_assert(!COMPILES(T, ops::function(__VA_ARGS__, {2})));                      \
  static_assert(!COMPILES(T, ops::function(__VA_ARGS__, 0.2F)));                     \
  static_assert(!COMPILES(T, ops::function##_into(out, __VA_ARGS__, std::size_t{2})))

CHECK_NUMBER_IS_AMBIGUOUS(float, relu, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, leaky_relu, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, thresholded_relu, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, elu, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, selu, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, celu, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, hard_sigmoid, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, swish, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, softplus, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, gelu, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, shrink, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, round, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, log, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, isinf, mask, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, lrn, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, dft, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, global_lp_pool, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, lp_normalization, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, mean_variance_normalization, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(float, mod, x, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(std::uint8_t, bit_shift, x, x, x);
CHECK_NUMBER_IS_AMBIGUOUS(Index, size, x, x);

static_assert(COMPILES(float, ops::leaky_relu(x, {.alpha = 0.2F}), ops::leaky_relu(x, {.alpha = 0.2F}, 1)));
static_assert(COMPILES(float, ops::sigmoid(x, 1), ops::exp_into(x, x, 1), ops::global_max_pool(x, 1)));
static_assert(COMPILES(float, ops::add(x, x, 1), ops::less(x, x, 1), ops::prelu(x, x, 1), ops::clip(x, 0, 6, 1)));
static_assert(!COMPILES(float, ops::sigmoid(x, 2.0F)));
static_assert(!COMPILES(float, ops::add(x, x, true)));
static_assert(!COMPILES(float, ops::leaky_relu(x, {.alpha = 0.2F}, 2.0)));

// Only numbers are converted, and only to a dtype that the operator permits.
static_assert(!COMPILES(float, ops::add(x, Array<double>())));
static_assert(!COMPILES(float, ops::add(x, true)));
static_assert(!COMPILES(float, ops::bitwise_and(x, 1)));
static_assert(!COMPILES(float, ops::max(x, 0, Array<int>())));
static_assert(!COMPILES(int, ops::add_into(mask, x, 1)));
static_assert(!COMPILES(bool, ops::equal(x, 2)));

TEST_CASE("a scalar argument is converted to the dtype of the tensor") {
  const auto x = make_array<float>({3}, {-255, 0, 510});
  const auto bytes = make_array<std::uint8_t>({3}, {0, 7, 255});
  const auto mask = make_array<bool>({3}, {true, false, true});
  CHECK_TENSOR_EQ(ops::div(x, 255), make_array<float>({3}, {-1, 0, 2}));
  CHECK_TENSOR_EQ(ops::add(x, 0.5), make_array<float>({3}, {-254.5F, 0.5F, 510.5F}));
  CHECK_TENSOR_EQ(ops::sub(1, x), make_array<float>({3}, {256, 1, -509}));
  CHECK_TENSOR_EQ(ops::mul(x, 0.1), ops::mul(x, 0.1F));
  CHECK_TENSOR_EQ(ops::mul(make_array<Float16>({1}, {3}), 0.5), make_array<Float16>({1}, {1.5}));
  CHECK_TENSOR_EQ(ops::sub(255.0, bytes), make_array<std::uint8_t>({3}, {255, 248, 0}));
  CHECK_TENSOR_EQ(ops::mod(bytes, 4), make_array<std::uint8_t>({3}, {0, 3, 3}));
  CHECK_TENSOR_EQ(ops::bitwise_and(bytes, 0xF0), make_array<std::uint8_t>({3}, {0, 0, 0xF0}));
  CHECK_TENSOR_EQ(ops::less(0, x), make_array<bool>({3}, {false, false, true}));
  CHECK_TENSOR_EQ(ops::max(-1, 0.5, x), make_array<float>({3}, {0.5F, 0.5F, 510}));
  CHECK_TENSOR_EQ(ops::min(bytes, 9), make_array<std::uint8_t>({3}, {0, 7, 9}));
  CHECK_TENSOR_EQ(ops::clip(x, -1, 6.5), make_array<float>({3}, {-1, 0, 6.5F}));
  CHECK_TENSOR_EQ(ops::clip(bytes, Omitted{}, 6), make_array<std::uint8_t>({3}, {0, 6, 6}));
  CHECK_TENSOR_EQ(ops::where(mask, 1, x), make_array<float>({3}, {1, 0, 1}));
  CHECK_TENSOR_EQ(ops::where(mask, 1, 0.5F), make_array<float>({3}, {1, 0.5F, 1}));

  auto out = make_filled<float>({3});
  ops::div_into(out, x, 255);
  ops::max_into(out, 0, out);
  ops::where_into(out, mask, out, 9);
  ops::clip_into(out, out, 1, 8);
  CHECK_TENSOR_EQ(out, make_array<float>({3}, {1, 8, 2}));
}

TEST_CASE("a scalar argument that the dtype cannot represent is an error") {
  const auto bytes = make_array<std::uint8_t>({1}, {1});
  CHECK_ERROR_CONTAINS("Add: the number 0.5 is not representable in the operands' dtype uint8", ops::add(bytes, 0.5));
  CHECK_ERROR_CONTAINS("300 is not representable", ops::less(bytes, 300));
  CHECK_ERROR_CONTAINS("-1 is not representable", ops::clip(bytes, -1, 6));
  CHECK_ERROR_CONTAINS("256 is not representable", ops::max(256.0F, bytes));
  CHECK_ERROR_CONTAINS("nan is not representable", ops::where(true, bytes, std::numeric_limits<double>::quiet_NaN()));

  const auto indices = make_array<Index>({1}, {0});
  CHECK_ERROR_CONTAINS("not representable", ops::add(indices, 0x1p63));
  CHECK_ERROR_CONTAINS("not representable", ops::add(indices, std::numeric_limits<std::uint64_t>::max()));
  CHECK_TENSOR_EQ(ops::add(indices, -0x1p63), make_array<Index>({1}, {std::numeric_limits<Index>::min()}));

  const auto x = make_array<float>({1}, {1});
  CHECK_ERROR_CONTAINS("1e+300 is not representable", ops::mul(x, 1e300));
  CHECK_ERROR_CONTAINS("70000 is not representable", ops::mul(make_array<Float16>({1}, {1}), 70000));
  CHECK_ERROR_CONTAINS("1e-12 is not representable", ops::add(make_array<Float16>({1}, {1}), 1e-12));
  CHECK_TENSOR_EQ(ops::min(x, std::numeric_limits<double>::infinity()), x);
}

TEST_CASE("pow does not narrow its result to the dtype of a scalar base") {
  CHECK_TENSOR_EQ(ops::pow(4, make_array<float>({2}, {0.5F, -1})), make_array<float>({2}, {2, 0.25F}));
  CHECK_TENSOR_EQ(ops::pow(2, make_array<Index>({1}, {40})), make_array<Index>({1}, {Index{1} << 40}));
  CHECK_TENSOR_EQ(ops::pow(0.5, make_array<int>({1}, {2})), make_array<double>({1}, {0.25}));
  CHECK_TENSOR_EQ(ops::pow(make_array<float>({1}, {3}), 2), make_array<float>({1}, {9}));
  auto out = make_filled<float>({1});
  ops::pow_into(out, 2.0, make_array<float>({1}, {-1}));
  CHECK_TENSOR_EQ(out, make_array<float>({1}, {0.5F}));
}

}  // namespace
}  // namespace onnxhl::test
