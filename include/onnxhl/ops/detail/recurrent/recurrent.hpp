#pragma once

// The attributes, shape rule and plan that RNN, GRU and LSTM share.

#include <cctype>
#include <string>
#include <vector>

#include "onnxhl/kernels/recurrent/recurrent_kernel.hpp"
#include "onnxhl/operator/node_reader.hpp"
#include "onnxhl/operator/prepared_weights.hpp"

namespace onnxhl::ops {

using kernels::GateActivation;
using kernels::GateFunction;

enum class RecurrentDirection : std::uint8_t { forward, reverse, bidirectional };

struct RecurrentOptions {
  RecurrentDirection direction = RecurrentDirection::forward;
  /// If true, the batch is the first axis of the input, the states and the results.
  bool batch_first = false;
  /// An RNN takes one activation, a GRU two and an LSTM three. As many again may follow for the second direction.
  SmallVector<GateActivation, 6> activations = {};
  /// The inputs of the activations are clamped to [-clip, clip]. Zero disables clamping.
  float clip = 0;
  /// GRU only: if true, the recurrent weights are applied before the reset gate.
  bool linear_before_reset = false;
  /// LSTM only: if true, the forget gate is one minus the input gate.
  bool input_forget = false;
  /// If nonzero, this is checked against the shape of R.
  Index hidden_size = 0;
};

namespace detail {

/// The input positions of RNN, GRU and LSTM.
struct RecurrentInput {
  static constexpr std::size_t x = 0;
  static constexpr std::size_t w = 1;
  static constexpr std::size_t r = 2;
  static constexpr std::size_t b = 3;
  static constexpr std::size_t sequence_lens = 4;
  static constexpr std::size_t initial_h = 5;
  static constexpr std::size_t initial_c = 6;
  static constexpr std::size_t p = 7;
};

/// The output positions of RNN, GRU and LSTM.
struct RecurrentOutput {
  static constexpr std::size_t y = 0;
  static constexpr std::size_t y_h = 1;
  static constexpr std::size_t y_c = 2;
};

/// Reads `activations`. Each function consumes the next `activation_alpha` and `activation_beta` only if it has that
/// parameter.
[[gnu::cold, gnu::noinline]] inline SmallVector<GateActivation, 6> read_gate_activations(NodeReader& node) {
  struct ActivationEntry {
    std::string_view name;
    int parameter_count = 0;
    float alpha = 0;
    float beta = 0;
  };
  static constexpr ActivationEntry entries[] = {{"relu"},
                                                {"tanh"},
                                                {"sigmoid"},
                                                {"affine", 2, 1, 0},
                                                {"leakyrelu", 1, 0.01F},
                                                {"thresholdedrelu", 1, 1},
                                                {"scaledtanh", 2, 1, 1},
                                                {"hardsigmoid", 2, 0.2F, 0.5F},
                                                {"elu", 1, 1},
                                                {"softsign"},
                                                {"softplus"}};
  const std::vector<float> alphas = node.reals("activation_alpha");
  const std::vector<float> betas = node.reals("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  SmallVector<GateActivation, 6> activations;
  for (std::string& name : node.strings("activations")) {
    for (char& character : name) character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
    const ActivationEntry* entry = std::begin(entries);
    while (entry != std::end(entries) && entry->name != name) ++entry;
    if (entry == std::end(entries))
      fail(ErrorKind::unsupported,
           "activations contains '{}', but must name functions that ONNX defines, such as 'Tanh'", name);
    activations.push_back({static_cast<GateFunction>(entry - entries),
                           entry->parameter_count > 0 && alpha != alphas.end() ? *alpha++ : entry->alpha,
                           entry->parameter_count > 1 && beta != betas.end() ? *beta++ : entry->beta});
  }
  return activations;
}

[[gnu::cold, gnu::noinline]] inline RecurrentOptions read_recurrent_options(NodeReader& node, Index gate_count) {
  if (node.opset() < 7) node.ignore("output_sequence");
  const RecurrentOptions defaults;
  const Index layout = node.integer("layout", 0);
  require(layout == 0 || layout == 1, "layout is {}, but must be 0 or 1", layout);
  return {.direction = node.choice("direction", {"forward", "reverse", "bidirectional"}, defaults.direction),
          .batch_first = layout == 1,
          .activations = read_gate_activations(node),
          .clip = node.real("clip", defaults.clip),
          .linear_before_reset = gate_count == 3 && node.flag("linear_before_reset"),
          .input_forget = gate_count == 4 && node.flag("input_forget"),
          .hidden_size = node.integer("hidden_size", defaults.hidden_size)};
}

inline kernels::CellOptions make_cell_options(const RecurrentOptions& options, Index gate_count, Index hidden_extent,
                                              Index direction) {
  const Index direction_activation_count = gate_count == 1 ? 1 : gate_count - 1;
  const auto activation_count = static_cast<Index>(options.activations.size());
  require(activation_count == 0 || activation_count == direction_activation_count ||
              activation_count == 2 * direction_activation_count,
          "activations has {} entries, but must have {} for each direction", activation_count,
          direction_activation_count);
  require(options.clip >= 0, "clip is {}, but must not be negative", options.clip);
  kernels::CellOptions cell{.hidden_size = hidden_extent, .clip = options.clip, .input_forget = options.input_forget};
  if (gate_count > 1) cell.activations[0].function = GateFunction::sigmoid;
  for (Index i = 0; activation_count > 0 && i < direction_activation_count; ++i)
    cell.activations[i] = options.activations[(direction * direction_activation_count + i) % activation_count];
  return cell;
}

/// Checks the inputs and declares the outputs.
[[gnu::noinline]] inline kernels::RecurrentShape resolve_recurrence(Planner& planner, const RecurrentOptions& options,
                                                                    Index gate_count) {
  using kernels::CellKind;
  for (std::size_t i = 1; i < planner.input_count(); ++i) {
    i == RecurrentInput::sequence_lens ? planner.require_dtype(i, DType::int32)
                                       : planner.require_same_dtype(i, RecurrentInput::x);
  }
  require(gate_count == 4 || !(planner.has_input(RecurrentInput::initial_c) || planner.has_input(RecurrentInput::p)),
          "initial_c and P must be omitted, because only an LSTM has a cell state and peepholes");
  const Shape& x = planner.shape(RecurrentInput::x);
  const Shape& r = planner.shape(RecurrentInput::r);
  require(x.size() == 3 && r.size() == 3 && planner.rank(RecurrentInput::w) == 3,
          "X, W and R must have rank 3, but are {}, {} and {}", x, planner.shape(RecurrentInput::w), r);
  const Index hidden_extent = r[2];
  require(options.hidden_size == 0 || options.hidden_size == hidden_extent, "hidden_size is {}, but R has the shape {}",
          options.hidden_size, r);
  const Index step_count = x[options.batch_first ? 1 : 0];
  const Index batch_extent = x[options.batch_first ? 0 : 1];
  const Index direction_extent = options.direction == RecurrentDirection::bidirectional ? 2 : 1;
  const Shape state_shape = options.batch_first ? Shape{batch_extent, direction_extent, hidden_extent}
                                                : Shape{direction_extent, batch_extent, hidden_extent};
  planner.require_shape(RecurrentInput::w, "W", {direction_extent, gate_count * hidden_extent, x[2]});
  planner.require_shape(RecurrentInput::r, "R", {direction_extent, gate_count * hidden_extent, hidden_extent});
  planner.require_shape(RecurrentInput::b, "B", {direction_extent, 2 * gate_count * hidden_extent});
  planner.require_shape(RecurrentInput::sequence_lens, "sequence_lens", {batch_extent});
  planner.require_shape(RecurrentInput::initial_h, "initial_h", state_shape);
  planner.require_shape(RecurrentInput::initial_c, "initial_c", state_shape);
  planner.require_shape(RecurrentInput::p, "P", {direction_extent, 3 * hidden_extent});

  Shape y_shape = state_shape;
  y_shape.insert_at(options.batch_first ? 1 : 0, step_count);
  planner.output(RecurrentOutput::y, y_shape);
  planner.output(RecurrentOutput::y_h, state_shape);
  if (gate_count == 4) planner.output(RecurrentOutput::y_c, state_shape);
  planner.set_flop_count(2 * static_cast<double>(step_count * batch_extent) *
                         static_cast<double>(planner.size(RecurrentInput::w) + planner.size(RecurrentInput::r)));
  const CellKind gru = options.linear_before_reset ? CellKind::gru_linear : CellKind::gru;
  return {.kind = gate_count == 1   ? CellKind::rnn
                  : gate_count == 3 ? gru
                                    : CellKind::lstm,
          .gate_count = gate_count,
          .sequence_length = step_count,
          .batch_size = batch_extent,
          .input_size = x[2],
          .hidden_size = hidden_extent,
          .direction_count = direction_extent,
          .has_reverse_direction = options.direction != RecurrentDirection::forward,
          .batch_first = options.batch_first,
          .cells = {make_cell_options(options, gate_count, hidden_extent, 0),
                    make_cell_options(options, gate_count, hidden_extent, 1)}};
}

[[gnu::noinline]] inline const std::int32_t* get_checked_lengths(const Frame& frame, Index step_count) {
  const auto* lengths = frame.in<std::int32_t>(RecurrentInput::sequence_lens);
  for (Index i = 0; lengths != nullptr && i < frame.input(RecurrentInput::sequence_lens).size(); ++i) {
    require(lengths[i] >= 0 && lengths[i] <= step_count,
            "sequence_lens contains {}, but must be in [0, {}], the sequence length of X", lengths[i], step_count);
  }
  return lengths;
}

template <class T>
[[gnu::noinline]] Kernel plan_recurrence(Planner& planner, const kernels::RecurrentShape& shape) {
  if (shape.batch_size == 0 || shape.hidden_size == 0) return {};
  constexpr Index element_bytes = sizeof(T);
  const kernels::RecurrentKernel<T> recurrence(shape);
  PreparedWeights weights(planner, {RecurrentInput::w, RecurrentInput::r, RecurrentInput::b, RecurrentInput::p},
                          PackingKey("recurrence").add({static_cast<Index>(shape.kind)}),
                          recurrence.packed_element_count() * element_bytes, 0,
                          [recurrence](const PreparedWeights::PackArguments& arguments) {
                            const auto get_input = [&](int n) { return static_cast<const T*>(arguments.inputs[n]); };
                            recurrence.pack(static_cast<T*>(arguments.destination), get_input(0), get_input(1),
                                            get_input(2), get_input(3), *arguments.threads);
                          });
  return [recurrence, step_count = shape.sequence_length, weights = std::move(weights),
          projections = planner.scratch(recurrence.projection_element_count() * element_bytes),
          states = planner.scratch(recurrence.state_element_count() * element_bytes)](const Frame& frame) {
    recurrence({.x = frame.in<T>(RecurrentInput::x),
                .weights = static_cast<const T*>(weights.get(frame)),
                .lengths = get_checked_lengths(frame, step_count),
                .initial = {frame.in<T>(RecurrentInput::initial_h), frame.in<T>(RecurrentInput::initial_c)},
                .y = frame.out<T>(RecurrentOutput::y),
                .final = {frame.out<T>(RecurrentOutput::y_h), frame.out<T>(RecurrentOutput::y_c)},
                .projections = frame.scratch<T>(projections),
                .states = frame.scratch<T>(states)},
               frame.has_input(RecurrentInput::p), frame.threads());
  };
}

}  // namespace detail

}  // namespace onnxhl::ops
