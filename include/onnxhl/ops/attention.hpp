#pragma once

#include <cmath>
#include <optional>

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/attention/attention_operands.hpp"
#include "onnxhl/ops/detail/common/precision.hpp"

namespace onnxhl::ops {

struct AttentionOptions {
  bool causal = false;
  /// `q_heads` and `kv_heads` are both required for operands of rank 3.
  Index q_heads = 0;
  Index kv_heads = 0;
  /// The default is 1 / sqrt(head size).
  std::optional<float> scale = {};
  /// If positive, scores become softcap * tanh(score / softcap).
  float softcap = 0;
  /// The number of keys that are not padding, for each batch item. This is ONNX's nonpad_kv_seqlen.
  /// With `causal`, the queries correspond to the last of those keys.
  std::optional<Ints> key_counts = {};
};

struct Attention {
  static constexpr Signature signature{
      .name = "Attention", .types = types::floats, .inputs = {3, 7}, .outputs = {1, 4}, .since = 23};
  AttentionOptions options = {};
  kernels::ScoreStage output_stage = kernels::ScoreStage::scaled;
  /// If true, as from opset 24, a mask with one column is padded and hides all keys but the first. Otherwise it is
  /// broadcast.
  bool pads_single_column = true;
  /// The dtype of the softmax. `DType::undefined` selects the dtype of Q.
  DType softmax_precision = DType::undefined;

  [[gnu::cold]] void read(NodeReader& node) {
    options.causal = node.flag("is_causal", options.causal);
    options.q_heads = node.integer("q_num_heads", options.q_heads);
    options.kv_heads = node.integer("kv_num_heads", options.kv_heads);
    options.softcap = node.real("softcap", options.softcap);
    if (node.has("scale")) options.scale = node.real("scale");
    const Index mode = node.integer("qk_matmul_output_mode", static_cast<Index>(output_stage));
    require(mode >= 0 && mode <= 3, "qk_matmul_output_mode is {}, but must be 0 to 3", mode);
    output_stage = static_cast<kernels::ScoreStage>(mode);
    softmax_precision = detail::read_precision(node, "softmax_precision", softmax_precision);
    pads_single_column = node.opset() >= 24;
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    auto operands = std::make_unique<Operands>();
    kernels::AttentionShape shape = resolve_operands(planner, *operands, detail::select_score_conversion<T>);
    if (softmax_precision != planner.stored_dtype(Input::q) && softmax_precision != dtype_of<T>) {
      shape.rounding = softmax_precision;
    }
    const kernels::Attention<T> attention(shape);
    return [attention, key_count = shape.key_count, operands = std::move(operands),
            packed = planner.scratch(attention.packed_element_count() * Index{sizeof(T)}),
            scores = planner.worker_scratch(attention.score_element_count() * Index{sizeof(T)})](const Frame& frame) {
      const Index* key_counts = get_checked_key_counts(frame, key_count);
      const auto get_data = [&](const detail::AttentionOperand& operand) {
        return static_cast<const T*>(operand(frame));
      };
      attention(
          {frame.in<T>(Input::q), get_data(operands->k), get_data(operands->v), get_data(operands->mask), key_counts,
           frame.out<T>(Output::y), frame.out<T>(Output::qk_matmul_output), frame.scratch<T>(packed)},
          [&](int worker) { return frame.scratch<T>(scores, worker); }, frame.threads());
    };
  }

 private:
  struct Input {
    enum : std::uint8_t { q, k, v, attn_mask, past_key, past_value, nonpad_kv_seqlen };
  };
  struct Output {
    enum : std::uint8_t { y, present_key, present_value, qk_matmul_output };
  };

  struct Operands {
    detail::AttentionOperand k;
    detail::AttentionOperand v;
    detail::AttentionOperand mask;
  };

  [[gnu::noinline]] kernels::AttentionShape resolve_operands(Planner& planner, Operands& operands,
                                                             detail::ConversionSelector select_conversion) const {
    planner.require_same_dtype(Input::k, Input::q);
    planner.require_dtype(Input::v, types::floats);
    planner.require_dtype(Input::attn_mask, types::numbers | DType::boolean);
    planner.require_dtype(Input::nonpad_kv_seqlen, DType::int64);
    require(planner.has_input(Input::past_key) == planner.has_input(Input::past_value),
            "past_key and past_value must be given together");
    const Tensor q = detail::split_heads(detail::require_contiguous_rows(planner, Input::q), options.q_heads, "Q");
    operands.k = {Input::k,
                  detail::split_heads(detail::require_contiguous_rows(planner, Input::k), options.kv_heads, "K")};
    operands.v = {Input::v,
                  detail::split_heads(detail::require_contiguous_rows(planner, Input::v), options.kv_heads, "V")};
    const Index new_key_count = operands.k.layout().shape()[2];
    operands.k.prepend_past(planner, Input::k, Input::past_key, "past_key", Output::present_key);
    operands.v.prepend_past(planner, Input::v, Input::past_value, "past_value", Output::present_value);
    const Shape k = operands.k.layout().shape();
    const Shape v = operands.v.layout().shape();
    require(k[0] == q.shape()[0] && k[3] == q.shape()[3] && v.slice(0, 3) == k.slice(0, 3),
            "Q, K and V have the incompatible shapes {}, {} and {} (batch, head, position, size): K must match the "
            "batch and size of Q, and V the batch, head and position of K",
            q.shape(), k, v);
    detail::require_head_groups(q.shape()[1], k[1]);
    planner.require_shape(Input::nonpad_kv_seqlen, "nonpad_kv_seqlen", {k[0]});
    operands.v.convert_to_compute_dtype(planner, v, select_conversion);

    kernels::AttentionShape shape{
        .batch_size = k[0],
        .head_count = q.shape()[1],
        .kv_head_count = k[1],
        .query_count = q.shape()[2],
        .key_count = k[2],
        .past_length = k[2] - new_key_count,
        .has_external_cache = planner.has_input(Input::nonpad_kv_seqlen) && !planner.has_input(Input::past_key),
        .masked_key_count = k[2],
        .key_size = k[3],
        .value_size = v[3],
        .q_strides = q.strides(),
        .k_strides = operands.k.layout().strides(),
        .v_strides = operands.v.layout().strides(),
        .scale = options.scale ? *options.scale : 1 / std::sqrt(static_cast<double>(std::max<Index>(k[3], 1))),
        .softcap = options.softcap,
        .causal = options.causal,
        .output_stage = output_stage};
    if (planner.has_input(Input::attn_mask)) resolve_mask(planner, operands.mask, select_conversion, shape);
    const Shape y = planner.rank(Input::q) == 4
                        ? Shape{shape.batch_size, shape.head_count, shape.query_count, v[3]}
                        : Shape{shape.batch_size, shape.query_count, multiply_checked(shape.head_count, v[3])};
    if (planner.has_output(Output::y)) {
      shape.y_strides =
          detail::split_heads(detail::declare_contiguous_rows_output(planner, Output::y, y), shape.head_count, "Y")
              .strides();
    }
    const Shape scores{shape.batch_size, shape.head_count, shape.query_count, shape.key_count};
    planner.output(Output::qk_matmul_output, scores);
    planner.set_flop_count(2 * static_cast<double>(multiply_dims(scores)) * static_cast<double>(k[3] + v[3]));
    if (multiply_dims(y) == 0 && multiply_dims(scores) == 0) shape.query_count = 0;
    return shape;
  }

  void resolve_mask(Planner& planner, detail::AttentionOperand& mask, detail::ConversionSelector select_conversion,
                    kernels::AttentionShape& shape) const {
    mask = {Input::attn_mask, detail::require_contiguous_rows(planner, Input::attn_mask)};
    Shape extents = planner.shape(Input::attn_mask);
    if (extents.empty()) {
      extents = {shape.key_count};
    } else if (extents.back() == 1 && !pads_single_column) {
      extents.back() = shape.key_count;
    }
    require(extents.back() <= shape.key_count,
            "the last axis of attn_mask (shape {}) must not exceed the key count ({})", extents, shape.key_count);
    mask.convert_to_compute_dtype(planner, extents, select_conversion);
    shape.masked_key_count = extents.back();
    shape.mask_strides = broadcast_strides(extents, mask.layout().strides(),
                                           {shape.batch_size, shape.head_count, shape.query_count, extents.back()});
  }

  [[gnu::noinline]] static const Index* get_checked_key_counts(const Frame& frame, Index key_count) {
    const auto* counts = frame.in<Index>(Input::nonpad_kv_seqlen);
    for (Index i = 0; counts != nullptr && i < frame.input(Input::nonpad_kv_seqlen).size(); ++i) {
      require(counts[i] >= 0 && counts[i] <= key_count,
              "nonpad_kv_seqlen contains {}, but must be between 0 and the key count ({})", counts[i], key_count);
    }
    return counts;
  }
};

template <DTypeSet Types>
Kernel plan_family(const Attention& op, Planner& planner) {
  return detail::plan_with_precision<Types>(op, planner, op.softmax_precision);
}

/// Returns softmax(q * transpose(k) * scale + mask) * v. The operands are [batch, head, position, size] or [batch,
/// position, heads * size]. A boolean `mask` is true for the keys to attend to. The result is zero for a query whose
/// keys are all masked.
template <TensorOf<Attention::signature.types> Q, TensorLike<Q> K, TensorOf<types::floats> V,
          OptionalTensorOf<types::numbers | DType::boolean> Mask = Omitted>
Array<element_t<Q>> attention(const Q& q, const K& k, const V& v, const Mask& mask = {},
                              const AttentionOptions& options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<Q>>(Attention{options}, threads, q, k, v, mask, Omitted{}, Omitted{}, options.key_counts);
}

/// Writes the attention to `out`, which is either the result or a std::tie of the result, present_key and
/// present_value. The last two are `past_key` followed by `k`, and `past_value` followed by `v`.
template <class Out, TensorOf<Attention::signature.types> Q, TensorLike<Q> K, TensorOf<types::floats> V,
          OptionalTensorOf<types::numbers | DType::boolean> Mask = Omitted, OptionalTensorLike<K> PastKey = Omitted,
          OptionalTensorLike<V> PastValue = Omitted>
void attention_into(Out&& out, const Q& q, const K& k, const V& v, const Mask& mask = {},
                    const AttentionOptions& options = {}, const PastKey& past_key = {},
                    const PastValue& past_value = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Q>>(out, Attention{options}, threads, q, k, v, mask, past_key, past_value,
                              options.key_counts);
}

}  // namespace onnxhl::ops
