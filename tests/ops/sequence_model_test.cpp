#include "onnxhl/ops/attention.hpp"
#include "onnxhl/ops/causal_conv.hpp"
#include "onnxhl/ops/linear_attention.hpp"
#include "onnxhl/ops/recurrent.hpp"
#include "onnxhl/ops/rotary_embedding.hpp"
#include "support/tensors.hpp"

namespace onnxhl::test {
namespace {

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

float compute_dot_product(const float* a, const float* b, Index count) {
  float sum = 0;
  for (Index i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

/// Computes one forward sequence from a zero state with the equations of the ONNX specification.
Array<float> compute_reference_recurrence(const Tensor& x, const Tensor& w, const Tensor& r, const Tensor& b,
                                          bool linear_before_reset) {
  const Index hidden_size = r.shape()[2];
  const Index gate_count = r.shape()[1] / hidden_size;
  const Index input_size = x.shape()[2];
  Array<float> y = make_filled<float>({x.shape()[0], 1, 1, hidden_size});
  Array<float> h = make_filled<float>({hidden_size});
  Array<float> c = h;
  for (Index step = 0; step < x.shape()[0]; ++step) {
    const auto project_input = [&](Index row) {
      return compute_dot_product(x.data<float>() + step * input_size, w.data<float>() + row * input_size, input_size) +
             b.data<float>()[row];
    };
    const auto project_state = [&](Index row, const Array<float>& state) {
      return compute_dot_product(state.data(), r.data<float>() + row * hidden_size, hidden_size) +
             b.data<float>()[gate_count * hidden_size + row];
    };
    const auto compute_gate = [&](Index gate_index, Index i) {
      return project_input(gate_index * hidden_size + i) + project_state(gate_index * hidden_size + i, h);
    };
    Array<float> reset = h;
    for (Index i = 0; gate_count == 3 && i < hidden_size; ++i) reset.data()[i] *= sigmoid(compute_gate(1, i));
    float* next = y.data() + step * hidden_size;
    for (Index i = 0; i < hidden_size; ++i) {
      if (gate_count == 1) {
        next[i] = std::tanh(compute_gate(0, i));
      } else if (gate_count == 3) {
        const float recurrent_term = linear_before_reset
                                         ? sigmoid(compute_gate(1, i)) * project_state(2 * hidden_size + i, h)
                                         : project_state(2 * hidden_size + i, reset);
        next[i] = std::lerp(std::tanh(project_input(2 * hidden_size + i) + recurrent_term), h.data()[i],
                            sigmoid(compute_gate(0, i)));
      } else {
        c.data()[i] =
            sigmoid(compute_gate(2, i)) * c.data()[i] + sigmoid(compute_gate(0, i)) * std::tanh(compute_gate(3, i));
        next[i] = sigmoid(compute_gate(1, i)) * std::tanh(c.data()[i]);
      }
    }
    std::copy_n(next, hidden_size, h.data());
  }
  return y;
}

template <Index GateCount>
void check_recurrence(Random& random, bool linear_before_reset) {
  const Index hidden_size = random.next_int(1, 35);
  const Tensor x = random.make_array({4, 1, 3});
  const Tensor w = random.make_array({1, GateCount * hidden_size, 3});
  const Tensor r = random.make_array({1, GateCount * hidden_size, hidden_size}, -0.3, 0.3);
  const Tensor b = random.make_array({1, 2 * GateCount * hidden_size});
  CHECK_TENSOR_EQ(
      evaluate<float>(ops::Recurrent<GateCount>{{.linear_before_reset = linear_before_reset}}, {}, x, w, r, b),
      compute_reference_recurrence(x, w, r, b, linear_before_reset), 1e-5);
}

/// Computes attention with naive loops, for one batch item and one key head.
Array<float> compute_reference_attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask,
                                         bool causal) {
  const Index query_count = q.shape()[2];
  const Index key_count = k.shape()[2];
  const Index head_size = q.shape()[3];
  Array<float> y = make_filled<float>(q.shape());
  for (Index row = 0; row < q.size() / head_size; ++row) {
    float weight_sum = 0;
    for (Index key = 0; key < key_count && !(causal && key > row % query_count); ++key) {
      const float score =
          compute_dot_product(q.data<float>() + row * head_size, k.data<float>() + key * head_size, head_size);
      const float weight = std::exp(score / std::sqrt(static_cast<float>(head_size)) + mask.data<float>()[key]);
      weight_sum += weight;
      for (Index i = 0; i < head_size; ++i)
        y.data()[row * head_size + i] += weight * v.data<float>()[key * head_size + i];
    }
    for (Index i = 0; i < head_size; ++i) y.data()[row * head_size + i] /= weight_sum;
  }
  return y;
}

}  // namespace

TEST_CASE("recurrent cells follow their equations") {
  Random random(1);
  for (int iteration = 0; iteration < 8; ++iteration) {
    check_recurrence<1>(random, false);
    check_recurrence<3>(random, iteration % 2 == 0);
    check_recurrence<4>(random, false);
  }
}

TEST_CASE("each sequence runs over its own length in both directions") {
  // With these weights and relu, the state is a running sum.
  const auto ones = make_filled<float>({2, 1, 1}, 1);
  const auto [y, last] = ops::rnn(
      make_array<float>({2, 3, 1}, {1, 2, 4, 10, 20, 40}), ones, ones,
      {.sequence_lens = make_array<int>({2}, {3, 2}), .initial_h = make_array<float>({2, 2, 1}, {0, 0, 0, 100})},
      {.direction = ops::RecurrentDirection::bidirectional,
       .batch_first = true,
       .activations = {{ops::GateFunction::relu}}});
  CHECK_TENSOR_EQ(y, make_array<float>({2, 3, 2, 1}, {1, 7, 3, 6, 7, 4, 10, 130, 30, 120, 0, 0}));
  CHECK_TENSOR_EQ(last, make_array<float>({2, 2, 1}, {7, 7, 30, 130}));
}

TEST_CASE("an LSTM applies peepholes, clip and input_forget") {
  const ops::GateActivation identity{ops::GateFunction::affine, 1, 0};
  const auto one = make_filled<float>({1, 1, 1}, 1);
  const auto w = make_array<float>({1, 4, 1}, {1, 2, 3, 9});
  const auto run_lstm = [&](bool input_forget) {
    return ops::lstm(one, w, w, {.initial_c = one, .peepholes = make_array<float>({1, 3}, {1, 0.125F, 0.5F})},
                     {.activations = {identity, identity, identity}, .clip = 4, .input_forget = input_forget});
  };
  CHECK_TENSOR_EQ(std::get<2>(run_lstm(false)), make_filled<float>({1, 1, 1}, 3.5F + 2 * 4));
  CHECK_TENSOR_EQ(std::get<1>(run_lstm(true)), make_filled<float>({1, 1, 1}, (2 + 7 * 0.125F) * 7));
}

TEST_CASE("recurrent operators check every input") {
  const auto x = make_iota<float>({2, 1, 1});
  const auto w = make_iota<float>({1, 3, 1});
  CHECK_ERROR_CONTAINS("must have [1,4,1]", ops::lstm(x, w, w));
  CHECK_ERROR_CONTAINS("B has the shape", ops::gru(x, w, w, {.bias = w}));
  CHECK_ERROR_CONTAINS("must be in [0, 2]", ops::gru(x, w, w, {.sequence_lens = make_array<int>({1}, {3})}));
  CHECK_ERROR_CONTAINS("must have 2 for each direction",
                       ops::gru(x, w, w, {}, {.activations = {{ops::GateFunction::relu}}}));
}

TEST_CASE("attention matches a naive reference across blocks of queries") {
  Random random(2);
  for (int iteration = 0; iteration < 10; ++iteration) {
    const Index head_size = random.next_int(1, 20);
    const Tensor q = random.make_array({1, 2, random.next_int(1, 100), head_size});
    const Tensor k = random.make_array({1, 1, random.next_int(1, 70), head_size});
    const Tensor v = random.make_array(k.shape());
    const Tensor mask = random.make_array({k.shape()[2]});
    const bool causal = iteration % 2 == 0;
    CHECK_TENSOR_EQ(evaluate<float>(ops::Attention{{.causal = causal}}, ThreadPool(2), q, k, v, mask),
                    compute_reference_attention(q, k, v, mask, causal), 1e-5);
  }
}

TEST_CASE("causal attention with large heads masks later keys for a single-query block") {
  Random random(3);
  for (const Index query_count : {1, 49}) {
    const Tensor q = random.make_array({1, 2, query_count, 136});
    const Tensor k = random.make_array({1, 1, 60, 136});
    const Tensor v = random.make_array(k.shape());
    const Tensor mask = random.make_array({60});
    CHECK_TENSOR_EQ(evaluate<float>(ops::Attention{{.causal = true}}, ThreadPool(2), q, k, v, mask),
                    compute_reference_attention(q, k, v, mask, true), 1e-5);
  }
}

TEST_CASE("attention extends a cache whose values have another dtype") {
  const auto zero = make_filled<float>({1, 1, 1, 1});
  auto y = zero;
  auto keys = make_filled<float>({1, 1, 3, 1});
  auto values = make_filled<double>({1, 1, 3, 1});
  ops::attention_into(std::tie(y, keys, values), zero, zero, make_filled<double>({1, 1, 1, 1}, 8),
                      make_array<bool>({3}, {true, false, true}), {.causal = true}, make_iota<float>({1, 1, 2, 1}),
                      make_array<double>({1, 1, 2, 1}, {2, 100}));
  CHECK_TENSOR_EQ(y, make_filled<float>({1, 1, 1, 1}, 5));
  CHECK_TENSOR_EQ(keys, make_array<float>({1, 1, 3, 1}, {0, 1, 0}));
  CHECK_TENSOR_EQ(values, make_array<double>({1, 1, 3, 1}, {2, 100, 8}));
  CHECK_ERROR_CONTAINS("Q, K and V have the incompatible shapes", ops::attention(zero, keys, zero));
  CHECK_ERROR_CONTAINS("must not exceed the key count (1)", ops::attention(zero, zero, zero, make_iota<float>({2})));
}

TEST_CASE("attention masks padding, and returns zeros for a fully masked query") {
  const auto zeros = make_filled<float>({1, 1, 2, 1});
  const auto values = make_array<float>({1, 1, 2, 1}, {2, 6});
  CHECK_TENSOR_EQ(ops::attention(zeros, zeros, values, make_array<bool>({2, 2}, {false, false, true, true})),
                  make_array<float>({1, 1, 2, 1}, {0, 4}));
  CHECK_TENSOR_EQ(ops::attention(zeros, zeros, values, Omitted{}, {.key_counts = Ints{1}}),
                  make_filled<float>({1, 1, 2, 1}, 2));
}

TEST_CASE("causal attention aligns the last query with the last of key_counts keys") {
  constexpr Index key_count = 70;
  const Ints key_counts{0, 1, 5, 49, key_count};
  const Index batch = std::ssize(key_counts);
  const auto keys = make_filled<float>({batch, 1, key_count, 1});
  const auto values = make_iota<float>({batch, 1, key_count, 1});
  for (const Index query_count : {1, 3, 60}) {
    const auto queries = make_filled<float>({batch, 1, query_count, 1});
    // All scores are equal, so each result is the mean of the visible values.
    auto expected = queries;
    for (Index i = 0; i < std::ssize(expected); ++i) {
      const Index item = i / query_count;
      const Index last_key = key_counts[item] - query_count + i % query_count;
      if (last_key >= 0) expected.data()[i] = static_cast<float>(2 * item * key_count + last_key) / 2;
    }
    CHECK_TENSOR_EQ(ops::attention(queries, keys, values, Omitted{}, {.causal = true, .key_counts = key_counts}),
                    expected, 1e-3);
  }
}

TEST_CASE("attention returns zeros for a fully masked query with infinite scores") {
  const auto keys = make_filled<float>({1, 1, 2, 1}, 1);
  const auto zero = make_filled<float>({1, 1, 1, 1});
  CHECK_TENSOR_EQ(
      ops::attention(make_filled<float>({1, 1, 1, 1}, -get_min_value<float>()), keys, keys, make_filled<bool>({1, 2})),
      zero);
  CHECK_TENSOR_EQ(ops::attention(make_filled<float>({1, 1, 1, 1}, get_min_value<float>()), keys, keys), zero);
}

TEST_CASE("rotary_embedding pairs halves or adjacent elements") {
  const auto x = make_array<float>({1, 1, 1, 5}, {1, 2, 3, 4, 5});
  const auto cos = make_array<float>({2, 2}, {1, 1, 0, 1});
  const auto sin = make_array<float>({2, 2}, {0, 0, 1, 0});
  const auto position_ids = make_filled<Index>({1, 1}, 1);
  CHECK_TENSOR_EQ(ops::rotary_embedding(x, cos, sin, position_ids, {.rotated = 4}),
                  make_array<float>({1, 1, 1, 5}, {-3, 2, 1, 4, 5}));
  CHECK_TENSOR_EQ(ops::rotary_embedding(x, cos, sin, position_ids, {.interleaved = true, .rotated = 4}),
                  make_array<float>({1, 1, 1, 5}, {-2, 1, 3, 4, 5}));
  CHECK_ERROR_CONTAINS("must be even", ops::rotary_embedding(x, cos, sin, position_ids));
  CHECK_ERROR_CONTAINS("position_ids contains 2",
                       ops::rotary_embedding(x, cos, sin, make_filled<Index>({1, 1}, 2), {.rotated = 4}));
}

TEST_CASE("linear_attention applies decay before the delta update") {
  const auto make_sequence = [](float first, float second) { return make_array<float>({1, 2, 1}, {first, second}); };
  const auto [y, state] =
      ops::linear_attention(make_sequence(1, 2), make_sequence(1, 1), make_sequence(4, 5),
                            {.decay = make_sequence(0, std::log(0.5F)), .beta = make_sequence(0.5F, 0.5F)});
  CHECK_TENSOR_EQ(y, make_sequence(2, 6), 1e-6);
  CHECK_TENSOR_EQ(state, make_filled<float>({1, 1, 1, 1}, 3), 1e-6);
  CHECK_ERROR_CONTAINS("requires the input decay", ops::linear_attention(y, y, y));
}

TEST_CASE("causal_conv_with_state continues from its state") {
  const auto w = make_array<float>({1, 1, 3}, {100, 10, 1});
  const auto [y, state] = ops::causal_conv_with_state(
      make_array<float>({1, 1, 1}, {3}), w, make_filled<float>({1}, 0.5F), make_array<float>({1, 1, 2}, {1, 2}));
  CHECK_TENSOR_EQ(y, make_filled<float>({1, 1, 1}, 123.5F));
  CHECK_TENSOR_EQ(state, make_array<float>({1, 1, 2}, {2, 3}));
  CHECK_ERROR_CONTAINS("past_state", ops::causal_conv_with_state(y, w, Omitted{}, y));
}

}  // namespace onnxhl::test
