#pragma once

// Weight decay leaves trained networks with dead channels of subnormal weights, which many CPUs multiply a hundred
// times slower. Those become zero in hidden layers, where a later layer adds their terms to far larger ones.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "onnxhl/optimizer/conv/fused_conv_node.hpp"
#include "onnxhl/optimizer/conv/weight_analysis.hpp"

namespace onnxhl::passes {

/// Returns true if `value` is nonzero and smaller in magnitude than every normal float32.
inline bool underflows_float32(double value) {
  return value != 0 && std::abs(value) < std::numeric_limits<float>::min();
}

/// Decides which convolutions may have their subnormal weights flushed to zero.
class SubnormalAnalysis {
 public:
  explicit SubnormalAnalysis(GraphEditor& editor) : editor_(&editor) {}

  /// Returns true if the Conv that computes the value `output` from `weights` and `bias` is a hidden layer, and has
  /// parameters of ordinary magnitude beside the subnormal ones.
  [[gnu::cold]] bool can_flush(const std::string& output, const Tensor& weights, std::span<const float> bias) {
    const auto is_ordinary = [](float value) { return std::abs(value) >= 1 / max_gain; };
    if (std::ranges::none_of(get_floats(weights), is_ordinary) && std::ranges::none_of(bias, is_ordinary)) return false;
    if (!exposed_values_) exposed_values_ = find_exposed_values();
    return !exposed_values_->contains(output);
  }

 private:
  /// The largest constant that cannot amplify a subnormal term to a significant one.
  static constexpr float max_gain = 0x1p24F;

  /// Returns true if a tiny change of an input of `node` changes its output by a tiny amount.
  [[gnu::cold]] bool has_bounded_gain(const Node& node) const {
    constexpr std::string_view op_types =
        "Add AveragePool BatchNormalization Clip Concat Conv ConvTranspose Flatten Gather Gemm GlobalAveragePool "
        "GlobalMaxPool HardSigmoid HardSwish LeakyRelu MatMul MaxPool Mul Pad PRelu ReduceMean Relu Reshape Resize "
        "Sigmoid Slice Split Squeeze Sub Sum Transpose Unsqueeze Upsample";
    if (!is_listed(node, op_types)) return false;
    if (!editor_->is_standard_op(node) && !is_fused_conv(*editor_, &node)) return false;
    const auto is_bounded = [](float value) { return std::abs(value) <= max_gain; };
    for (std::size_t i = 0; i < node.inputs.size() && node.op_type != "Clip"; ++i) {
      const Tensor* constant = editor_->get_constant(node, i);
      if (constant != nullptr && constant->dtype() == DType::float32 &&
          !std::ranges::all_of(get_floats(*constant), is_bounded))
        return false;
    }
    return true;
  }

  /// Returns true if each output of `node` is a sum over all channels of input 0, with learned weights.
  [[gnu::cold]] bool mixes_channels(const Node& node) const {
    if (!node.op_type.starts_with("Conv") && node.op_type != "Gemm" && node.op_type != "MatMul") return false;
    const Tensor* weights = editor_->get_constant(node, 1);
    return weights != nullptr && weights->dtype() == DType::float32 && weights->rank() >= 2 &&
           get_attribute_or<Index>(node, "group", 1) == 1 && !is_hand_designed_layer(*weights);
  }

  /// Returns the values that reach a graph output, or a node of unbounded gain, before a node mixes their channels.
  [[gnu::cold]] std::unordered_set<std::string> find_exposed_values() const {
    std::vector<std::string> pending;
    for (const ValueInfo& output : editor_->graph().outputs) pending.push_back(output.name);
    for (const Node* node : editor_->get_nodes()) {
      if (!editor_->is_builtin_op(node, "Shape") && !has_bounded_gain(*node)) pending.append_range(node->inputs);
    }
    std::unordered_set<std::string> exposed;
    std::unordered_set<const Node*> visited;
    while (!pending.empty()) {
      const Node* producer = editor_->get_producer(pending.back());
      exposed.insert(std::move(pending.back()));
      pending.pop_back();
      if (producer == nullptr || editor_->is_builtin_op(producer, "Shape") || !visited.insert(producer).second)
        continue;
      pending.append_range(std::span(producer->inputs).subspan(mixes_channels(*producer) ? 1 : 0));
    }
    return exposed;
  }

  GraphEditor* editor_;
  /// This is computed at first use, because most graphs have no subnormal weights.
  std::optional<std::unordered_set<std::string>> exposed_values_;
};

/// Returns true if one of `values` is subnormal.
[[gnu::noinline]] inline bool has_subnormal(std::span<const float> values) {
  // Zero wraps around to the largest integer.
  auto min_bits = std::numeric_limits<std::uint32_t>::max();
  for (const float value : values)
    min_bits = std::min(min_bits, static_cast<std::uint32_t>(get_magnitude_bits(value)) - 1);
  return min_bits < static_cast<std::uint32_t>(get_magnitude_bits(std::numeric_limits<float>::min())) - 1;
}

[[gnu::cold]] inline void flush_subnormals(GraphEditor& editor) {
  SubnormalAnalysis analysis(editor);
  for (Node* conv : editor.get_nodes()) {
    if (get_float_weights(editor, conv) == nullptr) continue;
    for (const std::size_t input_index : {conv_input::weights, conv_input::bias}) {
      const Tensor* parameters = editor.get_constant(*conv, input_index);
      if (parameters == nullptr || !has_subnormal(get_floats(*parameters))) continue;
      if (!analysis.can_flush(conv->outputs[0], *editor.get_constant(*conv, conv_input::weights),
                              get_bias(editor, *conv)))
        break;
      if (!editor.can_rewrite_constant(*conv, input_index)) continue;
      Tensor flushed(DType::float32, parameters->shape());
      std::ranges::transform(get_floats(*parameters), flushed.data<float>(),
                             [](float value) { return underflows_float32(value) ? 0.0F : value; });
      editor.set_constant(*conv, input_index, std::move(flushed));
    }
  }
}

}  // namespace onnxhl::passes
