#include "onnxhl/ops/reduce.hpp"

#include <limits>

#include "onnxhl/ops/arg_extreme.hpp"
#include "onnxhl/ops/cumulative.hpp"
#include "onnxhl/ops/global_pool.hpp"
#include "onnxhl/ops/log_sum_exp.hpp"
#include "support/layouts.hpp"

namespace onnxhl::test {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

/// Compares `reduce` with a naive fold by `combine`. The elements are small integers, so sums are exact in any order.
template <class T, class Reduce, class Combine>
void check_reduction(unsigned seed, const Reduce& reduce, T identity, const Combine& combine) {
  Random random(seed);
  const ThreadPool threads(3);
  for (int iteration = 0; iteration < 80; ++iteration) {
    const Shape shape = make_mixed_shape(random, 0, 5, iteration % 8 == 0 ? 150'000 : 6'000);
    auto values = random.make_array<T>(shape, -9, 9);
    for (std::size_t i = 0; i < values.size(); ++i) values.data()[i] = static_cast<T>(std::round(values.data()[i]));
    Dims axes;
    Shape reduced_shape = shape;
    for (const Index axis : make_all_axes(shape.size())) {
      if (random.next_bool()) continue;
      axes.push_back(axis);
      reduced_shape[axis] = 1;
    }
    auto expected = make_filled<T>(reduced_shape, identity);
    const Strides output_strides = broadcast_strides(reduced_shape, make_contiguous_strides(reduced_shape), shape);
    for (Index i = 0; i < multiply_dims(shape); ++i) {
      T& result = expected.data()[get_element_offset(i, shape, output_strides, shape.size())];
      result = combine(result, values.data()[i]);
    }
    const Tensor input = copy_with_random_layout(values, random, random.next_bool());
    CHECK_TENSOR_EQ(reduce(make_view<T>(input), axes, {.noop_with_empty_axes = true}, threads), expected);
  }
}

}  // namespace

TEST_CASE("reductions support any axes in any layout") {
  check_reduction(1, ops::reduce_sum, 0.0F, [](float sum, float x) { return sum + x; });
  check_reduction(2, ops::reduce_sum_square, 0.0F, [](float sum, float x) { return sum + x * x; });
  check_reduction(3, ops::reduce_max, -infinity, [](float maximum, float x) { return std::max(maximum, x); });
  check_reduction(4, ops::reduce_l1, Index{0}, [](Index sum, Index x) { return sum + std::abs(x); });
}

TEST_CASE("long sums are accurate, and the same on any number of threads") {
  const auto tenths = make_filled<float>({1'000'001, 3}, 0.1F);
  CHECK_TENSOR_EQ(ops::reduce_mean(tenths), make_filled({1, 1}, 0.1F), 2e-6);
  CHECK_TENSOR_EQ(ops::reduce_mean(tenths, {0}), make_filled({1, 3}, 0.1F), 2e-6);
  const auto noise = Random(1).make_array({700, 900});
  CHECK_TENSOR_EQ(ops::reduce_sum(noise, {}, {}, 3), ops::reduce_sum(noise, {}, {}, 1));
  CHECK_TENSOR_EQ(ops::reduce_sum(noise, {0}, {}, 3), ops::reduce_sum(noise, {0}, {}, 1));
}

TEST_CASE("reductions of an empty tensor return their identity") {
  CHECK_TENSOR_EQ(ops::reduce_prod(make_filled<float>({2, 0}), {1}, {.keep_dims = false}), make_filled<float>({2}, 1));
  CHECK_TENSOR_EQ(ops::reduce_max(make_filled<std::int8_t>({0})), make_filled<std::int8_t>({1}, -128));
  CHECK_TENSOR_EQ(ops::reduce_min(make_filled<bool>({0})), make_filled({1}, true));
  CHECK_TENSOR_EQ(ops::reduce_mean(make_filled<int>({0})), make_filled({1}, 0));
  CHECK_TENSOR_EQ(ops::reduce_log_sum_exp(make_filled<float>({0})), make_filled({1}, -infinity));
  CHECK_ERROR_CONTAINS("is empty", ops::arg_max(make_filled<float>({2, 0}), 1));
  CHECK_ERROR_CONTAINS("twice", ops::reduce_sum(make_filled<float>({2, 2}), {1, -1}));
}

TEST_CASE("reduce_max and arg_min select NaN at any index") {
  for (Index nan_index = 0; nan_index < 75; ++nan_index) {
    auto x = make_iota<float>({75});
    x.data()[nan_index] = nan;
    CHECK_TENSOR_EQ(ops::reduce_max(x), make_filled({1}, nan));
    CHECK_TENSOR_EQ(ops::arg_min(x), make_filled({1}, nan_index));
  }
}

TEST_CASE("arg_max finds the first or the last of equal maxima") {
  Random random(6);
  for (int iteration = 0; iteration < 60; ++iteration) {
    const Shape shape = make_mixed_shape(random, 3, 3, 20'000);
    const bool select_last = random.next_bool();
    auto x = random.make_array(shape, 0, 30);
    for (std::size_t i = 0; i < x.size(); ++i) x.data()[i] = std::floor(x.data()[i]);
    auto expected = make_filled<Index>({shape[0], shape[2]});
    for (Index k = 0; k < shape[0] * shape[2]; ++k) {
      const auto get_value = [&](Index row) {
        return x.data()[(k / shape[2] * shape[1] + row) * shape[2] + k % shape[2]];
      };
      Index& best_index = expected.data()[k];
      for (Index row = 1; row < shape[1]; ++row)
        best_index = get_value(row) > get_value(best_index) || (select_last && get_value(row) == get_value(best_index))
                         ? row
                         : best_index;
    }
    const Tensor input = copy_with_random_layout(x, random);
    CHECK_TENSOR_EQ(ops::arg_max(make_view<float>(input), 1, {.keep_dims = false, .select_last_index = select_last}),
                    expected);
  }
}

TEST_CASE("an integer result is correct even if its intermediate sum overflows") {
  const auto large = make_filled<int>({2}, 2'000'000'000);
  CHECK_TENSOR_EQ(ops::reduce_mean(large), make_filled<int>({1}, 2'000'000'000));
  CHECK_TENSOR_EQ(ops::reduce_log_sum(large), make_filled<int>({1}, 22));
  CHECK_TENSOR_EQ(ops::reduce_l2(make_array<int>({3}, {30'000, -40'000, 120'000})), make_filled<int>({1}, 130'000));
  constexpr Index max_int64 = std::numeric_limits<Index>::max();
  constexpr Index min_int64 = std::numeric_limits<Index>::min();
  const auto rows = make_array<Index>({4, 3}, {max_int64, max_int64, max_int64 - 1, min_int64, min_int64, min_int64 + 1,
                                               max_int64, min_int64, -6, min_int64, min_int64, min_int64});
  CHECK_TENSOR_EQ(ops::reduce_mean(rows, {1}),
                  make_array<Index>({4, 1}, {max_int64 - 1, min_int64 + 1, -2, min_int64}));
  constexpr std::uint64_t max_uint64 = ~std::uint64_t{0};
  CHECK_TENSOR_EQ(ops::reduce_mean(make_array<std::uint64_t>({2}, {max_uint64, max_uint64 - 3})),
                  make_filled<std::uint64_t>({1}, max_uint64 - 2));
  Random random(5);
  for (int iteration = 0; iteration < 50; ++iteration) {
    const auto x = random.make_array<Index>({random.next_int(1, 9)}, -1e12, 1e12);
    CHECK_TENSOR_EQ(ops::reduce_mean(x), make_filled<Index>({1}, ops::reduce_sum(x).data()[0] / std::ssize(x)));
  }
}

TEST_CASE("the other reductions produce known values") {
  const auto x = make_array<float>({1, 2, 2}, {3, -4, 1000, 1000});
  CHECK_TENSOR_EQ(ops::reduce_l2(x, {2}), make_array<float>({1, 2, 1}, {5, 1414.2136F}), 1e-3);
  CHECK_TENSOR_EQ(ops::reduce_log_sum_exp(x, {2}), make_array<float>({1, 2, 1}, {3.000911F, 1000.6931F}), 1e-3);
  CHECK_TENSOR_EQ(ops::global_average_pool(x), make_array<float>({1, 2, 1}, {-0.5, 1000}));
  CHECK_TENSOR_EQ(ops::global_lp_pool(x, {.p = 3}), make_array<float>({1, 2, 1}, {4.497941F, 1259.921F}), 1e-3);
  const auto y = make_array<int>({2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK_TENSOR_EQ(ops::cum_sum(y, -1, {.exclusive = true, .reverse = true}),
                  make_array<int>({2, 3}, {5, 3, 0, 11, 6, 0}));
  CHECK_TENSOR_EQ(ops::cum_prod(y, 0), make_array<int>({2, 3}, {1, 2, 3, 4, 10, 18}));
}

}  // namespace onnxhl::test
