#pragma once

// Reference-counted buffers that allocation sites with disjoint lifetimes share. A site caches its buffers, so a run
// that repeats the previous one neither searches nor allocates.

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <vector>

#include "onnxhl/core/tensor.hpp"

namespace onnxhl::detail {

/// A reusable buffer, which exists as long as a BufferSite refers to it.
struct SharedBuffer {
  /// The owner of the tensors that are stored in this buffer.
  std::shared_ptr<Buffer> memory = std::make_shared<Buffer>();
  std::size_t size_class = 0;
  /// The size of the last request that it served.
  Index used_bytes = 0;

  bool is_free() const {
    // Copying the handle synchronises with the thread that released it last; use_count() alone does not.
    return std::shared_ptr(memory).use_count() == 2;
  }
};

/// The buffers that one site used last. Two suffice for a Loop, which holds one state while it computes the next.
struct BufferSite {
  std::array<std::shared_ptr<SharedBuffer>, 2> buffers;
  std::size_t last_index = 1;
};

class SharedBuffers {
 public:
  /// Returns a buffer of at least `bytes` that no tensor refers to. The reference is valid until the next call with
  /// `site`.
  [[gnu::noinline]] const std::shared_ptr<Buffer>& acquire(BufferSite& site, Index bytes) {
    const auto size_class = static_cast<std::size_t>(std::bit_width(static_cast<std::size_t>(bytes) >> min_class_bits));
    SharedBuffer& buffer = select_buffer(site, bytes, size_class);
    max_used_bytes_ = std::min(max_used_bytes_ + bytes, max_element_count);
    buffer.used_bytes = bytes;
    buffer.memory->reserve(bytes);
    set_accessible_bytes(buffer.memory->data(), bytes, buffer.memory->size());
    return buffer.memory;
  }

  /// Returns an uninitialised row-major tensor. Strings need constructing, so their memory is not shared.
  [[gnu::noinline]] Tensor allocate_tensor(BufferSite& site, DType dtype, const Shape& shape) {
    if (dtype == DType::string) return {dtype, shape};
    Tensor tensor(dtype, shape, nullptr);
    const std::shared_ptr<Buffer>& buffer = acquire(site, tensor.bytes());
    tensor.set_data(buffer->data(), buffer);
    return tensor;
  }

  /// Returns the bytes that tensors hold, or an upper bound on them if that does not exceed `threshold_bytes`.
  [[gnu::noinline]] Index count_used_bytes(Index threshold_bytes) {
    if (max_used_bytes_ <= threshold_bytes) return max_used_bytes_;
    max_used_bytes_ = 0;
    for (const SizeClass& size_class : size_classes_) {
      for (const std::weak_ptr<SharedBuffer>& entry : size_class.buffers) {
        const std::shared_ptr<SharedBuffer> buffer = entry.lock();
        if (buffer && !buffer->is_free()) max_used_bytes_ += buffer->used_bytes;
      }
    }
    return max_used_bytes_;
  }

 private:
  /// Buffers whose sizes have the same highest bit.
  struct SizeClass {
    std::vector<std::weak_ptr<SharedBuffer>> buffers;
    std::size_t cursor = 0;
  };
  /// Requests under 4 KiB form one class.
  static constexpr unsigned min_class_bits = 12;
  /// Bounds the cost of a search when many buffers are in use.
  static constexpr std::size_t max_probe_count = 64;

  SharedBuffer& select_buffer(BufferSite& site, Index bytes, std::size_t size_class) {
    std::size_t replaced_index = 1 - site.last_index;
    for (std::size_t i = 0; i < site.buffers.size(); ++i) {
      SharedBuffer* buffer = site.buffers[i].get();
      if (buffer == nullptr || !buffer->is_free()) continue;
      const Index capacity = buffer->memory->size();
      if (buffer->size_class == size_class || (capacity >= bytes && capacity / 4 <= bytes)) {
        site.last_index = i;
        return *buffer;
      }
      replaced_index = i;
    }
    // A site that alternates between two sizes keeps a buffer for each.
    if (!site.buffers[1 - site.last_index]) replaced_index = 1 - site.last_index;
    site.last_index = replaced_index;
    site.buffers[replaced_index] = find_or_add_buffer(size_class);
    return *site.buffers[replaced_index];
  }

  std::shared_ptr<SharedBuffer> find_or_add_buffer(std::size_t size_class) {
    if (size_classes_.size() <= size_class) size_classes_.resize(size_class + 1);
    auto& [buffers, cursor] = size_classes_[size_class];
    for (std::size_t probe_count = std::min(buffers.size(), max_probe_count); probe_count > 0; --probe_count) {
      cursor %= buffers.size();
      std::shared_ptr<SharedBuffer> buffer = buffers[cursor].lock();
      if (!buffer) {
        buffers[cursor] = buffers.back();
        buffers.pop_back();
        continue;
      }
      ++cursor;
      if (buffer->is_free()) return buffer;
    }
    auto buffer = std::make_shared<SharedBuffer>();
    buffer->size_class = size_class;
    buffers.emplace_back(buffer);
    return buffer;
  }

  std::vector<SizeClass> size_classes_;
  /// The last exact count plus all requests since. It saturates at max_element_count.
  Index max_used_bytes_ = 0;
};

}  // namespace onnxhl::detail
