#pragma once

#include "onnxhl/kernels/gemm/epilogue.hpp"
#include "onnxhl/kernels/window/window_kernel.hpp"

namespace onnxhl::kernels {

/// The interface of a convolution algorithm.
template <class T>
class ConvKernel : public WindowKernel {
 public:
  using WindowKernel::WindowKernel;

  /// Returns the element count of the packed weights. Their layout depends only on their shape and on `packing_id()`.
  virtual Index packed_element_count() const = 0;
  virtual Index packing_id() const { return 0; }
  /// Packs `weights`, which have ONNX's row-major layout [output channels, input channels of a group, kernel...].
  virtual void pack(T* packed, const T* weights, const ThreadPool& threads) const = 0;

  /// Sets the operands of the next run. The rows of `epilogue` are the output pixels of the whole batch, and its bias
  /// must be set. Only the Winograd kernels use `unpacked`, the weights that were passed to `pack`.
  void bind(const T* packed, const T* unpacked, const Epilogue<T>& epilogue) {
    packed_ = packed;
    unpacked_ = unpacked;
    epilogue_ = epilogue;
  }

 protected:
  const T* packed() const { return packed_; }
  const T* unpacked_weights() const { return unpacked_; }
  const Epilogue<T>& epilogue() const { return epilogue_; }

 private:
  const T* packed_ = nullptr;
  const T* unpacked_ = nullptr;
  Epilogue<T> epilogue_;
};

/// Writes `filter_count` filters as the columns of a `panel` of `width` columns. Its rows are ordered by tap, then by
/// channel.
template <class T>
[[gnu::noinline]] void pack_filters(T* panel, Index width, const T* filters, Index filter_count, Index channel_count,
                                    Index tap_count) {
  if (filter_count < width) std::fill_n(panel, width * channel_count * tap_count, T{0});
  for (Index c = 0; c < channel_count; ++c) {
    for (Index tap = 0; tap < tap_count; ++tap) {
      T* row = panel + (tap * channel_count + c) * width;
      const T* source = filters + c * tap_count + tap;
#pragma GCC unroll 4
      for (Index n = 0; n < filter_count; ++n) row[n] = source[n * channel_count * tap_count];
    }
  }
}

}  // namespace onnxhl::kernels
