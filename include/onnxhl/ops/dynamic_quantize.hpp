#pragma once

#include <algorithm>
#include <cmath>

#include "onnxhl/kernels/quantize/quantize.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct DynamicQuantizeLinear {
  static constexpr Signature signature{
      .name = "DynamicQuantizeLinear", .types = DType::float32, .outputs = {3}, .since = 11};

  template <class T>
  Kernel plan(Planner& planner) const {
    const Tensor& input = planner.require_packed_input(0);
    if (planner.has_output(Output::y)) {
      planner.strided_output(Output::y, DType::uint8, input.shape(), get_memory_order(input.shape(), input.strides()),
                             [](const Strides& /*preferred*/) { return false; });
    }
    planner.output(Output::y_scale, {});
    planner.output(Output::y_zero_point, DType::uint8, {});
    return [count = input.size(), ranges = planner.worker_scratch(sizeof(kernels::ValueRange))](const Frame& frame) {
      const T* values = frame.in<T>(0);
      const auto [low, high] = compute_range(frame, values, count, ranges);
      const T scale = high == low ? 1 : (high - low) / 255;
      const auto zero_point = kernels::convert_value<std::uint8_t>(std::nearbyint(std::min(-low / scale, T{255})));
      if (auto* quantized = frame.out<std::uint8_t>(Output::y)) {
        for_each_chunk(frame, count, [&](Index first, Index length, int) {
          kernels::quantize_per_tensor(quantized + first, values + first, length, scale, zero_point);
        });
      }
      if (frame.has_output(Output::y_scale)) *frame.out<T>(Output::y_scale) = scale;
      if (frame.has_output(Output::y_zero_point)) *frame.out<std::uint8_t>(Output::y_zero_point) = zero_point;
    };
  }

 private:
  struct Output {
    enum : std::uint8_t { y, y_scale, y_zero_point };
  };

  static void for_each_chunk(const Frame& frame, Index count,
                             FunctionRef<void(Index first, Index length, int worker)> body) {
    constexpr Index chunk_size = 1024;
    frame.threads().parallel_for(divide_up(count, chunk_size), chunk_size / 8, [&](Index begin, Index end, int worker) {
      body(begin * chunk_size, std::min(end * chunk_size, count) - begin * chunk_size, worker);
    });
  }

  static kernels::ValueRange compute_range(const Frame& frame, const float* values, Index count, Scratch ranges) {
    const auto get_worker_range = [&](int worker) -> kernels::ValueRange& {
      return *frame.scratch<kernels::ValueRange>(ranges, worker);
    };
    const int worker_count = frame.threads().size();
    for (int worker = 0; worker < worker_count; ++worker) get_worker_range(worker) = {};
    for_each_chunk(frame, count, [&](Index first, Index length, int worker) {
      kernels::update_min_max(get_worker_range(worker), values + first, length);
    });
    for (int worker = 1; worker < worker_count; ++worker) {
      const float bounds[] = {get_worker_range(worker).low, get_worker_range(worker).high};
      kernels::update_min_max(get_worker_range(0), bounds, 2);
    }
    return get_worker_range(0);
  }
};

/// Quantises `x` to uint8 over its value range, extended to include 0. Returns the result, the scale and the zero
/// point.
template <TensorOf<DType::float32> X>
auto dynamic_quantize_linear(const X& x, const ThreadPool& threads = {}) {
  return evaluate<float, std::uint8_t, float, std::uint8_t>(DynamicQuantizeLinear{}, threads, x);
}

/// Writes to `out`, which is a std::tie of the result, the scale and the zero point.
template <class Out, TensorOf<DType::float32> X>
void dynamic_quantize_linear_into(Out&& out, const X& x, const ThreadPool& threads = {}) {
  evaluate_into<float>(out, DynamicQuantizeLinear{}, threads, x);
}

}  // namespace onnxhl::ops
