inline double activate_gate(double x, const kernels::GateActivation& activation, float clip) {
  return activation(clip > 0 ? std::clamp<double>(x, -clip, clip) : x);
}

[[gnu::noinline]] inline Vec<float> activate_gate(Vec<float> x, const kernels::GateActivation& activation, float clip) {
  if (clip > 0) x = math::clamp_max(math::clamp_min(x, Vec<float>(-clip)), Vec<float>(clip));
  if (activation.function == kernels::GateFunction::sigmoid) return math::sigmoid(x);
  if (activation.function == kernels::GateFunction::tanh) return math::tanh(x);
  if (activation.function == kernels::GateFunction::relu) return math::clamp_min(x, Vec<float>(0));
  float values[lanes<float>];
  store(values, x);
  for (float& value : values) value = static_cast<float>(activation(value));
  return load(values);
}

/// One SIMD vector of the hidden units of one time step, starting at `first_unit`.
template <class T>
struct CellPack {
  using V = math::Pack<T>;
  const kernels::CellOptions& options;
  const kernels::CellStep<T>& step;
  Index first_unit;

  /// Loads this pack's units of `gate` from `values`. States and gates must be readable up to the next multiple of the
  /// vector width.
  V load_units(const T* values, Index gate = 0) const {
    return math::load_pack(values + gate * options.hidden_size + first_unit);
  }
  V sum_projections(Index gate) const {
    return load_units(step.input_projection, gate) + load_units(step.hidden_projection, gate);
  }
  V apply_activation(int activation_index, V x) const {
    return activate_gate(x, options.activations[activation_index], options.clip);
  }

  V compute_peephole_gate(Index gate, V state) const {
    if (step.peepholes == nullptr) return apply_activation(0, sum_projections(gate));
    return apply_activation(0, math::fma(load_units(step.peepholes, gate), state, sum_projections(gate)));
  }

  V compute_lstm() const {
    const V previous_state = load_units(step.auxiliary_state);
    const V input = compute_peephole_gate(0, previous_state);
    const V forget = options.input_forget ? V(1) - input : compute_peephole_gate(2, previous_state);
    const V state = math::fma(forget, previous_state, input * apply_activation(1, sum_projections(3)));
    math::store_pack(step.auxiliary_state + first_unit, state);
    return compute_peephole_gate(1, state) * activate_gate(state, options.activations[2], 0.0F);
  }

  V compute_gru(bool linear_before_reset) const {
    const V update = apply_activation(0, sum_projections(0));
    const V reset = linear_before_reset ? apply_activation(0, sum_projections(1)) : V(1);
    const V candidate = apply_activation(
        1, math::fma(reset, load_units(step.hidden_projection, 2), load_units(step.input_projection, 2)));
    return math::fma(update, load_units(step.hidden), (V(1) - update) * candidate);
  }
};

/// Runs one time step. State rows are padded to a multiple of the vector width, and the padding lanes have unspecified
/// values.
template <class T>
void run_cell(kernels::CellKind kind, const kernels::CellOptions& options, const kernels::CellStep<T>& step) {
  using kernels::CellKind;
  for (Index first_unit = 0; first_unit < options.hidden_size; first_unit += math::pack_lane_count<T>) {
    const CellPack<T> pack{options, step, first_unit};
    if (kind == CellKind::gru_reset) {
      math::store_pack(step.auxiliary_state + first_unit,
                       pack.apply_activation(0, pack.sum_projections(1)) * pack.load_units(step.hidden));
    } else {
      math::store_pack(step.hidden + first_unit, kind == CellKind::lstm ? pack.compute_lstm()
                                                 : kind == CellKind::rnn
                                                     ? pack.apply_activation(0, pack.sum_projections(0))
                                                     : pack.compute_gru(kind == CellKind::gru_linear));
    }
  }
}

template <class T>
kernels::CellLoop<T> get_cell_loop(Target /*target*/) {
  return run_cell<T>;
}
