#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/arg_extreme.hpp"
#include "onnxhl/ops/cumulative.hpp"
#include "onnxhl/ops/global_pool.hpp"
#include "onnxhl/ops/log_sum_exp.hpp"
#include "onnxhl/ops/reduce.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_reduce_operators(OperatorSet& set) {
  set.add<ops::ArgMax>();
  set.add<ops::ArgMin>();
  set.add<ops::CumProd>();
  set.add<ops::CumSum>();
  set.add<ops::GlobalAveragePool>();
  set.add<ops::GlobalLpPool>();
  set.add<ops::GlobalMaxPool>();
  set.add<ops::ReduceL1>();
  set.add<ops::ReduceL2>();
  set.add<ops::ReduceLogSum>();
  set.add<ops::ReduceLogSumExp>();
  set.add<ops::ReduceMax>();
  set.add<ops::ReduceMean>();
  set.add<ops::ReduceMin>();
  set.add<ops::ReduceProd>();
  set.add<ops::ReduceSum>();
  set.add<ops::ReduceSumSquare>();
}

}  // namespace onnxhl::detail
