#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/concat.hpp"
#include "onnxhl/ops/gather.hpp"
#include "onnxhl/ops/pad.hpp"
#include "onnxhl/ops/reshape.hpp"
#include "onnxhl/ops/resize.hpp"
#include "onnxhl/ops/scatter_nd.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_core_operators(OperatorSet& set) {
  set.add<ops::Concat>();
  set.add<ops::Gather>();
  set.add<ops::Pad>();
  set.add<ops::Reshape>();
  set.add<ops::Resize>();
  set.add<ops::ScatterND>();
  set.add<ops::Upsample>();
}

}  // namespace onnxhl::detail
