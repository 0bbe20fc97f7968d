#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "onnxhl/core/string_bytes.hpp"
#include "onnxhl/kernels/copy/copy_kernel.hpp"
#include "onnxhl/runtime/execution/workspace.hpp"

namespace onnxhl::control {

/// Stacks one tensor from each iteration along a new first axis. The capacity doubles as needed, and a run starts with
/// the capacity that the previous run reached.
class ScanOutputBuffer {
 public:
  [[gnu::noinline]] void clear() {
    storage_ = Tensor();
    row_layout_ = Tensor();
    row_count_ = 0;
    written_row_count_ = 0;
    string_bytes_ = 0;
  }

  bool has_layout() const { return row_layout_.dtype() != DType::undefined; }
  [[gnu::noinline]] void set_layout(const Tensor& row) { row_layout_ = Tensor(row.dtype(), row.shape(), nullptr); }

  [[gnu::noinline]] void push(const Tensor& row, const ExecutionContext& context) {
    if (!has_layout()) set_layout(row);
    require(row.dtype() == row_layout_.dtype() && row.shape() == row_layout_.shape(),
            "a scan output is {} in iteration {}, but was {} before", row, row_count_, row_layout_);
    check_memory(context.limits, string_bytes_ = check_size(string_bytes_ + detail::estimate_string_bytes(row)));
    reserve_rows(row_count_ + 1, context);
    std::byte* destination = storage_.raw_data() + row_count_ * row.bytes();
    if (row.dtype() == DType::string || !row.is_contiguous()) {
      kernels::copy(Tensor(row.dtype(), row.shape(), destination), row, context.threads);
    } else {
      std::copy_n(row.raw_data(), row.bytes(), destination);
    }
    written_row_count_ = ++row_count_;
  }

  /// Adds rows of zeros. The layout of a row may still be unknown.
  void push_zeros(Index count) { row_count_ = check_size(row_count_ + count); }

  /// Returns all rows as a tensor of shape `leading_shape` followed by the row shape, which must be known. The result
  /// takes ownership of the storage.
  [[gnu::noinline]] Tensor take_result(Shape leading_shape, const ExecutionContext& context) {
    reserve_rows(row_count_, context);
    const Tensor storage = std::exchange(storage_, Tensor());
    return {row_layout_.dtype(), leading_shape.append(row_layout_.shape()), storage.raw_data(), storage.owner()};
  }

 private:
  /// Grows the storage to at least `row_count` rows, and writes the rows that `push_zeros` has deferred.
  void reserve_rows(Index row_count, const ExecutionContext& context) {
    const Index required_count = multiply_checked(row_count, row_layout_.size());
    const Index used_count = written_row_count_ * row_layout_.size();
    const Index element_bytes = get_element_bytes(row_layout_.dtype());
    if (required_count > storage_.size() || !storage_.owner()) {
      check_memory(context.limits, required_count * element_bytes);
      const Index preferred_count = storage_.owner() ? 2 * storage_.size() : capacity_bytes_ / element_bytes;
      if (storage_.owner()) site_ = {};  // no later run needs the outgrown buffer
      const Tensor new_storage = context.workspace->output_buffers.allocate_tensor(
          site_, row_layout_.dtype(),
          {std::clamp(preferred_count, required_count, context.limits.memory / element_bytes)});
      if (used_count > 0)
        kernels::copy(new_storage.as_strided({used_count}, {1}), storage_.as_strided({used_count}, {1}),
                      context.threads);
      capacity_bytes_ = new_storage.bytes();
      storage_ = new_storage;
    }
    const Index zero_count = (row_count_ - written_row_count_) * row_layout_.size();
    if (row_layout_.dtype() == DType::string) {
      std::fill_n(storage_.data<std::string>() + used_count, zero_count, std::string());
    } else {
      std::fill_n(storage_.raw_data() + used_count * element_bytes, zero_count * element_bytes, std::byte{0});
    }
    written_row_count_ = row_count_;
  }

  Tensor storage_;
  detail::BufferSite site_;
  Index capacity_bytes_ = 0;
  Tensor row_layout_;
  Index row_count_ = 0;
  Index written_row_count_ = 0;
  Index string_bytes_ = 0;
};

}  // namespace onnxhl::control
