#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "onnxhl/core/string_bytes.hpp"
#include "onnxhl/ops/concat.hpp"
#include "onnxhl/ops/detail/matmul/matmul_shapes.hpp"
#include "onnxhl/ops/sequence.hpp"
#include "onnxhl/ops/split.hpp"

namespace onnxhl::ops {

struct SplitToSequenceOptions {
  Index axis = 0;
  /// The length of each chunk. If it is not set, every chunk except the last has the length `length`.
  std::optional<Ints> lengths = {};
  Index length = 1;
  /// If false, `axis` is removed from the chunks, which must then have length 1.
  bool keep_dims = true;
};

/// Splits `data` into chunks along `options.axis`. They are views of `data` if it owns its memory.
[[gnu::noinline]] inline Sequence split_to_sequence(const Tensor& data, const SplitToSequenceOptions& options = {},
                                                    const ThreadPool& threads = {}, const Limits& limits = {}) {
  const std::size_t axis = normalize_axis(options.axis, data.rank());
  const Index extent = data.shape()[axis];
  require(options.length > 0, "the chunk length in split is {}, but must be positive", options.length);
  if (options.lengths) detail::check_split(*options.lengths, extent);
  const Index chunk_count = options.lengths ? std::ssize(*options.lengths) : divide_up(extent, options.length);
  check_memory(limits, data.bytes() + multiply_checked(chunk_count, sizeof(Tensor)));
  const Tensor owned = ensure_owned(data, threads);
  Sequence chunks{data.dtype()};
  for (Index k = 0, start = 0; k < chunk_count; ++k) {
    Shape shape = owned.shape();
    Strides strides = owned.strides();
    shape[axis] = options.lengths ? (*options.lengths)[k] : std::min(options.length, extent - start);
    const Index offset = multiply_dims(shape) == 0 ? 0 : start * strides[axis];
    start += shape[axis];
    if (!options.keep_dims) {
      require(shape[axis] == 1, "keepdims is 0, so a chunk of shape {} must have extent 1 on axis {}", shape, axis);
      shape.erase_at(axis);
      strides.erase_at(axis);
    }
    chunks.tensors.push_back(owned.as_strided(shape, strides, offset));
  }
  return chunks;
}

namespace detail {

/// Concatenates `sequence` along `axis`. The result is allocated from `frame`, unless that is null.
[[gnu::noinline]] inline Tensor join_sequence(const Sequence& sequence, Index axis, bool new_axis,
                                              const ThreadPool& threads, const Limits& limits, const Frame* frame) {
  require(!sequence.tensors.empty(), "input_sequence is an empty sequence, but must have at least one tensor");
  std::vector<Value> parts;
  Index bytes = 0;
  for (const Tensor& tensor : sequence.tensors) {
    check_memory(limits, bytes = check_size(bytes + tensor.bytes() + onnxhl::detail::estimate_string_bytes(tensor)));
    parts.emplace_back(new_axis ? insert_unit_axis(tensor, normalize_axis(axis, tensor.rank() + 1)) : tensor);
  }
  struct Joined {
    const Frame* frame;
    Tensor tensor;
  } joined{frame, {}};
  const auto allocate = [](void* container, const Tensor& result) -> void* {
    auto& [source, tensor] = *static_cast<Joined*>(container);
    tensor =
        source != nullptr ? source->allocate(result.dtype(), result.shape()) : Tensor(result.dtype(), result.shape());
    return tensor.raw_data();
  };
  onnxhl::detail::Destination outputs[] = {{.tensor = {}, .allocate = allocate, .container = &joined}};
  onnxhl::detail::EagerCall(parts, outputs, threads)(
      "concatenating the sequence", [&](Planner& planner) { plan_operator<types::all>(Concat{axis}, planner); });
  return joined.tensor;
}

}  // namespace detail

/// Concatenates the tensors of `sequence` along `axis`. If `new_axis` is true, that axis is first inserted into each.
inline Tensor concat_from_sequence(const Sequence& sequence, Index axis, bool new_axis = false,
                                   const ThreadPool& threads = {}, const Limits& limits = {}) {
  return detail::join_sequence(sequence, axis, new_axis, threads, limits, nullptr);
}

struct SplitToSequence {
  static constexpr Signature signature{.name = "SplitToSequence", .types = types::all, .inputs = {1, 2}, .since = 11};
  SplitToSequenceOptions options = {};

  void read(NodeReader& node) {
    options = {.axis = node.integer("axis", options.axis), .keep_dims = node.flag("keepdims", options.keep_dims)};
  }

  Kernel plan(Planner& planner) const {
    SplitToSequenceOptions resolved = options;
    if (planner.has_input(1)) {
      resolved.keep_dims = true;
      if (planner.rank(1) == 0) {
        resolved.length = planner.integer(1);
      } else {
        resolved.lengths = Ints(planner.integers(1));
      }
    }
    declare_dynamic_outputs(planner);
    return [resolved](const Frame& frame) {
      frame.set_output(
          0, split_to_sequence(ensure_owned(frame.input(0), frame), resolved, frame.threads(), frame.context().limits));
    };
  }
};

struct ConcatFromSequence {
  static constexpr Signature signature{.name = "ConcatFromSequence", .since = 11};
  Index axis = 0;
  bool new_axis = false;

  void read(NodeReader& node) { *this = {node.integer("axis"), node.flag("new_axis")}; }

  Kernel plan(Planner& planner) const {
    declare_dynamic_outputs(planner);
    return [*this](const Frame& frame) {
      const Sequence& parts = frame.value(0).sequence();
      frame.set_output(0,
                       detail::join_sequence(parts, axis, new_axis, frame.threads(), frame.context().limits, &frame));
    };
  }
};

}  // namespace onnxhl::ops
