#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/affine_grid.hpp"
#include "onnxhl/ops/col2im.hpp"
#include "onnxhl/ops/deform_conv.hpp"
#include "onnxhl/ops/grid_sample.hpp"
#include "onnxhl/ops/max_unpool.hpp"
#include "onnxhl/ops/non_max_suppression.hpp"
#include "onnxhl/ops/roi_pool.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_vision_operators(OperatorSet& set) {
  set.add<ops::AffineGrid>();
  set.add<ops::Col2Im>();
  set.add<ops::DeformConv>();
  set.add<ops::GridSample>();
  set.add<ops::MaxRoiPool>();
  set.add<ops::MaxUnpool>();
  set.add<ops::NonMaxSuppression>();
  set.add<ops::RoiAlign>();
}

}  // namespace onnxhl::detail
