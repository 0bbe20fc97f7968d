#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/conv.hpp"
#include "onnxhl/ops/fused/conv.hpp"
#include "onnxhl/ops/pool.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_conv_operators(OperatorSet& set) {
  set.add<ops::AveragePool>();
  set.add<ops::Conv>();
  set.add<ops::LpPool>();
  set.add<ops::MaxPool>();
  set.add<FusedConv>();
}

}  // namespace onnxhl::detail
