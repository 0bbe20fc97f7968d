#include <limits>

#include "onnxhl/ops/global_pool.hpp"
#include "onnxhl/ops/pool.hpp"
#include "onnxhl/ops/roi_pool.hpp"
#include "support/layouts.hpp"

namespace onnxhl::test {
namespace {

template <class T>
constexpr T quiet_nan = std::numeric_limits<T>::quiet_NaN();

/// Compares a max pool along the last axis of a random [1, channels, height, width] input with a naive loop.
template <class T>
void check_max_pool(Random& random) {
  const Shape shape{1, random.next_int(1, 35), random.next_int(1, 3), random.next_int(4, 70)};
  const Index kernel = random.next_int(2, 4);
  const Index stride = random.next_int(1, 2);
  const Index pad = random.next_int(0, 1);
  const ops::WindowOptions window{.kernel_shape = {1, kernel}, .strides = {1, stride}, .pads = {0, pad, 0, pad}};
  auto input = random.make_array<T>(shape);
  // Infinities of opposite signs sum to NaN, but must not be detected as a NaN input.
  constexpr T special_values[] = {quiet_nan<T>, -quiet_nan<T>, get_min_value<T>(), -get_min_value<T>()};
  for (Index i = 0; i < 12; ++i) input.data()[random.next_int(0, multiply_dims(shape) - 1)] = special_values[i % 4];
  std::fill_n(input.data(), kernel, quiet_nan<T>);

  const Index width = (shape[3] + 2 * pad - kernel) / stride + 1;
  auto expected = make_filled<T>({1, shape[1], shape[2], width});
  auto expected_indices = make_filled<Index>({1, shape[1], shape[2], width});
  for (Index i = 0; i < std::ssize(expected); ++i) {
    const T* row = input.data() + i / width * shape[3];
    const Index start = i % width * stride - pad;
    const T* begin = row + std::max<Index>(start, 0);
    const T* end = row + std::min(start + kernel, shape[3]);
    const T* first_nan = std::find_if(begin, end, is_nan<T>);
    const T* maximum = first_nan != end ? first_nan : std::max_element(begin, end);
    expected.data()[i] = *maximum;
    expected_indices.data()[i] = maximum - input.data();
  }
  const Tensor permuted_input = copy_with_random_layout(input, random);
  CHECK_TENSOR_EQ(ops::max_pool(input, window), expected);
  CHECK_TENSOR_EQ(ops::max_pool(make_view<T>(permuted_input), window), expected);
  const auto [values, indices] = ops::max_pool_with_indices(input, window);
  CHECK_TENSOR_EQ(values, expected);
  CHECK_TENSOR_EQ(indices, expected_indices);
}

}  // namespace

TEST_CASE("max_pool propagates NaN in every layout, with and without indices") {
  Random random(1);
  for (int i = 0; i < 150; ++i) check_max_pool<float>(random);
  for (int i = 0; i < 20; ++i) check_max_pool<double>(random);
}

TEST_CASE("the other max pools propagate NaN from any position") {
  for (Index position = 0; position < 4; ++position) {
    auto input = make_iota<float>({1, 1, 2, 2});
    input.data()[position] = quiet_nan<float>;
    const auto expected = make_filled<float>({1, 1, 1, 1}, quiet_nan<float>);
    CHECK_TENSOR_EQ(ops::max_pool(input, {.kernel_shape = {2, 2}}), expected);
    CHECK_TENSOR_EQ(ops::global_max_pool(input), expected);
    CHECK_TENSOR_EQ(ops::max_roi_pool(input, make_array<float>({1, 5}, {0, 0, 0, 1, 1}), {1, 1}), expected);
    CHECK_TENSOR_EQ(ops::roi_align(input, make_array<float>({1, 4}, {0.5, 0.5, 1.5, 1.5}), make_filled<Index>({1}),
                                   {.mode = ops::RoiPooling::max}),
                    expected);
  }
}

}  // namespace onnxhl::test
