#pragma once

// The recurrence that RNN, GRU and LSTM share. One matrix product projects all inputs, so each time step multiplies
// only the hidden state.

#include <cstring>

#include "onnxhl/kernels/gemm/gemm.hpp"
#include "onnxhl/kernels/recurrent/recurrent_cells.hpp"

namespace onnxhl::kernels {

struct RecurrentShape {
  CellKind kind = CellKind::rnn;
  Index gate_count = 1;
  Index sequence_length = 0;
  Index batch_size = 0;
  Index input_size = 0;
  Index hidden_size = 0;
  Index direction_count = 1;
  /// Whether the last direction runs backwards.
  bool has_reverse_direction = false;
  bool batch_first = false;
  CellOptions cells[2] = {};

  /// Returns `width` plus padding. A scratch row has one extra vector, which the cell loops may read and write.
  static Index pad_row_width(Index width) { return round_up(width, 16) + 16; }
  Index gate_row_stride() const { return pad_row_width(gate_count * hidden_size); }
  Index state_row_stride() const { return pad_row_width(hidden_size); }
  /// The scratch of one sequence contains its hidden state, its auxiliary state, and the projection of the hidden
  /// state.
  Index sequence_stride() const { return 2 * state_row_stride() + gate_row_stride(); }
  Index get_input_row(Index step, Index batch_index) const {
    return batch_first ? batch_index * sequence_length + step : step * batch_size + batch_index;
  }
  Index get_state_offset(Index direction, Index batch_index) const {
    return (batch_first ? batch_index * direction_count + direction : direction * batch_size + batch_index) *
           hidden_size;
  }
  Index get_output_offset(Index step, Index direction, Index batch_index) const {
    if (batch_first) return (get_input_row(step, batch_index) * direction_count + direction) * hidden_size;
    return step * direction_count * batch_size * hidden_size + get_state_offset(direction, batch_index);
  }
};

/// The row-major operands, as in ONNX. All except `x`, `weights`, `projections` and `states` may be null.
template <class T>
struct RecurrentOperands {
  const T* x;
  const T* weights;
  const std::int32_t* lengths;
  const T* initial[2];
  T* y;
  T* final[2];
  T* projections;
  T* states;
};

template <class T>
class RecurrentKernel {
 public:
  explicit RecurrentKernel(const RecurrentShape& shape)
      : shape_(shape),
        projection_(shape.input_size, shape.gate_count * shape.hidden_size),
        recurrence_(shape.hidden_size, (shape.kind == CellKind::gru ? 2 : shape.gate_count) * shape.hidden_size),
        candidate_(shape.hidden_size, shape.kind == CellKind::gru ? shape.hidden_size : 0),
        recurrence_offset_(3 * shape.gate_row_stride() + projection_.packed_element_count()),
        candidate_offset_(recurrence_offset_ + recurrence_.packed_element_count()),
        direction_stride_(round_up(candidate_offset_ + candidate_.packed_element_count(), 16)) {}

  // These are the sizes of the packed weights and the scratch buffers, in elements.
  Index packed_element_count() const { return shape_.direction_count * direction_stride_; }
  Index projection_element_count() const {
    return multiply_checked(shape_.direction_count * row_count(), shape_.gate_row_stride());
  }
  Index state_element_count() const {
    return multiply_checked(shape_.direction_count * shape_.batch_size, shape_.sequence_stride());
  }

  /// Packs, for each direction, one row for each bias, one for the peepholes, and then the matrices. `b` and `p` may be
  /// null.
  void pack(T* packed, const T* w, const T* r, const T* b, const T* p, const ThreadPool& threads) const {
    const Index width = projection_.column_count();
    const Index gate_stride = shape_.gate_row_stride();
    const Index hidden_size = shape_.hidden_size;
    for (Index direction = 0; direction < shape_.direction_count; ++direction, packed += direction_stride_) {
      fill_zeros(packed, 3 * gate_stride);
      for (Index i = 0; b != nullptr && i < 2; ++i)
        copy_or_zero(packed + i * gate_stride, b + (2 * direction + i) * width, width);
      if (p != nullptr) copy_or_zero(packed + 2 * gate_stride, p + direction * 3 * hidden_size, 3 * hidden_size);
      projection_.pack(packed + 3 * gate_stride, w + direction * width * shape_.input_size, 1, shape_.input_size,
                       threads);
      const T* recurrent = r + direction * width * hidden_size;
      recurrence_.pack(packed + recurrence_offset_, recurrent, 1, hidden_size, threads);
      candidate_.pack(packed + candidate_offset_, recurrent + recurrence_.column_count() * hidden_size, 1, hidden_size,
                      threads);
    }
  }

  void operator()(const RecurrentOperands<T>& data, bool has_peepholes, const ThreadPool& threads) const {
    const Index gate_stride = shape_.gate_row_stride();
    const Index width = projection_.column_count();
    for (Index direction = 0; direction < shape_.direction_count; ++direction) {
      const T* weights = data.weights + direction * direction_stride_;
      T* projections = data.projections + direction * row_count() * gate_stride;
      for (Index i = 0; i < row_count(); ++i) fill_zeros(projections + i * gate_stride + width, gate_stride - width);
      projection_.multiply({.a = data.x,
                            .a_stride = shape_.input_size,
                            .row_count = row_count(),
                            .segment_length = shape_.input_size,
                            .c = projections,
                            .c_stride = gate_stride,
                            .epilogue = {.bias = weights}},
                           weights + 3 * gate_stride, threads);
    }
    // A group of sequences shares each pass over the weights.
    constexpr Index group_size = 6;
    const Index group_count = divide_up(shape_.batch_size, group_size);
    const Index cost = multiply_checked(shape_.sequence_length,
                                        recurrence_.estimate_cycles(std::min(group_size, shape_.batch_size)) + 100);
    threads.parallel_for(shape_.direction_count * group_count, cost, [&](Index begin, Index end, int) {
      for (Index direction = begin / group_count; direction * group_count < end; ++direction) {
        const Index first = std::max<Index>(begin - direction * group_count, 0) * group_size;
        const Index last = std::min((end - direction * group_count) * group_size, shape_.batch_size);
        run_sequences(data, has_peepholes, direction, first, last, threads);
      }
    });
  }

 private:
  static void fill_zeros(T* destination, Index count) {
    std::memset(destination, 0, static_cast<std::size_t>(count) * sizeof(T));
  }
  /// Copies `count` elements from `source` to `destination`, or writes zeros if `source` is null.
  [[gnu::noinline]] static void copy_or_zero(T* destination, const T* source, Index count) {
    if (source == nullptr) return fill_zeros(destination, count);
    std::memcpy(destination, source, static_cast<std::size_t>(count) * sizeof(T));
  }
  Index row_count() const { return shape_.sequence_length * shape_.batch_size; }

  void run_sequences(const RecurrentOperands<T>& data, bool has_peepholes, Index direction, Index first, Index last,
                     const ThreadPool& threads) const {
    const Index gate_stride = shape_.gate_row_stride();
    const Index stride = shape_.sequence_stride();
    const Index auxiliary_offset = shape_.state_row_stride();
    const T* weights = data.weights + direction * direction_stride_;
    T* states = data.states + direction * shape_.batch_size * stride;
    const auto get_length = [&](Index batch_index) {
      return data.lengths != nullptr ? data.lengths[batch_index] : shape_.sequence_length;
    };
    const auto multiply_state = [&](const Gemm<T>& gemm, Index weights_offset, Index state_offset, Index column) {
      const GemmArguments<T> arguments{.a = states + first * stride + state_offset,
                                       .a_stride = stride,
                                       .row_count = last - first,
                                       .segment_length = shape_.hidden_size,
                                       .c = states + first * stride + 2 * auxiliary_offset + column,
                                       .c_stride = stride,
                                       .epilogue = {.bias = weights + gate_stride + column}};
      constexpr Index min_parallel_hidden_size = 160;
      if (shape_.hidden_size < min_parallel_hidden_size)
        return gemm.multiply(arguments, weights + weights_offset, 0, gemm.panel_count());
      gemm.multiply(arguments, weights + weights_offset, threads);
    };
    const auto apply_cell = [&](CellKind kind, Index step) {
      for (Index batch_index = first; batch_index < last; ++batch_index) {
        if (step >= get_length(batch_index)) continue;
        T* state = states + batch_index * stride;
        const T* projected =
            data.projections + (direction * row_count() + shape_.get_input_row(step, batch_index)) * gate_stride;
        cell_loop_(kind, shape_.cells[direction],
                   {projected, state + 2 * auxiliary_offset, state, state + auxiliary_offset,
                    has_peepholes ? weights + 2 * gate_stride : nullptr});
      }
    };

    fill_zeros(states + first * stride, (last - first) * stride);
    for (Index i = 0; i < 2; ++i) {
      for (Index batch_index = first; data.initial[i] != nullptr && batch_index < last; ++batch_index) {
        if (get_length(batch_index) == 0) continue;
        copy_or_zero(states + batch_index * stride + i * auxiliary_offset,
                     data.initial[i] + shape_.get_state_offset(direction, batch_index), shape_.hidden_size);
      }
    }
    const bool is_reversed = shape_.has_reverse_direction && direction + 1 == shape_.direction_count;
    const Index step_cycles = recurrence_.estimate_cycles(last - first) + 100;
    for (Index iteration = 0; iteration < shape_.sequence_length; ++iteration) {
      poll_stop(step_cycles);
      const Index step = is_reversed ? shape_.sequence_length - 1 - iteration : iteration;
      multiply_state(recurrence_, recurrence_offset_, 0, 0);
      if (shape_.kind == CellKind::gru) {
        apply_cell(CellKind::gru_reset, step);
        multiply_state(candidate_, candidate_offset_, auxiliary_offset, recurrence_.column_count());
      }
      apply_cell(shape_.kind, step);
      for (Index batch_index = first; data.y != nullptr && batch_index < last; ++batch_index) {
        copy_or_zero(data.y + shape_.get_output_offset(step, direction, batch_index),
                     step < get_length(batch_index) ? states + batch_index * stride : nullptr, shape_.hidden_size);
      }
    }
    for (Index i = 0; i < 2; ++i) {
      for (Index batch_index = first; data.final[i] != nullptr && batch_index < last; ++batch_index) {
        copy_or_zero(data.final[i] + shape_.get_state_offset(direction, batch_index),
                     states + batch_index * stride + i * auxiliary_offset, shape_.hidden_size);
      }
    }
  }

  RecurrentShape shape_;
  Gemm<T> projection_;
  Gemm<T> recurrence_;
  /// The part of R that a GRU without linear_before_reset applies after its reset gate.
  Gemm<T> candidate_;
  Index recurrence_offset_;
  Index candidate_offset_;
  Index direction_stride_;
  CellLoop<T> cell_loop_ = choose_cell_loop<T>();
};

}  // namespace onnxhl::kernels
