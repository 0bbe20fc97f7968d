#pragma once

#include <cmath>
#include <numbers>

#include "onnxhl/ops/detail/common/generated_output.hpp"

namespace onnxhl::ops {

struct CosineWindowOptions {
  /// If true, the window is one period of `size` samples. Otherwise it is symmetric.
  bool periodic = true;
};

/// Implements the windows of the form a0 - a1 cos(t) + a2 cos(2t).
struct CosineWindow {
  static constexpr Signature make_signature(std::string_view name) {
    return {.name = name, .types = types::indices, .since = 17};
  }
  CosineWindowOptions options = {};
  DType dtype = DType::float32;

  [[gnu::cold, gnu::noinline]] void read(NodeReader& node) {
    options.periodic = node.flag("periodic", options.periodic);
    if (node.has("output_datatype")) dtype = decode_dtype(node.integer("output_datatype"));
  }

 protected:
  [[gnu::cold, gnu::noinline]] Kernel plan_window(Planner& planner, double a0, double a1, double a2) const {
    const Index size = check_size(planner.integer(0));
    const Index period = options.periodic ? size : size - 1;
    return detail::plan_generated_output(
        planner, dtype, types::numbers, {size}, [=](const Frame&, std::span<double> values) {
          for (std::size_t i = 0; i < values.size(); ++i) {
            const double phase = period == 0 ? 0.5 : static_cast<double>(i) / static_cast<double>(period);
            const double cosine = std::cos(2 * std::numbers::pi * phase);
            values[i] = a0 - a1 * cosine + a2 * (2 * cosine * cosine - 1);
          }
        });
  }
};

struct HannWindow : CosineWindow {
  static constexpr Signature signature = make_signature("HannWindow");
  Kernel plan(Planner& planner) const { return plan_window(planner, 0.5, 0.5, 0); }
};

struct HammingWindow : CosineWindow {
  static constexpr Signature signature = make_signature("HammingWindow");
  Kernel plan(Planner& planner) const { return plan_window(planner, 25.0 / 46, 21.0 / 46, 0); }
};

struct BlackmanWindow : CosineWindow {
  static constexpr Signature signature = make_signature("BlackmanWindow");
  Kernel plan(Planner& planner) const { return plan_window(planner, 0.42, 0.5, 0.08); }
};

template <class Op, ElementOf<types::numbers> T>
struct CosineWindowFunction {
  Array<T> operator()(Index size, CosineWindowOptions options = {}) const {
    return evaluate<Index, T>(Op{{options, dtype_of<T>}}, {}, size);
  }
};

template <class Op>
struct CosineWindowIntoFunction {
  template <TensorOf<types::numbers> Out>
  void operator()(Out&& out, CosineWindowOptions options = {}) const {
    evaluate_into<Index>(out, Op{{options, dtype_of<element_t<Out>>}}, {}, static_cast<Index>(out.size()));
  }
};

/// Returns a Hann window, as in `hann_window<float>(400)`.
template <class T>
inline constexpr CosineWindowFunction<HannWindow, T> hann_window;
inline constexpr CosineWindowIntoFunction<HannWindow> hann_window_into;
/// Returns a Hamming window, with ONNX's coefficient of 25 / 46.
template <class T>
inline constexpr CosineWindowFunction<HammingWindow, T> hamming_window;
inline constexpr CosineWindowIntoFunction<HammingWindow> hamming_window_into;
/// Returns a Blackman window.
template <class T>
inline constexpr CosineWindowFunction<BlackmanWindow, T> blackman_window;
inline constexpr CosineWindowIntoFunction<BlackmanWindow> blackman_window_into;

}  // namespace onnxhl::ops
