#include "commands/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "output/elements.hpp"

namespace onnxhl::cli {
namespace {

/// Returns |a - b|. The result is infinite if exactly one operand is NaN, or if an infinite operand differs from the
/// other.
double compute_absolute_error(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : std::numeric_limits<double>::infinity();
}

double compute_magnitude(double real, double imaginary) {
  return imaginary == 0 ? std::abs(real) : std::hypot(real, imaginary);
}

double compute_finite_magnitude(std::complex<double> number) {
  const double magnitude = compute_magnitude(number.real(), number.imag());
  return std::isfinite(magnitude) ? magnitude : 0;
}

/// Returns the maximum finite magnitude in `tensor`. For a tall matrix it returns one maximum per column, because the
/// columns may have different scales, such as pixel coordinates and probabilities.
std::vector<double> compute_max_magnitudes(const Tensor& tensor) {
  const Index column_count = tensor.rank() >= 2 ? tensor.shape().back() : 1;
  const bool is_table = column_count >= 1 && column_count <= 16 && tensor.size() / column_count >= 1000;
  std::vector<double> max_magnitudes(is_table ? static_cast<std::size_t>(column_count) : 1);
  const NumberReader read_number = get_number_reader(tensor.dtype());
  for (Index i = 0; i < tensor.size(); ++i) {
    double& entry = max_magnitudes[static_cast<std::size_t>(i) % max_magnitudes.size()];
    entry = std::max(entry, compute_finite_magnitude(read_number(tensor, i)));
  }
  return max_magnitudes;
}

/// Counts mismatched elements and records the index of the one that exceeds its tolerance the most.
class MismatchTracker {
 public:
  void record_mismatch(Index element_index, double excess = 0) {
    if (mismatch_count_++ > 0 && excess <= max_excess_) return;
    max_excess_index_ = element_index;
    max_excess_ = excess;
  }

  std::string describe(const Tensor& actual, const Tensor& expected) const {
    if (mismatch_count_ == 0) return "";
    Dims index = actual.shape();
    for (std::size_t axis = 0; axis < index.size(); ++axis)
      index[axis] = max_excess_index_ / actual.strides()[axis] % index[axis];
    return text("{} of {} values differ; at {} got {}, expected {}", mismatch_count_, actual.size(), index,
                Verbatim{format_element(actual, max_excess_index_)},
                Verbatim{format_element(expected, max_excess_index_)});
  }

 private:
  Index mismatch_count_ = 0;
  Index max_excess_index_ = 0;
  double max_excess_ = 0;
};

Comparison compare_strings(const Tensor& actual, const Tensor& expected) {
  MismatchTracker mismatches;
  for (Index i = 0; i < actual.size(); ++i) {
    if (actual.data<std::string>()[i] != expected.data<std::string>()[i]) mismatches.record_mismatch(i);
  }
  return {mismatches.describe(actual, expected)};
}

Comparison compare_numbers(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  const bool requires_equality = (types::integers | types::tiny_integers | DType::boolean).contains(actual.dtype());
  const Index element_bytes = get_element_bytes(actual.dtype());
  const NumberReader read_number = get_number_reader(actual.dtype());
  const std::vector<double> max_magnitudes = compute_max_magnitudes(expected);
  Comparison result{.max_expected = *std::max_element(max_magnitudes.begin(), max_magnitudes.end())};
  MismatchTracker mismatches;
  for (Index i = 0; i < actual.size(); ++i) {
    const std::byte* bytes = actual.raw_data() + i * element_bytes;
    if (std::equal(bytes, bytes + element_bytes, expected.raw_data() + i * element_bytes)) continue;
    const std::complex<double> a = read_number(actual, i);
    const std::complex<double> b = read_number(expected, i);
    const double error =
        compute_magnitude(compute_absolute_error(a.real(), b.real()), compute_absolute_error(a.imag(), b.imag()));
    const double allowed_error = tolerance.atol + tolerance.rtol * compute_finite_magnitude(b) +
                                 tolerance.scale * max_magnitudes[static_cast<std::size_t>(i) % max_magnitudes.size()];
    result.max_error = std::max(result.max_error, error);
    if (requires_equality || error > allowed_error) mismatches.record_mismatch(i, error - allowed_error);
  }
  result.mismatch = mismatches.describe(actual, expected);
  return result;
}

Comparison compare_sequences(const Sequence& actual, const Sequence& expected, const Tolerance& tolerance) {
  for (std::size_t i = 0; i < actual.tensors.size(); ++i) {
    Comparison result = compare_values(actual.tensors[i], expected.tensors[i], tolerance);
    if (result.mismatch.empty()) continue;
    result.mismatch = text("element {}: {}", i, Verbatim{result.mismatch});
    return result;
  }
  return {};
}

}  // namespace

Comparison compare_values(const Value& actual, const Value& expected, const Tolerance& tolerance) {
  if (actual.is_none() && expected.is_none()) return {};
  if (actual.is_sequence() && expected.is_sequence() &&
      actual.sequence().tensors.size() == expected.sequence().tensors.size()) {
    return compare_sequences(actual.sequence(), expected.sequence(), tolerance);
  }
  if (!actual.is_tensor() || !expected.is_tensor() || actual.dtype() != expected.dtype() ||
      actual.shape() != expected.shape()) {
    return {text("got {}, expected {}", actual, expected)};
  }
  const Tensor contiguous = actual.tensor().reshaped(actual.shape());
  return actual.dtype() == DType::string ? compare_strings(contiguous, expected.tensor())
                                         : compare_numbers(contiguous, expected.tensor(), tolerance);
}

}  // namespace onnxhl::cli
