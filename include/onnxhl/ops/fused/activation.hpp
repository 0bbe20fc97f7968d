#pragma once

#include "onnxhl/kernels/gemm/epilogue.hpp"
#include "onnxhl/operator/node_reader.hpp"

namespace onnxhl::detail {

/// Reads the attribute `activation`, which passes::fuse_activation writes.
[[gnu::cold]] inline kernels::Activation read_activation(NodeReader& node) {
  return node.choice("activation", {"none", "clamp", "leaky", "hard_swish"}, kernels::Activation::none);
}

}  // namespace onnxhl::detail
