#pragma once

#include <algorithm>
#include <optional>

#include "onnxhl/kernels/indexing/copy_blocks.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/conv/window.hpp"

namespace onnxhl::ops {

struct MaxUnpoolOptions {
  Ints kernel_shape = {};
  Ints strides = {};
  Ints pads = {};
  /// The full shape of the result. The default is the smallest shape that pools to the input's.
  std::optional<Ints> output_shape = {};
};

struct MaxUnpool {
  /// The input positions.
  struct Input {
    static constexpr std::size_t x = 0;
    static constexpr std::size_t indices = 1;
    static constexpr std::size_t output_shape = 2;
  };

  static constexpr Signature signature{.name = "MaxUnpool", .types = types::floats, .inputs = {2, 3}, .since = 9};
  WindowOptions window = {};

  void read(NodeReader& node) {
    window = {node.integers("kernel_shape"), node.integers("strides"), node.integers("pads")};
  }

  Kernel plan(Planner& planner) const {
    planner.require_dtype(Input::indices, DType::int64);
    require(planner.shape(Input::indices) == planner.shape(Input::x),
            "I has the shape {}, but must have the shape of X, {}", planner.shape(Input::indices),
            planner.shape(Input::x));
    const Shape min_shape = compute_min_shape(planner.shape(Input::x));
    const Shape shape = planner.has_input(Input::output_shape) ? planner.integers(Input::output_shape) : min_shape;
    require(shape.size() == min_shape.size(), "output_shape is {}, but must have rank {}", shape, min_shape.size());
    planner.output(0, shape);
    return [](const Frame& frame) {
      const Tensor& output = frame.output(0);
      const Index element_bytes = get_element_bytes(output.dtype());
      const auto scatter =
          kernels::choose_block_copy_loop<kernels::IndexedSide::destination>(output.dtype(), element_bytes);
      const std::span<const Index> indices = frame.input(Input::indices).elements<Index>();
      std::fill_n(output.raw_data(), output.bytes(), std::byte{0});
      const auto element_count = static_cast<std::uint64_t>(output.size());
      constexpr Index chunk_length = 512;
      Index offsets[chunk_length];
      for (Index first = 0; first < std::ssize(indices); first += chunk_length) {
        const Index count = std::min(chunk_length, std::ssize(indices) - first);
        const Index* chunk_indices = indices.data() + first;
#pragma GCC unroll 4
        for (Index i = 0; i < count; ++i) {
          if (static_cast<std::uint64_t>(chunk_indices[i]) >= element_count)
            fail(ErrorKind::invalid_argument, "I contains the index {}, which is outside the output shape {}",
                 chunk_indices[i], output.shape());
          offsets[i] = chunk_indices[i] * element_bytes;
        }
        scatter(output.raw_data(), frame.input(Input::x).raw_data() + first * element_bytes,
                {offsets, count, element_bytes});
      }
    };
  }

 private:
  Shape compute_min_shape(const Shape& pooled) const {
    require(pooled.size() == window.kernel_shape.size() + 2,
            "kernel_shape is {}, but must have one extent for each spatial axis of X, whose shape is {}",
            Shape(window.kernel_shape), pooled);
    Shape shape = pooled.slice(0, 2);
    for (const kernels::WindowAxis& axis : detail::make_window(window, window.kernel_shape)) {
      shape.push_back(multiply_checked(pooled[shape.size()] - 1, axis.stride) + axis.kernel - axis.pad_begin -
                      axis.pad_end);
    }
    return shape;
  }
};

/// Writes the max-pooled `data` at the row-major `indices` of the result, and zeros elsewhere.
template <TensorOf<types::floats> Data, TensorOf<DType::int64> Indices>
Array<element_t<Data>> max_unpool(const Data& data, const Indices& indices, const MaxUnpoolOptions& options,
                                  const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(MaxUnpool{{options.kernel_shape, options.strides, options.pads}}, threads, data,
                                   indices, options.output_shape);
}

template <TensorOf<types::floats> Data, TensorOf<DType::int64> Indices, WritableTensor<element_t<Data>> Out>
void max_unpool_into(Out&& out, const Data& data, const Indices& indices, const MaxUnpoolOptions& options,
                     const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, MaxUnpool{{options.kernel_shape, options.strides, options.pads}}, threads, data,
                                 indices, options.output_shape);
}

}  // namespace onnxhl::ops
