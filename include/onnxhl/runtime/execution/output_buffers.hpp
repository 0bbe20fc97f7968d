#pragma once

#include <memory>

#include "onnxhl/runtime/execution/address_ranges.hpp"

namespace onnxhl::detail {

/// The buffers of one output of the main graph. Two suffice for a caller that keeps the last result during the next
/// run.
class OutputBuffers {
 public:
  /// Returns a row-major tensor with the dtype and shape of `layout`. Only `previous` may refer to its memory, which
  /// overlaps none of `inputs`.
  [[gnu::noinline]] Tensor acquire(const Tensor& layout, const Value& previous, const AddressRanges& inputs) {
    if (layout.dtype() == DType::string) return {layout.dtype(), layout.shape()};
    Tensor result(layout.dtype(), layout.shape(), nullptr);
    const void* previous_owner = previous.is_tensor() ? previous.tensor().owner().get() : nullptr;
    std::size_t evicted_index = 1 - last_index_;
    for (const std::size_t i : {last_index_, 1 - last_index_}) {
      // Copying the handle synchronises with the thread that released it last; use_count() alone does not.
      const std::shared_ptr<Buffer> buffer = buffers_[i];
      if (!buffer || buffer.use_count() != (buffer.get() == previous_owner ? 3 : 2)) continue;
      constexpr Index slack_bytes = 4096;
      const bool has_suitable_size =
          buffer->size() >= result.bytes() && buffer->size() <= 4 * result.bytes() + slack_bytes;
      if (!has_suitable_size) evicted_index = i;
      result.set_data(buffer->data(), buffer);
      if (has_suitable_size && !inputs.overlaps(result)) {
        last_index_ = i;
        set_accessible_bytes(buffer->data(), result.bytes(), buffer->size());
        return result;
      }
    }
    last_index_ = evicted_index;
    buffers_[evicted_index] = std::make_shared<Buffer>(result.bytes());
    result.set_data(buffers_[evicted_index]->data(), buffers_[evicted_index]);
    return result;
  }

 private:
  std::shared_ptr<Buffer> buffers_[2];
  std::size_t last_index_ = 0;
};

}  // namespace onnxhl::detail
