#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "onnxhl/core/tensor.hpp"
#include "onnxhl/core/threading/thread_pool.hpp"
#include "onnxhl/kernels/copy/block_copier.hpp"

namespace onnxhl::kernels {

/// Computes `count` contiguous results from contiguous inputs. The output may be one of the inputs.
using ElementwiseLoop = void (*)(void* output, const void* const* inputs, Index count, const void* parameters);

/// The loops that convert an ElementwiseKernel's operands to and from the dtypes of its loop, which have at most eight
/// bytes. A null loop means no conversion.
struct OperandConversions {
  ElementwiseLoop output = nullptr;
  std::array<ElementwiseLoop, 5> inputs = {};
};

/// A planned elementwise loop over operands with arbitrary strides, including broadcast operands.
/// It passes contiguous blocks to an ElementwiseLoop, so the index logic is compiled once and the loops stay simple.
class ElementwiseKernel {
 public:
  static constexpr std::size_t max_input_count = OperandConversions{}.inputs.size();

  /// Only the layouts of `output` and `inputs` are used. The inputs are broadcast to the shape of `output`.
  /// `element_cost` is the estimated cycles for eight results.
  [[gnu::noinline]] ElementwiseKernel(const Tensor& output, std::span<const Tensor* const> inputs, ElementwiseLoop loop,
                                      Index element_cost, const OperandConversions& conversions = {})
      : loop_(loop), cost_(element_cost), shape_(output.shape()), operand_count_(inputs.size() + 1) {
    require(inputs.size() <= max_input_count, "an elementwise loop has {} inputs, but must have at most {}",
            inputs.size(), max_input_count);
    Strides strides[max_operand_count];
    for (std::size_t i = 0; i < operand_count_; ++i) {
      const Tensor& operand = i == 0 ? output : *inputs[i - 1];
      strides[i] = broadcast_strides(operand.shape(), operand.strides(), shape_);
      operands_[i].dtype = operand.dtype();
      operands_[i].convert = i == 0 ? conversions.output : conversions.inputs[i - 1];
      has_conversions_ = has_conversions_ || operands_[i].convert != nullptr;
    }
    if (output.size() == 0) return;
    merge_axes(shape_, std::span(strides, operand_count_), get_memory_order(shape_, strides[0]), 2);
    choose_blocks(strides);
  }
  [[gnu::noinline]] ElementwiseKernel(const ElementwiseKernel&) = default;
  [[gnu::noinline]] ElementwiseKernel(ElementwiseKernel&&) noexcept = default;
  ElementwiseKernel& operator=(const ElementwiseKernel&) = default;
  ElementwiseKernel& operator=(ElementwiseKernel&&) noexcept = default;
  [[gnu::noinline]] ~ElementwiseKernel() = default;

  [[gnu::noinline]] void operator()(void* output, const void* const* inputs, const void* parameters,
                                    const ThreadPool& threads) const {
    if (block_count_ == 1 && is_contiguous_) {
      apply_loop(output, inputs, chunk_extent_ * inner_count_, parameters);
      return;
    }
    threads.parallel_for(block_count_, chunk_extent_ * inner_count_ * cost_ / 8 + 10, [&](Index begin, Index end, int) {
      run_blocks(static_cast<std::byte*>(output), inputs, parameters, begin, end);
    });
  }

 private:
  static constexpr std::size_t max_operand_count = max_input_count + 1;
  static constexpr Index buffer_bytes = 4096;

  struct Operand {
    DType dtype = DType::undefined;
    /// Whether its blocks are contiguous, so that they need no buffer.
    bool is_direct = true;
    ElementwiseLoop convert = nullptr;
    Strides strides;
    BlockCopier copier;
  };

  /// Selects the block shape. A block spans `chunk_extent_` indices of `axis_`, and all axes after it.
  void choose_blocks(const Strides* strides) {
    Index capacity = buffer_bytes;
    for (std::size_t i = 0; i < operand_count_; ++i) {
      const DType dtype = operands_[i].dtype;
      // Strings cannot be copied to the byte buffers, so their blocks have one element.
      capacity = std::min(capacity, dtype == DType::string ? 1 : buffer_bytes / get_element_bytes(dtype));
    }
    // Several short rows or small planes are combined into one block.
    axis_ = shape_.size() - 1;
    if (shape_[axis_] * 4 <= capacity) inner_count_ = shape_[axis_--];
    while (inner_count_ > 1 && axis_ > 0 && inner_count_ * shape_[axis_] < 64) inner_count_ *= shape_[axis_--];
    chunk_extent_ = std::min(capacity / inner_count_, shape_[axis_]);
    Shape block = shape_.slice(axis_);
    block[0] = chunk_extent_;
    for (std::size_t i = 0; i < operand_count_; ++i) {
      Operand& operand = operands_[i];
      operand.strides = strides[i];
      const Strides block_strides = strides[i].slice(axis_);
      operand.is_direct = is_contiguous(block, block_strides);
      if (!operand.is_direct) operand.copier = BlockCopier(operand.dtype, block, block_strides, i != 0);
      is_contiguous_ = is_contiguous_ && operand.is_direct && (shape_[axis_] == 1 || block_strides[0] == inner_count_);
    }
    if (is_contiguous_) chunk_extent_ = std::min(4 * chunk_extent_, shape_[axis_]);
    block_count_ = multiply_dims(shape_, 0, axis_) * divide_up(shape_[axis_], chunk_extent_);
  }

  void apply_loop(void* output, const void* const* inputs, Index count, const void* parameters) const {
    if (has_conversions_) {
      apply_loop_with_conversions(static_cast<std::byte*>(output), inputs, count, parameters);
    } else {
      loop_(output, inputs, count, parameters);
    }
  }

  [[gnu::noinline]] void apply_loop_with_conversions(std::byte* output, const void* const* inputs, Index count,
                                                     const void* parameters) const {
    constexpr Index max_length = buffer_bytes / 8;
    alignas(64) std::byte buffers[max_operand_count][buffer_bytes];
    const void* sources[max_operand_count] = {buffers[0]};
    for (Index first = 0; first < count; first += max_length) {
      const Index length = std::min(max_length, count - first);
      for (std::size_t i = 1; i < operand_count_; ++i) {
        sources[i] = static_cast<const std::byte*>(inputs[i - 1]) + first * get_element_bytes(operands_[i].dtype);
        if (operands_[i].convert == nullptr) continue;
        operands_[i].convert(buffers[i], &sources[i], length, parameters);
        sources[i] = buffers[i];
      }
      std::byte* destination = output + first * get_element_bytes(operands_[0].dtype);
      loop_(operands_[0].convert == nullptr ? destination : buffers[0], sources + 1, length, parameters);
      if (operands_[0].convert != nullptr) operands_[0].convert(destination, sources, length, parameters);
    }
  }

  [[gnu::noinline]] void run_blocks(std::byte* output, const void* const* inputs, const void* parameters, Index begin,
                                    Index end) const {
    alignas(64) std::byte buffers[max_operand_count][buffer_bytes + BlockCopier::slack_bytes];
    std::byte* row_starts[max_operand_count] = {};
    const void* blocks[max_operand_count] = {};
    const std::byte* buffered_sources[max_operand_count] = {};
    Index buffered_extents[max_operand_count] = {};
    const Index chunk_count = divide_up(shape_[axis_], chunk_extent_);
    const Index row_count = axis_ > 0 ? shape_[axis_ - 1] : 1;
    Index row_index = begin / chunk_count;
    for (Index chunk = begin % chunk_count, remaining_row_count = 0; begin < end;
         chunk = 0, ++row_index, --remaining_row_count) {
      for (std::size_t i = 0; i < operand_count_; ++i) {
        const Operand& operand = operands_[i];
        auto* base = i == 0 ? output : static_cast<std::byte*>(const_cast<void*>(inputs[i - 1]));
        row_starts[i] = remaining_row_count > 0
                            ? row_starts[i] + operand.strides[axis_ - 1] * get_element_bytes(operand.dtype)
                            : base + get_element_offset(row_index, shape_, operand.strides, axis_) *
                                         get_element_bytes(operand.dtype);
      }
      if (remaining_row_count == 0) remaining_row_count = row_count - row_index % row_count;
      for (; chunk < chunk_count && begin < end; ++chunk, ++begin) {
        const Index extent = std::min(chunk_extent_, shape_[axis_] - chunk * chunk_extent_);
        const auto get_block_start = [&](std::size_t i) {
          return row_starts[i] +
                 chunk * chunk_extent_ * operands_[i].strides[axis_] * get_element_bytes(operands_[i].dtype);
        };
        for (std::size_t i = 1; i < operand_count_; ++i) {
          blocks[i] = operands_[i].is_direct ? get_block_start(i) : buffers[i];
          // A broadcast operand repeats the same block, which is then already in its buffer.
          if (operands_[i].is_direct || (buffered_sources[i] == get_block_start(i) && buffered_extents[i] >= extent))
            continue;
          operands_[i].copier(buffers[i], get_block_start(i), extent, extent * inner_count_);
          buffered_sources[i] = get_block_start(i);
          buffered_extents[i] = extent;
        }
        apply_loop(operands_[0].is_direct ? get_block_start(0) : buffers[0], blocks + 1, extent * inner_count_,
                   parameters);
        if (!operands_[0].is_direct) operands_[0].copier(buffers[0], get_block_start(0), extent, extent * inner_count_);
      }
    }
  }

  ElementwiseLoop loop_;
  Index cost_;
  Shape shape_;
  std::size_t operand_count_;
  std::size_t axis_ = 0;
  Index chunk_extent_ = 0;
  Index inner_count_ = 1;
  Index block_count_ = 0;
  bool is_contiguous_ = true;
  bool has_conversions_ = false;
  /// Element 0 is the output, and the inputs follow.
  Operand operands_[max_operand_count];
};

}  // namespace onnxhl::kernels
