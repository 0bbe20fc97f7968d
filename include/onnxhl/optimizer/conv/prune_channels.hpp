#pragma once

// Weight decay leaves many trained filters with only zero weights, once subnormal ones are flushed. This pass removes
// the channels of such filters between two convolutions, which may have one depthwise convolution between them.

#include <algorithm>
#include <optional>
#include <vector>

#include "onnxhl/optimizer/conv/fused_conv_node.hpp"
#include "onnxhl/optimizer/conv/weight_analysis.hpp"

namespace onnxhl::passes {

/// Returns true if all `weights` at `index` along `axis`, which is 0 or 1, are zero.
inline bool is_zero_slice(const Tensor& weights, std::size_t axis, Index index) {
  const Index slice_size = multiply_dims(weights.shape(), axis + 1);
  const float* data = weights.data<float>();
  for (Index start = index * slice_size; start < weights.size(); start += slice_size * weights.shape()[axis]) {
    if (!are_all_zero({data + start, data + start + slice_size})) return false;
  }
  return true;
}

/// Returns the slices of the float32 `tensor` at `kept_indices` along `axis`.
[[gnu::cold]] inline Tensor gather_channels(const Tensor& tensor, std::size_t axis, const Dims& kept_indices) {
  Shape shape = tensor.shape();
  shape[axis] = static_cast<Index>(kept_indices.size());
  Tensor result(DType::float32, shape);
  const Index slice_size = multiply_dims(shape, axis + 1);
  float* destination = result.data<float>();
  for (Index outer = 0; outer < multiply_dims(shape, 0, axis); ++outer) {
    for (const Index c : kept_indices) {
      const float* source = tensor.data<float>() + (outer * tensor.shape()[axis] + c) * slice_size;
      destination = std::copy_n(source, slice_size, destination);
    }
  }
  return result;
}

class ChannelPruner {
 public:
  /// `middle` is a depthwise Conv between `first` and `last`, or null.
  ChannelPruner(GraphEditor& editor, Node& first, Node* middle, Node& last)
      : editor_(&editor), first_(&first), middle_(middle), last_(&last) {}

  [[gnu::cold]] void remove_zero_channels() {
    const Index channel_count = get_weights(*first_).shape()[0];
    std::vector<std::optional<float>> constants;
    for (Index c = 0; c < channel_count; ++c) constants.push_back(find_replacement_constant(c));
    // At least one all-zero filter stays, so that an infinite input still makes the outputs NaN.
    bool keeps_zero_filter = false;
    for (Index c = 0; c < channel_count && !keeps_zero_filter; ++c)
      keeps_zero_filter = !constants[static_cast<std::size_t>(c)] && is_zero_slice(get_weights(*first_), 0, c);
    // Kernels process whole SIMD vectors, so channels are kept up to the next multiple of `lane_count`.
    constexpr Index lane_count = 8;
    const auto live_count = static_cast<Index>(std::count(constants.begin(), constants.end(), std::nullopt));
    Index padding_count = round_up(live_count + (keeps_zero_filter ? 0 : 1), lane_count) - live_count;
    if (live_count + padding_count >= channel_count) return;
    for (const Node* conv : {first_, middle_, last_}) {
      if (conv != nullptr && !editor_->can_rewrite_constant(*conv, conv_input::weights)) return;
    }

    Dims kept_indices;
    std::vector<float> bias = get_bias(*editor_, *last_);
    for (Index c = 0; c < channel_count; ++c) {
      const std::optional<float>& constant = constants[static_cast<std::size_t>(c)];
      if (!constant || padding_count-- > 0) {
        kept_indices.push_back(c);
      } else {
        add_constant_channel(bias, c, *constant);
      }
    }
    for (Node* conv : {first_, middle_}) {
      if (conv == nullptr) continue;
      editor_->set_constant(*conv, conv_input::bias,
                            gather_channels(Tensor::copy_from_range(get_bias(*editor_, *conv)), 0, kept_indices));
      editor_->set_constant(*conv, conv_input::weights, gather_channels(get_weights(*conv), 0, kept_indices));
    }
    if (middle_ != nullptr) middle_->attributes["group"] = static_cast<Index>(kept_indices.size());
    editor_->set_constant(*last_, conv_input::bias, Tensor::copy_from_range(bias));
    editor_->set_constant(*last_, conv_input::weights, gather_channels(get_weights(*last_), 1, kept_indices));
  }

 private:
  const Tensor& get_weights(const Node& conv) const { return *editor_->get_constant(conv, conv_input::weights); }

  /// Returns the output of `conv` for channel `c` when its weighted sum is zero.
  [[gnu::cold]] float compute_activated_bias(const Node& conv, Index c) const {
    const Tensor* bias = editor_->get_constant(conv, conv_input::bias);
    const float value = bias != nullptr ? bias->data<float>()[c] : 0;
    if (!has_activation(conv)) return value;
    return std::min(std::max(value, get_attribute_or(conv, "low", 0.0F)), get_attribute_or(conv, "high", 0.0F));
  }

  /// Returns the constant that can replace channel `c` in the input of the last Conv, if there is one.
  [[gnu::cold]] std::optional<float> find_replacement_constant(Index c) const {
    // A channel with nonzero weights may be infinite, and then gives NaN even with a zero weight.
    if (!is_zero_slice(get_weights(*first_), 0, c)) return std::nullopt;
    std::optional<float> constant = compute_activated_bias(*first_, c);
    if (!is_finite(*constant)) return std::nullopt;
    if (middle_ != nullptr) {
      const float middle_constant = compute_activated_bias(*middle_, c);
      if (!is_finite(middle_constant) || !std::ranges::all_of(get_filter(get_weights(*middle_), c), is_finite))
        return std::nullopt;
      const bool sums_to_zero = *constant == 0 || is_zero_slice(get_weights(*middle_), 0, c);
      constant = sums_to_zero ? std::optional(middle_constant) : std::nullopt;
    }
    if (is_zero_slice(get_weights(*last_), 1, c)) return 0.0F;
    // With zero padding, only the constant zero contributes equally to every window.
    const auto pads = get_attribute_or<std::vector<Index>>(*last_, "pads", {});
    const bool is_padded = std::any_of(pads.begin(), pads.end(), [](Index width) { return width != 0; }) ||
                           (multiply_dims(get_weights(*last_).shape(), 2) > 1 &&
                            get_attribute_or<std::string>(*last_, "auto_pad", "").starts_with("SAME"));
    return constant && (!is_padded || *constant == 0) ? constant : std::nullopt;
  }

  [[gnu::cold]] void add_constant_channel(std::vector<float>& bias, Index c, float constant) const {
    const Tensor& last_weights = get_weights(*last_);
    const Index tap_count = multiply_dims(last_weights.shape(), 2);
    const float* filter = last_weights.data<float>() + c * tap_count;
    for (float& sum : bias) {
      // The taps of a derivative filter cancel, and must not round the bias away before they do.
      double tap_sum = 0;
      for (Index tap = 0; tap < tap_count; ++tap) tap_sum += static_cast<double>(constant) * filter[tap];
      sum += static_cast<float>(tap_sum);
      filter += last_weights.shape()[1] * tap_count;
    }
  }

  GraphEditor* editor_;
  Node* first_;
  Node* middle_;
  Node* last_;
};

[[gnu::cold]] inline void prune_channels(GraphEditor& editor) {
  const auto get_group_count = [](const Node* conv) { return get_attribute_or<Index>(*conv, "group", 1); };
  // Returns the Conv whose input X is the only use of the output of `conv`, if the channels of `conv` may be removed.
  const auto find_next_conv = [&](const Node* conv) -> Node* {
    if (has_residual(*conv) || get_attribute_or<std::string>(*conv, "activation", "clamp") != "clamp") return nullptr;
    Node* consumer = editor.get_single_consumer(conv->outputs[0]);
    return get_float_weights(editor, consumer) != nullptr && consumer->inputs[0] == conv->outputs[0] ? consumer
                                                                                                     : nullptr;
  };
  for (Node* first : editor.get_nodes()) {
    const Tensor* weights = get_float_weights(editor, first);
    if (weights == nullptr || get_group_count(first) != 1) continue;
    const Index channel_count = weights->shape()[0];
    Node* middle = nullptr;
    Node* last = find_next_conv(first);
    if (last != nullptr && get_group_count(last) == channel_count &&
        editor.get_constant(*last, conv_input::weights)->shape().slice(0, 2) == Shape{channel_count, 1}) {
      middle = last;
      last = find_next_conv(middle);
    }
    if (last == nullptr || get_group_count(last) != 1 ||
        editor.get_constant(*last, conv_input::weights)->shape()[1] != channel_count)
      continue;
    ChannelPruner(editor, *first, middle, *last).remove_zero_channels();
  }
}

}  // namespace onnxhl::passes
