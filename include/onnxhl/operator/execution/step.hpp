#pragma once

#include <cstdint>

#include "onnxhl/core/support/owned_list.hpp"
#include "onnxhl/operator/frame.hpp"

namespace onnxhl {

/// Describes how the memory of an output is provided.
struct OutputPlan {
  enum class Kind : std::uint8_t {
    unset,
    allocated,    ///< The caller provides memory for the planned layout.
    view,         ///< The output is stored at `offset` bytes from the start of input `source`.
    precomputed,  ///< The output was computed during planning.
    dynamic,      ///< The kernel creates the output.
  };
  static constexpr std::size_t no_source = ~std::size_t{0};

  Kind kind = Kind::unset;
  /// Whether the kernel also supports other strides for this output.
  bool accepts_any_strides = false;
  /// For a dynamic output, whether it never aliases an input or a constant.
  bool is_unaliased = false;
  /// For an allocated output, the index of an input whose memory it may share if their layouts are equal.
  std::size_t source = no_source;
  Index offset = 0;
};

/// Declares that `input` need not be copied if it is already stored at `offset` bytes into output 0, with that output's
/// strides.
struct BufferAlias {
  std::size_t input;
  Index offset;
};

/// Converts the elements at `source` to another layout or dtype at `destination`.
using ConversionKernel = Function<void(void* destination, const void* source, const ThreadPool&)>;

struct RowKernel;

/// A planned operator, bound to the values that it reads and writes. A Planner initialises it.
struct Step {
  /// An operand that the kernel accesses in a different layout or dtype than adjacent steps do.
  struct ConvertedOperand {
    const Value* original = nullptr;
    Value converted;
    bool is_output = false;
    Scratch memory = {};
    /// This is empty if `converted` was computed during planning.
    ConversionKernel convert = {};
  };

  Kernel kernel;
  /// The row-wise form of `kernel`, or null if the operator has none. `kernel` owns it.
  RowKernel* row_kernel = nullptr;
  /// An entry is null if the optional operand is omitted.
  SmallVector<const Value*, 6> inputs;
  SmallVector<Value*, 4> outputs;
  SmallVector<OutputPlan, 2> output_plans;
  SmallVector<BufferAlias, 2> input_aliases;
  /// The inputs whose contents the plan depends on.
  Dims value_dependencies;
  detail::OwnedList<ConvertedOperand> converted_operands;
  Index scratch_bytes = 0;
  Index worker_bytes = 0;
  detail::Redzones scratch_redzones;
  detail::Redzones worker_redzones;
  double flops = 0;
  bool reads_strings = false;

  [[gnu::noinline]] void run(ExecutionContext& context) const {
    if (!kernel) return;
    if (scratch_bytes > 0 || worker_bytes > 0) context.reserve(scratch_bytes, worker_bytes);
    if constexpr (detail::is_poisoning_enabled) {
      scratch_redzones.unpoison_regions(context.scratch.data(), scratch_bytes, context.scratch.size());
      for (int worker = 0; worker < context.threads.size(); ++worker) {
        worker_redzones.unpoison_regions(context.workers.get_data(worker), worker_bytes, context.workers.stride);
      }
    }
    const Frame frame({inputs.data(), inputs.size()}, {outputs.data(), outputs.size()}, context);
    for (ConvertedOperand* operand : converted_operands) {
      if (!operand->convert) continue;
      Tensor& converted = operand->converted.tensor();
      if (!converted.owner()) converted.set_data(frame.scratch<std::byte>(operand->memory));
      if (!operand->is_output)
        operand->convert(converted.raw_data(), operand->original->tensor().raw_data(), context.threads);
    }
    kernel(frame);
    for (ConvertedOperand* operand : converted_operands) {
      if (!operand->is_output) continue;
      operand->convert(operand->original->tensor().raw_data(), operand->converted.tensor().raw_data(), context.threads);
    }
  }
};

}  // namespace onnxhl
