#include <limits>

#include "onnxhl/ops/affine_grid.hpp"
#include "onnxhl/ops/col2im.hpp"
#include "onnxhl/ops/deform_conv.hpp"
#include "onnxhl/ops/grid_sample.hpp"
#include "onnxhl/ops/max_unpool.hpp"
#include "onnxhl/ops/non_max_suppression.hpp"
#include "onnxhl/ops/roi_pool.hpp"
#include "support/tensors.hpp"

namespace onnxhl::test {

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

TEST_CASE("non_max_suppression selects by descending score and breaks ties by index") {
  const auto boxes = make_array<float>({1, 4, 4}, {0, 0, 2, 2, 2, 1, 0, 0, 5, 5, 6, 6, 0, 0, 2, 2});
  const auto scores = make_array<float>({1, 1, 4}, {-1, -2, 0.5F, -1});
  CHECK_TENSOR_EQ(ops::non_max_suppression(boxes, scores, {.iou_threshold = 0.5F}),
                  make_array<Index>({3, 3}, {0, 0, 2, 0, 0, 0, 0, 0, 1}));
  CHECK_TENSOR_EQ(ops::non_max_suppression(boxes, scores, {.iou_threshold = 0.4F}),
                  make_array<Index>({2, 3}, {0, 0, 2, 0, 0, 0}));
  CHECK_TENSOR_EQ(ops::non_max_suppression(boxes, scores, {.max_boxes = 1}), make_array<Index>({1, 3}, {0, 0, 2}));
  CHECK_TENSOR_EQ(ops::non_max_suppression(boxes, scores, {.score_threshold = 0.5F}), make_filled<Index>({0, 3}));
  CHECK_ERROR_CONTAINS("[images,boxes,4]", ops::non_max_suppression(scores, scores));
  CHECK_ERROR_CONTAINS("iou_threshold is 2", ops::non_max_suppression(boxes, scores, {.iou_threshold = 2}));
}

TEST_CASE("non_max_suppression finds the only score above the threshold at any index") {
  const auto boxes = make_filled<float>({1, 37, 4});
  for (Index box = 0; box < 37; ++box) {
    auto scores = make_filled({1, 2, 37}, not_a_number);
    scores.data()[37 + box] = 1;
    CHECK_TENSOR_EQ(ops::non_max_suppression(boxes, scores, {.score_threshold = 0.5F}),
                    make_array<Index>({1, 3}, {0, 1, box}));
  }
}

TEST_CASE("grid_sample through an identity affine_grid returns the image") {
  Random random(1);
  for (const bool align : {false, true}) {
    const auto volume = random.make_array({1, 2, 3, 5, 7});
    const auto grid =
        ops::affine_grid(make_array<float>({1, 3, 4}, {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0}), volume.shape(), align);
    for (const auto mode : {ops::GridMode::linear, ops::GridMode::nearest, ops::GridMode::cubic}) {
      CHECK_TENSOR_EQ(ops::grid_sample(volume, grid, {.mode = mode, .align_corners = align}), volume, 1e-5);
    }
  }
  CHECK_ERROR_CONTAINS("[N,2,3]", ops::affine_grid(make_filled<float>({1, 2, 3}), {2, 1, 4, 4}));
}

TEST_CASE("grid_sample applies each padding mode and handles NaN and out-of-range coordinates") {
  const auto line = make_array<float>({1, 1, 3}, {10, 20, 40});
  const auto grid = make_array<float>({1, 3, 1}, {-1.5F, 0.5F, 3});
  const auto sample_with_padding = [&](ops::GridPadding padding) {
    return ops::grid_sample(line, grid, {.padding = padding, .align_corners = true});
  };
  CHECK_TENSOR_EQ(sample_with_padding(ops::GridPadding::zeros), make_array<float>({1, 1, 3}, {5, 30, 0}));
  CHECK_TENSOR_EQ(sample_with_padding(ops::GridPadding::border), make_array<float>({1, 1, 3}, {10, 30, 40}));
  CHECK_TENSOR_EQ(sample_with_padding(ops::GridPadding::reflection), make_array<float>({1, 1, 3}, {15, 30, 10}));
  CHECK_TENSOR_EQ(ops::grid_sample(line, make_array<float>({1, 2, 1}, {not_a_number, 3e38F})),
                  make_filled<float>({1, 1, 2}));
  const auto large_integer = make_filled({1, 1, 1}, (Index{1} << 60) + 1);
  CHECK_TENSOR_EQ(ops::grid_sample(large_integer, make_filled<double>({1, 1, 1}), {.mode = ops::GridMode::nearest}),
                  large_integer);
  CHECK_ERROR_CONTAINS("grid has the shape [1,3,2]", ops::grid_sample(line, make_filled<float>({1, 3, 2})));
}

TEST_CASE("roi_align and max_roi_pool produce known values and validate their regions") {
  const auto image = make_iota<float>({1, 1, 4, 4});
  const auto full_region = make_array<float>({1, 4}, {0, 0, 4, 4});
  CHECK_TENSOR_EQ(ops::roi_align(image, full_region, {0}, {.height = 2, .width = 2}),
                  make_array<float>({1, 1, 2, 2}, {2.5, 4.5, 10.5, 12.5}));
  CHECK_TENSOR_EQ(ops::max_roi_pool(image, make_array<float>({2, 5}, {0, 2, 0, 6, 2, 0, 20, 20, 30, 30}), {1, 2}, 0.5F),
                  make_array<float>({2, 1, 1, 2}, {6, 7, 0, 0}));
  CHECK_ERROR_CONTAINS("batch index of region 0 is 1", ops::roi_align(image, full_region, {1}));
  CHECK_ERROR_CONTAINS("samples per side", ops::roi_align(image, make_array<float>({1, 4}, {0, 0, 1e30F, 1e30F}), {0}));
  CHECK_ERROR_CONTAINS("batch index of region 0", ops::max_roi_pool(image, make_filled({1, 5}, not_a_number), {1, 1}));
}

TEST_CASE("col2im sums blocks that overlap") {
  CHECK_TENSOR_EQ(ops::col2im(make_iota<int>({1, 2, 4}), {2, 3}, {1, 2}),
                  make_array<int>({1, 1, 2, 3}, {0, 5, 5, 2, 9, 7}));
  CHECK_TENSOR_EQ(ops::col2im(make_iota<int>({1, 2, 2}), {3}, {2}, {.strides = {2}, .pads = {1, 0}}),
                  make_array<int>({1, 1, 3}, {2, 1, 3}));
  CHECK_ERROR_CONTAINS("block count (4)", ops::col2im(make_iota<int>({1, 2, 5}), {2, 3}, {1, 2}));
}

TEST_CASE("max_unpool scatters values and validates indices") {
  const auto values = make_array<float>({1, 1, 2}, {5, 6});
  const ops::MaxUnpoolOptions options{.kernel_shape = {2}, .strides = {2}};
  CHECK_TENSOR_EQ(ops::max_unpool(values, make_array<Index>({1, 1, 2}, {1, 2}), options),
                  make_array<float>({1, 1, 4}, {0, 5, 6, 0}));
  CHECK_ERROR_CONTAINS("index 4", ops::max_unpool(values, make_array<Index>({1, 1, 2}, {1, 4}), options));
}

TEST_CASE("max_unpool inverts a pool that dropped a last row and column") {
  const ops::MaxUnpoolOptions options{.kernel_shape = {2, 2}, .strides = {2, 2}, .output_shape = Ints{1, 2, 5, 5}};
  const auto indices = make_array<Index>({1, 2, 2, 2}, {0, 2, 10, 12, 31, 33, 41, 43});
  const auto values = make_iota<float>({1, 2, 2, 2});
  auto expected = make_filled<float>({1, 2, 5, 5});
  for (std::size_t i = 0; i < indices.size(); ++i) expected.data()[indices.data()[i]] = values.data()[i];
  CHECK_TENSOR_EQ(ops::max_unpool(values, indices, options), expected);
}

TEST_CASE("max_unpool interprets every index relative to output_shape") {
  const ops::MaxUnpoolOptions options{.kernel_shape = {2, 2}, .strides = {2, 2}, .output_shape = Ints{1, 1, 3, 3}};
  for (Index index = 0; index < 9; ++index) {
    auto expected = make_filled<float>({1, 1, 3, 3});
    expected.data()[index] = 7;
    CHECK_TENSOR_EQ(
        ops::max_unpool(make_filled<float>({1, 1, 1, 1}, 7), make_filled<Index>({1, 1, 1, 1}, index), options),
        expected);
  }
}

TEST_CASE("deform_conv offsets and scales each tap") {
  const auto line = make_array<float>({1, 1, 3}, {10, 20, 40});
  const auto weights = make_array<float>({1, 1, 2}, {1, 2});
  const auto offsets = make_array<float>({1, 2, 2}, {0, 0.5, -1, 0.5});
  CHECK_TENSOR_EQ(ops::deform_conv(line, weights, offsets), make_array<float>({1, 1, 2}, {30, 70}));
  CHECK_TENSOR_EQ(
      ops::deform_conv(line, weights, offsets, make_filled({1}, 1.0F), make_array<float>({1, 2, 2}, {0, 1, 1, 3})),
      make_array<float>({1, 1, 2}, {21, 151}));
  CHECK_ERROR_CONTAINS("offset has the shape [1,1,3], but must have [1,2,2]", ops::deform_conv(line, weights, line));
}

}  // namespace onnxhl::test
