#pragma once

// Infers the dtypes of a node's outputs from the facts of its inputs, with one rule for each operator family.

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "onnxhl/graph/analysis/node_queries.hpp"
#include "onnxhl/graph/analysis/value_facts.hpp"

namespace onnxhl::detail {

/// A family of operators whose output has the dtype of some of their inputs, and changes little when those inputs are
/// rounded. passes::promote_float16 relies on the second property, so comparisons and Floor must not be listed.
struct SameTypeRule {
  /// The operators, separated by spaces.
  std::string_view op_types;
  /// One bit for each input that has the output's dtype. The highest bit applies to all further inputs.
  std::uint8_t input_mask = 1;
  /// True if the operators only copy or select elements.
  bool moves_elements = false;
  /// True if the outputs after the first have that dtype too.
  bool covers_all_outputs = false;

  bool covers_input(std::size_t input_index) const {
    return (input_mask >> std::min<std::size_t>(input_index, 7) & 1) != 0;
  }
};

inline constexpr SameTypeRule same_type_rules[] = {
    {.op_types = "Add Sub Mul Div Sum Mean Min Max PRelu Clip Conv ConvTranspose MatMul Gemm Einsum "
                 "InstanceNormalization GroupNormalization LayerNormalization RMSNormalization",
     .input_mask = 0xFF},
    {.op_types = "Abs Neg Reciprocal Sqrt Pow Exp Log Erf Sin Cos Tanh Sigmoid Relu LeakyRelu Elu Selu Gelu Mish Swish "
                 "HardSigmoid HardSwish Softplus Softsign Softmax LogSoftmax BatchNormalization LpNormalization LRN "
                 "MaxPool AveragePool GlobalMaxPool GlobalAveragePool Resize Upsample GridSample CumSum ReduceSum "
                 "ReduceMean ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSumExp"},
    {.op_types = "RotaryEmbedding", .input_mask = 0b111},
    {.op_types = "LSTM GRU RNN", .input_mask = 0b11101111, .covers_all_outputs = true},
    {.op_types = "Reshape Flatten Squeeze Unsqueeze Transpose Slice Split Expand Tile Gather GatherElements GatherND "
                 "DepthToSpace SpaceToDepth Trilu Identity",
     .moves_elements = true,
     .covers_all_outputs = true},
    {.op_types = "Concat", .input_mask = 0xFF, .moves_elements = true},
    {.op_types = "Pad ScatterND", .input_mask = 0b101, .moves_elements = true},
    {.op_types = "Where", .input_mask = 0b110, .moves_elements = true}};

/// Returns the rule that covers all outputs of `node`, which is a standard ONNX operator, or null.
[[gnu::cold]] inline const SameTypeRule* find_same_type_rule(const Node& node) {
  if (node.inputs.empty() || node.outputs.empty()) return nullptr;
  for (const SameTypeRule& rule : same_type_rules) {
    if (!is_listed(node, rule.op_types)) continue;
    const auto is_named = [](const std::string& name) { return !name.empty(); };
    return rule.covers_all_outputs || std::none_of(node.outputs.begin() + 1, node.outputs.end(), is_named) ? &rule
                                                                                                           : nullptr;
  }
  return nullptr;
}

/// Returns the dtype that the attribute `name` of `node` encodes, or `fallback` if the attribute is absent or 0.
[[gnu::cold]] inline DType get_dtype_attribute(const Node& node, std::string_view name, DType fallback) {
  const auto code = get_attribute_or<Index>(node, name, 0);
  if (code == 0) return fallback;
  return code > 0 && code < static_cast<Index>(dtype_count) ? static_cast<DType>(code) : DType::undefined;
}

/// Returns the dtype of all outputs of `node`, which is a standard ONNX operator. It is DType::undefined if no rule
/// applies, or if the dtypes of `inputs` conflict, which the operator reports at run time.
[[gnu::cold]] inline DType infer_dtype(const Node& node, std::span<const ValueFacts> inputs) {
  if (node.op_type == "Cast") return get_dtype_attribute(node, "to", DType::undefined);
  if (is_listed(node, "Shape Size ArgMax ArgMin NonZero")) return DType::int64;
  if (is_listed(node, "Equal Greater GreaterOrEqual Less LessOrEqual And Or Xor Not IsInf IsNaN"))
    return DType::boolean;
  if (node.op_type == "QuantizeLinear") {
    constexpr std::size_t y_zero_point = 2;
    const DType dtype = has_input(node, y_zero_point) ? inputs[y_zero_point].dtype
                                                      : get_dtype_attribute(node, "output_dtype", DType::uint8);
    return get_dtype_attribute(node, "output_dtype", dtype) == dtype ? dtype : DType::undefined;
  }
  const SameTypeRule* rule = find_same_type_rule(node);
  DType dtype = DType::undefined;
  for (std::size_t i = 0; rule != nullptr && i < inputs.size(); ++i) {
    if (!rule->covers_input(i) || inputs[i].dtype == DType::undefined) continue;
    if (dtype != DType::undefined && dtype != inputs[i].dtype) return DType::undefined;
    dtype = inputs[i].dtype;
  }
  // The output of RMSNormalization has the dtype of `scale`, which may differ from that of X.
  return node.op_type == "RMSNormalization" && inputs.back().dtype != dtype ? DType::undefined : dtype;
}

}  // namespace onnxhl::detail
