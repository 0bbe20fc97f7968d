// Compares xtensor's operations on a strided View with naive index arithmetic, and with the same operations on a
// contiguous xarray.

#include <algorithm>
#include <functional>
#include <numeric>
#include <sstream>
#include <vector>

#include <xtensor/core/xnoalias.hpp>
#include <xtensor/generators/xrandom.hpp>
#include <xtensor/io/xio.hpp>
#include <xtensor/misc/xmanipulation.hpp>
#include <xtensor/views/xview.hpp>

#include "support/tensors.hpp"
#include "support/xtensor_sort.hpp"

namespace onnxhl::test {
namespace {

using Reference = xt::xarray<int>;
constexpr auto immediate = xt::evaluation_strategy::immediate;

/// A buffer of exactly the span of a random layout, with padded, negative, permuted and optionally zero strides.
class StridedBuffer {
 public:
  StridedBuffer(Random& random, bool allow_zero_strides)
      : shape_(random.make_shape(random.next_int(2, 3), 1, 4)), strides_(shape_.size()) {
    Dims order = make_all_axes(shape_.size());
    const bool is_contiguous = random.next_int(0, 5) == 0;
    if (!is_contiguous) std::swap(order.back(), order[random.next_int(0, std::ssize(order) - 1)]);
    Index span = 1;
    for (std::size_t i = order.size(); i-- > 0;) {
      const Index kind = is_contiguous ? 4 : random.next_int(allow_zero_strides ? 0 : 1, 4);
      if (kind == 1) span += random.next_int(1, 2);
      strides_[order[i]] = kind == 0 ? 0 : kind == 2 ? -span : span;
      span *= shape_[order[i]];
    }
    const auto [min_offset, end_offset] = get_offset_range(shape_, strides_);
    origin_ = -min_offset;
    memory_.resize(static_cast<std::size_t>(end_offset - min_offset));
    for (int& element : memory_) element = static_cast<int>(random.next_int(-9, 9));
  }

  View<int> make_view() { return view(memory_.data() + origin_, shape_, strides_); }
  const std::vector<int>& memory() const { return memory_; }

  Reference read_elements() const {
    auto elements = Reference::from_shape(ArrayShape(shape_.begin(), shape_.end()));
    for (std::size_t index = 0; index < elements.size(); ++index) elements.flat(index) = memory_[get_offset(index)];
    return elements;
  }
  void write_elements(const Reference& elements) {
    for (std::size_t index = 0; index < elements.size(); ++index) memory_[get_offset(index)] = elements.flat(index);
  }

 private:
  std::size_t get_offset(std::size_t index) const {
    return static_cast<std::size_t>(origin_ +
                                    get_element_offset(static_cast<Index>(index), shape_, strides_, shape_.size()));
  }

  Shape shape_;
  Strides strides_;
  Index origin_ = 0;
  std::vector<int> memory_;
};

/// Checks that `read` gives the same for a View as for an xarray.
template <class Read>
void check_read(const char* name, const Read& read) {
  INFO(std::string(name));
  Random random(1);
  for (int iteration = 0; iteration < 200; ++iteration) {
    StridedBuffer buffer(random, true);
    View<int> actual = buffer.make_view();
    Reference expected = buffer.read_elements();
    REQUIRE_EQ(describe_difference(Reference(read(actual)), Reference(read(expected))), "");
  }
}

/// Checks that `write(destination, source)` changes the elements of a View as those of an xarray, and no other memory.
/// `source` is the View itself, but a copy of the xarray.
template <class Write>
void check_write(const char* name, bool allow_zero_strides, const Write& write) {
  INFO(std::string(name));
  Random random(2);
  for (int iteration = 0; iteration < 200; ++iteration) {
    StridedBuffer actual(random, allow_zero_strides);
    StridedBuffer expected = actual;
    Reference elements = expected.read_elements();
    Reference source = elements;
    write(elements, source);
    expected.write_elements(elements);
    View<int> destination = actual.make_view();
    write(destination, destination);
    REQUIRE(actual.memory() == expected.memory());
  }
}

#define CHECK_READ(...) check_read(#__VA_ARGS__, [](auto& v) { return __VA_ARGS__; })
#define CHECK_WRITE(allow_zero_strides, ...) \
  check_write(#__VA_ARGS__, allow_zero_strides, [](auto& v, [[maybe_unused]] auto& source) { __VA_ARGS__; })

template <class Iterator>
Reference copy_range(const Iterator& first, const Iterator& last) {
  auto result = Reference::from_shape({static_cast<std::size_t>(last - first)});
  std::copy(first, last, result.begin());
  return result;
}

template <class E>
std::string print_expression(const E& expression) {
  std::ostringstream stream;
  stream << expression;
  return stream.str();
}

TEST_CASE("copies, iterators and views of a strided view read its elements") {
  CHECK_READ(v);
  CHECK_READ(v * 2 + v);
  CHECK_READ(xt::eval(v));
  CHECK_READ(copy_range(v.begin(), v.end()));
  CHECK_READ(copy_range(v.rbegin(), v.rend()));
  CHECK_READ(copy_range(v.linear_begin(), v.linear_end()));
  CHECK_READ(copy_range(v.linear_crbegin(), v.linear_crend()));
  CHECK_READ(v.flat(v.size() / 2) + 100 * v.back());
  CHECK_READ(xt::view(v, v.shape(0) - 1));
  CHECK_READ(xt::view(v, xt::all(), xt::range(0, v.shape(1), 2)));
  CHECK_READ(xt::strided_view(v, {xt::ellipsis(), std::ptrdiff_t{0}}));
  CHECK_READ(xt::transpose(v));
  CHECK_READ(xt::flip(v, 1));
  CHECK_READ(xt::squeeze(v));
  CHECK_READ(xt::flatten(v));
  CHECK_READ(xt::reshape_view(v, {v.shape(1), v.size() / v.shape(1)}));
}

TEST_CASE("reducers, accumulators and sorts follow the strides of a view") {
  CHECK_READ(xt::sum(v));
  CHECK_READ(xt::sum(v, immediate));
  CHECK_READ(xt::sum(v, {1}, immediate));
  CHECK_READ(xt::amax(xt::transpose(v), {0}, immediate));
  CHECK_READ(xt::cumsum(v));
  CHECK_READ(xt::cumsum(v, 1));
  CHECK_READ(xt::argmax(v, 0));
  CHECK_READ(xt::sort(v));
  CHECK_READ(xt::sort(v, 0));
  CHECK_READ(xt::argsort(v, 0, xt::sorting_method::stable));
  CHECK_READ(xt::partition(v, {0}, 1));
  CHECK_READ(xt::argpartition(v, 0, 1));
  CHECK_READ(xt::median(v, 1));
}

TEST_CASE("equality, printing and sampling follow the strides of a view") {
  std::vector<int> memory{4, 5, 6, -1, 1, 2, 3};
  const auto strided = view(std::as_const(memory).data() + 4, {2, 3}, {-4, 1});
  const Reference expected = make_array<int>({2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK((strided == expected));
  CHECK((strided != expected + 1));
  CHECK_EQ(print_expression(strided), print_expression(expected));
  CHECK_TENSOR_EQ(xt::sort(xt::random::choice(view(memory.data() + 4, {2}, {-4}), 2, false)),
                  make_array<int>({2}, {1, 4}));
  CHECK_ERROR_CONTAINS("is not a range", strided.storage().end());
}

TEST_CASE("assignment to a strided view writes its elements and no other memory") {
  CHECK_WRITE(true, v *= 10);
  CHECK_WRITE(true, v -= source.front());
  CHECK_WRITE(true, v += Reference(source * 3));
  CHECK_WRITE(true, v = source * 10);
  CHECK_WRITE(true, v = xt::flip(source, 0));
  CHECK_WRITE(true, v += xt::flip(source, 1));
  CHECK_WRITE(true, v.fill(7));
  CHECK_WRITE(true, xt::noalias(v) = Reference(source + 1));
  CHECK_WRITE(true, xt::noalias(v) += Reference(source + 1));
  CHECK_WRITE(true, xt::noalias(v) *= 3);
  CHECK_WRITE(false, std::iota(v.linear_begin(), v.linear_end(), 0));
  CHECK_WRITE(false, std::sort(v.begin(), v.end()));
}

TEST_CASE("assignment to an xtensor view of a strided view writes its elements and no other memory") {
  CHECK_WRITE(true, xt::transpose(v).fill(7));
  CHECK_WRITE(false, xt::view(v, xt::all(), 0) *= 10);
  CHECK_WRITE(false, xt::view(v, xt::range(1, v.shape(0))) = xt::view(source, xt::range(0, v.shape(0) - 1)) + 1);
  CHECK_WRITE(false, xt::strided_view(v, {xt::all(), std::ptrdiff_t{0}}) = 7);
  CHECK_WRITE(false, xt::flatten(v) = xt::flatten(xt::flip(source, 0)));
  CHECK_WRITE(false, xt::reshape_view(v, {v.size()}) += xt::arange<int>(static_cast<int>(v.size())));
}

TEST_CASE("a view that overlaps the destination between its first and last elements is copied first") {
  Reference data{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  // The first and last elements of the source are 4 and 5; the destination is 0 to 3.
  data.reshape({6, 2});
  xt::view(data, xt::range(0, 2)) = view(data.data() + 4, {2, 2}, {5, -4});
  CHECK_TENSOR_EQ(xt::view(data, xt::range(0, 2)), make_array<int>({2, 2}, {4, 0, 9, 5}));
}

TEST_CASE("assigning a view of other memory to a container of its shape does not reallocate") {
  std::vector<int> memory{1, -1, 2};
  Reference destination{0, 0};
  const int* const data = destination.data();
  destination = view(memory.data() + 2, {2}, {-2});
  CHECK_TENSOR_EQ(destination, make_array<int>({2}, {2, 1}));
  destination = xt::flatten(view(memory.data(), {2}, {2}));
  CHECK_TENSOR_EQ(destination, make_array<int>({2}, {1, 2}));
  CHECK_EQ(destination.data(), data);
}

TEST_CASE("assignment to a view broadcasts or throws") {
  std::vector<int> memory(7, -1);
  auto padded = view(memory.data(), {2, 3}, {4, 1});
  padded = 5;
  CHECK(memory == std::vector{5, 5, 5, -1, 5, 5, 5});
  padded = xt::arange<int>(3);
  CHECK(memory == std::vector{0, 1, 2, -1, 0, 1, 2});
  xt::noalias(padded) = make_array<int>({2, 1}, {8, 9});
  const std::vector expected{8, 8, 8, -1, 9, 9, 9};
  CHECK(memory == expected);
  const Reference transposed = xt::zeros<int>({3, 2});
  CHECK_ERROR_CONTAINS("shape [3,2] does not broadcast to the view's shape [2,3]", padded = transposed);
  CHECK_ERROR_CONTAINS("does not broadcast", xt::noalias(padded) = transposed);
  CHECK_ERROR_CONTAINS("does not broadcast", padded += xt::zeros<int>({2, 2, 3}));
  CHECK_ERROR_CONTAINS("do not broadcast", padded += transposed);
  CHECK_ERROR_CONTAINS("cannot be reshaped to [3,2]", padded.reshape({3, 2}));
  CHECK_ERROR_CONTAINS("cannot be reshaped to [7]", padded.resize({7}));
  CHECK(memory == expected);

  auto contiguous = view(memory.data(), {6});
  CHECK_TENSOR_EQ(contiguous.reshape({-1, 2}), make_array<int>({3, 2}, {8, 8, 8, -1, 9, 9}));
  CHECK_EQ(Tensor(contiguous).data<int>(), memory.data());
  contiguous = Reference{1, 2};
  CHECK(memory == std::vector{1, 2, 1, 2, 1, 2, 9});
}

TEST_CASE("assigning a named view writes elements, and assigning a new view to a variable rebinds it") {
  std::vector<int> memory{1, 2, 3, 4};
  auto first = view(memory.data(), {2});
  const auto second = view(memory.data() + 2, {2});
  first = second;
  CHECK(memory == std::vector{3, 4, 3, 4});
  view(memory.data(), {2}) = view(memory.data() + 3, {2}, {-1});
  first = view(memory.data() + 1, {3});
  CHECK(memory == std::vector{4, 3, 3, 4});
  CHECK_EQ(first.data(), memory.data() + 1);
}

TEST_CASE("assigning another shape to the result of as() leaves the shared buffer unchanged") {
  const Tensor tensor = make_iota<int>({2, 3});
  const auto check_detaches = [&](const Reference& expected, const std::function<void(SharedArray<int>&)>& assign) {
    SharedArray<int> shared = tensor.as<int>();
    assign(shared);
    CHECK_TENSOR_EQ(shared, expected);
    shared.fill(-1);
    CHECK_TENSOR_EQ(tensor, make_iota<int>({2, 3}));
  };
  const Reference transposed{{0, 3}, {1, 4}, {2, 5}};
  check_detaches(transposed, [](auto& shared) { shared = xt::transpose(shared); });
  check_detaches(transposed, [&](auto& shared) { xt::noalias(shared) = transposed; });
  check_detaches({3, 12}, [](auto& shared) { shared = xt::sum(shared, {1}); });
  check_detaches({3, 4, 5}, [](auto& shared) { shared = xt::view(shared, 1); });
  check_detaches({0, 1, 2, 3, 4, 5, 6}, [](auto& shared) { shared = make_iota<int>({7}); });
  check_detaches({{{1, 2, 3}, {4, 5, 6}}}, [](auto& shared) { shared += xt::ones<int>({1, 1, 1}); });
  check_detaches({7, 7}, [](auto& shared) {
    shared.resize({2});
    shared.fill(7);
  });

  SharedArray<int> shared = tensor.as<int>();
  shared = xt::flip(shared, 0) * 2;
  CHECK_TENSOR_EQ(tensor, make_array<int>({2, 3}, {6, 8, 10, 0, 2, 4}));
  CHECK_EQ(xt::sum(tensor.as<const int>(), immediate)(), 30);
}

}  // namespace
}  // namespace onnxhl::test
