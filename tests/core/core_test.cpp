#include <atomic>
#include <cmath>
#include <limits>
#include <memory>

#include <xtensor/containers/xtensor.hpp>
#include <xtensor/misc/xmanipulation.hpp>

#include "onnxhl/core/threading/thread_pool.hpp"
#include "onnxhl/operator/execution/execution_context.hpp"
#include "onnxhl/operator/views.hpp"
#include "support/tensors.hpp"

namespace onnxhl::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

struct FloatFormat {
  int mantissa_bits;
  int bias;
  double max_finite;
  /// The result of the constructor for a value that overflows `max_finite`.
  double overflow_result;
};

/// Checks every bit pattern of T against `format`, and the rounding on both sides of every midpoint.
template <class T>
void check_format(const FloatFormat& format, int width) {
  const auto compute_value = [&](int bits) {
    const int exponent = bits >> format.mantissa_bits;
    const int mantissa = bits % (1 << format.mantissa_bits) + (exponent > 0 ? 1 << format.mantissa_bits : 0);
    return std::ldexp(mantissa, std::max(exponent, 1) - format.bias - format.mantissa_bits);
  };
  const auto decode_bits = [](int bits) {
    return static_cast<double>(T::from_bits(static_cast<typename T::Bits>(bits)));
  };
  const auto is_rounded_to = [](double input, double expected) {
    const double actual[] = {T(input), -T(-input)};
    return std::isnan(expected) ? std::isnan(actual[0]) && std::isnan(actual[1])
                                : actual[0] == expected && actual[1] == expected;
  };
  const int sign = 1 << (width - 1);
  int mismatch_count = 0;
  int bits = 0;
  for (; compute_value(bits) <= format.max_finite; ++bits) {
    const double value = compute_value(bits);
    const double midpoint = (value + compute_value(bits + 1)) / 2;
    const double next = value < format.max_finite ? compute_value(bits + 1) : format.overflow_result;
    const bool is_correct = decode_bits(bits) == value && (bits == 0 || decode_bits(bits | sign) == -value) &&
                            is_rounded_to(value, value) && is_rounded_to(std::nextafter(midpoint, 0), value) &&
                            is_rounded_to(midpoint, bits % 2 == 0 ? value : next) &&
                            is_rounded_to(std::nextafter(midpoint, infinity), next);
    mismatch_count += is_correct ? 0 : 1;
  }
  for (; bits < sign; ++bits)
    mismatch_count += std::isfinite(decode_bits(bits)) || std::isfinite(decode_bits(bits | sign)) ? 1 : 0;
  CHECK_EQ(mismatch_count, 0);
  CHECK(is_rounded_to(infinity, format.overflow_result));
  CHECK(is_rounded_to(1e-300, 0));
  CHECK_EQ(static_cast<double>(T::from_saturated(-1e300)), -format.max_finite);
  if (format.overflow_result != format.max_finite) CHECK(is_rounded_to(NAN, NAN));
}

}  // namespace

TEST_CASE("small floats decode and round as their formats specify") {
  check_format<Float16>({10, 15, 65504, infinity}, 16);
  check_format<BFloat16>({7, 127, 0x1.FEp127, infinity}, 16);
  check_format<Float8E4M3FN>({3, 7, 448, NAN}, 8);
  check_format<Float8E4M3FNUZ>({3, 8, 240, NAN}, 8);
  check_format<Float8E5M2>({2, 15, 57344, infinity}, 8);
  check_format<Float8E5M2FNUZ>({2, 16, 57344, NAN}, 8);
  check_format<Float4E2M1>({1, 1, 6, 6}, 4);
  for (int bits = 0; bits < 255; ++bits) {
    CHECK_EQ(static_cast<double>(Float8E8M0{static_cast<std::uint8_t>(bits)}), std::ldexp(1, bits - 127));
  }
  CHECK(std::isnan(static_cast<float>(Float8E8M0{255})));
}

TEST_CASE("small integers keep their low bits") {
  CHECK_EQ(+Int4(8), -8);
  CHECK_EQ(+Int4(-9), 7);
  CHECK_EQ(+UInt4(-1), 15);
  CHECK_EQ(+Int2(2), -2);
  CHECK_EQ(+UInt2(5), 1);
}

TEST_CASE("untrusted shapes and axes are checked") {
  CHECK_EQ(count_elements({}), 1);
  CHECK_EQ(broadcast_shapes({3, 1, 0}, {2, 1}), Shape{3, 2, 0});
  CHECK_EQ(normalize_axes({-1, 0}, 3), Dims{2, 0});
  CHECK_ERROR_CONTAINS("negative", count_elements({2, -1}));
  CHECK_ERROR_CONTAINS("too large", count_elements({0, Index{1} << 32, Index{1} << 32}));
  CHECK_ERROR_CONTAINS("too large", multiply_checked(-(Index{1} << 40), Index{1} << 40));
  CHECK_ERROR_CONTAINS("do not broadcast", broadcast_shapes({0}, {2}));
  CHECK_ERROR_CONTAINS("axis 0 does not exist at rank 0", normalize_axis(0, 0));
  CHECK_ERROR_CONTAINS("does not fit in int64", Ints{~std::uint64_t{0}});
}

TEST_CASE("Dims grow past their inline storage") {
  Dims dims = make_all_axes(5);
  dims.append(dims).insert_at(0, 9);
  dims.erase_at(5);
  const Dims moved = std::move(dims);
  CHECK_EQ(moved, Dims{9, 0, 1, 2, 3, 0, 1, 2, 3, 4});
  CHECK_EQ(moved.slice(8, 99), Dims{3, 4});
}

TEST_CASE("merged axes and reshaped strides address the same elements") {
  Random random(1);
  int view_count = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const Shape shape = random.make_shape(random.next_int(0, 5), 1, 4);
    Strides strides = make_contiguous_strides(shape);
    for (Index& stride : strides) stride *= random.next_int(0, 3) == 0 ? random.next_int(-1, 2) : 1;
    Shape merged = shape;
    Strides merged_strides[] = {strides};
    merge_axes(merged, merged_strides, make_all_axes(shape.size()));
    Shape target = {1};
    for (Index remaining_count = multiply_dims(shape), factor = 0; remaining_count > 1; remaining_count /= factor) {
      for (factor = random.next_int(2, remaining_count); remaining_count % factor != 0;) ++factor;
      target.push_back(factor);
    }
    const std::optional<Strides> reshaped = find_reshape_strides(Tensor(DType::int8, shape, strides, nullptr), target);
    view_count += reshaped ? 1 : 0;
    for (Index i = 0; i < multiply_dims(shape); ++i) {
      const Index offset = get_element_offset(i, shape, strides, shape.size());
      REQUIRE(get_element_offset(i, merged, merged_strides[0], merged.size()) == offset);
      REQUIRE((!reshaped || get_element_offset(i, target, *reshaped, target.size()) == offset));
    }
  }
  CHECK(view_count > 1000);
}

TEST_CASE("a tensor borrows an lvalue and takes ownership of an rvalue") {
  auto data = make_iota<int>({2, 3});
  const Tensor borrowed(data);
  CHECK((borrowed.data<int>() == data.data() && !borrowed.owner()));
  const Tensor owning(std::move(data));
  CHECK((owning.raw_data() == borrowed.raw_data() && owning.owner()));
  CHECK(owning.as_strided({3}, {-1}, 5).overlaps(owning.as_strided({4}, {1})));
  CHECK_FALSE(owning.as_strided({3}, {-1}, 5).overlaps(owning.as_strided({3}, {1})));
  CHECK_ERROR_CONTAINS("not row-major", owning.as_strided({3}, {2}).as<int>());
}

TEST_CASE("a tensor of a view or an adaptor has no owner, even for an rvalue") {
  auto data = make_iota<int>({2, 3});
  const Tensor transposed(xt::transpose(data));
  CHECK((transposed.raw_data() == Tensor(data).raw_data() && !transposed.owner()));
  CHECK_FALSE(Tensor(Tensor(data).as<int>()).owner());
  // A container that the view owns is still kept alive.
  const Tensor owning_view(xt::transpose(make_iota<int>({2, 3})));
  CHECK_TENSOR_EQ(owning_view, transposed);
}

TEST_CASE("a flattened view, which has only iterators, is evaluated") {
  const auto data = make_iota<int>({2, 3});
  CHECK_TENSOR_EQ(Tensor(xt::flatten(xt::transpose(data))), make_array<int>({6}, {0, 3, 1, 4, 2, 5}));
}

TEST_CASE("text escapes control characters and invalid UTF-8") {
  CHECK_EQ(text("{} {} {}", std::string("é\x1b[2J\xC2\x9B\xFF"), Shape{1, 2}, 0.5),
           "é\\x1b[2J\\xc2\\x9b\\xff [1,2] 0.5");
}

TEST_CASE("text formats the extreme values of each integer type") {
  CHECK_EQ(text("{} {}", std::numeric_limits<std::int64_t>::min(), std::numeric_limits<std::uint64_t>::max()),
           "-9223372036854775808 18446744073709551615");
  CHECK_EQ(text("{} {} {} {}", std::int8_t{-128}, std::uint8_t{255}, 0, true), "-128 255 0 1");
}

TEST_CASE("a const Function calls a mutable, move-only callable") {
  Function<int(int)> accumulate;
  CHECK_FALSE(accumulate);
  accumulate = [total = std::make_unique<int>(0), call_count = 0](int addend) mutable {
    return (*total += addend) + 100 * ++call_count;
  };
  const Function<int(int)> moved = std::move(accumulate);
  CHECK_EQ(moved(2), 102);
  CHECK_EQ(moved(3), 205);
}

TEST_CASE("parallel_for visits each item once, also when nested") {
  for (const int thread_count : {1, 2, 5}) {
    const ThreadPool pool(thread_count);
    for (const Index count : {0, 1, 3, 1001}) {
      std::vector<std::atomic<int>> visits(static_cast<std::size_t>(count));
      pool.parallel_for(count, 100'000, [&](Index begin, Index end, int worker) {
        pool.parallel_for(end - begin, 100'000, [&](Index first, Index last, int) {
          for (Index i = first; i < last; ++i) visits.begin()[begin + i] += worker < thread_count ? 1 : 2;
        });
      });
      CHECK_EQ(std::count(visits.begin(), visits.end(), 1), count);
    }
  }
  CHECK_ERROR_CONTAINS("cannot use -1 threads", ThreadPool(-1));
}

TEST_CASE("an error on a worker thread propagates to the caller, and the pool stays usable") {
  const ThreadPool pool(2);
  for (int iteration = 0; iteration < 3; ++iteration) {
    std::atomic<bool> has_thrown = false;
    const auto body = [&](Index, Index, int worker) {
      if (worker != 0) has_thrown = true;
      require(worker == 0, "from worker {}", worker);
      while (!has_thrown) std::this_thread::yield();
    };
    CHECK_ERROR_CONTAINS("from worker 1", pool.parallel_for(2, 100'000, body));
  }
}

TEST_CASE("a buffer pool releases the undersized buffers of a growing tensor") {
  BufferPool pool(64);
  std::vector<std::weak_ptr<void>> buffers;
  for (Index size = 10'000; size < 10'040; ++size) {
    Tensor tensor(DType::float32, {size}, nullptr);
    pool.allocate(tensor);
    buffers.emplace_back(tensor.owner());
  }
  CHECK(std::count_if(buffers.begin(), buffers.end(), [](const auto& buffer) { return !buffer.expired(); }) == 1);
}

}  // namespace onnxhl::test
