#pragma once

#include <algorithm>

#include "onnxhl/kernels/elementwise/vector_loop.hpp"
#include "onnxhl/kernels/reduce/long_sum.hpp"
#include "onnxhl/ops/detail/elementwise/typed_functions.hpp"

namespace onnxhl::ops {

namespace detail {

/// Computes x / (bias + weight * squares)^beta.
struct LrnScale {
  float bias = 1;
  float weight = 0;
  float beta = 0;
};

}  // namespace detail

struct LRN {
  static constexpr Signature signature = detail::make_unary_signature("LRN", types::floats);
  /// The number of channels in the window.
  Index size = 1;
  float alpha = 1e-4F;
  float beta = 0.75F;
  float bias = 1.0F;

  void read(NodeReader& node) {
    *this = {node.integer("size"), node.real("alpha", alpha), node.real("beta", beta), node.real("bias", bias)};
  }

  template <class T>
  [[gnu::noinline]] Kernel plan(Planner& planner) const {
    const Shape& shape = planner.shape(0);
    require(shape.size() >= 2, "X has the shape {}, but must have a batch axis and a channel axis", shape);
    require(check_size(size) > 0, "size is {}, but must be positive", size);
    planner.output(0, shape);
    return [scale_loop = kernels::choose_simd_loop<detail::LrnScale, T, 0, 1>(), window_size = size,
            channel_count = shape[1], plane_size = multiply_dims(shape, 2),
            scale_parameters = detail::LrnScale{bias, alpha / static_cast<float>(size), beta}](const Frame& frame) {
      const Index plane_count = frame.output(0).size() / plane_size;
      frame.threads().parallel_for(plane_count, 6 * plane_size, [&](Index begin, Index end, int) {
        for (Index k = begin; k < end; ++k) {
          poll_stop(std::min(window_size, channel_count) * plane_size);
          const T* input = frame.in<T>(0) + k * plane_size;
          T* squares = frame.out<T>() + k * plane_size;
          const Index channel = k % channel_count;
          std::fill_n(squares, plane_size, T{0});
          const Index first = -std::min(channel, (window_size - 1) / 2);
          const Index term_count = std::min(channel_count - 1 - channel, window_size / 2) + 1 - first;
          const auto add_squares = [&](kernels::IndexRange pixels, kernels::IndexRange terms) {
            T* sums = squares + pixels.begin;
            for (Index term = terms.begin; term < terms.end; ++term) {
              const T* values = input + (first + term) * plane_size + pixels.begin;
              simd::transform(sums, pixels.size(), [](T sum, T x) { return sum + x * x; }, sums, values);
            }
          };
          kernels::accumulate_terms(squares, plane_size, term_count, add_squares);
          const void* operands[] = {input, squares};
          scale_loop(squares, operands, plane_size, &scale_parameters);
        }
      });
    };
  }
};

/// Applies local response normalisation, which scales each element of an [N, C, ...] tensor by a power of the sum of
/// squares in adjacent channels.
inline constexpr detail::Unary<LRN> lrn;
inline constexpr detail::UnaryInto<LRN> lrn_into;

}  // namespace onnxhl::ops

#define ONNXHL_SIMD_BODY "onnxhl/ops/lrn.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
