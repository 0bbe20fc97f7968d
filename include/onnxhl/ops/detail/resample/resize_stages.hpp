#pragma once

#include <memory>

#include "onnxhl/kernels/resample/filtered_sampler.hpp"
#include "onnxhl/kernels/resample/nearest_sampler.hpp"
#include "onnxhl/operator/planner.hpp"

namespace onnxhl::ops::detail {

/// One node of the linked list of stages from Resize's input to its output. Stages are constructed in place, which
/// compiles much faster than moving them into Functions.
struct ResizeStage {
  ResizeStage() = default;
  ResizeStage(const ResizeStage&) = delete;
  ResizeStage& operator=(const ResizeStage&) = delete;
  [[gnu::noinline]] virtual ~ResizeStage() = default;

  virtual void run(std::byte* destination, const std::byte* source, const Frame& frame) const = 0;

  /// Runs this stage and those after it.
  void run_all_stages(std::byte* destination, const std::byte* source, const Frame& frame) const {
    for (const ResizeStage* stage = this; stage != nullptr; stage = stage->next.get()) {
      std::byte* result = stage->next ? stage->string_buffer.raw_data() : destination;
      if (result == nullptr) result = frame.scratch<std::byte>(stage->scratch);
      stage->run(result, source, frame);
      source = result;
    }
  }

  std::unique_ptr<ResizeStage> next;
  /// An intermediate result is stored in `string_buffer` if its dtype is string, and in `scratch` otherwise.
  Scratch scratch;
  Tensor string_buffer;
};

class CopyStage final : public ResizeStage {
 public:
  CopyStage(const Tensor& destination, const Strides& source)
      : copy_(destination.dtype(), destination.shape(), destination.strides(), source) {}
  void run(std::byte* destination, const std::byte* source, const Frame& frame) const override {
    copy_(destination, source, frame.threads());
  }

 private:
  kernels::CopyKernel copy_;
};

class NearestStage final : public ResizeStage {
 public:
  NearestStage(const Tensor& destination, const Tensor& source, const Dims& axes,
               kernels::SampleGrid::TapGenerator generate_taps)
      : sampler_(destination, source, axes, generate_taps) {}
  void run(std::byte* destination, const std::byte* source, const Frame& frame) const override {
    sampler_(destination, source, frame.threads());
  }

 private:
  kernels::NearestSampler sampler_;
};

class FilteredStage final : public ResizeStage {
 public:
  FilteredStage(const Tensor& destination, const Tensor& source, const Dims& axes,
                kernels::SampleGrid::TapGenerator generate_taps, const kernels::ResampleTraits& traits,
                Planner& planner)
      : sampler_(destination, source, axes, generate_taps, traits),
        line_scratch_(planner.worker_scratch(sampler_.scratch_bytes())) {}
  void run(std::byte* destination, const std::byte* source, const Frame& frame) const override {
    frame.threads().parallel_for(
        sampler_.total_row_count(), sampler_.estimate_row_cycles(), [&](Index begin, Index end, int worker) {
          sampler_(destination, source, begin, end, frame.scratch<std::byte>(line_scratch_, worker));
        });
  }

 private:
  kernels::FilteredSampler sampler_;
  Scratch line_scratch_;
};

}  // namespace onnxhl::ops::detail
