#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/activation.hpp"
#include "onnxhl/ops/arithmetic.hpp"
#include "onnxhl/ops/clip.hpp"
#include "onnxhl/ops/comparison.hpp"
#include "onnxhl/ops/dropout.hpp"
#include "onnxhl/ops/elementary.hpp"
#include "onnxhl/ops/logic.hpp"
#include "onnxhl/ops/mod.hpp"
#include "onnxhl/ops/pow.hpp"
#include "onnxhl/ops/variadic.hpp"
#include "onnxhl/ops/where.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_math_operators(OperatorSet& set) {
  set.add<ops::Abs>();
  set.add<ops::Acos>();
  set.add<ops::Acosh>();
  set.add<ops::Add>();
  set.add<ops::And>();
  set.add<ops::Asin>();
  set.add<ops::Asinh>();
  set.add<ops::Atan>();
  set.add<ops::Atanh>();
  set.add<ops::BitShift>();
  set.add<ops::BitwiseAnd>();
  set.add<ops::BitwiseNot>();
  set.add<ops::BitwiseOr>();
  set.add<ops::BitwiseXor>();
  set.add<ops::Ceil>();
  set.add<ops::Celu>();
  set.add<ops::Clip>();
  set.add<ops::Cos>();
  set.add<ops::Cosh>();
  set.add<ops::Div>();
  set.add<ops::Dropout>();
  set.add<ops::Elu>();
  set.add<ops::Equal>();
  set.add<ops::Erf>();
  set.add<ops::Exp>();
  set.add<ops::Floor>();
  set.add<ops::Gelu>();
  set.add<ops::Greater>();
  set.add<ops::GreaterOrEqual>();
  set.add<ops::HardSigmoid>();
  set.add<ops::HardSwish>();
  set.add<ops::IsInf>();
  set.add<ops::IsNaN>();
  set.add<ops::LeakyRelu>();
  set.add<ops::Less>();
  set.add<ops::LessOrEqual>();
  set.add<ops::Log>();
  set.add<ops::Max>();
  set.add<ops::Mean>();
  set.add<ops::Min>();
  set.add<ops::Mish>();
  set.add<ops::Mod>();
  set.add<ops::Mul>();
  set.add<ops::Neg>();
  set.add<ops::Not>();
  set.add<ops::Or>();
  set.add<ops::PRelu>();
  set.add<ops::Pow>();
  set.add<ops::Reciprocal>();
  set.add<ops::Relu>();
  set.add<ops::Round>();
  set.add<ops::Selu>();
  set.add<ops::Shrink>();
  set.add<ops::Sigmoid>();
  set.add<ops::Sign>();
  set.add<ops::Sin>();
  set.add<ops::Sinh>();
  set.add<ops::Softplus>();
  set.add<ops::Softsign>();
  set.add<ops::Sqrt>();
  set.add<ops::Sub>();
  set.add<ops::Sum>();
  set.add<ops::Swish>();
  set.add<ops::Tan>();
  set.add<ops::Tanh>();
  set.add<ops::ThresholdedRelu>();
  set.add<ops::Where>();
  set.add<ops::Xor>();
}

}  // namespace onnxhl::detail
