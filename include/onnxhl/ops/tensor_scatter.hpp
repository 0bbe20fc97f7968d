#pragma once

#include <algorithm>
#include <cstdint>

#include "onnxhl/ops/detail/indexing/scatter_kernel.hpp"

namespace onnxhl::ops {

enum class CacheMode : std::uint8_t { linear, circular };

struct TensorScatterOptions {
  /// The sequence axis. It must not be axis 0, which is the batch axis.
  Index axis = -2;
  CacheMode mode = CacheMode::linear;
};

struct TensorScatter {
  /// The input positions.
  struct Input {
    static constexpr std::size_t past_cache = 0;
    static constexpr std::size_t update = 1;
    static constexpr std::size_t write_indices = 2;
  };

  static constexpr Signature signature{.name = "TensorScatter", .types = types::all, .inputs = {2, 3}, .since = 24};
  TensorScatterOptions options = {};

  void read(NodeReader& node) {
    options = {node.integer("axis", options.axis), node.choice("mode", {"linear", "circular"}, options.mode)};
  }

  Kernel plan(Planner& planner) const {
    planner.require_same_dtype(Input::update, Input::past_cache);
    planner.require_dtype(Input::write_indices, DType::int64);
    const Shape& cache = planner.shape(Input::past_cache);
    const Shape& update = planner.shape(Input::update);
    const std::size_t axis = normalize_axis(options.axis, cache.size());
    require(axis > 0, "axis is {}, the batch axis, but must be a later axis", options.axis);
    require(update.size() == cache.size() && update.slice(0, axis) == cache.slice(0, axis) &&
                update[axis] <= cache[axis] && update.slice(axis + 1) == cache.slice(axis + 1),
            "update has the shape {}, but must equal the past_cache shape {}, except that it may be shorter on axis {}",
            update, cache, axis);
    if (planner.has_input(Input::write_indices)) {
      require(planner.shape(Input::write_indices) == Shape{cache[0]},
              "write_indices has the shape {}, but must have one index for each of {} batch entries",
              planner.shape(Input::write_indices), cache[0]);
    }
    const Tensor& output = detail::declare_scatter_output(planner);
    return [copy = kernels::CopyKernel(output.dtype(), cache, output.strides(),
                                       planner.strided(Input::past_cache).strides()),
            axis, mode = options.mode](const Frame& frame) {
      std::byte* destination = frame.output(0).raw_data();
      if (destination != frame.input(Input::past_cache).raw_data())
        copy(destination, frame.input(Input::past_cache).raw_data(), frame.threads());
      write_updates(frame, axis, mode);
    };
  }

 private:
  static void write_updates(const Frame& frame, std::size_t axis, CacheMode mode) {
    const Tensor& cache = frame.output(0);
    const DType dtype = cache.dtype();
    const Index capacity = cache.shape()[axis];
    const Index length = frame.input(Input::update).shape()[axis];
    const Index byte_stride = multiply_dims(cache.shape(), axis + 1) * get_element_bytes(dtype);
    const auto* write_indices = frame.in<Index>(Input::write_indices);
    for (Index batch = 0; write_indices != nullptr && mode == CacheMode::linear && batch < cache.shape()[0]; ++batch) {
      require(write_indices[batch] >= 0 && write_indices[batch] <= capacity - length,
              "write_indices contains {}, but must be in [0, {}] for an update of length {} and a cache of length {}",
              write_indices[batch], capacity - length, length, capacity);
    }
    std::byte* destination = cache.raw_data();
    const std::byte* source = frame.input(Input::update).raw_data();
    for (Index batch = 0; batch < cache.shape()[0]; ++batch) {
      const Index start = write_indices == nullptr ? 0 : (write_indices[batch] % capacity + capacity) % capacity;
      const Index unwrapped_bytes = std::min(length, capacity - start) * byte_stride;
      for (Index remaining_row_count = multiply_dims(cache.shape(), 1, axis); remaining_row_count > 0;
           --remaining_row_count, destination += capacity * byte_stride, source += length * byte_stride) {
        kernels::copy_run(dtype, destination + start * byte_stride, source, unwrapped_bytes);
        kernels::copy_run(dtype, destination, source + unwrapped_bytes, length * byte_stride - unwrapped_bytes);
      }
    }
  }
};

/// Returns `cache` with `update` written along the sequence axis, starting at each batch entry's element of
/// `write_indices`.
template <TensorOf<TensorScatter::signature.types> Data, TensorLike<Data> Update,
          OptionalTensorOf<DType::int64> Indices = Omitted>
Array<element_t<Data>> tensor_scatter(const Data& cache, const Update& update, const Indices& write_indices = {},
                                      TensorScatterOptions options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(TensorScatter{options}, threads, cache, update, write_indices);
}

template <TensorOf<TensorScatter::signature.types> Data, TensorLike<Data> Update,
          OptionalTensorOf<DType::int64> Indices = Omitted, WritableTensor<element_t<Data>> Out>
void tensor_scatter_into(Out&& out, const Data& cache, const Update& update, const Indices& write_indices = {},
                         TensorScatterOptions options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, TensorScatter{options}, threads, cache, update, write_indices);
}

}  // namespace onnxhl::ops
