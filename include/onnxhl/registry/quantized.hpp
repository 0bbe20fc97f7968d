#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/fused/integer_gemm.hpp"
#include "onnxhl/ops/fused/quantized_add.hpp"
#include "onnxhl/ops/quantized_conv.hpp"
#include "onnxhl/ops/quantized_matmul.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_quantized_operators(OperatorSet& set) {
  set.add<ops::ConvInteger>();
  set.add<ops::MatMulInteger>();
  set.add<ops::QLinearConv>();
  set.add<ops::QLinearMatMul>();
  set.add<FusedIntegerConv>();
  set.add<FusedIntegerMatMul>();
  set.add<FusedQuantizedAdd>();
}

}  // namespace onnxhl::detail
