#include "onnxhl/kernels/gemm/gemm.hpp"

#include "support/tensors.hpp"

namespace onnxhl::test {

TEST_CASE_TEMPLATE("products of every tile shape equal the naive sums", T, float, double, std::uint64_t) {
  Random random(1);
  for (int trial = 0; trial < 150; ++trial) {
    const Index row_count = trial % 5 == 1 ? 1 : random.next_int(1, trial % 10 == 0 ? 300 : 20);
    const Index depth = random.next_int(0, 24);
    const Index column_count = random.next_int(1, row_count == 1 ? 300 : 90);
    const auto a = random.make_array<T>({row_count, depth}, 0, 4);
    const auto b = random.make_array<T>({depth, column_count}, 0, 4);
    // The bias must be readable up to a multiple of the vector width.
    const auto bias = random.make_array<T>({round_up(column_count, 16)}, 0, 4);
    auto c = random.make_array<T>({row_count, column_count}, 0, 4);
    auto expected = c;
    for (Index i = 0; i < row_count * column_count; ++i) {
      T& sum = expected.data()[i] += bias.data()[i % column_count];
      for (Index k = 0; k < depth; ++k)
        sum += a.data()[i / column_count * depth + k] * b.data()[k * column_count + i % column_count];
    }
    const kernels::Gemm<T> gemm(depth, column_count, random.next_bool());
    const Buffer packed(gemm.packed_element_count() * get_element_bytes(dtype_of<T>));
    gemm.pack(packed.data<T>(), b.data(), column_count, 1, 1);
    gemm.multiply({.a = a.data(),
                   .a_stride = depth,
                   .row_count = row_count,
                   .segment_length = depth,
                   .c = c.data(),
                   .c_stride = column_count,
                   .epilogue = {.bias = bias.data(), .residual = c.data(), .residual_stride = column_count}},
                  packed.data<T>(), ThreadPool());
    CHECK_TENSOR_EQ(c, expected, 1e-4);
  }
}

TEST_CASE("a product with a long inner axis is accurate, and applies its epilogue once") {
  constexpr Index depth = 50'001;
  Random random(2);
  for (const auto& [row_count, column_count] : {std::pair<Index, Index>{1, 150}, {27, 19}}) {
    // Equal terms round the same way at each step, which is the worst case for one accumulator.
    auto a = make_filled<float>({row_count, depth});
    for (Index row = 0; row < row_count; ++row)
      std::fill_n(a.data() + row * depth, depth, static_cast<float>(random.next_real(1, 2)));
    auto b = make_filled<float>({depth, column_count}, 1);
    for (Index i = 0; i < 2000; ++i) b.data()[random.next_int(0, depth * column_count - 1)] = 9;
    const auto bias = random.make_array({round_up(column_count, 16)}, 100, 200);
    auto c = random.make_array({row_count, column_count}, 100, 200);
    auto expected = c;
    for (Index i = 0; i < row_count * column_count; ++i) {
      double column_sum = 0;
      for (Index k = 0; k < depth; ++k) column_sum += b.data()[k * column_count + i % column_count];
      expected.data()[i] +=
          static_cast<float>(column_sum * a.data()[i / column_count * depth]) + bias(i % column_count);
    }
    const kernels::Gemm<float> gemm(depth, column_count);
    const Buffer packed(gemm.packed_element_count() * Index{sizeof(float)});
    gemm.pack(packed.data<float>(), b.data(), column_count, 1, 1);
    gemm.multiply({.a = a.data(),
                   .a_stride = depth,
                   .row_count = row_count,
                   .segment_length = depth,
                   .c = c.data(),
                   .c_stride = column_count,
                   .epilogue = {.bias = bias.data(), .residual = c.data(), .residual_stride = column_count}},
                  packed.data<float>(), 0, gemm.panel_count());
    CHECK_TENSOR_EQ(c, expected, 2);
  }
}

}  // namespace onnxhl::test
