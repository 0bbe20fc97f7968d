#pragma once

#include "onnxhl/graph/operator_set.hpp"

// onnxhl::compiled instantiates these in its own source files.
#ifndef ONNXHL_COMPILED
#include "onnxhl/optimizer/pipeline.hpp"
#include "onnxhl/registry/cast.hpp"
#include "onnxhl/registry/control.hpp"
#include "onnxhl/registry/conv.hpp"
#include "onnxhl/registry/core.hpp"
#include "onnxhl/registry/indexing.hpp"
#include "onnxhl/registry/linear.hpp"
#include "onnxhl/registry/math.hpp"
#include "onnxhl/registry/normalization.hpp"
#include "onnxhl/registry/quantized.hpp"
#include "onnxhl/registry/reduce.hpp"
#include "onnxhl/registry/sequence.hpp"
#include "onnxhl/registry/shape.hpp"
#include "onnxhl/registry/signal.hpp"
#include "onnxhl/registry/text.hpp"
#include "onnxhl/registry/vision.hpp"
#endif

namespace onnxhl {
namespace detail {

// clang-format off
template <class Lazy> void add_core_operators(OperatorSet& set);
template <class Lazy> void add_indexing_operators(OperatorSet& set);
template <class Lazy> void add_shape_operators(OperatorSet& set);
template <class Lazy> void add_math_operators(OperatorSet& set);
template <class Lazy> void add_cast_operators(OperatorSet& set);
template <class Lazy> void add_reduce_operators(OperatorSet& set);
template <class Lazy> void add_normalization_operators(OperatorSet& set);
template <class Lazy> void add_signal_operators(OperatorSet& set);
template <class Lazy> void add_conv_operators(OperatorSet& set);
template <class Lazy> void add_linear_operators(OperatorSet& set);
template <class Lazy> void add_quantized_operators(OperatorSet& set);
template <class Lazy> void add_vision_operators(OperatorSet& set);
template <class Lazy> void add_control_operators(OperatorSet& set);
template <class Lazy> void add_sequence_operators(OperatorSet& set);
template <class Lazy> void add_text_operators(OperatorSet& set);
template <class Lazy> void add_standard_passes(OperatorSet& set);
// clang-format on

}  // namespace detail

template <class Lazy>
OperatorSet standard_operators() {
  OperatorSet set;
  detail::add_core_operators<Lazy>(set);
  detail::add_indexing_operators<Lazy>(set);
  detail::add_shape_operators<Lazy>(set);
  detail::add_math_operators<Lazy>(set);
  detail::add_cast_operators<Lazy>(set);
  detail::add_reduce_operators<Lazy>(set);
  detail::add_normalization_operators<Lazy>(set);
  detail::add_signal_operators<Lazy>(set);
  detail::add_conv_operators<Lazy>(set);
  detail::add_linear_operators<Lazy>(set);
  detail::add_quantized_operators<Lazy>(set);
  detail::add_vision_operators<Lazy>(set);
  detail::add_control_operators<Lazy>(set);
  detail::add_sequence_operators<Lazy>(set);
  detail::add_text_operators<Lazy>(set);
  detail::add_standard_passes<Lazy>(set);
  return set;
}

}  // namespace onnxhl
