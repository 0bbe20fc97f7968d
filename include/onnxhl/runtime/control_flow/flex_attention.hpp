#pragma once

#include <cmath>
#include <optional>

#include "onnxhl/kernels/cast/convert.hpp"
#include "onnxhl/kernels/reduce/softmax.hpp"
#include "onnxhl/ops/detail/matmul/batched_matmul.hpp"
#include "onnxhl/runtime/control_flow/subgraph_runner.hpp"

namespace onnxhl::control {

/// Rounds attention scores to the dtype `precision` and applies the subgraph `attribute`, if there is one, in place.
class ScoreModifier {
 public:
  ScoreModifier(const std::optional<SubgraphAttribute>& attribute, DType precision, const Shape& shape,
                Planner& planner)
      : input_(Tensor(precision, shape, nullptr)), scratch_(planner.scratch(input_.tensor().bytes())) {
    if (attribute) body_.emplace(*attribute, planner);
  }

  template <class T>
  void operator()(const Frame& frame, T* scores) {
    Tensor& input = input_.tensor();
    if (!body_ && get_element_bytes(input.dtype()) >= Index{sizeof(T)}) return;
    input.set_data(frame.scratch<std::byte>(scratch_));
    dispatch<types::floats>(input.dtype(), [&]<class Precision>() {
      const void* source = scores;
      kernels::convert<Precision, T>(input.raw_data(), &source, input.size(), nullptr);
      const Tensor modified = body_ ? run_body(frame) : input;
      source = modified.raw_data();
      kernels::convert<T, Precision>(scores, &source, input.size(), nullptr);
    });
  }

 private:
  [[gnu::noinline]] Tensor run_body(const Frame& frame) {
    body_->set_input(0, input_);
    body_->run(frame);
    const Value result = body_->take_output(0);
    require(has_same_type(result), "subgraph '{}' must return {}, but returned {}", body_->attribute().name, input_,
            result);
    return result.tensor();
  }

  bool has_same_type(const Value& value) const {
    return value.is_tensor() && value.dtype() == input_.dtype() && value.shape() == input_.shape();
  }

  Value input_;
  Scratch scratch_;
  std::optional<SubgraphRunner> body_;
};

/// Computes prob_mod(softmax(score_mod(scale Q K^T))) V. Each group of heads of Q shares one head of K and V.
struct FlexAttention {
  static constexpr Signature signature{
      .name = "FlexAttention", .types = types::floats, .inputs = {3}, .domain = "ai.onnx.preview"};
  std::optional<SubgraphAttribute> score_mod = {};
  std::optional<SubgraphAttribute> prob_mod = {};
  std::optional<float> scale = {};
  std::optional<DType> precision = {};

  void read(NodeReader& node) {
    score_mod = read_modifier(node, "score_mod");
    prob_mod = read_modifier(node, "prob_mod");
    if (node.has("scale")) scale = node.real("scale");
    if (!node.has("softmax_precision")) return;
    precision = decode_dtype(node.integer("softmax_precision"));
    require(types::floats.contains(*precision), "softmax_precision is {}, but must be one of: {}", *precision,
            types::floats);
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    const Shape shape = plan_operands(planner);
    if (multiply_dims(shape, 0, 3) == 0 || planner.shape(v_input)[3] == 0) return {};
    const Shape& k = planner.shape(k_input);
    const Shape& v = planner.shape(v_input);
    if (k[2] == 0) return [](const Frame& frame) { std::fill_n(frame.out<T>(), frame.output(0).size(), T{0}); };
    // The heads of a group are additional rows of one matrix product.
    const auto make_grouped_layout = [&](Index column_count) {
      return Tensor(dtype_of<T>, {k[0], k[1], shape[1] / k[1] * shape[2], column_count}, nullptr);
    };
    const Dims transpose_order{0, 1, 3, 2};
    const Tensor keys(dtype_of<T>, permute_dims(k, transpose_order),
                      permute_dims(make_contiguous_strides(k), transpose_order), nullptr);
    const Tensor scores = make_grouped_layout(k[2]);
    planner.set_flop_count(2 * static_cast<double>(scores.size()) * static_cast<double>(k[3] + v[3]));
    return [memory = planner.scratch(scores.bytes()), row_count = multiply_dims(shape, 0, 3), column_count = k[2],
            factor = scale ? T{*scale} : 1 / std::sqrt(static_cast<T>(k[3])),
            compute_scores =
                ops::detail::plan_batched_matmul<T>(planner, {.a = make_grouped_layout(k[3]), .b = keys, .c = scores}),
            compute_output = ops::detail::plan_batched_matmul<T>(
                planner, {.a = scores, .b = Tensor(dtype_of<T>, v, nullptr), .c = make_grouped_layout(v[3])}),
            modify_scores = ScoreModifier(score_mod, precision.value_or(dtype_of<T>), shape, planner),
            modify_weights =
                ScoreModifier(prob_mod, precision.value_or(dtype_of<T>), shape, planner)](const Frame& frame) mutable {
      T* weights = frame.scratch<T>(memory);
      compute_scores(frame, frame.in<T>(q_input), frame.in<T>(k_input), nullptr, weights);
      simd::transform(weights, row_count * column_count, [&](T x) { return x * factor; }, weights);
      modify_scores(frame, weights);
      kernels::compute_softmax(weights, weights, row_count, column_count, 1, false, frame.threads());
      modify_weights(frame, weights);
      compute_output(frame, weights, frame.in<T>(v_input), nullptr, frame.out<T>());
    };
  }

 private:
  static constexpr std::size_t q_input = 0;
  static constexpr std::size_t k_input = 1;
  static constexpr std::size_t v_input = 2;

  [[gnu::cold]] static std::optional<SubgraphAttribute> read_modifier(NodeReader& node, const char* name) {
    if (!node.has(name)) return {};
    SubgraphAttribute modifier = SubgraphAttribute::read(node, name);
    modifier.require_counts(1, 1);
    return modifier;
  }

  /// Checks the inputs, declares the output, and returns the shape of the scores.
  [[gnu::noinline]] static Shape plan_operands(Planner& planner) {
    planner.require_same_dtype(k_input, q_input);
    planner.require_same_dtype(v_input, q_input);
    // The remaining inputs are the values that the subgraphs capture.
    for (std::size_t i = v_input + 1; i < planner.input_count(); ++i) planner.skip(i);
    const Shape& q = planner.shape(q_input);
    const Shape& k = planner.shape(k_input);
    const Shape& v = planner.shape(v_input);
    require(q.size() == 4 && k.size() == 4 && v.size() == 4, "Q {}, K {} and V {} must have rank 4", q, k, v);
    require(q[0] == k[0] && q[3] == k[3], "Q {} and K {} must have the same batch size and head size", q, k);
    require(k.slice(0, 3) == v.slice(0, 3), "K {} and V {} may differ only in their head size", k, v);
    require(k[1] > 0 && q[1] % k[1] == 0, "the head count of Q ({}) is not a multiple of the head count of K ({})",
            q[1], k[1]);
    planner.output(0, {q[0], q[1], q[2], v[3]});
    return {q[0], q[1], q[2], k[2]};
  }
};

}  // namespace onnxhl::control
