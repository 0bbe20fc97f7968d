#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/optional.hpp"
#include "onnxhl/ops/sequence.hpp"
#include "onnxhl/ops/sequence_split.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_sequence_operators(OperatorSet& set) {
  set.add<ops::ConcatFromSequence>();
  set.add<ops::Optional>();
  set.add<ops::OptionalGetElement>();
  set.add<ops::OptionalHasElement>();
  set.add<ops::SequenceAt>();
  set.add<ops::SequenceConstruct>();
  set.add<ops::SequenceEmpty>();
  set.add<ops::SequenceErase>();
  set.add<ops::SequenceInsert>();
  set.add<ops::SequenceLength>();
  set.add<ops::SplitToSequence>();
}

}  // namespace onnxhl::detail
