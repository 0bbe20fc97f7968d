#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include <xsimd/xsimd.hpp>

#include "onnxhl/kernels/reduce/long_sum.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/common/precision.hpp"
#include "onnxhl/ops/detail/conv/window.hpp"

namespace onnxhl::ops {

struct Col2ImOptions {
  Ints strides = {};
  Ints pads = {};
  Ints dilations = {};
};

struct Col2Im {
  static constexpr Signature signature{.name = "Col2Im",
                                       .types = types::numbers | types::complexes | DType::boolean | DType::string,
                                       .inputs = {3},
                                       .since = 18};
  Col2ImOptions options = {};

  void read(NodeReader& node) {
    options = {node.integers("strides"), node.integers("pads"), node.integers("dilations")};
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    if constexpr (std::same_as<T, float>) {
      // Each pixel sums at most one term for each element of a block, and at most one term for each block.
      if (planner.rank(Input::input) == 3 &&
          kernels::is_long_sum<T>(std::min(planner.shape(Input::input)[1], planner.shape(Input::input)[2])) &&
          kernels::is_long_sum<T>(count_elements(planner.integers(Input::block_shape)))) {
        return detail::plan_in_float64(*this, planner);
      }
    }
    return plan_sums(planner, sum_plane<T>);
  }

 private:
  struct Input {
    enum : std::uint8_t { input, image_shape, block_shape };
  };

  /// Describes `count` contiguous elements of one channel's columns, and the offset in its plane to which they are
  /// added.
  struct Run {
    Index source_offset;
    Index destination_offset;
    Index count;
  };
  using SumPlaneFunction = void (*)(void* plane, Index pixel_count, const void* columns, std::span<const Run> runs,
                                    Index stride);

  /// Adds `term` to `sum`. Integers wrap around.
  template <class T>
  static void accumulate(T& sum, const T& term) {
    if constexpr (std::integral<T>) {
      sum = static_cast<T>(static_cast<std::uint64_t>(sum) + static_cast<std::uint64_t>(term));
    } else {
      sum += term;
    }
  }

  template <class T>
  static void sum_plane(void* plane, Index pixel_count, const void* columns, std::span<const Run> runs, Index stride) {
    std::fill_n(static_cast<T*>(plane), pixel_count, T{});
    for (const Run& run : runs) {
      T* destination = static_cast<T*>(plane) + run.destination_offset;
      const T* source = static_cast<const T*>(columns) + run.source_offset;
      Index i = 0;
      if constexpr (std::same_as<T, float>) {
        using Batch = xsimd::batch<float>;
        constexpr auto lane_count = static_cast<Index>(Batch::size);
        for (const Index vector_end = stride == 1 ? run.count - run.count % lane_count : 0; i < vector_end;
             i += lane_count)
          (Batch::load_unaligned(destination + i) + Batch::load_unaligned(source + i)).store_unaligned(destination + i);
      }
      for (; i < run.count; ++i) accumulate(destination[i * stride], source[i]);
    }
  }

  /// Appends to `runs` the run for element `tap` of the blocks in row `row`. Its columns start at `source_offset`.
  static void append_row_run(std::vector<Run>& runs, const kernels::Window& window, Index tap, Index row,
                             Index source_offset) {
    const kernels::WindowAxis& last_axis = window.back();
    const Index shift = tap % last_axis.kernel * last_axis.dilation - last_axis.pad_begin;
    const auto count_blocks_before = [&](Index x) {
      return std::min(divide_up(std::max<Index>(x - shift, 0), last_axis.stride), last_axis.output);
    };
    const Index first = count_blocks_before(0);
    const Index count = count_blocks_before(last_axis.input) - first;
    Index offset = first * last_axis.stride + shift;
    Index stride = 1;
    for (std::size_t i = window.size() - 1; i-- > 0; row /= window[i].output) {
      tap /= window[i + 1].kernel;
      stride *= window[i + 1].input;
      const Index position =
          window[i].get_input_start(row % window[i].output) + tap % window[i].kernel * window[i].dilation;
      if (position < 0 || position >= window[i].input) return;
      offset += position * stride;
    }
    if (count > 0) runs.push_back({source_offset + first, offset, count});
  }

  [[gnu::noinline]] Kernel plan_sums(Planner& planner, SumPlaneFunction sum) const {
    const Shape& columns = planner.shape(Input::input);
    const Shape block = planner.integers(Input::block_shape);
    const Index tap_count = count_elements(block);
    require(columns.size() == 3 && tap_count > 0 && columns[1] % tap_count == 0,
            "input has the shape {}, but must be [N, C * product(block_shape), L] for the non-empty block_shape {}",
            columns, block);
    const Shape shape = Shape{columns[0], columns[1] / tap_count}.append(planner.integers(Input::image_shape));
    planner.output(0, shape);
    const kernels::Window window = detail::resolve_window(
        {.strides = options.strides, .pads = options.pads, .dilations = options.dilations}, block, shape);
    const Shape grid = detail::make_window_output_shape(1, 1, window);
    const Index block_count = count_elements(grid);
    require(block_count == columns[2],
            "the last axis of input ({}) must equal the block count ({}) of the image of shape {}", columns[2],
            block_count, shape);
    if (multiply_dims(shape) == 0) return {};
    const Index row_count = block_count == 0 ? 0 : block_count / grid.back();
    check_memory(planner.limits(), multiply_checked(tap_count * row_count, sizeof(Run)));
    std::vector<Run> runs;
    for (Index k = 0; k < tap_count * row_count; ++k)
      append_row_run(runs, window, k / row_count, k % row_count, k * grid.back());
    return [runs = std::move(runs), sum, stride = window.back().stride, term_count = tap_count * block_count,
            pixel_count = multiply_dims(shape, 2)](const Frame& frame) {
      const Tensor& output = frame.output(0);
      const Index element_bytes = get_element_bytes(output.dtype());
      frame.threads().parallel_for(output.size() / pixel_count, term_count + pixel_count,
                                   [&](Index begin, Index end, int) {
                                     for (Index k = begin; k < end; ++k)
                                       sum(output.raw_data() + k * pixel_count * element_bytes, pixel_count,
                                           frame.input(0).raw_data() + k * term_count * element_bytes, runs, stride);
                                   });
    };
  }
};

/// Sums the blocks in the columns of `data` [N, C * product(block_shape), L] into images [N, C, image_shape...].
template <TensorOf<Col2Im::signature.types> Data>
Array<element_t<Data>> col2im(const Data& data, const Ints& image_shape, const Ints& block_shape,
                              const Col2ImOptions& options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Col2Im{options}, threads, data, image_shape, block_shape);
}

template <TensorOf<Col2Im::signature.types> Data, WritableTensor<element_t<Data>> Out>
void col2im_into(Out&& out, const Data& data, const Ints& image_shape, const Ints& block_shape,
                 const Col2ImOptions& options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Col2Im{options}, threads, data, image_shape, block_shape);
}

}  // namespace onnxhl::ops
