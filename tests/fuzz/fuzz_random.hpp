#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <random>

namespace onnxhl::fuzz {

/// A random generator biased towards the boundary values of sizes, indices and casts.
class FuzzRandom {
 public:
  explicit FuzzRandom(unsigned seed) : engine_(seed) {}

  int next_index(std::ptrdiff_t count) { return static_cast<int>(engine_() % static_cast<std::uint64_t>(count)); }
  bool is_one_in(int count) { return next_index(count) == 0; }

  template <class Range>
  decltype(auto) choose_element(Range& range) {
    return *std::next(range.begin(), next_index(std::ssize(range)));
  }
  template <class T>
  T choose_one(std::initializer_list<T> options) {
    return choose_element(options);
  }

  std::int64_t next_extent() {
    if (is_one_in(4)) return 0;
    if (is_one_in(8)) return next_power_of_two(8, 56);
    return is_one_in(3) ? next_index(140) : 1 + next_index(5);
  }

  std::int64_t next_integer(std::int64_t old_value) {
    using Range = std::numeric_limits<std::int64_t>;
    if (is_one_in(2))
      return is_one_in(2) ? next_index(9) - 3 : static_cast<std::int64_t>(old_value + engine_() % 5 - 2);
    if (is_one_in(4)) return choose_one({Range::min(), Range::min() + 1, Range::max() - 1, Range::max()});
    const std::int64_t large =
        is_one_in(3) ? choose_one<std::int64_t>({1LL << 31, 1LL << 32, 1LL << 56}) : next_power_of_two(3, 62);
    return (is_one_in(4) ? -large : large) - next_index(2);
  }

  double next_real(double old_value) {
    using Range = std::numeric_limits<double>;
    const double magnitude =
        choose_one({0.0, 0.5, 1.0, 2.0, old_value / 2, old_value * 3, 1e-42, 1e-9, 3e38, 1e308, Range::infinity(),
                    Range::quiet_NaN(), static_cast<double>(next_power_of_two(3, 62)), 0x1p63});
    return is_one_in(3) ? -magnitude : magnitude;
  }

 private:
  std::int64_t next_power_of_two(int min_exponent, int max_exponent) {
    return std::int64_t{1} << (min_exponent + next_index(max_exponent - min_exponent + 1));
  }

  std::mt19937_64 engine_;
};

}  // namespace onnxhl::fuzz
