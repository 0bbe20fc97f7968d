#pragma once

#include <string>
#include <string_view>

#include "onnxhl/operator/planner.hpp"

namespace onnxhl::ops::detail {

/// An Einsum equation, resolved against the shapes of a node's inputs. A label is a letter's character code, or
/// `first_ellipsis` and above for the axes of an ellipsis.
class EinsumEquation {
 public:
  [[gnu::noinline]] EinsumEquation(std::string_view equation_text, const Planner& planner) {
    std::string equation;
    for (const char character : equation_text) {
      if (character != ' ') equation += character;
    }
    const std::size_t arrow = equation.find("->");
    std::string_view terms = std::string_view(equation).substr(0, arrow);
    for (std::size_t i = 0; i < planner.input_count(); ++i) {
      const std::size_t comma = terms.find(',');
      require((comma == terms.npos) == (i + 1 == planner.input_count()),
              "the equation '{}' must have one term for each of the {} operands", equation_text, planner.input_count());
      add_input(terms.substr(0, comma), planner.shape(i));
      terms.remove_prefix(comma == terms.npos ? 0 : comma + 1);
    }
    if (arrow == equation.npos) {
      output_ = parse_labels("...", ellipsis_rank());
      for (Index label = 0; label < first_ellipsis; ++label) {
        if (use_counts_[label] == 1) output_.push_back(label);
      }
    } else {
      output_ = parse_labels(std::string_view(equation).substr(arrow + 2), ellipsis_rank());
    }
    for (const Index label : output_) {
      require(use_counts_[label] > 0, "every output label of the equation '{}' must occur in an input term",
              equation_text);
      require(std::count(output_.begin(), output_.end(), label) == 1,
              "the output term of the equation '{}' repeats a label, but its labels must be distinct", equation_text);
    }
  }

  /// Returns one label for each axis of input `i`.
  Dims get_input_labels(std::size_t i) const {
    return labels_.slice(static_cast<std::size_t>(label_offsets_[i]), static_cast<std::size_t>(label_offsets_[i + 1]));
  }
  const Dims& output_labels() const { return output_; }
  Shape get_shape(const Dims& labels) const { return permute_dims(extents_, labels); }

 private:
  static constexpr Index first_ellipsis = 128;

  Index ellipsis_rank() const { return static_cast<Index>(extents_.size()) - first_ellipsis; }

  /// Returns the labels of `term`. The axes of an ellipsis are numbered from the last, as broadcasting aligns them.
  [[gnu::noinline]] static Dims parse_labels(std::string_view term, Index ellipsis_axis_count) {
    const std::size_t ellipsis_offset = term.find("...");
    Dims labels;
    for (std::size_t i = 0; i < term.size(); ++i) {
      if (i == ellipsis_offset) {
        for (Index axis = ellipsis_axis_count; axis-- > 0;) labels.push_back(first_ellipsis + axis);
        i += 2;
        continue;
      }
      const bool is_letter = (term[i] >= 'a' && term[i] <= 'z') || (term[i] >= 'A' && term[i] <= 'Z');
      require(is_letter, "the equation term '{}' must contain only letters and one ellipsis at most", term);
      labels.push_back(term[i]);
    }
    return labels;
  }

  void add_input(std::string_view term, const Shape& shape) {
    const auto ellipsis_axis_count =
        static_cast<Index>(shape.size()) - static_cast<Index>(parse_labels(term, 0).size());
    const Dims labels = parse_labels(term, std::max<Index>(ellipsis_axis_count, 0));
    require(labels.size() == shape.size(), "the equation term '{}' has {} labels, but its input has the shape {}", term,
            labels.size(), shape);
    while (ellipsis_rank() < ellipsis_axis_count) {
      extents_.push_back(1);
      use_counts_.push_back(0);
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      Index& extent = extents_[labels[axis]];
      require(extent == shape[axis] || extent == 1 || shape[axis] == 1,
              "axis {} of the equation term '{}' has the extent {}, but its label requires {} or 1", axis, term,
              shape[axis], extent);
      if (extent == 1) extent = shape[axis];
      ++use_counts_[labels[axis]];
    }
    label_offsets_.push_back(static_cast<Index>(labels_.append(labels).size()));
  }

  Dims extents_ = Dims(first_ellipsis, 1);
  Dims use_counts_ = Dims(first_ellipsis, 0);
  /// The labels of all inputs, concatenated.
  Dims labels_;
  Dims label_offsets_ = {0};
  Dims output_;
};

}  // namespace onnxhl::ops::detail
