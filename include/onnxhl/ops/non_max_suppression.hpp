#pragma once

#include <algorithm>
#include <optional>

#include "onnxhl/kernels/sort/nms_kernel.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct NonMaxSuppressionOptions {
  /// The maximum number of boxes selected for each image and class.
  Index max_boxes = max_element_count;
  /// A box is suppressed if its intersection over union with a selected box of higher score exceeds this value.
  float iou_threshold = 0;
  /// If set, only boxes whose score exceeds this value are candidates.
  std::optional<float> score_threshold = {};
  /// If true, a box is its centre's x and y, width and height. Otherwise it is the y and x of two opposite corners.
  bool center_point_box = false;
};

struct NonMaxSuppression {
  /// The input positions.
  struct Input {
    static constexpr std::size_t boxes = 0;
    static constexpr std::size_t scores = 1;
    static constexpr std::size_t max_output_boxes_per_class = 2;
    static constexpr std::size_t iou_threshold = 3;
    static constexpr std::size_t score_threshold = 4;
  };

  static constexpr Signature signature{
      .name = "NonMaxSuppression", .types = DType::float32, .inputs = {2, 5}, .since = 10};
  bool center_point_box = false;

  void read(NodeReader& node) {
    const Index format = node.integer("center_point_box", 0);
    require(format == 0 || format == 1, "center_point_box is {}, but must be 0 or 1", format);
    center_point_box = format == 1;
  }

  Kernel plan(Planner& planner) const {
    const Shape& boxes = planner.shape(Input::boxes);
    const Shape& scores = planner.shape(Input::scores);
    require(boxes.size() == 3 && scores.size() == 3 && boxes == Shape{scores[0], scores[2], 4},
            "boxes has the shape {} and scores {}, but they must be [images,boxes,4] and [images,classes,boxes]", boxes,
            scores);
    require(boxes[1] <= kernels::NmsKernel::max_box_count, "boxes has {} boxes per image, but the maximum is {}",
            boxes[1], Index{kernels::NmsKernel::max_box_count});
    for (std::size_t i = 1; i < planner.input_count(); ++i) {
      planner.require_dtype(i, i == Input::max_output_boxes_per_class ? DType::int64 : DType::float32);
      if (i == Input::scores || !planner.has_input(i)) continue;
      require(planner.size(i) <= 1, "input {} must hold one value, but has the shape {}", i, planner.shape(i));
    }
    planner.dynamic_output(0);
    const Scratch memory = planner.scratch(kernels::NmsKernel::get_scratch_bytes(boxes[1]));
    return [centered = center_point_box, memory, selected = Dims()](const Frame& frame) mutable {
      selected.clear();
      select_boxes(frame, centered, frame.scratch<std::byte>(memory), selected);
      const Tensor& output = frame.allocate_output(0, DType::int64, {static_cast<Index>(selected.size() / 3), 3});
      std::copy(selected.begin(), selected.end(), output.data<Index>());
    };
  }

 private:
  template <class T>
  static std::optional<T> read_optional_scalar(const Frame& frame, std::size_t i) {
    if (!frame.has_input(i) || frame.input(i).size() == 0) return std::nullopt;
    return *frame.in<T>(i);
  }

  static void select_boxes(const Frame& frame, bool centered, std::byte* scratch, Dims& selected) {
    const Shape& shape = frame.input(Input::scores).shape();
    const kernels::NmsKernel suppression{
        .box_count = shape[2],
        .max_output_count = read_optional_scalar<Index>(frame, Input::max_output_boxes_per_class).value_or(0),
        .iou_threshold = read_optional_scalar<float>(frame, Input::iou_threshold).value_or(0),
        .score_threshold = read_optional_scalar<float>(frame, Input::score_threshold),
        .centered = centered};
    require(suppression.iou_threshold >= 0 && suppression.iou_threshold <= 1,
            "iou_threshold is {}, but must be in [0, 1]", suppression.iou_threshold);
    const Index list_count = multiply_dims(shape) == 0 || suppression.max_output_count <= 0 ? 0 : shape[0] * shape[1];
    for (Index list = 0; list < list_count; ++list) {
      const Index image = list / shape[1];
      suppression.run(frame.in<float>(Input::boxes) + image * shape[2] * 4,
                      frame.in<float>(Input::scores) + list * shape[2], scratch, [&](Index box) {
                        selected.append({image, list % shape[1], box});
                        check_memory(frame.context().limits, static_cast<Index>(selected.size() * sizeof(Index)));
                      });
    }
  }
};

/// Returns rows of (image, class, box) indices of the `boxes` that are not suppressed, by descending score within each
/// class.
template <TensorOf<DType::float32> Boxes, TensorLike<Boxes> Scores>
Array<Index> non_max_suppression(const Boxes& boxes, const Scores& scores, const NonMaxSuppressionOptions& options = {},
                                 const ThreadPool& threads = {}) {
  return evaluate<float, Index>(NonMaxSuppression{options.center_point_box}, threads, boxes, scores, options.max_boxes,
                                options.iou_threshold, options.score_threshold);
}

template <TensorOf<DType::float32> Boxes, TensorLike<Boxes> Scores, WritableTensor<Index> Out>
void non_max_suppression_into(Out&& out, const Boxes& boxes, const Scores& scores,
                              const NonMaxSuppressionOptions& options = {}, const ThreadPool& threads = {}) {
  evaluate_into<float>(out, NonMaxSuppression{options.center_point_box}, threads, boxes, scores, options.max_boxes,
                       options.iou_threshold, options.score_threshold);
}

}  // namespace onnxhl::ops
