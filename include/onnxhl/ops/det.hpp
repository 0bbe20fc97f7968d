#pragma once

#include <cmath>

#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct Det {
  static constexpr Signature signature{.name = "Det", .types = types::floats, .since = 11};
  template <class T>
  using Compute = double;

  template <std::same_as<double> T>
  Kernel plan(Planner& planner) const {
    const Shape& shape = planner.shape(0);
    require(shape.size() >= 2 && shape.back() == shape[shape.size() - 2],
            "X has the shape {}, but its last two axes must form square matrices", shape);
    const Index n = shape.back();
    planner.output(0, shape.slice(0, shape.size() - 2));
    if (multiply_dims(shape, 0, shape.size() - 2) == 0) return {};
    return [n, scratch = planner.worker_scratch(n * n * Index{sizeof(T)})](const Frame& frame) {
      const T* x = frame.in<T>(0);
      T* y = frame.out<T>();
      frame.threads().parallel_for(frame.output(0).size(), n * n * n / 3 + 10, [&](Index begin, Index end, int worker) {
        T* matrix = frame.scratch<T>(scratch, worker);
        for (Index i = begin; i < end; ++i) {
          std::copy_n(x + i * n * n, n * n, matrix);
          y[i] = compute_determinant(matrix, n);
        }
      });
    };
  }

 private:
  /// Returns the determinant of `matrix` by Gaussian elimination with partial pivoting, which overwrites `matrix`.
  static double compute_determinant(double* matrix, Index n) {
    double determinant = 1;
    for (Index k = 0; k < n; ++k) {
      poll_stop((n - k) * (n - k));
      double* row = matrix + k * n;
      double* pivot = row;
      for (Index i = k + 1; i < n; ++i) {
        if (std::abs(matrix[i * n + k]) > std::abs(pivot[k])) pivot = matrix + i * n;
      }
      if (pivot != row) std::swap_ranges(row + k, row + n, pivot + k);
      determinant *= pivot != row ? -row[k] : row[k];
      for (Index i = k + 1; i < n && row[k] != 0; ++i) {
        const double factor = matrix[i * n + k] / row[k];
        for (Index j = k + 1; j < n; ++j) matrix[i * n + j] -= factor * row[j];
      }
    }
    return determinant;
  }
};

/// Returns the determinants of the square matrices in the last two axes of `x`.
template <TensorOf<Det::signature.types> X>
Array<element_t<X>> det(const X& x, const ThreadPool& threads = {}) {
  return evaluate<element_t<X>>(Det{}, threads, x);
}

template <TensorOf<Det::signature.types> X, WritableTensor<element_t<X>> Out>
void det_into(Out&& out, const X& x, const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, Det{}, threads, x);
}

}  // namespace onnxhl::ops
