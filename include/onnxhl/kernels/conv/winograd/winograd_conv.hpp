#pragma once

// 3x3 convolution by Winograd's method. A 4x4 tile takes 36 multiplications instead of 144 at stride 1, and 81 at
// stride 2. A block of tiles is transformed, multiplied and transformed back while it is in the cache.

#include <algorithm>

#include "onnxhl/kernels/conv/conv_kernel.hpp"
#include "onnxhl/kernels/conv/winograd/tile_grid.hpp"
#include "onnxhl/kernels/conv/winograd/winograd_weights.hpp"

namespace onnxhl::kernels {

class WinogradConv final : public ConvKernel<float> {
 public:
  /// Returns true if the method applies to `shape` and is estimated to be faster than DirectConv. It depends only on
  /// shapes, never on timing.
  static bool is_profitable(const WindowGeometry& shape) {
    if (shape.window.size() != 2 || shape.group_count != 1 || shape.window[0].stride != shape.window[1].stride)
      return false;
    for (const WindowAxis& axis : shape.window) {
      if (axis.kernel != 3 || axis.dilation != 1 || axis.stride > 2) return false;
    }
    const WinogradLoops loops = choose_loops(shape);
    if (shape.input_channel_count < std::max<Index>(loops.min_channel_count, 8)) return false;
    const auto to_double = [](Index value) { return static_cast<double>(value); };
    const double input_vector_count = to_double(divide_up(shape.input_channel_count, loops.lane_count));
    const double output_vector_count = to_double(divide_up(shape.output_channel_count, loops.lane_count));
    const double weight_vector_count = to_double(shape.input_channel_count) * output_vector_count;
    // One cycle performs two multiply-adds or loads eight bytes of weights. Transforming a point takes five cycles.
    const auto estimate_cost = [&](double product_count, double weight_count) {
      return weight_vector_count * std::max(product_count / 2, weight_count * to_double(loops.lane_count) / 2);
    };
    const double total_point_count = to_double(TileGrid(shape, loops.point_count, false).tile_count) *
                                     to_double(loops.point_count * loops.point_count);
    const double transform_cost = total_point_count * (input_vector_count + output_vector_count) * 5;
    // A blend loads 18 weights for each filter, and its arithmetic costs as much as loading 6 more.
    const double loaded_point_count = WinogradWeights::has_blended_panels(shape, loops) ? 24 : 36;
    return transform_cost + estimate_cost(total_point_count, loaded_point_count) <
           0.9 * estimate_cost(9 * to_double(shape.get_first_pixel_index(shape.batch_size, 0)), 9);
  }

  WinogradConv(const WindowGeometry& shape, int thread_count)
      : ConvKernel(shape),
        loops_(choose_loops(shape)),
        point_count_(loops_.point_count * loops_.point_count),
        grid_(shape, loops_.point_count, WinogradWeights::is_streamed(shape) && shape.window[0].stride == 1),
        weights_(shape, loops_),
        input_tile_stride_(round_up(shape.input_channel_count, loops_.lane_count)),
        tile_shape_{winograd_tile_extent,   winograd_tile_extent,     3, 3,
                    shape.window[0].stride, shape.input_channel_count},
        needs_prefetch_(exceeds_l2_cache(
            (shape.total_element_count() / thread_count + weights_.packed_element_count()) * Index{sizeof(float)})) {
    const bool streams_weights = WinogradWeights::is_streamed(shape);
    const Index tile_count = grid_.tile_count;
    const Index max_channel_count = std::max(input_tile_stride_, weights_.chunk_channel_count());
    constexpr Index max_block_bytes = Index{340} << 10;
    const Index tile_height = weights_.gemm().tile_row_count();
    const Index max_cached_tile_count =
        std::clamp<Index>(max_block_bytes / (point_count_ * max_channel_count * Index{sizeof(float)}), 18, 48);
    // The blocks have equal sizes, and their count is a multiple of the thread count if there are enough tiles.
    Index block_count = divide_up(
        tile_count, streams_weights ? TileOrder::max_tile_count : max_cached_tile_count / tile_height * tile_height);
    if (tile_count >= (streams_weights ? 16 : 4) * Index{thread_count})
      block_count = round_up(block_count, thread_count);
    block_tile_count_ =
        round_up(divide_up(tile_count, block_count), block_count > 2 * Index{thread_count} ? tile_height : 1);

    // With one chunk, the products overwrite the inputs of earlier points.
    const bool overwrites_inputs = weights_.chunk_count() == 1;
    input_stride_ = pad_point_stride(block_tile_count_ * (overwrites_inputs ? max_channel_count : input_tile_stride_));
    product_stride_ =
        overwrites_inputs ? input_stride_ : pad_point_stride(block_tile_count_ * weights_.chunk_channel_count());
    inputs_offset_ = (overwrites_inputs ? weights_.get_product_lead_count() : point_count_) * product_stride_;
    const Index run_pixel_count = std::clamp<Index>(
        shape.window[1].input, 1, shape.window[1].get_input_extent(block_tile_count_ * winograd_tile_extent));
    zeros_ =
        Buffer((run_pixel_count * shape.input_pixel_stride + loops_.lane_count) * static_cast<Index>(sizeof(float)));
    std::fill_n(zeros_.data(), zeros_.size(), std::byte{0});

    Traits& traits = mutable_traits();
    traits.scratch_bytes = get_guard_offset() * Index{sizeof(float)} + WinogradGuard::get_scratch_bytes(tile_shape_);
    traits.row_cycles = estimate_cycles(grid_.tiles_per_row) / winograd_tile_extent;
    traits.row_granularity = winograd_tile_extent;
    traits.resident_bytes = (get_guard_offset() + packed_element_count()) * Index{sizeof(float)};
    traits.supports_streaming = !streams_weights && grid_.tiles_per_row >= 24;
  }

  Index packed_element_count() const override { return weights_.packed_element_count(); }

  void pack(float* packed, const float* weights, const ThreadPool& threads) const override {
    weights_.pack(packed, weights, threads);
  }

  void run(std::byte* input, std::byte* output, WorkerMemory scratch, const ThreadPool& threads) const override {
    const Index tile_count = grid_.tile_count;
    const Index block_count = divide_up(tile_count, block_tile_count_);
    const Index chunk_count = weights_.chunk_count();
    // Each thread that shares a block repeats its input transform, so blocks are partitioned as little as possible.
    const Index partition_count = block_count % threads.size() == 0 || block_count > 4 * Index{threads.size()}
                                      ? 1
                                      : std::min<Index>(chunk_count, threads.size());
    threads.parallel_for(
        block_count * partition_count, estimate_cycles(block_tile_count_) / partition_count,
        [&](Index begin, Index end, int worker) {
          for (Index item = begin; item < end; ++item) {
            const Index first = item % block_count * block_tile_count_;
            const Index partition = item / block_count;
            run_block(shape().input.get_image_rows(input, 0), shape().output.get_image_rows(output, 0), 0,
                      {first, std::min(first + block_tile_count_, tile_count)},
                      {chunk_count * partition / partition_count, chunk_count * (partition + 1) / partition_count},
                      reinterpret_cast<float*>(scratch.get_data(worker)));
          }
        });
  }

  void run_rows(const RowTask& task) const override {
    const Index end = divide_up(task.rows.end, winograd_tile_extent) * grid_.tiles_per_row;
    const Index begin = task.rows.begin / winograd_tile_extent * grid_.tiles_per_row;
    const Index balanced_tile_count = divide_up(end - begin, divide_up(end - begin, block_tile_count_));
    const Index block_size =
        std::min(block_tile_count_, round_up(balanced_tile_count, weights_.gemm().tile_row_count()));
    for (Index first = begin; first < end; first += block_size) {
      run_block(task.input, task.output, task.image, {first, std::min(first + block_size, end)},
                {0, weights_.chunk_count()}, reinterpret_cast<float*>(task.scratch));
    }
  }

 private:
  static WinogradLoops choose_loops(const WindowGeometry& shape) {
    return simd::dispatch([&](auto target) { return choose_winograd_loops(target, shape.window[0].stride); });
  }
  /// Rounds `element_count` up to an odd number of cache lines, so that the points of a tile do not evict each other.
  static Index pad_point_stride(Index element_count) { return (divide_up(element_count, 16) | 1) * 16; }

  Index estimate_cycles(Index tile_count) const {
    return point_count_ * weights_.chunk_count() * weights_.gemm().estimate_cycles(tile_count);
  }
  Index get_blend_offset() const { return inputs_offset_ + point_count_ * input_stride_; }
  Index get_guard_offset() const { return get_blend_offset() + weights_.blend_element_count(); }

  ImageRows get_input_image(ImageRows first, Index image) const {
    first.data += image * shape().input.image_bytes;
    return first;
  }
  ImageRows get_output_image(ImageRows first, Index image) const {
    first.data += image * shape().output.image_bytes;
    return first;
  }

  /// Computes the channel `chunks` of `tiles`. Tiles are numbered from the image that `input` and `output` refer to,
  /// which is image `base_image` of the batch.
  void run_block(const ImageRows& input, const ImageRows& output, Index base_image, IndexRange tiles, IndexRange chunks,
                 float* scratch) const {
    const TileOrder order(grid_, tiles);
    load_tiles(input, order, scratch + inputs_offset_);
    Prefetcher prefetcher;
    if (needs_prefetch_ && !WinogradWeights::is_streamed(shape())) {
      add_output_prefetches(prefetcher, output, base_image, tiles);
      add_input_prefetches(prefetcher, input, {tiles.end, std::min(tiles.end + tiles.size(), grid_.tile_count)});
    }
    const WinogradBlock block{
        .order = &order,
        .inputs = scratch + inputs_offset_,
        .input_tile_stride = input_tile_stride_,
        .input_stride = input_stride_,
        .products = scratch,
        .product_stride = product_stride_,
        .blended = scratch + get_blend_offset(),
        .prefetcher = prefetcher.distribute_over(point_count_ * weights_.gemm().estimate_tile_count(tiles.size()))};
    for (Index chunk = chunks.begin; chunk < chunks.end; ++chunk) {
      const Index first = chunk * weights_.chunk_channel_count();
      weights_.multiply(packed(), chunk, block);
      store_tiles(input, output, base_image, order,
                  {first, std::min(first + weights_.chunk_channel_count(), shape().output_channel_count)}, scratch);
    }
  }

  void add_input_prefetches(Prefetcher& prefetcher, const ImageRows& input, IndexRange tiles) const {
    if (input.ring_row_count != 0) return;
    const WindowAxis& row_axis = shape().window[0];
    const WindowAxis& column_axis = shape().window[1];
    grid_.for_each_run(tiles, [&](IndexRange run, const TileGrid::Position& position) {
      const Index left = std::max<Index>(column_axis.get_input_start(position.x), 0);
      const Index pixel_count =
          std::min(column_axis.get_input_extent(run.size() * winograd_tile_extent), column_axis.input - left);
      const Index top = row_axis.get_input_start(position.y);
      for (Index y = std::max<Index>(top, 0); y < std::min(top + loops_.point_count, row_axis.input); ++y) {
        prefetcher.add(get_input_image(input, position.image).at<float>(y) + left * shape().input_pixel_stride,
                       pixel_count, shape().input_channel_count, shape().input_pixel_stride);
      }
    });
  }

  void add_output_prefetches(Prefetcher& prefetcher, const ImageRows& output, Index base_image,
                             IndexRange tiles) const {
    grid_.for_each_run(tiles, [&](IndexRange run, const TileGrid::Position& position) {
      const Index pixel_count = std::min(run.size() * winograd_tile_extent, grid_.width - position.x);
      for (Index y = position.y; y < std::min(position.y + winograd_tile_extent, grid_.height); ++y) {
        const float* destination =
            get_output_image(output, position.image).at<float>(y) + position.x * shape().output_pixel_stride;
        const Epilogue<float> row_epilogue =
            epilogue().offset_by(shape().get_first_pixel_index(base_image + position.image, y) + position.x, 0);
        if (output.ring_row_count == 0)
          prefetcher.add(destination, pixel_count, shape().output_channel_count, shape().output_pixel_stride);
        if (row_epilogue.residual != nullptr && row_epilogue.residual != destination)
          prefetcher.add(row_epilogue.residual, pixel_count, shape().output_channel_count,
                         row_epilogue.residual_stride);
      }
    });
  }

  void load_tiles(const ImageRows& input, const TileOrder& order, float* points) const {
    const WindowAxis& row_axis = shape().window[0];
    const WindowAxis& column_axis = shape().window[1];
    grid_.for_each_run(order.tiles(), [&](IndexRange run, const TileGrid::Position& position) {
      const Index left = column_axis.get_input_start(position.x);
      InputRows rows{.rows = {},
                     .columns = {std::max<Index>(-left, 0), column_axis.input - left},
                     .pixel_stride = shape().input_pixel_stride,
                     .channel_count = shape().input_channel_count,
                     .used_row_count = grid_.get_vertical_point_count(position),
                     .used_column_count = grid_.get_horizontal_point_count(position)};
      const ImageRows image = get_input_image(input, position.image);
      const Index offset = std::clamp<Index>(left, 0, column_axis.input) * rows.pixel_stride;
      for (Index i = 0, y = row_axis.get_input_start(position.y); i < loops_.point_count; ++i, ++y)
        rows.rows[i] = y >= 0 && y < row_axis.input ? image.at<float>(y) + offset : zeros_.data<float>();
      loops_.transform_input(rows, {run.size(), points + order.get_row_index(run.begin) * input_tile_stride_,
                                    input_tile_stride_, input_stride_});
    });
  }

  void store_tiles(const ImageRows& input, const ImageRows& output, Index base_image, const TileOrder& order,
                   IndexRange channels, float* points) const {
    grid_.for_each_run(order.tiles(), [&](IndexRange run, const TileGrid::Position& position) {
      OutputRows rows{
          .rows = {},
          .row_count = std::min(winograd_tile_extent, grid_.height - position.y),
          .column_count = grid_.width - position.x,
          .row_pixel_count = grid_.width,
          .pixel_stride = shape().output_pixel_stride,
          .channel_count = channels.size(),
          .epilogue = epilogue().offset_by(
              shape().get_first_pixel_index(base_image + position.image, position.y) + position.x, channels.begin)};
      const ImageRows image = get_output_image(output, position.image);
      for (Index i = 0; i < rows.row_count; ++i)
        rows.rows[i] = image.at<float>(position.y + i) + position.x * rows.pixel_stride + channels.begin;
      const auto get_pixel = [&](Index tile, Index row, Index column) -> const float* {
        const Index y = shape().window[0].get_input_start(position.y) + row;
        const Index x = shape().window[1].get_input_start(position.x + tile * winograd_tile_extent) + column;
        if (y < 0 || y >= shape().window[0].input || x < 0 || x >= shape().window[1].input) return zeros_.data<float>();
        return get_input_image(input, position.image).at<float>(y) + x * shape().input_pixel_stride;
      };
      WinogradGuard guard(tile_shape_, unpacked_weights() + channels.begin * tile_shape_.depth(), get_pixel,
                          points + get_guard_offset());
      const Index tile_stride = weights_.chunk_channel_count();
      loops_.transform_output(
          rows, {run.size(), points + order.get_row_index(run.begin) * tile_stride, tile_stride, product_stride_},
          guard);
    });
  }

  WinogradLoops loops_;
  Index point_count_;
  TileGrid grid_;
  WinogradWeights weights_;
  Index input_tile_stride_;
  GuardedTileShape tile_shape_;
  bool needs_prefetch_;
  /// The number of tiles in a block.
  Index block_tile_count_ = 0;
  // The scratch memory holds, in order: the products and the transformed inputs, each as [point, tile, channel]; a
  // blended panel; and the guard's windows.
  Index inputs_offset_ = 0;
  Index input_stride_ = 0;
  Index product_stride_ = 0;
  Buffer zeros_;
};

}  // namespace onnxhl::kernels
