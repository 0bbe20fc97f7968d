#include "onnxhl/ops/shape.hpp"

#include <limits>

#include "onnxhl/ops/constant_of_shape.hpp"
#include "onnxhl/ops/depth_to_space.hpp"
#include "onnxhl/ops/expand.hpp"
#include "onnxhl/ops/flatten.hpp"
#include "onnxhl/ops/identity.hpp"
#include "onnxhl/ops/range.hpp"
#include "onnxhl/ops/slice.hpp"
#include "onnxhl/ops/split.hpp"
#include "onnxhl/ops/squeeze.hpp"
#include "onnxhl/ops/tile.hpp"
#include "onnxhl/ops/transpose.hpp"
#include "support/tensors.hpp"

namespace onnxhl::test {

constexpr Index max_index = std::numeric_limits<Index>::max();
constexpr Index min_index = std::numeric_limits<Index>::min();

TEST_CASE("shape and size report dimensions and element counts") {
  const auto data = make_iota<int>({2, 3, 4});
  CHECK_TENSOR_EQ(ops::shape(data), make_array<Index>({3}, {2, 3, 4}));
  CHECK_TENSOR_EQ(ops::shape(data, {.start = -2, .end = max_index}), make_array<Index>({2}, {3, 4}));
  CHECK_TENSOR_EQ(ops::shape(data, {.start = 2, .end = min_index}), make_filled<Index>({0}));
  CHECK_TENSOR_EQ(ops::size(data), make_filled<Index>({}, 24));
}

TEST_CASE("transpose permutes axes and validates perm") {
  const auto data = make_iota<int>({1, 2, 3});
  CHECK_TENSOR_EQ(ops::transpose(data), make_array<int>({3, 2, 1}, {0, 3, 1, 4, 2, 5}));
  CHECK_TENSOR_EQ(ops::transpose(data, {1, 0, 2}), make_iota<int>({2, 1, 3}));
  CHECK_ERROR_CONTAINS("twice", ops::transpose(data, {0, 1, 1}));
  CHECK_ERROR_CONTAINS("one entry for each axis", ops::transpose(data, {0, 1}));
}

TEST_CASE("slice clamps extreme bounds and steps") {
  const auto data = make_iota<int>({5});
  CHECK_TENSOR_EQ(ops::slice(data, {1}, {max_index}, {.steps = {2}}), make_array<int>({2}, {1, 3}));
  CHECK_TENSOR_EQ(ops::slice(data, {max_index}, {min_index}, {.steps = {-2}}), make_array<int>({3}, {4, 2, 0}));
  CHECK_TENSOR_EQ(ops::slice(data, {-2}, {min_index}, {.steps = {min_index}}), make_array<int>({1}, {3}));
  CHECK_TENSOR_EQ(ops::slice(data, {min_index}, {max_index}, {.steps = {max_index}}), make_array<int>({1}, {0}));
  CHECK_TENSOR_EQ(ops::slice(data, {4}, {2}), make_filled<int>({0}));
  CHECK_TENSOR_EQ(ops::slice(make_filled<int>({0}), {-1}, {min_index}, {.steps = {-1}}), make_filled<int>({0}));
  CHECK_TENSOR_EQ(ops::slice(make_iota<int>({2, 3}), {1}, {2}, {.axes = {-1}}), make_array<int>({2, 1}, {1, 4}));
  CHECK_ERROR_CONTAINS("zero", ops::slice(data, {0}, {1}, {.steps = {0}}));
  CHECK_ERROR_CONTAINS("must have the same length", ops::slice(data, {0}, {1, 2}));
}

TEST_CASE("split divides an axis and validates the sizes") {
  const auto data = make_iota<int>({2, 3});
  const auto outputs = ops::split(data, {1, 0, 2}, 1);
  CHECK_TENSOR_EQ(outputs.at(0), make_array<int>({2, 1}, {0, 3}));
  CHECK_TENSOR_EQ(outputs.at(1), make_filled<int>({2, 0}));
  CHECK_TENSOR_EQ(outputs.at(2), make_array<int>({2, 2}, {1, 2, 4, 5}));
  auto longer = make_filled<int>({2, 2});
  auto shorter = make_filled<int>({2, 1});
  ops::split_into(std::tie(longer, shorter), data, {}, -1);
  CHECK_TENSOR_EQ(shorter, make_array<int>({2, 1}, {2, 5}));
  CHECK_ERROR_CONTAINS("add up to 4", ops::split(data, {2, 2}, 1));
  CHECK_ERROR_CONTAINS("negative", ops::split(data, {4, -1}, 1));
}

TEST_CASE("split_into may swap the halves of its input") {
  auto data = make_iota<int>({4});
  auto front = view(data.data(), {2});
  auto back = view(data.data() + 2, {2});
  ops::split_into(std::tie(back, front), data);
  CHECK_TENSOR_EQ(data, make_array<int>({4}, {2, 3, 0, 1}));
}

TEST_CASE("squeeze, unsqueeze, flatten and identity preserve the elements") {
  const auto data = make_iota<int>({1, 3, 1, 2});
  CHECK_TENSOR_EQ(ops::squeeze(data), make_iota<int>({3, 2}));
  CHECK_TENSOR_EQ(ops::squeeze(data, {-2}), make_iota<int>({1, 3, 2}));
  CHECK_TENSOR_EQ(ops::unsqueeze(make_iota<int>({0, 2}), {-1, 0}), make_iota<int>({1, 0, 2, 1}));
  CHECK_TENSOR_EQ(ops::flatten(data, 4), make_iota<int>({6, 1}));
  CHECK_TENSOR_EQ(ops::flatten(data, -1), make_iota<int>({3, 2}));
  CHECK_TENSOR_EQ(ops::identity(data), data);
  CHECK_ERROR_CONTAINS("extent 1", ops::squeeze(data, {1}));
  CHECK_ERROR_CONTAINS("twice", ops::unsqueeze(data, {0, -6}));
  CHECK_ERROR_CONTAINS("axis 5", ops::flatten(data, 5));
}

TEST_CASE("expand and tile repeat elements and validate their arguments") {
  const auto column = make_iota<int>({2, 1});
  CHECK_TENSOR_EQ(ops::expand(column, {1, 1, 2}), make_array<int>({1, 2, 2}, {0, 0, 1, 1}));
  CHECK_TENSOR_EQ(ops::tile(column, {2, 2}), make_array<int>({4, 2}, {0, 0, 1, 1, 0, 0, 1, 1}));
  CHECK_TENSOR_EQ(ops::tile(column, {0, 3}), make_filled<int>({0, 3}));
  CHECK_TENSOR_EQ(ops::tile(7, {}), make_filled({}, 7));
  CHECK_ERROR_CONTAINS("broadcast", ops::expand(column, {3, 1}));
  CHECK_ERROR_CONTAINS("negative", ops::expand(column, {-1}));
  CHECK_ERROR_CONTAINS("too large", ops::tile(column, {max_index, 1}));
}

TEST_CASE("depth_to_space and space_to_depth rearrange blocks and validate blocksize") {
  const auto depth_input = make_iota<int>({1, 8, 1, 1});
  CHECK_TENSOR_EQ(ops::depth_to_space(depth_input, 2), make_array<int>({1, 2, 2, 2}, {0, 2, 4, 6, 1, 3, 5, 7}));
  CHECK_TENSOR_EQ(ops::depth_to_space(depth_input, 2, ops::DepthMode::crd), make_iota<int>({1, 2, 2, 2}));
  const auto image = make_iota<int>({2, 3, 6, 9});
  CHECK_TENSOR_EQ(ops::depth_to_space(ops::space_to_depth(image, 3), 3), image);
  CHECK_ERROR_CONTAINS("the channel count of input (8)", ops::depth_to_space(depth_input, 3));
  CHECK_ERROR_CONTAINS("positive", ops::space_to_depth(image, 0));
  CHECK_ERROR_CONTAINS("must be divisible by blocksize (2)", ops::space_to_depth(image, 2));
}

TEST_CASE("range and constant_of_shape generate known values") {
  CHECK_TENSOR_EQ(ops::range(10, 4, -2), make_array<int>({3}, {10, 8, 6}));
  CHECK_TENSOR_EQ(ops::range(1.0, 2.0, 0.375), make_array<double>({3}, {1, 1.375, 1.75}));
  CHECK_TENSOR_EQ(ops::range(3, 1), make_filled<int>({0}));
  CHECK_TENSOR_EQ(ops::range(min_index, max_index, max_index), make_array<Index>({3}, {min_index, -1, max_index - 1}));
  CHECK_ERROR_CONTAINS("zero", ops::range(0, 1, 0));
  CHECK_ERROR_CONTAINS("too large", ops::range(min_index, max_index));
  CHECK_ERROR_CONTAINS("too large", ops::range(0.0, 1e300));
  CHECK_TENSOR_EQ(ops::constant_of_shape({2, 3}, max_index), make_filled({2, 3}, max_index));
  CHECK_TENSOR_EQ(ops::constant_of_shape({}, true), make_filled({}, true));
}

}  // namespace onnxhl::test
