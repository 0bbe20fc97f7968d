#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/runtime/control_flow/if.hpp"
#include "onnxhl/runtime/control_flow/loop.hpp"
#include "onnxhl/runtime/control_flow/scan.hpp"
#include "onnxhl/runtime/control_flow/sequence_map.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_control_operators(OperatorSet& set) {
  set.add<control::If>();
  set.add<control::Loop>();
  set.add<control::Scan>();
  set.add<control::SequenceMap>();
}

}  // namespace onnxhl::detail
