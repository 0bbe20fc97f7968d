// Tests Concat, Gather, Pad and ScatterND, and the strided copy that implements them.

#include <limits>

#include "onnxhl/ops/concat.hpp"
#include "onnxhl/ops/gather.hpp"
#include "onnxhl/ops/pad.hpp"
#include "onnxhl/ops/scatter_nd.hpp"
#include "support/coordinates.hpp"

namespace onnxhl::test {
namespace {

using ops::PadMode;
using ops::ScatterReduction;
using Strings = std::vector<std::string>;

const ThreadPool& get_thread_pool(int iteration) {
  static const ThreadPool pools[] = {ThreadPool(1), ThreadPool(3)};
  return pools[iteration / 6 % 2];
}

Index get_pad_source_index(Index position, Index extent, PadMode mode) {
  if (mode == PadMode::edge || extent == 1) return std::clamp<Index>(position, 0, extent - 1);
  const Index period = mode == PadMode::wrap ? extent : 2 * extent - 2;
  const Index phase = (position % period + period) % period;
  return phase < extent ? phase : period - phase;
}

}  // namespace

TEST_CASE("a copy with stride 2 does not read past its source") {
  for (Index width = 1; width < 20; ++width) {
    const Tensor buffer = make_iota<float>({3, 2 * width - 1});
    const Tensor source = buffer.as_strided({3, width}, {2 * width - 1, 2});
    CHECK_TENSOR_EQ(kernels::clone(source, 1), source);
  }
}

TEST_CASE_TEMPLATE("copies between any two layouts preserve every element", T, std::uint8_t, std::uint16_t, float,
                   Index) {
  Random random(1);
  for (int iteration = 0; iteration < 200; ++iteration) {
    const Shape shape = iteration % 3 == 1 ? random.make_shape(2, 1, 70) : make_test_shape(random, iteration, 0, 1, 3);
    Tensor source = make_random_strided<T>(random, shape);
    Strides strides = source.strides();
    for (Index& stride : strides) stride = random.next_int(0, 7) == 0 ? 0 : stride;
    source = source.as_strided(shape, strides);
    const Tensor destination = make_random_strided<T>(random, shape);
    kernels::copy(destination, source, get_thread_pool(iteration));
    CHECK_TENSOR_EQ(destination, source);
  }
}

TEST_CASE_TEMPLATE("concat matches a naive reference", T, std::uint8_t, float) {
  Random random(2);
  for (int iteration = 0; iteration < 150; ++iteration) {
    Shape shape = make_test_shape(random, iteration, 1, iteration % 5 == 1 ? 0 : 1, 3);
    const Index axis = random.next_bool() ? std::ssize(shape) - 1 : random.next_int(0, std::ssize(shape) - 1);
    const bool packed = random.next_bool();
    std::vector<Tensor> parts;
    std::vector<View<T>> views;
    Index total = 0;
    for (Index count = random.next_int(1, 4); count > 0; --count) {
      total += shape[axis] = random.next_int(0, 3);
      parts.push_back(packed ? Tensor(random.make_array<T>(shape, 0, 250)) : make_random_strided<T>(random, shape));
      views.push_back(make_view<T>(parts.back()));
    }
    shape[axis] = total;
    const Tensor expected = generate_tensor<T>(shape, [&](Dims position) {
      const Tensor* part = parts.data();
      for (; position[axis] >= part->shape()[axis]; ++part) position[axis] -= part->shape()[axis];
      return at<T>(*part, position);
    });
    CHECK_TENSOR_EQ(ops::concat(axis, views, get_thread_pool(iteration)), expected);
    const Tensor out = make_random_strided<T>(random, shape);
    ops::concat_into(make_view<T>(out), axis - std::ssize(shape), views, get_thread_pool(iteration));
    CHECK_TENSOR_EQ(out, expected);
  }
}

TEST_CASE_TEMPLATE("concat and gather interleave and reorder short rows of strided sources", T, std::uint8_t, float) {
  Random random(6);
  for (int iteration = 0; iteration < 30; ++iteration) {
    const Index row_count = random.next_int(384, 900);
    const auto make_strided_rows = [&] {
      const Index width = random.next_int(1, 4);
      const Index row_stride = width + random.next_int(0, 5);
      const bool reversed = iteration % 3 == 0;
      return Tensor(random.make_array<T>({(row_count - 1) * row_stride + width}, 0, 250))
          .as_strided({row_count, width}, {reversed ? -row_stride : row_stride, 1},
                      reversed ? (row_count - 1) * row_stride : 0);
    };
    const Tensor left = make_strided_rows();
    const Tensor right = make_strided_rows();
    const Index width = left.shape()[1];
    CHECK_TENSOR_EQ(kernels::clone(left, 1), left);
    CHECK_TENSOR_EQ(ops::concat(1, make_view<T>(left), make_view<T>(right)),
                    generate_tensor<T>({row_count, width + right.shape()[1]}, [&](const Dims& p) {
                      return p[1] < width ? at<T>(left, p) : at<T>(right, {p[0], p[1] - width});
                    }));
    const Dims gather_indices = random.make_shape(3, 0, width - 1);
    CHECK_TENSOR_EQ(
        ops::gather(make_view<T>(left), view(gather_indices.data(), {3}), 1),
        generate_tensor<T>({row_count, 3}, [&](const Dims& p) { return at<T>(left, {p[0], gather_indices[p[1]]}); }));
  }
}

TEST_CASE("rows of any length are copied at any offset between source and destination") {
  Random random(7);
  const Tensor buffer = random.make_array<std::uint8_t>({8 * 4096}, 0, 250);
  for (int iteration = 0; iteration < 60; ++iteration) {
    const Shape shape{3, random.next_int(1, iteration % 4 == 0 ? 4000 : 300)};
    const Tensor source = buffer.as_strided(shape, {4096, 1}, random.next_int(0, 63));
    const Tensor destination = source.as_strided(shape, {4096, 1}, 4 * 4096 + iteration);
    const std::byte guard_byte = destination.raw_data()[shape[1]];
    kernels::copy(destination, source, 1);
    CHECK_TENSOR_EQ(destination, source);
    CHECK(destination.raw_data()[shape[1]] == guard_byte);
  }
}

TEST_CASE("typed functions on small row-major operands match the planned operator") {
  Random random(8);
  const auto evaluate_planned = [](const auto& op, const std::vector<Value>& inputs) {
    return evaluate<int>(op, {}, inputs);
  };
  for (int iteration = 0; iteration < 100; ++iteration) {
    const Shape shape = random.make_shape(random.next_int(1, 4), 1, 4);
    const Index axis = random.next_int(0, std::ssize(shape) - 1);
    Array<int> data = random.make_array<int>(shape, -99, 99);
    const auto gather_indices = random.make_array<int>(random.make_shape(random.next_int(0, 2), 1, 3), -1,
                                                       static_cast<double>(shape[axis]) - 0.5);
    const Dims pads = random.make_shape(2 * std::ssize(shape), 0, 1);
    const auto scatter_indices = make_array<Index>({2, 1}, {-1, random.next_int(0, shape[0] - 1)});
    const auto updates = random.make_array<int>(Shape{2}.append(shape.slice(1)), -99, 99);
    CHECK_TENSOR_EQ(ops::concat(axis, data, data, data), evaluate_planned(ops::Concat{axis}, {data, data, data}));
    CHECK_TENSOR_EQ(ops::gather(data, gather_indices, axis),
                    evaluate_planned(ops::Gather{axis}, {data, gather_indices}));
    CHECK_TENSOR_EQ(ops::pad(data, pads, {.value = 7}),
                    evaluate_planned(ops::Pad{}, {data, Tensor::copy_from_range(pads), Tensor::scalar(7)}));
    const Array<int> updated = evaluate_planned(ops::ScatterND{}, {data, scatter_indices, updates});
    ops::scatter_nd_into(data, data, scatter_indices, updates);
    CHECK_TENSOR_EQ(data, updated);
  }
}

TEST_CASE("concat accepts strings and reports mismatched shapes") {
  const auto strings = make_array({2}, Strings{"a", "b"});
  CHECK_TENSOR_EQ(ops::concat(0, strings, strings), make_array({4}, Strings{"a", "b", "a", "b"}));
  CHECK_ERROR_CONTAINS("[2,3] and [1,2]", ops::concat(0, make_iota<float>({2, 3}), make_iota<float>({1, 2})));
  CHECK_ERROR_CONTAINS("axis 0", ops::concat(0, 1.0F, 2.0F));
}

TEST_CASE_TEMPLATE("gather matches a naive reference", T, std::uint8_t, float) {
  Random random(3);
  for (int iteration = 0; iteration < 150; ++iteration) {
    const Tensor data = make_random_strided<T>(random, make_test_shape(random, iteration, 1, 1, 3));
    const std::size_t axis = random.next_bool()
                                 ? data.rank() - 1
                                 : normalize_axis(-random.next_int(1, std::ssize(data.shape())), data.rank());
    const Index extent = data.shape()[axis];
    const Shape indices_shape = data.size() < 40 && iteration % 4 == 0
                                    ? Shape{1100}
                                    : random.make_shape(random.next_int(0, 2), iteration % 2, 3);
    const Tensor indices = generate_tensor<int>(
        indices_shape, [&](const Dims&) { return static_cast<int>(random.next_int(-extent, extent - 1)); });
    const Shape shape = data.shape().slice(0, axis).append(indices_shape).append(data.shape().slice(axis + 1));
    const Tensor expected = generate_tensor<T>(shape, [&](const Dims& position) {
      const Index index = (at<int>(indices, position.slice(axis)) + extent) % extent;
      return at<T>(data, position.slice(0, axis).append({index}).append(position.slice(axis + indices_shape.size())));
    });
    const Tensor out = make_random_strided<T>(random, shape);
    ops::gather_into(make_view<T>(out), make_view<T>(data), make_view<int>(indices), static_cast<Index>(axis),
                     get_thread_pool(iteration));
    CHECK_TENSOR_EQ(out, expected);
  }
}

TEST_CASE("gather reads a non-contiguous table without copying it") {
  // Packing this table would take 8 TB.
  const auto row = make_iota<Index>({2});
  const auto table = view(row.data(), {Index{1} << 39, 2}, {0, 1});
  CHECK_TENSOR_EQ(ops::gather(table, make_array<Index>({2}, {5, -1})), make_array<Index>({2, 2}, {0, 1, 0, 1}));
}

TEST_CASE("gather drops the axis of a scalar index and checks every index") {
  const auto data = make_iota<Index>({2, 3});
  CHECK_TENSOR_EQ(ops::gather(data, -1, 1), make_array<Index>({2}, {2, 5}));
  CHECK_TENSOR_EQ(ops::gather(make_array({2}, Strings{"a", "b"}), make_array<Index>({3}, {1, 1, 0})),
                  make_array({3}, Strings{"b", "b", "a"}));
  CHECK_ERROR_CONTAINS("index 3", ops::gather(data, 3, 1));
  CHECK_ERROR_CONTAINS("index -3", ops::gather(data, make_array<Index>({2}, {0, -3})));
  CHECK_ERROR_CONTAINS("out of range", ops::gather(data, make_filled({2}, std::numeric_limits<Index>::min())));
  CHECK_ERROR_CONTAINS("extent is 0", ops::gather(make_iota<Index>({0}), 0));
  CHECK_ERROR_CONTAINS("axis 2", ops::gather(data, 0, 2));
}

TEST_CASE_TEMPLATE("pad matches a naive reference", T, std::uint8_t, float) {
  Random random(4);
  for (int iteration = 0; iteration < 200; ++iteration) {
    const Tensor data = make_random_strided<T>(random, make_test_shape(random, iteration, 0, 1));
    const std::size_t rank = data.rank();
    const auto mode = static_cast<PadMode>(random.next_int(0, 3));
    Dims pads(2 * rank, 0);
    Shape shape = data.shape();
    Shape cropped_shape = shape;
    for (std::size_t i = 0; i < pads.size(); ++i) {
      const Index max_pad = data.size() > 40 ? 2 : 9;
      if (random.next_bool()) pads[i] = random.next_int(std::max<Index>(1 - cropped_shape[i % rank], -2), max_pad);
      shape[i % rank] += pads[i];
      cropped_shape[i % rank] += std::min<Index>(pads[i], 0);
    }
    const Tensor expected = generate_tensor<T>(shape, [&](Dims position) -> T {
      for (std::size_t axis = 0; axis < rank; ++axis) {
        const Index x = position[axis] - std::max<Index>(pads[axis], 0);
        if (mode == PadMode::constant && (x < 0 || x >= cropped_shape[axis])) return 251;
        position[axis] = get_pad_source_index(x, cropped_shape[axis], mode) - std::min<Index>(pads[axis], 0);
      }
      return at<T>(data, position);
    });
    const Tensor out = make_random_strided<T>(random, shape);
    ops::pad_into(make_view<T>(out), make_view<T>(data), pads, {.mode = mode, .value = 251},
                  get_thread_pool(iteration));
    CHECK_TENSOR_EQ(out, expected);
  }
}

TEST_CASE("pad fills with a constant of the data's own dtype") {
  constexpr Index large = (Index{1} << 53) + 1;
  CHECK_TENSOR_EQ(ops::pad(make_filled<Index>({1}, 7), {1, 0}, {.value = large}), make_array<Index>({2}, {large, 7}));
  CHECK_TENSOR_EQ(ops::pad(make_array({1}, Strings{"a"}), {0, 2}, {.value = "-"}),
                  make_array({3}, Strings{"a", "-", "-"}));
  CHECK_TENSOR_EQ(ops::pad(make_iota<Float16>({0, 2}), {1, 0}, {.value = 114, .axes = {-2}}),
                  make_filled<Float16>({1, 2}, 114));
  CHECK_TENSOR_EQ(ops::pad(make_iota<Index>({2}), {-3, 3}, {.value = 9}), make_filled<Index>({2}, 9));
}

TEST_CASE("pad reports invalid pads and axes") {
  const auto data = make_iota<float>({2, 3});
  CHECK_ERROR_CONTAINS("two values", ops::pad(data, {1, 1}));
  CHECK_ERROR_CONTAINS("remove more", ops::pad(data, {-2, 0, -1, 0}));
  CHECK_ERROR_CONTAINS("too large", ops::pad(data, {std::numeric_limits<Index>::max(), 0, 1, 0}));
  CHECK_ERROR_CONTAINS("twice", ops::pad(data, {1, 1, 1, 1}, {.axes = {1, -1}}));
  CHECK_ERROR_CONTAINS("empty", ops::pad(make_iota<float>({0}), {1, 1}, {.mode = PadMode::edge}));
}

TEST_CASE_TEMPLATE("scatter_nd matches a naive reference", T, std::uint8_t, float) {
  Random random(5);
  for (int iteration = 0; iteration < 150; ++iteration) {
    const Tensor data = make_random_strided<T>(random, random.make_shape(random.next_int(1, 5), 1, 3));
    const Index depth = random.next_int(0, std::ssize(data.shape()));
    const Shape batch_shape = iteration % 15 == 0 ? Shape{600} : random.make_shape(random.next_int(0, 2), 0, 3);
    const Tensor indices = generate_tensor<Index>(Shape(batch_shape).append({depth}), [&](const Dims& position) {
      return random.next_int(-data.shape()[position.back()], data.shape()[position.back()] - 1);
    });
    const Tensor updates =
        make_random_strided<T>(random, Shape(batch_shape).append(data.shape().slice(static_cast<std::size_t>(depth))));
    const Index reduction = random.next_int(0, 4);
    const Tensor expected = kernels::clone(data, {});
    for_each_coordinate(updates.shape(), [&](const Dims& position) {
      Dims target;
      for (Index k = 0; k < depth; ++k) {
        target.push_back((at<Index>(indices, position.slice(0, batch_shape.size()).append({k})) + data.shape()[k]) %
                         data.shape()[k]);
      }
      T& element = at<T>(expected, target.append(position.slice(batch_shape.size())));
      const T update = at<T>(updates, position);
      const T results[] = {update, static_cast<T>(element + update), static_cast<T>(element * update),
                           std::max(element, update), std::min(element, update)};
      element = results[reduction];
    });
    const Tensor out = random.next_bool() ? data : make_random_strided<T>(random, data.shape());
    ops::scatter_nd_into(make_view<T>(out), make_view<T>(data), make_view<Index>(indices), make_view<T>(updates),
                         {static_cast<ScatterReduction>(reduction)});
    CHECK_TENSOR_EQ(out, expected);
  }
}

TEST_CASE("scatter_nd keeps the last update of long rows and of single elements") {
  Random random(9);
  for (int iteration = 0; iteration < 24; ++iteration) {
    const Index width = iteration % 2 == 0 ? random.next_int(64, 200) : 1;
    const auto data = random.make_array({300, width});
    const auto rows = random.make_array<Index>({600, 1}, -100, 200);
    const auto updates = random.make_array({600, width});
    Array<float> expected = data;
    for (Index i = 0; i < 600; ++i) {
      std::copy_n(updates.data() + i * width, width, expected.data() + (rows.data()[i] + 300) % 300 * width);
    }
    CHECK_TENSOR_EQ(ops::scatter_nd(data, rows, updates, {}, get_thread_pool(iteration)), expected);
    CHECK_ERROR_CONTAINS("index 300", ops::scatter_nd(data, make_filled<Index>({600, 1}, 300), updates));
  }
}

TEST_CASE("scatter_nd updates an rvalue in place, and writes nothing if an index is invalid") {
  auto data = make_iota<Index>({4});
  const Index* storage = data.data();
  auto result = ops::scatter_nd(std::move(data), make_array<Index>({1}, {-1}), Index{9});
  CHECK(result.data() == storage);
  auto indices = make_filled<Index>({2000, 1});
  indices.data()[1999] = 4;
  CHECK_ERROR_CONTAINS("index 4", ops::scatter_nd_into(result, result, indices, make_filled<Index>({2000}, 5)));
  CHECK_TENSOR_EQ(result, make_array<Index>({4}, {0, 1, 2, 9}));
  CHECK_ERROR_CONTAINS("must have [2000]", ops::scatter_nd(result, indices, result));
  CHECK_ERROR_CONTAINS("at most the rank of the data", ops::scatter_nd(result, make_filled<Index>({2}), Index{0}));
  const auto strings = make_array({1}, Strings{"a"});
  CHECK_ERROR_CONTAINS("defined for string",
                       ops::scatter_nd(strings, make_filled<Index>({1, 1}), strings, {ScatterReduction::add}));
}

}  // namespace onnxhl::test
