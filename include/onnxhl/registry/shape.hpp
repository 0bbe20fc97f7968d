#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/constant_of_shape.hpp"
#include "onnxhl/ops/depth_to_space.hpp"
#include "onnxhl/ops/expand.hpp"
#include "onnxhl/ops/flatten.hpp"
#include "onnxhl/ops/identity.hpp"
#include "onnxhl/ops/range.hpp"
#include "onnxhl/ops/shape.hpp"
#include "onnxhl/ops/slice.hpp"
#include "onnxhl/ops/split.hpp"
#include "onnxhl/ops/squeeze.hpp"
#include "onnxhl/ops/tile.hpp"
#include "onnxhl/ops/transpose.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_shape_operators(OperatorSet& set) {
  set.add<ops::ConstantOfShape>();
  set.add<ops::DepthToSpace>();
  set.add<ops::Expand>();
  set.add<ops::Flatten>();
  set.add<ops::Identity>();
  set.add<ops::Range>();
  set.add<ops::ShapeOf>();
  set.add<ops::SizeOf>();
  set.add<ops::Slice>();
  set.add<ops::SpaceToDepth>();
  set.add<ops::Split>();
  set.add<ops::Squeeze>();
  set.add<ops::Tile>();
  set.add<ops::Transpose>();
  set.add<ops::Unsqueeze>();
}

}  // namespace onnxhl::detail
