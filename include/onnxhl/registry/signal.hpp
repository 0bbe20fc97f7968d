#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/cosine_window.hpp"
#include "onnxhl/ops/dft.hpp"
#include "onnxhl/ops/mel_weight_matrix.hpp"
#include "onnxhl/ops/random.hpp"
#include "onnxhl/ops/sampling.hpp"
#include "onnxhl/ops/stft.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_signal_operators(OperatorSet& set) {
  set.add<ops::Bernoulli>();
  set.add<ops::BlackmanWindow>();
  set.add<ops::DFT>();
  set.add<ops::HammingWindow>();
  set.add<ops::HannWindow>();
  set.add<ops::MelWeightMatrix>();
  set.add<ops::Multinomial>();
  set.add<ops::RandomNormal>();
  set.add<ops::RandomNormalLike>();
  set.add<ops::RandomUniform>();
  set.add<ops::RandomUniformLike>();
  set.add<ops::STFT>();
}

}  // namespace onnxhl::detail
