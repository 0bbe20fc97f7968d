#pragma once

#include "onnxhl/operator/planner.hpp"

namespace onnxhl {

/// Returns a buffer of `bytes` that `fill` computes from constant inputs, once for the Model and `key`.
[[gnu::noinline]] inline std::shared_ptr<const Buffer> get_packed_buffer(Planner& planner, const PackingKey& key,
                                                                         Index bytes, FunctionRef<void(void*)> fill) {
  return planner.get_packed<Buffer>(key, bytes, [&] {
    Buffer buffer(bytes);
    fill(buffer.data());
    return buffer;
  });
}

/// Inputs packed into a kernel's format. They are packed once if all are constant, and otherwise in every run.
class PreparedWeights {
 public:
  static constexpr std::size_t max_input_count = 4;
  struct PackArguments {
    void* destination;
    void* temporary;
    /// The row-major data of each input, or null for an omitted input.
    const void* inputs[max_input_count];
    const ThreadPool* threads;
  };
  using PackFunction = Function<void(const PackArguments&)>;

  PreparedWeights() = default;
  /// `format_key` names the format, and contains every parameter that the output of `pack` depends on, except the
  /// inputs at `input_indices`.
  [[gnu::noinline]] PreparedWeights(Planner& planner, const Dims& input_indices, const PackingKey& format_key,
                                    Index bytes, Index temporary_bytes, PackFunction pack) {
    bool is_constant = true;
    for (const Index i : input_indices)
      is_constant = is_constant && (!planner.has_input(to_input_index(i)) || planner.is_constant(to_input_index(i)));
    if (!is_constant) {
      input_indices_ = input_indices;
      pack_ = std::move(pack);
      destination_ = planner.scratch(bytes);
      temporary_ = planner.scratch(temporary_bytes);
      return;
    }
    for (const Index i : input_indices) planner.skip(to_input_index(i));
    const PackingKey key = planner.make_packing_key(format_key.format(), input_indices).add(format_key.fields());
    cached_ = get_packed_buffer(planner, key, bytes, [&](void* destination) {
      const Buffer temporary(temporary_bytes);
      PackArguments arguments{destination, temporary.data(), {}, &planner.threads()};
      Tensor contents[max_input_count];
      for (std::size_t n = 0; n < input_indices.size(); ++n) {
        if (planner.has_input(to_input_index(input_indices[n])))
          contents[n] = planner.contents(to_input_index(input_indices[n]));
        arguments.inputs[n] = contents[n].raw_data();
      }
      pack(arguments);
    });
  }

  /// Returns the packed data. Call it once in each run, because it repacks inputs that are not constant.
  [[gnu::noinline]] const void* get(const Frame& frame) const {
    if (cached_) return cached_->data();
    PackArguments arguments{
        frame.scratch<std::byte>(destination_), frame.scratch<std::byte>(temporary_), {}, &frame.threads()};
    for (std::size_t n = 0; n < input_indices_.size(); ++n) {
      if (frame.has_input(to_input_index(input_indices_[n])))
        arguments.inputs[n] = frame.input(to_input_index(input_indices_[n])).raw_data();
    }
    pack_(arguments);
    return arguments.destination;
  }

 private:
  static std::size_t to_input_index(Index input) { return static_cast<std::size_t>(input); }

  std::shared_ptr<const Buffer> cached_;
  Dims input_indices_;
  PackFunction pack_;
  Scratch destination_;
  Scratch temporary_;
};

}  // namespace onnxhl
