#pragma once

#include <cmath>

#include "onnxhl/kernels/elementwise/accumulate.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/attention/attention_heads.hpp"

namespace onnxhl::ops {

/// Selects the state update. The gated rules require the input `decay`, and the delta rules require `beta`.
enum class UpdateRule : std::uint8_t { linear, gated, delta, gated_delta };

struct LinearAttentionOptions {
  Index q_heads = 1;
  Index kv_heads = 1;
  UpdateRule rule = UpdateRule::gated_delta;
  /// A value of 0 selects 1 / sqrt(key size).
  float scale = 0;
};

struct LinearAttention {
  static constexpr Signature signature{.name = "LinearAttention",
                                       .types = types::floats - DType::float64,
                                       .inputs = {3, 6},
                                       .outputs = {1, 2},
                                       .since = 27};
  LinearAttentionOptions options = {};

  [[gnu::cold]] void read(NodeReader& node) {
    options = {node.integer("q_num_heads"), node.integer("kv_num_heads"),
               node.choice("update_rule", {"linear", "gated", "delta", "gated_delta"}, options.rule),
               node.real("scale", options.scale)};
    node.ignore("chunk_size");
  }

  template <std::same_as<float> T>
  Kernel plan(Planner& planner) const {
    for (const std::size_t i : {Input::key, Input::value, Input::decay, Input::beta}) {
      planner.require_same_dtype(i, Input::query);
    }
    planner.require_dtype(Input::past_state, signature.types);
    require(planner.rank(Input::query) == 3 && planner.rank(Input::value) == 3,
            "query (shape {}) and value (shape {}) must have rank 3", planner.shape(Input::query),
            planner.shape(Input::value));
    const Shape q =
        detail::split_heads(Tensor(DType::float32, planner.shape(Input::query), nullptr), options.q_heads, "query")
            .shape();
    const Shape v =
        detail::split_heads(Tensor(DType::float32, planner.shape(Input::value), nullptr), options.kv_heads, "value")
            .shape();
    detail::require_head_groups(q[1], v[1]);
    planner.require_shape(Input::key, "key", {q[0], q[2], v[1] * q[3]});
    planner.require_shape(Input::value, "value", {q[0], q[2], v[1] * v[3]});
    const Shape state{q[0], v[1], q[3], v[3]};
    planner.require_shape(Input::past_state, "past_state", state);
    const bool is_gated = options.rule == UpdateRule::gated || options.rule == UpdateRule::gated_delta;
    const Index decay_width = resolve_gate_width(planner, Input::decay, "decay", is_gated, v[1] * q[3]);
    const Index beta_width = resolve_gate_width(planner, Input::beta, "beta", options.rule >= UpdateRule::delta, 1);

    planner.output(Output::output, {q[0], q[2], multiply_checked(q[1], v[3])});
    const bool has_query_dtype = !planner.has_input(Input::past_state) ||
                                 planner.stored_dtype(Input::past_state) == planner.stored_dtype(Input::query);
    has_query_dtype ? planner.output(Output::present_state, state)
                    : planner.output(Output::present_state, planner.dtype(Input::past_state), state);
    if (q[0] == 0 || v[3] == 0) return {};
    const DType state_dtype = has_query_dtype ? DType::float32 : planner.dtype(Input::past_state);
    const float scale =
        options.scale != 0 ? options.scale : 1 / std::sqrt(static_cast<float>(std::max<Index>(q[3], 1)));
    return RecurrenceKernel{
        .step_count = q[2],
        .head_count = q[1],
        .kv_head_count = v[1],
        .key_size = q[3],
        .value_size = v[3],
        .decay_width = decay_width,
        .beta_width = beta_width,
        .scale = scale,
        .load_state = dispatch<signature.types>(state_dtype, []<class S>() { return &kernels::convert<float, S>; }),
        .store_state = dispatch<signature.types>(state_dtype, []<class S>() { return &kernels::convert<S, float>; }),
        .scratch = planner.worker_scratch((q[3] + 1) * v[3] * Index{sizeof(float)})};
  }

 private:
  struct Input {
    enum : std::uint8_t { query, key, value, past_state, decay, beta };
  };
  struct Output {
    enum : std::uint8_t { output, present_state };
  };

  /// Validates the gate input `i`, and returns its last extent, which is either the key/value head count or
  /// `alternative_width`. Returns 0 if `is_required` is false, in which case the input must be omitted.
  Index resolve_gate_width(const Planner& planner, std::size_t i, const char* name, bool is_required,
                           Index alternative_width) const {
    require(planner.has_input(i) == is_required, "this update_rule {} the input {}",
            is_required ? "requires" : "does not accept", name);
    if (!is_required) return 0;
    const Index width =
        planner.rank(i) == 3 && planner.shape(i)[2] == alternative_width ? alternative_width : options.kv_heads;
    planner.require_shape(i, name, {planner.shape(Input::query)[0], planner.shape(Input::query)[1], width});
    return width;
  }

  struct RecurrenceKernel {
    Index step_count;
    Index head_count;
    Index kv_head_count;
    Index key_size;
    Index value_size;
    Index decay_width;
    Index beta_width;
    float scale;
    kernels::ElementwiseLoop load_state;
    kernels::ElementwiseLoop store_state;
    Scratch scratch;

    void operator()(const Frame& frame) const {
      const Index state_size = key_size * value_size;
      const Index count = frame.input(Input::query).shape()[0] * kv_head_count;
      frame.threads().parallel_for(
          count, multiply_checked(step_count, state_size), [&](Index begin, Index end, int worker) {
            auto* state = frame.scratch<float>(scratch, worker);
            const auto get_state_data = [&](const Tensor& states, Index i) {
              return states.raw_data() + i * state_size * get_element_bytes(states.dtype());
            };
            for (Index i = begin; i < end; ++i) {
              const void* source =
                  frame.has_input(Input::past_state) ? get_state_data(frame.input(Input::past_state), i) : nullptr;
              source != nullptr ? load_state(state, &source, state_size, nullptr)
                                : void(std::fill_n(state, state_size, 0.0F));
              for (Index step = 0; step < step_count; ++step)
                advance_state(frame, state, i / kv_head_count * step_count + step, i % kv_head_count);
              source = state;
              if (frame.has_output(Output::present_state)) {
                store_state(get_state_data(frame.output(Output::present_state), i), &source, state_size, nullptr);
              }
            }
          });
    }

    /// Adds `factor * source` to the row `destination`, or assigns it if `overwrite` is true.
    void add_scaled_row(float* destination, float factor, const float* source, bool overwrite = false) const {
      kernels::accumulate<float>({.destination = destination,
                                  .source = source,
                                  .width = value_size,
                                  .overwrite = overwrite,
                                  .factor = factor});
    }

    /// Updates `state` with one `token` of one `head`, and writes its outputs. `state` is [key_size, value_size],
    /// followed by one scratch row.
    void advance_state(const Frame& frame, float* state, Index token, Index head) const {
      poll_stop(key_size * value_size + 100);
      const auto get_row = [&](Index i) { return state + i * value_size; };
      const float* key = frame.in<float>(Input::key) + (token * kv_head_count + head) * key_size;
      float* update = get_row(key_size);
      add_scaled_row(update, 1, frame.in<float>(Input::value) + (token * kv_head_count + head) * value_size, true);
      for (Index i = 0; decay_width > 0 && i < key_size; ++i) {
        const float decay = frame.in<float>(
            Input::decay)[token * decay_width + (decay_width == kv_head_count ? head : head * key_size + i)];
        add_scaled_row(get_row(i), std::exp(decay), get_row(i), true);
      }
      for (Index i = 0; beta_width > 0 && i < key_size; ++i) add_scaled_row(update, -key[i], get_row(i));
      if (beta_width > 0) {
        add_scaled_row(update, frame.in<float>(Input::beta)[token * beta_width + head % beta_width], update, true);
      }
      for (Index i = 0; i < key_size; ++i) add_scaled_row(get_row(i), key[i], update);

      const Index group_size = frame.has_output(Output::output) ? head_count / kv_head_count : 0;
      for (Index query_index = token * head_count + head * group_size, query_end = query_index + group_size;
           query_index < query_end; ++query_index) {
        const float* query = frame.in<float>(Input::query) + query_index * key_size;
        float* output = frame.out<float>() + query_index * value_size;
        std::fill_n(output, value_size, 0.0F);
        for (Index i = 0; i < key_size; ++i) add_scaled_row(output, scale * query[i], get_row(i));
      }
    }
  };
};

/// Holds the optional inputs of `linear_attention`, with ONNX's shapes. Each member accepts an xtensor expression.
struct LinearAttentionInputs {
  /// The initial state, which must have the dtype of the query.
  Value past_state = {};
  Value decay = {};
  Value beta = {};
};

/// Computes attention as a recurrence on a state [batch, kv heads, key size, value size]. Returns the result and the
/// final state.
template <TensorOf<LinearAttention::signature.types> Q, TensorLike<Q> K, TensorLike<Q> V>
auto linear_attention(const Q& query, const K& key, const V& value, const LinearAttentionInputs& optional_inputs = {},
                      const LinearAttentionOptions& options = {}, const ThreadPool& threads = {}) {
  using T = element_t<Q>;
  return evaluate<T, T, T>(LinearAttention{options}, threads, query, key, value, optional_inputs.past_state,
                           optional_inputs.decay, optional_inputs.beta);
}

template <class Out, TensorOf<LinearAttention::signature.types> Q, TensorLike<Q> K, TensorLike<Q> V>
void linear_attention_into(Out&& out, const Q& query, const K& key, const V& value,
                           const LinearAttentionInputs& optional_inputs = {},
                           const LinearAttentionOptions& options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Q>>(out, LinearAttention{options}, threads, query, key, value, optional_inputs.past_state,
                              optional_inputs.decay, optional_inputs.beta);
}

}  // namespace onnxhl::ops
