#pragma once

#include <initializer_list>

#include "onnxhl/operator/planner.hpp"

namespace onnxhl::ops::detail {

/// Plans an operator that copies input 0 to output 0 along one loop nest, in which an output axis may be several loops.
class StridedCopyPlanner {
 public:
  struct Loop {
    Index extent;
    Index input_stride;
  };

  /// Appends an output axis that is the product of `loops`, given outermost first.
  [[gnu::noinline]] void add_axis(std::initializer_list<Loop> loops) {
    shape_.push_back(1);
    for (const Loop& loop : loops) {
      shape_.back() = multiply_checked(shape_.back(), loop.extent);
      extents_.push_back(loop.extent);
      source_strides_.push_back(loop.input_stride);
      loop_axes_.push_back(static_cast<Index>(shape_.size() - 1));
    }
  }

  /// Declares the output with the memory order of the input, and returns the copy kernel.
  [[gnu::noinline]] Kernel plan(Planner& planner) const {
    const Tensor& input = planner.strided(0);
    const Tensor& output =
        planner.strided_output(0, input.dtype(), shape_, get_memory_order(input.shape(), input.strides()));
    if (output.size() == 0) return {};
    Strides axis_strides = output.strides();
    Strides destination_strides(extents_.size());
    for (std::size_t loop = destination_strides.size(); loop-- > 0; axis_strides[loop_axes_[loop]] *= extents_[loop])
      destination_strides[loop] = axis_strides[loop_axes_[loop]];
    return [copy = kernels::CopyKernel(input.dtype(), extents_, destination_strides, source_strides_)](
               const Frame& frame) { copy(frame.output(0).raw_data(), frame.input(0).raw_data(), frame.threads()); };
  }

 private:
  Shape shape_;
  Shape extents_;
  Strides source_strides_;
  Dims loop_axes_;
};

}  // namespace onnxhl::ops::detail
