#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/attention.hpp"
#include "onnxhl/ops/causal_conv.hpp"
#include "onnxhl/ops/conv_transpose.hpp"
#include "onnxhl/ops/det.hpp"
#include "onnxhl/ops/einsum.hpp"
#include "onnxhl/ops/fused/matmul.hpp"
#include "onnxhl/ops/linear_attention.hpp"
#include "onnxhl/ops/matmul.hpp"
#include "onnxhl/ops/recurrent.hpp"
#include "onnxhl/ops/rotary_embedding.hpp"
#include "onnxhl/runtime/control_flow/flex_attention.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_linear_operators(OperatorSet& set) {
  set.add<ops::Attention>();
  set.add<ops::CausalConvWithState>();
  set.add<ops::ConvTranspose>();
  set.add<ops::Det>();
  set.add<ops::Einsum>();
  set.add<ops::Gemm>();
  set.add<ops::Gru>();
  set.add<ops::LinearAttention>();
  set.add<ops::Lstm>();
  set.add<ops::MatMul>();
  set.add<ops::Rnn>();
  set.add<ops::RotaryEmbedding>();
  set.add<control::FlexAttention>();
  set.add<FusedMatMul>();
}

}  // namespace onnxhl::detail
