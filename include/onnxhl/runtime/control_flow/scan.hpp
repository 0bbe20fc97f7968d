#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "onnxhl/runtime/control_flow/loop_state.hpp"

namespace onnxhl::control {

/// The axis and the direction in which each scan input is read, or each scan output is stacked. They default to 0.
struct ScanOrder {
  Dims axes;
  Dims directions;

  /// Checks that both lists are empty or have `count` entries, and fills in the defaults. The names are those of the
  /// attributes.
  [[gnu::cold]] void normalize(const char* axes_name, const char* directions_name, std::size_t count) {
    for (Dims* list : {&axes, &directions}) {
      require(list->empty() || list->size() == count, "{} is {}, but must have {} entries",
              list == &axes ? axes_name : directions_name, *list, count);
      list->resize(count, 0);
    }
    for (const Index direction : directions) {
      require(direction == 0 || direction == 1, "{} is {}, but each entry must be 0 or 1", directions_name, directions);
    }
  }
};

/// Returns a view of `tensor` with `source_axis` moved to `destination_axis`, and reversed along it if `is_reversed`.
[[gnu::noinline]] inline Tensor move_axis(const Tensor& tensor, Index source_axis, Index destination_axis,
                                          bool is_reversed) {
  const std::size_t source = normalize_axis(source_axis, tensor.rank());
  Dims order = make_all_axes(tensor.rank());
  order.erase_at(source);
  order.insert_at(normalize_axis(destination_axis, tensor.rank()), static_cast<Index>(source));
  Strides strides = tensor.strides();
  const Index offset = is_reversed && tensor.size() > 0 ? (tensor.shape()[source] - 1) * strides[source] : 0;
  if (is_reversed) strides[source] = -strides[source];
  return tensor.as_strided(permute_dims(tensor.shape(), order), permute_dims(strides, order), offset);
}

/// Returns a view of index `row` along the first axis of `tensor`.
[[gnu::noinline]] inline Tensor view_row(const Tensor& tensor, Index row) {
  return tensor.as_strided(tensor.shape().slice(1), tensor.strides().slice(1),
                           tensor.size() > 0 ? row * tensor.strides()[0] : 0);
}

struct Scan {
  static constexpr Signature signature{
      .name = "Scan", .inputs = {1, Arity::any}, .outputs = {1, Arity::any}, .since = 8};
  SubgraphAttribute body;
  std::size_t state_count = 0;
  ScanOrder input_order;
  ScanOrder output_order;
  /// Whether the opset is 8, in which every operand has a batch axis and input 0 is sequence_lens.
  bool is_batched = false;

  void read(NodeReader& node) {
    body = SubgraphAttribute::read(node, "body");
    is_batched = node.opset() < 9;
    const std::size_t operand_count = node.input_count() - (is_batched ? 1 : 0);
    const Index scan_input_count = node.integer("num_scan_inputs");
    require(scan_input_count > 0 && std::cmp_less_equal(scan_input_count, operand_count),
            "num_scan_inputs is {}, but must be in [1, {}]", scan_input_count, operand_count);
    state_count = operand_count - static_cast<std::size_t>(scan_input_count);
    body.require_counts(operand_count, std::max({state_count, node.output_count(), body.output_count}));
    if (is_batched) {
      input_order.directions = node.integers("directions");
    } else {
      input_order = {node.integers("scan_input_axes"), node.integers("scan_input_directions")};
      output_order = {node.integers("scan_output_axes"), node.integers("scan_output_directions")};
    }
    input_order.normalize("scan_input_axes", is_batched ? "directions" : "scan_input_directions",
                          operand_count - state_count);
    output_order.normalize("scan_output_axes", "scan_output_directions", body.output_count - state_count);
  }

  Kernel plan(Planner& planner) const;
};

class ScanKernel {
 public:
  ScanKernel(const Scan& scan, const Planner& planner)
      : scan_(scan),
        loop_state_(scan.body, planner, {.count = scan.state_count, .first_input = 0, .first_output = 0}),
        sequences_(scan.body.input_count - scan.state_count),
        rows_(sequences_.size()),
        final_states_(scan.is_batched ? scan.state_count : 0) {
    for (std::size_t i = 0; i < rows_.size(); ++i) loop_state_.body().set_input(scan.state_count + i, rows_[i]);
  }

  void operator()(const Frame& frame) {
    loop_state_.clear_scan_outputs();
    if (scan_.is_batched) {
      run_batch(frame);
    } else {
      run_single(frame);
    }
    for (Value& sequence : sequences_) sequence = Value();
    for (Value& row : rows_) row = Value();
  }

 private:
  static constexpr std::size_t sequence_lens_input = 0;

  void run_single(const Frame& frame) {
    for (std::size_t k = 0; k < scan_.state_count; ++k) loop_state_.state(k) = frame.value(k);
    for (std::size_t i = 0; i < sequences_.size(); ++i) set_sequence(i, frame.input(scan_.state_count + i));
    const Index length = run_sequences(frame);
    for (std::size_t k = 0; k < loop_state_.scan_outputs().size(); ++k) {
      frame.set_output(scan_.state_count + k,
                       move_axis(loop_state_.take_scan_output(frame, k, {length}), 0, scan_.output_order.axes[k],
                                 scan_.output_order.directions[k] != 0));
    }
    loop_state_.write_state_outputs(frame);
  }

  void run_batch(const Frame& frame) {
    const Shape leading_shape = get_batch_and_length(frame);
    for (std::size_t k = 0; k < scan_.state_count; ++k) final_states_[k].clear();
    for (Index batch_index = 0; batch_index < leading_shape[0]; ++batch_index) {
      frame.context().stop.check();
      const Index length =
          frame.has_input(sequence_lens_input)
              ? read_scalar<Index>(view_row(frame.input(sequence_lens_input), batch_index), "entry of sequence_lens")
              : leading_shape[1];
      require(length >= 0 && length <= leading_shape[1], "sequence_lens has the length {}, which must be in [0, {}]",
              length, leading_shape[1]);
      select_batch_item(frame, batch_index, length);
      run_sequences(frame);
      for (ScanOutputBuffer& buffer : loop_state_.scan_outputs()) buffer.push_zeros(leading_shape[1] - length);
      for (std::size_t k = 0; k < scan_.state_count; ++k)
        final_states_[k].push(loop_state_.state(k).tensor(), frame.context());
    }
    for (std::size_t k = 0; k < loop_state_.scan_outputs().size(); ++k) {
      frame.set_output(scan_.state_count + k, loop_state_.take_scan_output(frame, k, leading_shape));
    }
    for (std::size_t k = 0; k < scan_.state_count; ++k) {
      frame.set_output(k, leading_shape[0] == 0 ? frame.input(1 + k)
                                                : final_states_[k].take_result({leading_shape[0]}, frame.context()));
    }
  }

  Shape get_batch_and_length(const Frame& frame) const {
    const Shape& reference_shape = frame.input(1 + scan_.state_count).shape();
    require(reference_shape.size() >= 2,
            "the first scan input has the shape {}, but needs a batch axis and a sequence axis", reference_shape);
    for (std::size_t i = frame.has_input(sequence_lens_input) ? 0 : 1; i < scan_.body.node_input_count; ++i) {
      const std::size_t shared_axis_count = i > scan_.state_count ? 2 : 1;
      require(frame.input(i).shape().slice(0, shared_axis_count) == reference_shape.slice(0, shared_axis_count),
              "input {} is {}, but must start with the axes {}", i, frame.input(i),
              reference_shape.slice(0, shared_axis_count));
    }
    return reference_shape.slice(0, 2);
  }

  void select_batch_item(const Frame& frame, Index batch_index, Index length) {
    for (std::size_t k = 0; k < scan_.state_count; ++k)
      loop_state_.state(k) = view_row(frame.input(1 + k), batch_index);
    for (std::size_t i = 0; i < sequences_.size(); ++i) {
      const Tensor padded = view_row(frame.input(1 + scan_.state_count + i), batch_index);
      Shape shape = padded.shape();
      shape[0] = length;
      set_sequence(i, padded.as_strided(shape, padded.strides()));
    }
  }

  void set_sequence(std::size_t i, const Tensor& tensor) {
    sequences_[i] = move_axis(tensor, scan_.input_order.axes[i], 0, scan_.input_order.directions[i] != 0);
    require(sequences_[i].shape()[0] == sequences_[0].shape()[0],
            "scan input {} has the length {}, but scan input 0 has the length {}", i, sequences_[i].shape()[0],
            sequences_[0].shape()[0]);
    rows_[i] = view_row(sequences_[i].tensor(), 0);
  }

  /// Runs the body once for each row of the scan inputs, and returns the iteration count.
  Index run_sequences(const Frame& frame) {
    const Index length = sequences_[0].shape()[0];
    for (Index iteration = 0; iteration < length; ++iteration) {
      for (std::size_t i = 0; i < rows_.size(); ++i) rows_[i] = view_row(sequences_[i].tensor(), iteration);
      loop_state_.run_iteration(frame, iteration);
    }
    return length;
  }

  Scan scan_;
  LoopState loop_state_;
  /// The scan inputs, as views that are read forwards along their first axis.
  std::vector<Value> sequences_;
  std::vector<Value> rows_;
  std::vector<ScanOutputBuffer> final_states_;
};

inline Kernel Scan::plan(Planner& planner) const {
  declare_dynamic_outputs(planner);
  return ScanKernel(*this, planner);
}

}  // namespace onnxhl::control
