#pragma once

#include "onnxhl/graph/operator_set.hpp"
#include "onnxhl/optimizer/activations/fuse_activation.hpp"
#include "onnxhl/optimizer/activations/fuse_gelu.hpp"
#include "onnxhl/optimizer/activations/fuse_hard_swish.hpp"
#include "onnxhl/optimizer/activations/fuse_swish.hpp"
#include "onnxhl/optimizer/cleanup/promote_float16.hpp"
#include "onnxhl/optimizer/cleanup/remove_dead_nodes.hpp"
#include "onnxhl/optimizer/cleanup/remove_identities.hpp"
#include "onnxhl/optimizer/cleanup/sink_transposes.hpp"
#include "onnxhl/optimizer/cleanup/upgrade_opsets.hpp"
#include "onnxhl/optimizer/conv/flush_subnormals.hpp"
#include "onnxhl/optimizer/conv/fold_affine.hpp"
#include "onnxhl/optimizer/conv/fuse_input_normalization.hpp"
#include "onnxhl/optimizer/conv/fuse_pad.hpp"
#include "onnxhl/optimizer/conv/fuse_residual.hpp"
#include "onnxhl/optimizer/conv/lower_to_fused_conv.hpp"
#include "onnxhl/optimizer/conv/prune_channels.hpp"
#include "onnxhl/optimizer/quantization/bypass_dequantize.hpp"
#include "onnxhl/optimizer/quantization/fold_dequantize.hpp"
#include "onnxhl/optimizer/quantization/fuse_dequantize.hpp"
#include "onnxhl/optimizer/quantization/fuse_integer_epilogue.hpp"
#include "onnxhl/optimizer/quantization/fuse_integer_scale.hpp"
#include "onnxhl/optimizer/quantization/fuse_quantize.hpp"
#include "onnxhl/optimizer/quantization/fuse_quantized_add.hpp"
#include "onnxhl/optimizer/quantization/hoist_quantize.hpp"
#include "onnxhl/optimizer/transformer/fuse_layer_norm.hpp"
#include "onnxhl/optimizer/transformer/fuse_matmul_add.hpp"

namespace onnxhl::detail {

/// Adds the standard passes to `set`. They create operators of the internal domain, so they need the standard
/// operators.
template <class Lazy>
void add_standard_passes(OperatorSet& set) {
  set.add_pass(passes::remove_dead_nodes);
  set.add_pass(passes::fold_constants_except_dequantize);
  set.add_pass(passes::upgrade_opsets);
  set.add_pass(passes::remove_identities);
  set.add_pass(passes::promote_float16);
  set.add_pass(passes::remove_dead_nodes);
  set.add_pass(passes::fuse_dequantize);
  set.add_pass(passes::hoist_quantize);
  set.add_pass(passes::bypass_dequantize);
  set.add_pass(passes::fuse_quantized_add);
  set.add_pass(passes::remove_dead_nodes);
  set.add_pass(passes::fold_dequantize);
  set.add_pass(passes::sink_transposes);
  set.add_pass(passes::lower_to_fused_conv);
  set.add_pass(passes::fuse_pad);
  set.add_pass(passes::remove_dead_nodes);
  set.add_pass(passes::fold_affine);
  set.add_pass(passes::flush_subnormals);
  set.add_pass(passes::fuse_residual);
  set.add_pass(passes::fuse_hard_swish);
  set.add_pass(passes::remove_dead_nodes);
  set.add_pass(passes::fuse_activation);
  set.add_pass(passes::prune_channels);
  set.add_pass(passes::fuse_input_normalization);
  set.add_pass(passes::fuse_layer_norm);
  set.add_pass(passes::fuse_gelu);
  set.add_pass(passes::fuse_swish);
  set.add_pass(passes::fuse_matmul_add);
  set.add_pass(passes::fuse_integer_scale);
  set.add_pass(passes::fuse_integer_epilogue);
  set.add_pass(passes::fuse_quantize);
  set.add_pass(passes::remove_dead_nodes);
}

}  // namespace onnxhl::detail
