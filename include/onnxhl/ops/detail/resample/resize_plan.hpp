#pragma once

#include <memory>
#include <utility>

#include "onnxhl/kernels/reduce/long_sum.hpp"
#include "onnxhl/ops/detail/resample/image_order.hpp"
#include "onnxhl/ops/detail/resample/resize_geometry.hpp"
#include "onnxhl/ops/detail/resample/resize_stages.hpp"

namespace onnxhl::ops::detail {

/// Plans Resize as a chain of stages from input 0 to output 0. A stage resamples up to two axes, so an image needs
/// only one.
class ResizePlanner {
 public:
  ResizePlanner(Planner& planner, const ResizeOptions& options, const kernels::ResampleTraits& traits,
                ResizedAxes& axes)
      : planner_(&planner), options_(&options), traits_(traits), axes_(&axes), current_layout_(planner.strided(0)) {}
  ResizePlanner(const ResizePlanner&) = delete;
  ResizePlanner& operator=(const ResizePlanner&) = delete;

  /// `fill_value` is the output value for coordinates outside the input.
  [[gnu::noinline]] Kernel plan(const Tensor& fill_value) {
    Shape shape;
    for (const ResizedAxis& axis : *axes_) shape.push_back(axis.extent);
    const Tensor& output =
        planner_->strided_output(0, current_layout_.dtype(), shape, get_image_axis_order(current_layout_));
    if (output.size() == 0) return {};
    require(current_layout_.size() > 0, "X has the shape {}, but must not be empty to be resized to {}",
            current_layout_.shape(), shape);

    Dims resized_axes;
    Index offset = 0;
    for (const Index axis_index : get_memory_order(shape, output.strides())) {
      ResizedAxis& axis = (*axes_)[axis_index];
      if (!axis.is_resized()) continue;
      constexpr Index table_bytes_per_position = 64;
      check_memory(planner_->limits(),
                   std::max(axis.extent, options_->antialias ? axis.input_extent : 0) * table_bytes_per_position);
      find_valid_range(axis, options_->coordinates);
      if (has_long_filter(axis)) traits_ = {DType::float64, traits_.float64_loops};
      shape[axis_index] = axis.valid_count;
      offset += axis.valid_begin * output.strides()[axis_index];
      resized_axes.insert_at(0, axis_index);
    }
    if (multiply_dims(shape) > 0) add_stages(output.as_strided(shape, output.strides()), resized_axes);
    std::unique_ptr<ResizeStage> fill;
    if (shape != output.shape())
      fill.reset(new CopyStage(output, Strides(shape.size(), 0)));  // NOLINT(modernize-make-unique)

    return [stages = std::move(stages_), fill = std::move(fill), fill_value,
            offset_bytes = offset * get_element_bytes(output.dtype())](const Frame& frame) {
      if (fill) fill->run(frame.output(0).raw_data(), fill_value.raw_data(), frame);
      if (stages) stages->run_all_stages(frame.output(0).raw_data() + offset_bytes, frame.input(0).raw_data(), frame);
    };
  }

 private:
  /// Returns true if antialiasing may widen the filter of `axis` to more taps than a float32 sum can take.
  bool has_long_filter(const ResizedAxis& axis) const {
    constexpr double cubic_tap_count = 4;
    return options_->antialias && traits_.float64_loops != nullptr &&
           axis.scale() * kernels::max_float_sum_length < cubic_tap_count;
  }

  [[gnu::noinline]] void add_stages(Tensor output, const Dims& resized_axes) {
    if (resized_axes.empty()) {
      append_stage(new CopyStage(output, current_layout_.strides()), output, true);
      return;
    }
    match_memory_order(output);
    const bool is_nearest = options_->mode == ResizeMode::nearest;
    require(is_nearest || traits_.choose_loops != nullptr, "X is {}, so mode must be 'nearest'", output.dtype());
    if (!is_nearest && types::complexes.contains(output.dtype())) {
      view_as_real_pairs(current_layout_);
      view_as_real_pairs(output);
    }
    // Downsampling first keeps every intermediate result within the size of the input or the output.
    Dims ordered_axes;
    std::size_t downsampled_count = 0;
    for (const Index axis : resized_axes) {
      const bool is_downsampled = resized_axes.size() > 2 && output.shape()[axis] < current_layout_.shape()[axis];
      ordered_axes.insert_at(is_downsampled ? downsampled_count++ : ordered_axes.size(), axis);
    }
    for (std::size_t i = 0; i < ordered_axes.size(); i += 2)
      add_sampling_stage(output, ordered_axes.slice(i, i + 2), i + 2 >= ordered_axes.size());
  }

  /// Appends a copy stage if the memory order of the input differs from that of `output`.
  [[gnu::noinline]] void match_memory_order(const Tensor& output) {
    const Tensor reordered = make_layout_like(output, current_layout_.dtype(), current_layout_.shape());
    if (get_memory_order(reordered.shape(), reordered.strides()) ==
        get_memory_order(reordered.shape(), current_layout_.strides()))
      return;
    append_stage(new CopyStage(reordered, current_layout_.strides()), reordered, false);
  }

  [[gnu::noinline]] void add_sampling_stage(const Tensor& output, const Dims& axis_pair, bool is_last) {
    const bool is_nearest = options_->mode == ResizeMode::nearest;
    Shape shape = current_layout_.shape();
    for (const Index axis : axis_pair) shape[axis] = output.shape()[axis];
    const Tensor result =
        is_last ? output : make_layout_like(output, is_nearest ? output.dtype() : traits_.real_dtype, shape);
    const auto generate_taps = [&](kernels::Taps& taps, Index axis) {
      compute_resize_taps(taps, (*axes_)[axis], *options_);
    };
    if (is_nearest) {
      append_stage(new NearestStage(result, current_layout_, axis_pair, generate_taps), result, is_last);
    } else {
      append_stage(new FilteredStage(result, current_layout_, axis_pair, generate_taps, traits_, *planner_), result,
                   is_last);
    }
  }

  /// Returns a packed layout of `dtype` and `shape` in the memory order of `reference`.
  [[gnu::noinline]] static Tensor make_layout_like(const Tensor& reference, DType dtype, const Shape& shape) {
    return {dtype, shape, make_contiguous_strides(shape, get_memory_order(reference.shape(), reference.strides())),
            nullptr};
  }

  [[gnu::noinline]] static void view_as_real_pairs(Tensor& complex) {
    Shape shape = complex.shape();
    Strides strides = complex.strides();
    for (Index& stride : strides) stride *= 2;
    shape.push_back(2);
    strides.push_back(1);
    complex = Tensor(complex.dtype() == DType::complex64 ? DType::float32 : DType::float64, shape, strides, nullptr);
  }

  /// Appends `stage`, whose output layout is `result`, and takes ownership of it.
  [[gnu::noinline]] void append_stage(ResizeStage* stage, const Tensor& result, bool is_last) {
    tail_->reset(stage);
    tail_ = &stage->next;
    current_layout_ = result;
    if (is_last) return;
    stage->scratch = planner_->scratch(result.bytes());
    if (result.dtype() == DType::string) (stage->string_buffer = result).allocate();
  }

  Planner* planner_;
  const ResizeOptions* options_;
  kernels::ResampleTraits traits_;
  ResizedAxes* axes_;
  /// The output layout of the last stage appended so far.
  Tensor current_layout_;
  std::unique_ptr<ResizeStage> stages_;
  std::unique_ptr<ResizeStage>* tail_ = &stages_;
};

}  // namespace onnxhl::ops::detail
