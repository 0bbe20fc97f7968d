#include <xtensor/misc/xmanipulation.hpp>

#include "onnxhl/ops/conv_transpose.hpp"
#include "onnxhl/ops/det.hpp"
#include "onnxhl/ops/einsum.hpp"
#include "onnxhl/ops/matmul.hpp"
#include "support/layouts.hpp"

namespace onnxhl::test {
namespace {

/// Multiplies two batches of matrices with naive loops. `a` and `b` must have equal rank.
Array<float> compute_reference_matmul(const Tensor& a, const Tensor& b) {
  const std::size_t rank = a.rank();
  Shape loop_shape = broadcast_shapes(a.shape().slice(0, rank - 2), b.shape().slice(0, rank - 2));
  Array<float> result = make_filled<float>(loop_shape.append({a.shape()[rank - 2], b.shape().back()}));
  loop_shape.push_back(a.shape().back());
  const Tensor left = ops::detail::insert_unit_axis(a, rank - 1);
  const Tensor right =
      b.as_strided(b.shape().slice(0, rank - 2).append({1, b.shape().back(), loop_shape.back()}),
                   b.strides().slice(0, rank - 2).append({0, b.strides().back(), b.strides()[rank - 2]}));
  const Tensor x = left.as_strided(loop_shape, broadcast_strides(left.shape(), left.strides(), loop_shape));
  const Tensor y = right.as_strided(loop_shape, broadcast_strides(right.shape(), right.strides(), loop_shape));
  for (Index i = 0; i < x.size(); ++i)
    result.data()[i / loop_shape.back()] += element_at<float>(x, i) * element_at<float>(y, i);
  return result;
}

Tensor make_random_permuted(Random& random, const Shape& shape) {
  return copy_with_random_layout(random.make_array(shape), random, false);
}

/// Computes a 2-D ConvTranspose with naive loops. `stride`, `dilation` and `pad` apply to both spatial axes.
Array<float> compute_reference_conv_transpose(const Tensor& x, const Tensor& w, const Tensor& bias, const Shape& shape,
                                              Index stride, Index dilation, Index pad) {
  const Shape& input_shape = x.shape();
  const Shape& weight_shape = w.shape();
  Array<float> y = make_filled<float>(shape);
  for (Index i = 0; i < multiply_dims(shape); ++i)
    y.data()[i] = element_at<float>(bias, i / multiply_dims(shape, 2) % shape[1]);
  for (Index i = 0; i < x.size(); ++i) {
    const Index channel = i / multiply_dims(input_shape, 2) % input_shape[1];
    const Index first_plane = i / multiply_dims(input_shape, 1) * shape[1] +
                              channel / (input_shape[1] / (shape[1] / weight_shape[1])) * weight_shape[1];
    for (Index k = 0; k < multiply_dims(weight_shape, 1); ++k) {
      const Index row =
          i / input_shape[3] % input_shape[2] * stride + k / weight_shape[3] % weight_shape[2] * dilation - pad;
      const Index column = i % input_shape[3] * stride + k % weight_shape[3] * dilation - pad;
      if (row < 0 || row >= shape[2] || column < 0 || column >= shape[3]) continue;
      y.data()[((first_plane + k / multiply_dims(weight_shape, 2)) * shape[2] + row) * shape[3] + column] +=
          element_at<float>(x, i) * element_at<float>(w, channel * multiply_dims(weight_shape, 1) + k);
    }
  }
  return y;
}

}  // namespace

TEST_CASE("matmul matches a naive reference for any batch shape and strides") {
  Random random(1);
  const ThreadPool threads(3);
  for (int iteration = 0; iteration < 120; ++iteration) {
    Shape a_shape = random.make_shape(random.next_int(0, 2), 1, 3);
    Shape b_shape = a_shape;
    for (std::size_t axis = 0; axis < a_shape.size(); ++axis) {
      if (random.next_bool()) (random.next_bool() ? a_shape : b_shape)[axis] = 1;
    }
    const Shape sizes = iteration % 30 == 0 ? Shape{50, 70, 60} : random.make_shape(3, 0, iteration % 2 == 0 ? 3 : 20);
    const Tensor a = make_random_permuted(random, a_shape.append({sizes[0], sizes[1]}));
    const Tensor b = make_random_permuted(random, b_shape.append({sizes[1], sizes[2]}));
    CHECK_TENSOR_EQ(evaluate<float>(ops::MatMul{}, threads, a, b), compute_reference_matmul(a, b), 1e-4);
  }
}

TEST_CASE("matmul drops the axis that it adds to a vector") {
  const auto vector = make_array<double>({2}, {1, 2});
  const auto batch = make_iota<double>({2, 2, 2});
  CHECK_TENSOR_EQ(ops::matmul(vector, vector), make_filled<double>({}, 5));
  CHECK_TENSOR_EQ(ops::matmul(vector, batch), make_array<double>({2, 2}, {4, 7, 16, 19}));
  CHECK_TENSOR_EQ(ops::matmul(batch, vector), make_array<double>({2, 2}, {2, 8, 14, 20}));
}

TEST_CASE("integer products are exact") {
  const Index large = (Index{1} << 60) + 1;
  CHECK_TENSOR_EQ(ops::matmul(make_array<Index>({2}, {large, 3}), make_array<Index>({2}, {-1, 1})),
                  make_filled<Index>({}, 3 - large));
  CHECK_TENSOR_EQ(
      ops::gemm(make_filled<Index>({1, 1}, large), make_filled<Index>({1, 1}, 1), Index{1}, {.alpha = -2, .beta = 3}),
      make_filled<Index>({1, 1}, 3 - 2 * large));
  CHECK_TENSOR_EQ(ops::gemm(make_filled<int>({1, 1}, -7), make_filled<int>({1, 1}, 1), Omitted{}, {.alpha = 0.5F}),
                  make_filled<int>({1, 1}, -3));
}

TEST_CASE("gemm transposes, scales and broadcasts") {
  const auto a = make_iota<float>({2, 3});
  CHECK_TENSOR_EQ(ops::gemm(a, a, make_array<float>({2}, {1, 2}), {.transpose_b = true}),
                  make_array<float>({2, 2}, {6, 16, 15, 52}));
  CHECK_TENSOR_EQ(ops::gemm(a, xt::transpose(a), make_array<float>({2, 1}, {1, 2})),
                  make_array<float>({2, 2}, {6, 15, 16, 52}));
  CHECK_TENSOR_EQ(ops::gemm(a, make_filled<float>({2, 1}, 1), 4.0F, {.alpha = 2, .beta = 0.5F, .transpose_a = true}),
                  make_array<float>({3, 1}, {8, 12, 16}));
}

TEST_CASE("matmul and gemm report incompatible shapes") {
  const auto a = make_iota<float>({2, 3});
  CHECK_ERROR_CONTAINS("column count of A (3) must equal the row count of B (2)", ops::matmul(a, a));
  CHECK_ERROR_CONTAINS("rank 1 or more", ops::matmul(a, 1.0F));
  CHECK_ERROR_CONTAINS("do not broadcast", ops::matmul(make_iota<float>({2, 1, 1}), make_iota<float>({3, 1, 1})));
  CHECK_ERROR_CONTAINS("must be matrices", ops::gemm(a, make_iota<float>({3})));
  CHECK_ERROR_CONTAINS("[2,2] does not broadcast to [2,1]",
                       ops::gemm(a, make_iota<float>({3, 1}), make_iota<float>({2, 2})));
}

TEST_CASE("conv_transpose agrees with scattering each input") {
  Random random(2);
  for (int iteration = 0; iteration < 40; ++iteration) {
    const bool depthwise = iteration % 3 == 0;
    const Index group_count = depthwise ? random.next_int(1, 20) : iteration % 3;
    const Index channel_count = group_count * (depthwise ? 1 : random.next_int(1, 4));
    const Index group_filter_count = depthwise ? 1 : random.next_int(1, 18);
    const Index stride = random.next_int(1, 3);
    const Index dilation = random.next_int(1, 2);
    const Index pad = random.next_int(0, 1);
    const Tensor x =
        make_random_permuted(random, {random.next_int(1, 2), channel_count, 3, iteration % 10 == 0 ? 200 : 4});
    const Tensor w = random.make_array(Shape{channel_count, group_filter_count}.append(random.make_shape(2, 1, 3)));
    const Tensor bias = random.make_array({group_count * group_filter_count});
    const ops::ConvTranspose op{{.strides = {stride, stride},
                                 .pads = {pad, pad, pad, pad},
                                 .dilations = {dilation, dilation},
                                 .group = group_count}};
    const Tensor y = evaluate<float>(op, {}, x, w, bias);
    CHECK_TENSOR_EQ(y, compute_reference_conv_transpose(x, w, bias, y.shape(), stride, dilation, pad), 1e-4);
  }
}

TEST_CASE("conv_transpose derives its pads") {
  const auto x = make_array<float>({1, 1, 2}, {1, 10});
  const auto w = make_array<float>({1, 1, 3}, {1, 2, 3});
  const std::pair<ops::ConvTransposeOptions, std::vector<float>> cases[] = {
      {{}, {1, 2, 13, 20, 30}},
      {{.auto_pad = ops::AutoPad::same_upper}, {1, 2, 13, 20}},
      {{.auto_pad = ops::AutoPad::same_lower}, {2, 13, 20, 30}},
      {{.output_padding = {1}}, {1, 2, 13, 20, 30, 0}},
      {{.output_shape = {2}}, {13, 20}},
      {{.output_shape = {6}}, {1, 2, 13, 20, 30, 0}},
  };
  for (auto [options, expected] : cases) {
    options.strides = {2};
    CHECK_TENSOR_EQ(ops::conv_transpose(x, w, Omitted{}, options), make_array({1, 1, std::ssize(expected)}, expected));
  }
  CHECK_ERROR_CONTAINS("the extent -2", ops::conv_transpose(x, w, Omitted{}, {.pads = {3, 3}}));
  CHECK_ERROR_CONTAINS("divisible by group (2)", ops::conv_transpose(x, w, Omitted{}, {.group = 2}));
  CHECK_ERROR_CONTAINS("B has the shape [2]", ops::conv_transpose(x, w, make_iota<float>({2})));
}

TEST_CASE("einsum transposes, sums, takes diagonals and multiplies") {
  const auto a = make_iota<int>({2, 2});
  const auto v = make_array<int>({2}, {1, -2});
  CHECK_TENSOR_EQ(ops::einsum("ji", a), make_array<int>({2, 2}, {0, 2, 1, 3}));
  CHECK_TENSOR_EQ(ops::einsum("ii", a), make_filled<int>({}, 3));
  CHECK_TENSOR_EQ(ops::einsum("ii->i", a), make_array<int>({2}, {0, 3}));
  CHECK_TENSOR_EQ(ops::einsum("i... -> ...", a), make_array<int>({2}, {2, 4}));
  CHECK_TENSOR_EQ(ops::einsum("i,j", v, v), make_array<int>({2, 2}, {1, -2, -2, 4}));
  CHECK_TENSOR_EQ(ops::einsum("i,ij,j", v, a, v), make_filled<int>({}, 6));
  CHECK_TENSOR_EQ(ops::einsum("ij,k->k", a, v), make_array<int>({2}, {6, -12}));
  CHECK_TENSOR_EQ(ops::einsum("ij,j", make_iota<int>({2, 0}), make_iota<int>({0})), make_filled<int>({2}, 0));
  const auto batch = make_iota<int>({3, 2, 2});
  CHECK_TENSOR_EQ(ops::einsum("...ij,...jk", batch, make_iota<int>({4, 1, 2, 5})),
                  ops::matmul(batch, make_iota<int>({4, 1, 2, 5})));
}

TEST_CASE("einsum rejects an equation that does not match its operands") {
  const auto a = make_iota<int>({2, 3});
  CHECK_ERROR_CONTAINS("each of the 1 operands", ops::einsum("ij,jk", a));
  CHECK_ERROR_CONTAINS("has 1 labels, but its input has the shape", ops::einsum("i", a));
  CHECK_ERROR_CONTAINS("requires 2 or 1", ops::einsum("ii", a));
  CHECK_ERROR_CONTAINS("only letters", ops::einsum("i.", a));
  CHECK_ERROR_CONTAINS("must occur in an input term", ops::einsum("ij->k", a));
  CHECK_ERROR_CONTAINS("repeats", ops::einsum("ij->ii", a));
}

TEST_CASE("det handles zero pivots and singular matrices") {
  CHECK_TENSOR_EQ(ops::det(make_array<float>({3, 2, 2}, {0, 1, 2, 3, 1, 2, 2, 4, 4, 1, 2, 1})),
                  make_array<float>({3}, {-2, 0, 2}));
  CHECK_TENSOR_EQ(ops::det(make_iota<float>({0, 0})), make_filled<float>({}, 1));
  CHECK_ERROR_CONTAINS("square", ops::det(make_iota<float>({2, 3})));
}

}  // namespace onnxhl::test
