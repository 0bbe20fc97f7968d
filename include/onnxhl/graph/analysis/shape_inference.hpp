#pragma once

// Infers the shape of a node's first output from the facts of its inputs, with one rule for each operator family.
// Attributes and constants are untrusted. Where they are invalid the result is arbitrary, since the node cannot run.

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnxhl/graph/analysis/node_queries.hpp"
#include "onnxhl/graph/analysis/value_facts.hpp"

namespace onnxhl::detail {

class ShapeInference {
 public:
  using Result = std::optional<Dims>;
  /// Higher ranks count as unknown, which bounds the work for each node.
  static constexpr std::size_t max_rank = 16;

  /// `node` is a standard ONNX operator, and `inputs` has one element for each of its inputs.
  ShapeInference(const Node& node, std::span<const ValueFacts> inputs) : node_(&node), inputs_(inputs) {}

  /// Returns the inferred extents of output 0, or std::nullopt if its rank is unknown.
  [[gnu::cold]] Result infer_shape() const {
    if (inputs_.empty() || !inputs_[0].shape) return {};
    const Result shape = apply_rule(*inputs_[0].shape);
    return shape && shape->size() <= max_rank ? shape : Result();
  }

 private:
  [[gnu::cold]] Result apply_rule(const Dims& x) const {
    const Node& node = *node_;
    if (is_listed(
            node,
            "Abs Neg Reciprocal Sqrt Exp Log Erf Sin Cos Tanh Sigmoid Relu LeakyRelu PRelu Elu Selu Gelu Mish Swish "
            "HardSigmoid HardSwish Softplus Softsign Softmax LogSoftmax Clip Floor Ceil Round Sign Not IsInf IsNaN "
            "Cast Identity CumSum Trilu ScatterND QuantizeLinear DequantizeLinear BatchNormalization "
            "InstanceNormalization GroupNormalization LayerNormalization LpNormalization LRN"))
      return x;
    if (is_listed(
            node,
            "Add Sub Mul Div Pow Mod Sum Mean Min Max Where Equal Greater GreaterOrEqual Less LessOrEqual And Or Xor"))
      return infer_broadcast();
    if (is_listed(node, "Slice Split Pad Tile Resize Upsample ConvTranspose DepthToSpace SpaceToDepth TopK"))
      return Dims(x.size(), unknown_extent);
    if (is_listed(node, "Conv MaxPool AveragePool GlobalMaxPool GlobalAveragePool")) return infer_window(x);
    if (node.op_type.starts_with("Reduce") || is_listed(node, "Squeeze Unsqueeze")) return infer_from_axes(x);
    if (is_listed(node, "MatMul Gemm")) return infer_matmul(x);
    if (node.op_type == "Transpose") return infer_transpose(x);
    if (node.op_type == "Reshape") return infer_reshape(x);
    if (node.op_type == "Concat") return infer_concat(x);
    if (node.op_type == "Gather") return infer_gather(x);
    if (node.op_type == "Flatten") return Dims(2, unknown_extent);
    return {};
  }

  /// Returns the attribute `name`, or else the int64 constant at input 1. The list is empty if both are absent.
  [[gnu::cold]] Result get_integer_list(std::string_view name) const {
    if (!has_input(*node_, 1)) return get_list_attribute(name, {});
    const Tensor* list = inputs_[1].constant;
    if (list == nullptr || list->dtype() != DType::int64 || list->size() > Index{max_rank}) return {};
    return Dims(list->data<Index>(), list->data<Index>() + list->size());
  }

  [[gnu::cold]] Dims get_list_attribute(std::string_view name, const Dims& fallback) const {
    const auto values = get_attribute_or<std::vector<Index>>(*node_, name, {});
    return values.empty() ? fallback : Dims(values.begin(), values.end());
  }

  /// Returns `axis` as an index from the front, or `rank` if it is out of range.
  static std::size_t resolve_axis(Index axis, std::size_t rank) {
    return std::min(static_cast<std::size_t>(axis < 0 ? axis + static_cast<Index>(rank) : axis), rank);
  }

  [[gnu::cold]] static Dims broadcast_extents(const Dims& first, const Dims& second) {
    Dims result = first.size() >= second.size() ? first : second;
    const Dims& shorter = first.size() >= second.size() ? second : first;
    for (std::size_t axis = result.size() - shorter.size(); const Index other : shorter) {
      Index& extent = result[axis++];
      if (other == extent || other == 1) continue;
      // A symbol may be 1, so two different symbols give an unknown extent.
      if (extent == 1 || is_known_extent(other)) {
        extent = other;
      } else if (!is_known_extent(extent)) {
        extent = unknown_extent;
      }
    }
    return result;
  }

  [[gnu::cold]] Result infer_broadcast() const {
    if (node_->attributes.contains("axis")) return {};
    Dims result;
    for (const ValueFacts& input : inputs_) {
      if (!input.shape) return {};
      result = broadcast_extents(result, *input.shape);
    }
    return result;
  }

  [[gnu::cold]] Result infer_window(const Dims& x) const {
    if (x.size() < 3) return {};
    const std::size_t spatial_rank = x.size() - 2;
    if (node_->op_type.starts_with("Global")) return x.slice(0, 2).append(Dims(spatial_rank, 1));
    Dims result = x.slice(0, 2).append(Dims(spatial_rank, unknown_extent));
    Dims kernel = get_list_attribute("kernel_shape", {});
    if (node_->op_type == "Conv") {
      const Dims w = inputs_[1].shape.value_or(Dims(x.size(), unknown_extent));
      if (w.size() != x.size()) return {};
      result[1] = w[0];
      kernel = w.slice(2);
    }
    const Dims strides = get_list_attribute("strides", Dims(spatial_rank, 1));
    const Dims dilations = get_list_attribute("dilations", Dims(spatial_rank, 1));
    const Dims pads = get_list_attribute("pads", Dims(2 * spatial_rank, 0));
    if (kernel.size() != spatial_rank || strides.size() != spatial_rank || dilations.size() != spatial_rank ||
        pads.size() != 2 * spatial_rank || get_attribute_or<Index>(*node_, "ceil_mode", 0) != 0 ||
        get_attribute_or<std::string>(*node_, "auto_pad", "NOTSET") != "NOTSET")
      return result;
    for (std::size_t i = 0; i < spatial_rank; ++i) {
      const Index terms[] = {x[i + 2], kernel[i], strides[i], dilations[i], pads[i], pads[spatial_rank + i]};
      if (std::ranges::any_of(terms, [](Index term) { return term < 0 || term > Index{1} << 30; })) continue;
      const Index last_offset = x[i + 2] + pads[i] + pads[spatial_rank + i] - (kernel[i] - 1) * dilations[i] - 1;
      if (last_offset >= 0 && strides[i] > 0) result[i + 2] = last_offset / strides[i] + 1;
    }
    return result;
  }

  /// Handles the reductions, Squeeze and Unsqueeze.
  [[gnu::cold]] Result infer_from_axes(const Dims& x) const {
    const bool inserts_axes = node_->op_type == "Unsqueeze";
    const bool keeps_axes = node_->op_type.starts_with("Reduce") && get_attribute_or<Index>(*node_, "keepdims", 1) != 0;
    const Result axes = get_integer_list("axes");
    if (!axes || axes->empty()) return keeps_axes ? Dims(x.size(), unknown_extent) : Result();
    const std::size_t rank = x.size() + (inserts_axes ? axes->size() : 0);
    Dims is_selected(rank + 1, 0);
    for (const Index axis : *axes) is_selected[resolve_axis(axis, rank)] = 1;
    if (std::count(is_selected.begin(), is_selected.end() - 1, 1) != std::ssize(*axes)) return {};
    Dims result;
    for (std::size_t axis = 0, source_axis = 0; axis < rank; ++axis) {
      if (is_selected[axis] == 0) {
        result.push_back(x[inserts_axes ? source_axis++ : axis]);
      } else if (inserts_axes || keeps_axes) {
        result.push_back(1);
      }
    }
    return result;
  }

  [[gnu::cold]] Result infer_matmul(const Dims& a) const {
    if (a.empty() || !inputs_[1].shape || inputs_[1].shape->empty()) return {};
    const Dims& b = *inputs_[1].shape;
    if (node_->op_type == "Gemm") {
      return Dims{get_attribute_or<Index>(*node_, "transA", 0) != 0 ? a.back() : a[0],
                  get_attribute_or<Index>(*node_, "transB", 0) != 0 ? b[0] : b.back()};
    }
    Dims result = broadcast_extents(a.slice(0, std::max(a.size(), 2UZ) - 2), b.slice(0, std::max(b.size(), 2UZ) - 2));
    if (a.size() > 1) result.push_back(a[a.size() - 2]);
    if (b.size() > 1) result.push_back(b.back());
    return result;
  }

  [[gnu::cold]] Result infer_transpose(const Dims& x) const {
    const Dims axes = make_all_axes(x.size());
    Dims order = axes;
    std::reverse(order.begin(), order.end());
    order = get_list_attribute("perm", order);
    if (!std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end())) return {};
    return permute_dims(x, order);
  }

  [[gnu::cold]] Result infer_reshape(const Dims& x) const {
    Result result = get_integer_list("shape");
    const bool allows_zero = get_attribute_or<Index>(*node_, "allowzero", 0) != 0;
    for (std::size_t axis = 0; result && axis < result->size(); ++axis) {
      Index& extent = (*result)[axis];
      extent = std::max(extent, unknown_extent);
      if (extent == 0 && !allows_zero) extent = axis < x.size() ? x[axis] : unknown_extent;
    }
    return result;
  }

  [[gnu::cold]] Result infer_concat(Dims result) const {
    const std::size_t axis = resolve_axis(get_attribute_or<Index>(*node_, "axis", 1), result.size());
    if (axis == result.size()) return {};
    const auto is_summable = [](Index extent) { return is_known_extent(extent) && extent <= max_element_count; };
    for (const ValueFacts& input : inputs_.subspan(1)) {
      if (!input.shape || input.shape->size() != result.size()) return {};
      const Index extent = (*input.shape)[axis];
      result[axis] = is_summable(result[axis]) && is_summable(extent) ? result[axis] + extent : unknown_extent;
    }
    return result;
  }

  [[gnu::cold]] Result infer_gather(const Dims& data) const {
    const std::size_t axis = resolve_axis(get_attribute_or<Index>(*node_, "axis", 0), data.size());
    if (axis == data.size() || !inputs_[1].shape) return {};
    return data.slice(0, axis).append(*inputs_[1].shape).append(data.slice(axis + 1));
  }

  const Node* node_;
  std::span<const ValueFacts> inputs_;
};

}  // namespace onnxhl::detail
