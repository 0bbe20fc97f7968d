#include "onnxhl/ops/reshape.hpp"

#include <xtensor/misc/xmanipulation.hpp>
#include <xtensor/views/xview.hpp>

#include "support/tensors.hpp"

namespace onnxhl::test {

TEST_CASE("reshape resolves 0 and -1") {
  const auto data = make_iota<std::int64_t>({2, 3, 4});
  CHECK_TENSOR_EQ(ops::reshape(data, {0, -1}), make_iota<std::int64_t>({2, 12}));
  CHECK_TENSOR_EQ(ops::reshape(data, {data.shape()[2], 1U, -1}), make_iota<std::int64_t>({4, 1, 6}));
  CHECK_TENSOR_EQ(ops::reshape(make_iota<float>({1, 1}), {}), make_iota<float>({}));
  CHECK_TENSOR_EQ(ops::reshape(7.0F, {1, 1}), make_filled({1, 1}, 7.0F));
  CHECK_TENSOR_EQ(ops::reshape(make_iota<float>({0, 3}), {3, 0}, {.allow_zero = true}), make_iota<float>({3, 0}));
}

TEST_CASE("reshape reports invalid target shapes") {
  const auto data = make_iota<float>({2, 3, 7});
  CHECK_ERROR_CONTAINS("42 elements", ops::reshape(data, {5, 11}));
  CHECK_ERROR_CONTAINS("-1 more than once", ops::reshape(data, {-1, -1}));
  CHECK_ERROR_CONTAINS("negative", ops::reshape(data, {-2, -21}));
  CHECK_ERROR_CONTAINS("copies axis 3", ops::reshape(data, {1, 1, 42, 0}));
  CHECK_ERROR_CONTAINS("too large", ops::reshape(data, {Index{1} << 62, 4}));
}

TEST_CASE("reshape reuses the storage of an rvalue") {
  auto data = make_iota<std::uint8_t>({4, 6});
  const std::uint8_t* storage = data.data();
  const auto flat = ops::reshape(std::move(data), {-1});
  CHECK(flat.data() == storage);
  CHECK_TENSOR_EQ(flat, make_iota<std::uint8_t>({24}));
}

TEST_CASE("reshape reads views and lazy expressions in row-major order") {
  const auto data = make_iota<int>({2, 3});
  CHECK_TENSOR_EQ(ops::reshape(xt::transpose(data), {6}), make_array<int>({6}, {0, 3, 1, 4, 2, 5}));
  CHECK_TENSOR_EQ(ops::reshape(xt::view(data, xt::all(), xt::range(2, 0, -1)), {4, 1}),
                  make_array<int>({4, 1}, {2, 1, 5, 4}));
  CHECK_TENSOR_EQ(ops::reshape(data * 2, {3, 2}), make_array<int>({3, 2}, {0, 2, 4, 6, 8, 10}));
}

TEST_CASE("reshape_into writes to strided, index-selected and overlapping destinations") {
  auto destination = make_filled<int>({2, 3});
  ops::reshape_into(xt::view(destination, xt::all(), xt::range(1, 3)), make_iota<int>({4}), {2, 2});
  CHECK_TENSOR_EQ(destination, make_array<int>({2, 3}, {0, 0, 1, 0, 2, 3}));
  ops::reshape_into(xt::view(destination, xt::all(), xt::keep(0)), make_array<int>({2}, {8, 9}), {2, 1});
  CHECK_TENSOR_EQ(destination, make_array<int>({2, 3}, {8, 0, 1, 9, 2, 3}));
  ops::reshape_into(destination, xt::transpose(destination), {2, 3});
  CHECK_TENSOR_EQ(destination, make_array<int>({2, 3}, {8, 9, 0, 2, 1, 3}));
  CHECK_ERROR_CONTAINS("destination", ops::reshape_into(destination, destination, {3, 2}));
}

}  // namespace onnxhl::test
