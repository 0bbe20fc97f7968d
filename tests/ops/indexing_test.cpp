#include <limits>
#include <numeric>

#include "onnxhl/ops/center_crop_pad.hpp"
#include "onnxhl/ops/compress.hpp"
#include "onnxhl/ops/eye_like.hpp"
#include "onnxhl/ops/gather_elements.hpp"
#include "onnxhl/ops/gather_nd.hpp"
#include "onnxhl/ops/non_zero.hpp"
#include "onnxhl/ops/one_hot.hpp"
#include "onnxhl/ops/reverse_sequence.hpp"
#include "onnxhl/ops/scatter_elements.hpp"
#include "onnxhl/ops/tensor_scatter.hpp"
#include "onnxhl/ops/top_k.hpp"
#include "onnxhl/ops/trilu.hpp"
#include "onnxhl/ops/unique.hpp"
#include "support/coordinates.hpp"

namespace onnxhl::test {
namespace {

constexpr float nan = std::numeric_limits<float>::quiet_NaN();
constexpr Index max_index = std::numeric_limits<Index>::max();

Array<Index> make_int64_array(const std::vector<Index>& values) {
  return make_array<Index>({std::ssize(values)}, values);
}

}  // namespace

TEST_CASE("gather_elements and scatter_elements match naive references") {
  Random random(7);
  for (int iteration = 0; iteration < 100; ++iteration) {
    const Tensor data = make_random_strided<float>(random, make_test_shape(random, iteration, 1, 1));
    const Index axis = random.next_int(0, std::ssize(data.shape()) - 1);
    const Index extent = data.shape()[axis];
    Shape shape = data.shape();
    for (Index& dim : shape) dim = random.next_int((dim + 1) / 2, dim);
    shape[axis] = random.next_int(0, 5);
    const Tensor indices =
        generate_tensor<Index>(shape, [&](const Dims&) { return random.next_int(-extent, extent - 1); });
    const auto get_data_position = [&](Dims position) {
      position[axis] = (at<Index>(indices, position) + extent) % extent;
      return position;
    };
    const auto gathered = ops::gather_elements(make_view<float>(data), make_view<Index>(indices), axis);
    CHECK_TENSOR_EQ(gathered, generate_tensor<float>(shape, [&](const Dims& position) {
                      return at<float>(data, get_data_position(position));
                    }));

    const Tensor sums = kernels::clone(data, {});
    for_each_coordinate(shape, [&](const Dims& position) {
      at<float>(sums, get_data_position(position)) += at<float>(data, get_data_position(position));
    });
    CHECK_TENSOR_EQ(ops::scatter_elements(make_view<float>(data), make_view<Index>(indices), gathered,
                                          {axis, ops::ScatterReduction::add}),
                    sums);
  }
  CHECK_ERROR_CONTAINS("exceed it only on axis 0",
                       ops::gather_elements(make_iota<float>({2, 2}), make_filled<Index>({1, 3})));
  CHECK_ERROR_CONTAINS("shapes must be equal",
                       ops::scatter_elements(make_iota<float>({2}), make_int64_array({0}), make_iota<float>({2})));
}

TEST_CASE("gather_nd indexes within each batch entry") {
  const auto data = make_iota<Index>({2, 2, 2});
  CHECK_TENSOR_EQ(ops::gather_nd(data, make_array<Index>({2, 2}, {0, -1, 1, 0})),
                  make_array<Index>({2, 2}, {2, 3, 4, 5}));
  CHECK_TENSOR_EQ(ops::gather_nd(data, make_array<Index>({2, 2}, {0, -1, 1, 0}), 1), make_int64_array({1, 6}));
  CHECK_ERROR_CONTAINS("first batch_dims (1) axes", ops::gather_nd(data, make_filled<Index>({3, 1}), 1));
  CHECK_ERROR_CONTAINS("first batch_dims (-1) axes", ops::gather_nd(data, make_filled<Index>({2, 1}), -1));
  CHECK_ERROR_CONTAINS("index 2", ops::gather_nd(data, make_int64_array({0, 2})));
}

TEST_CASE("tensor_scatter starts at each batch entry's write index") {
  const auto cache = make_filled<Index>({2, 3}, -1);
  const auto update = make_iota<Index>({2, 2});
  CHECK_TENSOR_EQ(ops::tensor_scatter(cache, update, {}, {.axis = 1}), make_array<Index>({2, 3}, {0, 1, -1, 2, 3, -1}));
  CHECK_TENSOR_EQ(ops::tensor_scatter(cache, update, make_int64_array({1, 5}), {1, ops::CacheMode::circular}),
                  make_array<Index>({2, 3}, {-1, 0, 1, 3, -1, 2}));
  CHECK_ERROR_CONTAINS("write_indices contains",
                       ops::tensor_scatter(cache, update, make_int64_array({0, max_index}), {.axis = 1}));
  CHECK_ERROR_CONTAINS("batch axis", ops::tensor_scatter(cache, update));
}

TEST_CASE("one_hot writes the off value for out-of-range indices") {
  CHECK_TENSOR_EQ(ops::one_hot(make_array<float>({4}, {1.9F, -2, 2, nan}), 2, make_int64_array({5, 7})),
                  make_array<Index>({4, 2}, {5, 7, 7, 5, 5, 5, 5, 5}));
  CHECK_TENSOR_EQ(ops::one_hot(make_int64_array({1, 0, 1}), 2, make_int64_array({0, 1}), 0),
                  make_array<Index>({2, 3}, {0, 1, 0, 1, 0, 1}));
  CHECK_ERROR_CONTAINS("negative", ops::one_hot(make_int64_array({0}), -1, make_int64_array({0, 1})));
}

TEST_CASE("compress and non_zero have results of any length") {
  const auto data = make_iota<Index>({2, 3});
  CHECK_TENSOR_EQ(ops::compress(data, make_array<bool>({2}, {false, true}), -1), make_array<Index>({2, 1}, {1, 4}));
  CHECK_TENSOR_EQ(ops::compress(data, make_filled<bool>({4})), make_int64_array({}));
  CHECK_ERROR_CONTAINS("index 2", ops::compress(data, make_filled({3}, true), 0));
  CHECK_ERROR_CONTAINS("index 2", ops::compress(make_filled<float>({1, 0}), make_filled({3}, true), 0));
  CHECK_TENSOR_EQ(ops::non_zero(make_array<float>({2, 2}, {-0.0F, nan, 3, 0})),
                  make_array<Index>({2, 2}, {0, 1, 1, 0}));
  CHECK_TENSOR_EQ(ops::non_zero(make_array<std::uint64_t>({2}, {0, 4})), make_array<Index>({1, 1}, {1}));
  CHECK_TENSOR_EQ(ops::non_zero(make_array<std::complex<float>>({2}, {{0, 1}, {0, 0}})),
                  make_array<Index>({1, 1}, {0}));
  CHECK_TENSOR_EQ(ops::non_zero(true), make_filled<Index>({0, 1}));
}

TEST_CASE_TEMPLATE("top_k agrees with a stable sort", T, std::int8_t, std::uint64_t, Float16, float) {
  Random random(8);
  for (int iteration = 0; iteration < 40; ++iteration) {
    const Index count = random.next_int(1, 600);
    const Index k = random.next_int(0, random.next_bool() ? count : std::min<Index>(count, 20));
    const bool largest = random.next_bool();
    const auto data = random.make_array<T>({count, 2}, std::is_unsigned_v<T> ? 0 : -100, 100);
    const auto [values, indices] = ops::top_k(data, k, {0, largest});
    std::vector<Index> order(static_cast<std::size_t>(count));
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) {
      return data.data()[2 * (largest ? b : a) + 1] < data.data()[2 * (largest ? a : b) + 1];
    });
    order.resize(static_cast<std::size_t>(k));
    CHECK_TENSOR_EQ(ops::gather(indices, 1, 1), make_int64_array(order));
    CHECK_TENSOR_EQ(values, ops::gather_elements(data, indices));
  }
}

TEST_CASE("top_k puts NaN first and checks k") {
  CHECK_TENSOR_EQ(std::get<1>(ops::top_k(make_array<float>({4}, {-0.0F, -nan, 0, 1}), 4)),
                  make_int64_array({1, 3, 0, 2}));
  CHECK_ERROR_CONTAINS("k is 3", ops::top_k(make_int64_array({1, 2}), 3));
}

TEST_CASE("unique compares elements or slices") {
  const auto [values, first_indices, inverse, counts] =
      ops::unique(make_int64_array({2, -1, -1, 3, 2}), {.sorted = false});
  CHECK_TENSOR_EQ(values, make_int64_array({2, -1, 3}));
  CHECK_TENSOR_EQ(first_indices, make_int64_array({0, 1, 3}));
  CHECK_TENSOR_EQ(inverse, make_int64_array({0, 1, 1, 2, 0}));
  CHECK_TENSOR_EQ(counts, make_int64_array({2, 2, 1}));
  const auto columns = ops::unique(make_array<std::string>({2, 3}, {"b", "b", "b", "z", "a", "z"}), {.axis = 1});
  CHECK_TENSOR_EQ(std::get<0>(columns), make_array<std::string>({2, 2}, {"b", "b", "a", "z"}));
  CHECK_TENSOR_EQ(std::get<1>(columns), make_int64_array({1, 0}));
  CHECK_TENSOR_EQ(std::get<0>(ops::unique(make_int64_array({}))), make_int64_array({}));
}

TEST_CASE("trilu and eye_like accept any diagonal offset") {
  const auto ones = make_filled<Index>({2, 3}, 1);
  CHECK_TENSOR_EQ(ops::trilu(ones, {.k = 1}), make_array<Index>({2, 3}, {0, 1, 1, 0, 0, 1}));
  CHECK_TENSOR_EQ(ops::trilu(ones, {.upper = false}), make_array<Index>({2, 3}, {1, 0, 0, 1, 1, 0}));
  CHECK_TENSOR_EQ(ops::trilu(ones, {.k = max_index, .upper = false}), ones);
  CHECK_TENSOR_EQ(ops::trilu(ones, {.k = -max_index, .upper = false}), make_filled<Index>({2, 3}));
  CHECK_TENSOR_EQ(ops::eye_like(ones, 1), make_array<Index>({2, 3}, {0, 1, 0, 0, 0, 1}));
  CHECK_TENSOR_EQ(ops::eye_like(ones, -max_index), make_filled<Index>({2, 3}));
  CHECK_ERROR_CONTAINS("matri", ops::trilu(make_int64_array({1})));
}

TEST_CASE("reverse_sequence and center_crop_pad produce known values and reject invalid lengths") {
  const auto data = make_iota<Index>({2, 3});
  CHECK_TENSOR_EQ(ops::reverse_sequence(data, {2, 0, 1}), make_array<Index>({2, 3}, {3, 1, 2, 0, 4, 5}));
  CHECK_TENSOR_EQ(ops::reverse_sequence(data, {3, 2}, {0, 1}), make_array<Index>({2, 3}, {2, 1, 0, 4, 3, 5}));
  CHECK_ERROR_CONTAINS("sequence_lens contains 3", ops::reverse_sequence(data, {3, 0, 0}));
  CHECK_TENSOR_EQ(ops::center_crop_pad(data, {3, 2}), make_array<Index>({3, 2}, {0, 1, 3, 4, 0, 0}));
  CHECK_ERROR_CONTAINS("negative", ops::center_crop_pad(data, {-1}, {1}));
}

}  // namespace onnxhl::test
