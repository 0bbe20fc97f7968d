#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/center_crop_pad.hpp"
#include "onnxhl/ops/compress.hpp"
#include "onnxhl/ops/eye_like.hpp"
#include "onnxhl/ops/gather_elements.hpp"
#include "onnxhl/ops/gather_nd.hpp"
#include "onnxhl/ops/non_zero.hpp"
#include "onnxhl/ops/one_hot.hpp"
#include "onnxhl/ops/reverse_sequence.hpp"
#include "onnxhl/ops/scatter_elements.hpp"
#include "onnxhl/ops/tensor_scatter.hpp"
#include "onnxhl/ops/top_k.hpp"
#include "onnxhl/ops/trilu.hpp"
#include "onnxhl/ops/unique.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_indexing_operators(OperatorSet& set) {
  set.add<ops::CenterCropPad>();
  set.add<ops::Compress>();
  set.add<ops::EyeLike>();
  set.add<ops::GatherElements>();
  set.add<ops::GatherND>();
  set.add<ops::NonZero>();
  set.add<ops::OneHot>();
  set.add<ops::ReverseSequence>();
  set.add<ops::Scatter>();
  set.add<ops::ScatterElements>();
  set.add<ops::TensorScatter>();
  set.add<ops::TopK>();
  set.add<ops::Trilu>();
  set.add<ops::Unique>();
}

}  // namespace onnxhl::detail
