#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/cast.hpp"
#include "onnxhl/ops/dynamic_quantize.hpp"
#include "onnxhl/ops/quantize.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_cast_operators(OperatorSet& set) {
  set.add<ops::BitCast>();
  set.add<ops::Cast>();
  set.add<ops::CastLike>();
  set.add<ops::DequantizeLinear>();
  set.add<ops::DynamicQuantizeLinear>();
  set.add<ops::QuantizeLinear>();
}

}  // namespace onnxhl::detail
