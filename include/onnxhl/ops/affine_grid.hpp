#pragma once

#include <array>
#include <iterator>
#include <numeric>

#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct AffineGrid {
  static constexpr Signature signature{.name = "AffineGrid", .types = types::floats, .inputs = {2}, .since = 20};
  bool align_corners = false;

  void read(NodeReader& node) { align_corners = node.flag("align_corners", align_corners); }

  template <class T>
  Kernel plan(Planner& planner) const {
    declare_grid(planner);
    return [*this](const Frame& frame) {
      const Shape& shape = frame.output(0).shape();
      const Index axis_count = shape.back();
      const Index width = shape[axis_count];
      const Index row_count = multiply_dims(shape, 0, shape.size() - 2);
      const Spacing column_spacing = get_spacing(width);
      const T* matrices = frame.in<T>(0);
      T* grid = frame.out<T>();
      for (Index row = 0; row < row_count; ++row) {
        const T* theta = matrices + row / (row_count / shape[0]) * axis_count * (axis_count + 1);
        (axis_count == 2 ? fill_row<T, 2> : fill_row<T, 3>)(grid + row * width * axis_count, width, theta,
                                                            get_row_start(shape, row), column_spacing.step);
      }
    };
  }

 private:
  struct Spacing {
    double first;
    double step;
  };

  Spacing get_spacing(Index extent) const {
    if (extent == 1) return {0, 0};
    const double step = 2 / static_cast<double>(align_corners ? extent - 1 : extent);
    return {align_corners ? -1 : step / 2 - 1, step};
  }

  template <class T, Index AxisCount>
  static void fill_row(T* out, Index width, const T* theta, const std::array<double, 4>& start, double x_step) {
    double origins[AxisCount];
    double steps[AxisCount];
    for (Index axis = 0; axis < AxisCount; ++axis, theta += AxisCount + 1) {
      origins[axis] = std::inner_product(theta, theta + AxisCount + 1, start.begin(), 0.0);
      steps[axis] = theta[0] * x_step;
    }
    double x = 0;
    for (const T* end = out + width * AxisCount; out != end; out += AxisCount, ++x) {
#pragma GCC unroll 3
      for (Index axis = 0; axis < AxisCount; ++axis) out[axis] = static_cast<T>(origins[axis] + x * steps[axis]);
    }
  }

  /// Returns the first point of `row` in homogeneous coordinates: (x, y, 1) or (x, y, z, 1).
  [[gnu::noinline]] std::array<double, 4> get_row_start(const Shape& grid, Index row) const {
    const auto axis_count = static_cast<std::size_t>(grid.back());
    std::array<double, 4> point{get_spacing(grid[axis_count]).first, 1, 1, 1};
    for (std::size_t i = 1; i < axis_count; row /= grid[axis_count - i++]) {
      const Spacing axis_spacing = get_spacing(grid[axis_count - i]);
      point[i] = axis_spacing.first + static_cast<double>(row % grid[axis_count - i]) * axis_spacing.step;
    }
    return point;
  }

  [[gnu::noinline]] static void declare_grid(Planner& planner) {
    Shape size = planner.integers(1);
    const Index axis_count = std::ssize(size) - 2;
    require((axis_count == 2 || axis_count == 3) && planner.shape(0) == Shape{size[0], axis_count, axis_count + 1},
            "theta (shape {}) and size ({}) must be [N,2,3] and [N,C,H,W], or [N,3,4] and [N,C,D,H,W]",
            planner.shape(0), size);
    size.erase_at(1);
    planner.output(0, size.append({axis_count}));
  }
};

/// Returns the grid for `grid_sample` that applies the affine matrices `theta` to an image of shape `size`.
template <TensorOf<types::floats> Theta>
Array<element_t<Theta>> affine_grid(const Theta& theta, const Ints& size, bool align_corners = false,
                                    const ThreadPool& threads = {}) {
  return evaluate<element_t<Theta>>(AffineGrid{align_corners}, threads, theta, size);
}

template <TensorOf<types::floats> Theta, WritableTensor<element_t<Theta>> Out>
void affine_grid_into(Out&& out, const Theta& theta, const Ints& size, bool align_corners = false,
                      const ThreadPool& threads = {}) {
  evaluate_into<element_t<Theta>>(out, AffineGrid{align_corners}, threads, theta, size);
}

}  // namespace onnxhl::ops
