#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/batch_normalization.hpp"
#include "onnxhl/ops/fused/layer_norm.hpp"
#include "onnxhl/ops/group_normalization.hpp"
#include "onnxhl/ops/layer_normalization.hpp"
#include "onnxhl/ops/loss.hpp"
#include "onnxhl/ops/lp_normalization.hpp"
#include "onnxhl/ops/lrn.hpp"
#include "onnxhl/ops/mean_variance_normalization.hpp"
#include "onnxhl/ops/softmax.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_normalization_operators(OperatorSet& set) {
  set.add<ops::BatchNormalization>();
  set.add<ops::GroupNormalization>();
  set.add<ops::Hardmax>();
  set.add<ops::InstanceNormalization>();
  set.add<ops::LRN>();
  set.add<ops::LayerNormalization>();
  set.add<ops::LogSoftmax>();
  set.add<ops::LpNormalization>();
  set.add<ops::MeanVarianceNormalization>();
  set.add<ops::NegativeLogLikelihoodLoss>();
  set.add<ops::RMSNormalization>();
  set.add<ops::Softmax>();
  set.add<ops::SoftmaxCrossEntropyLoss>();
  set.add<FusedLayerNorm>();
}

}  // namespace onnxhl::detail
