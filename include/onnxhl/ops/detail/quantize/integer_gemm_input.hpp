#pragma once

#include <algorithm>

#include "onnxhl/kernels/quantize/integer_gemm.hpp"
#include "onnxhl/kernels/window/window.hpp"
#include "onnxhl/operator/planner.hpp"

namespace onnxhl::ops::detail {

/// The left operand of an integer GEMM in the format that its kernel reads: unsigned quantised values of the kernel's
/// element size, padded with the zero point. An input that is already in this format is not copied.
class IntegerGemmInput {
 public:
  /// The input is contiguous: `image_count` images with the spatial axes of `window` and `channel_count` channels per
  /// pixel.
  [[gnu::noinline]] IntegerGemmInput(Planner& planner, DType dtype, const kernels::IntegerGemm& gemm, Index image_count,
                                     Index channel_count, const kernels::Window& window = {})
      : sign_offset_(kernels::get_sign_offset(dtype)),
        element_bytes_(gemm.element_bytes()),
        convert_(kernels::choose_unsigned_conversion_loop(element_bytes_)),
        channel_count_(channel_count) {
    Shape shape{image_count};
    for (const kernels::WindowAxis& axis : window) {
      shape.push_back(get_padded_extent(axis));
      if (shape.back() > axis.input) window_ = window;
    }
    element_count_ = count_elements(shape.append({channel_count}));
    needs_copy_ = !window_.empty() || sign_offset_ != 0 || element_bytes_ != 1 || gemm.has_segment_overread();
    if (needs_copy_)
      scratch_ = planner.scratch(element_count_ * element_bytes_ + kernels::IntegerGemm::max_overread_bytes);
  }

  static Index get_padded_extent(const kernels::WindowAxis& axis) { return axis.pad_begin + axis.input + axis.pad_end; }

  /// Returns the unsigned form of `*zero_point`, which has the input's dtype. A null `zero_point` means zero.
  std::uint8_t read_zero_point(const void* zero_point) const {
    return zero_point != nullptr ? *static_cast<const std::uint8_t*>(zero_point) ^ sign_offset_ : sign_offset_;
  }

  [[gnu::noinline]] const std::uint8_t* prepare(const Frame& frame, const void* input,
                                                std::uint8_t unsigned_zero_point) const {
    const auto* values = static_cast<const std::uint8_t*>(input);
    if (!needs_copy_) return values;
    auto* converted = frame.scratch<std::uint8_t>(scratch_);
    if (element_count_ == 0) return converted;
    const Index line_length = window_.empty() ? 4096 : get_padded_extent(window_.back()) * channel_count_;
    frame.threads().parallel_for(
        divide_up(element_count_, line_length), line_length / 16 + 20, [&](Index begin, Index end, int) {
          if (window_.empty()) {
            convert_(converted + begin * line_length * element_bytes_, values + begin * line_length,
                     std::min(end * line_length, element_count_) - begin * line_length, sign_offset_);
          } else {
            for (Index i = begin; i < end; ++i)
              write_line(converted + i * line_length * element_bytes_, values, i, unsigned_zero_point);
          }
        });
    return converted;
  }

 private:
  void fill_pixels(std::uint8_t* destination, Index pixel_count, std::uint8_t value) const {
    if (element_bytes_ == 1) {
      std::fill_n(destination, pixel_count * channel_count_, value);
    } else {
      std::fill_n(reinterpret_cast<std::int16_t*>(destination), pixel_count * channel_count_, value);
    }
  }

  /// Writes line `index` of the padded images to `destination`. A line runs along the last spatial axis.
  void write_line(std::uint8_t* destination, const std::uint8_t* values, Index index,
                  std::uint8_t unsigned_zero_point) const {
    const kernels::WindowAxis& last_axis = window_.back();
    Index stride = last_axis.input * channel_count_;
    Index source_offset = 0;
    for (std::size_t i = window_.size() - 1; i-- > 0; stride *= window_[i].input) {
      const Index coordinate = index % get_padded_extent(window_[i]) - window_[i].pad_begin;
      if (coordinate < 0 || coordinate >= window_[i].input)
        return fill_pixels(destination, get_padded_extent(last_axis), unsigned_zero_point);
      source_offset += coordinate * stride;
      index /= get_padded_extent(window_[i]);
    }
    const Index pixel_bytes = channel_count_ * element_bytes_;
    fill_pixels(destination, last_axis.pad_begin, unsigned_zero_point);
    convert_(destination + last_axis.pad_begin * pixel_bytes, values + source_offset + index * stride,
             last_axis.input * channel_count_, sign_offset_);
    fill_pixels(destination + (last_axis.pad_begin + last_axis.input) * pixel_bytes, last_axis.pad_end,
                unsigned_zero_point);
  }

  std::uint8_t sign_offset_;
  Index element_bytes_;
  kernels::UnsignedConversionLoop convert_;
  Index channel_count_;
  /// The window is empty if there is no padding.
  kernels::Window window_;
  Index element_count_ = 0;
  bool needs_copy_ = false;
  Scratch scratch_;
};

}  // namespace onnxhl::ops::detail
