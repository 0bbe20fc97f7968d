#pragma once

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/operator/views.hpp"

namespace onnxhl::ops {

struct Identity {
  static constexpr Signature signature{.name = "Identity"};

  static Kernel plan(Planner& planner) {
    if (!planner.is_tensor(0)) {
      planner.dynamic_output(0);
      return [](const Frame& frame) { frame.set_output(0, frame.value(0)); };
    }
    return plan_identity_view(planner);
  }
};

/// Returns a row-major copy of `data`.
template <TensorOf Data>
Array<element_t<Data>> identity(const Data& data, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Identity{}, threads, data);
}

template <TensorOf Data, WritableTensor<element_t<Data>> Out>
void identity_into(Out&& out, const Data& data, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Identity{}, threads, data);
}

}  // namespace onnxhl::ops
