#pragma once

#include <iterator>
#include <optional>
#include <utility>

#include "onnxhl/core/sequence_tree.hpp"
#include "onnxhl/operator/definition.hpp"
#include "onnxhl/operator/dynamic_outputs.hpp"

namespace onnxhl::ops {

/// Returns `tensor` if it owns its memory, and otherwise a copy, because a sequence may outlive its source tensors.
[[gnu::noinline]] inline Tensor ensure_owned(const Tensor& tensor, const ThreadPool& threads) {
  return tensor.owner() ? tensor : kernels::clone(tensor, threads);
}

/// This overload allocates the copy from `frame`, whose recycled buffers avoid the page faults of a new allocation.
[[gnu::noinline]] inline Tensor ensure_owned(const Tensor& tensor, const Frame& frame) {
  if (tensor.owner()) return tensor;
  Tensor owned = frame.allocate(tensor.dtype(), tensor.shape());
  kernels::copy(owned, tensor, frame.threads());
  return owned;
}

/// Returns the bytes that `tensor` counts towards Limits::memory as an element of a sequence.
inline Index estimate_element_bytes(const Tensor& tensor) {
  return tensor.bytes() + onnxhl::detail::estimate_string_bytes(tensor) + Index{sizeof(Tensor)};
}

/// Converts `position` to a non-negative index. It must be in [-length, length), or equal `length` if `allow_end` is
/// true.
[[gnu::noinline]] inline Index normalize_sequence_position(Index length, Index position, bool allow_end = false) {
  require(position >= -length && position < length + (allow_end ? 1 : 0),
          "position {} is outside a sequence of {} tensors", position, length);
  return position < 0 ? position + length : position;
}

/// Checks that `tensor` can be inserted into a sequence of `dtype` and `length`, and returns its index there.
[[gnu::noinline]] inline Index get_insertion_index(DType dtype, Index length, const Tensor& tensor,
                                                   std::optional<Index> position) {
  require(dtype == DType::undefined || dtype == tensor.dtype(),
          "a sequence of {} cannot hold {}: the dtypes must be equal", dtype, tensor);
  return normalize_sequence_position(length, position.value_or(length), true);
}

/// Returns the tensor at `position`. A negative `position` counts from the end.
inline Tensor sequence_at(const Sequence& sequence, Index position) {
  return sequence.tensors.begin()[normalize_sequence_position(std::ssize(sequence.tensors), position)];
}

/// Returns `sequence` with `tensor` inserted before `position`, or appended if there is no `position`.
[[gnu::noinline]] inline Sequence sequence_insert(Sequence sequence, const Tensor& tensor,
                                                  std::optional<Index> position = {}, const ThreadPool& threads = {}) {
  const Index index = get_insertion_index(sequence.dtype, std::ssize(sequence.tensors), tensor, position);
  sequence.dtype = tensor.dtype();
  sequence.tensors.insert(sequence.tensors.begin() + index, ensure_owned(tensor, threads));
  return sequence;
}

/// Returns `sequence` without the tensor at `position`.
[[gnu::noinline]] inline Sequence sequence_erase(Sequence sequence, Index position = -1) {
  sequence.tensors.erase(sequence.tensors.begin() +
                         normalize_sequence_position(std::ssize(sequence.tensors), position));
  return sequence;
}

/// Returns the position in input `input_index`, or std::nullopt if that input is omitted.
[[gnu::noinline]] inline std::optional<Index> read_position_operand(const Frame& frame, std::size_t input_index) {
  if (!frame.has_input(input_index)) return std::nullopt;
  const Tensor& position = frame.input(input_index);
  require(position.size() == 1, "position must be one integer, but is {}", position);
  return dispatch<types::indices>(position.dtype(), [&]<class T>() -> Index { return *position.data<T>(); });
}

struct SequenceEmpty {
  static constexpr Signature signature{.name = "SequenceEmpty", .inputs = {0}, .since = 11};
  DType dtype = DType::float32;

  void read(NodeReader& node) { dtype = decode_dtype(node.integer("dtype", 1)); }

  Kernel plan(Planner& planner) const {
    declare_dynamic_outputs(planner);
    return [empty = Value(Sequence{dtype})](const Frame& frame) { frame.set_output(0, empty); };
  }
};

struct SequenceConstruct {
  static constexpr Signature signature{
      .name = "SequenceConstruct", .types = types::all, .inputs = {1, Arity::any}, .since = 11};

  static Kernel plan(Planner& planner) {
    declare_dynamic_outputs(planner);
    return [](const Frame& frame) {
      Sequence sequence;
      Index bytes = 0;
      for (std::size_t i = 0; i < frame.input_count(); ++i) {
        check_memory(frame.context().limits, bytes += estimate_element_bytes(frame.input(i)));
        sequence = sequence_insert(std::move(sequence), ensure_owned(frame.input(i), frame));
      }
      frame.set_output(0, std::move(sequence));
    };
  }
};

struct SequenceInsert {
  /// The input positions.
  struct Input {
    static constexpr std::size_t input_sequence = 0;
    static constexpr std::size_t tensor = 1;
    static constexpr std::size_t position = 2;
  };

  static constexpr Signature signature{.name = "SequenceInsert", .inputs = {2, 3}, .since = 11};

  static Kernel plan(Planner& planner) {
    declare_dynamic_outputs(planner);
    return [](const Frame& frame) {
      const auto& sequence = frame.value(Input::input_sequence).sequence_store();
      const Tensor& tensor = frame.input(Input::tensor);
      const Index index = get_insertion_index(sequence.dtype(), sequence.length(), tensor,
                                              read_position_operand(frame, Input::position));
      check_memory(frame.context().limits, estimate_element_bytes(tensor));
      const auto extended =
          onnxhl::detail::SequenceTree::insert_element(sequence, index, ensure_owned(tensor, frame.threads()));
      check_memory(frame.context().limits, extended->bytes() + extended->length() * Index{sizeof(Tensor)});
      frame.set_output(0, Value(extended));
    };
  }
};

struct SequenceErase {
  static constexpr Signature signature{.name = "SequenceErase", .inputs = {1, 2}, .since = 11};

  static Kernel plan(Planner& planner) {
    declare_dynamic_outputs(planner);
    return [](const Frame& frame) {
      const auto& sequence = frame.value(0).sequence_store();
      const Index position =
          normalize_sequence_position(sequence.length(), read_position_operand(frame, 1).value_or(-1));
      frame.set_output(0, Value(onnxhl::detail::SequenceTree::erase_element(sequence, position)));
    };
  }
};

struct SequenceAt {
  static constexpr Signature signature{.name = "SequenceAt", .inputs = {2}, .since = 11};

  static Kernel plan(Planner& planner) {
    require(planner.has_input(1), "the input 'position' is required");
    declare_dynamic_outputs(planner);
    return [](const Frame& frame) {
      const auto& sequence = frame.value(0).sequence_store();
      frame.set_output(
          0, sequence.at(normalize_sequence_position(sequence.length(), read_position_operand(frame, 1).value_or(0))));
    };
  }
};

struct SequenceLength {
  static constexpr Signature signature{.name = "SequenceLength", .since = 11};

  static Kernel plan(Planner& planner) {
    planner.output(0, DType::int64, {});
    return [](const Frame& frame) { *frame.out<Index>() = frame.value(0).sequence_store().length(); };
  }
};

}  // namespace onnxhl::ops
