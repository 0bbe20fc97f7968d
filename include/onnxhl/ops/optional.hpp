#pragma once

// A non-empty optional is represented by its Value, so these operators need no typed functions.

#include "onnxhl/operator/dynamic_outputs.hpp"
#include "onnxhl/ops/identity.hpp"

namespace onnxhl::ops {

struct Optional {
  static constexpr Signature signature{.name = "Optional", .inputs = {0, 1}, .since = 15};

  static void read(NodeReader& node) { node.ignore("type"); }

  static Kernel plan(Planner& planner) {
    if (planner.has_input(0)) return Identity::plan(planner);
    declare_dynamic_outputs(planner);
    return [](const Frame& frame) { frame.set_output(0, Value()); };
  }
};

struct OptionalHasElement {
  static constexpr Signature signature{.name = "OptionalHasElement", .inputs = {0, 1}, .since = 15};

  static Kernel plan(Planner& planner) {
    if (!planner.has_input(0) || planner.is_tensor(0)) {
      planner.set_precomputed_output(0, Tensor::scalar(planner.has_input(0)));
      return {};
    }
    planner.output(0, DType::boolean, {});
    return [](const Frame& frame) { *frame.out<bool>() = !frame.value(0).is_none(); };
  }
};

struct OptionalGetElement {
  static constexpr Signature signature{.name = "OptionalGetElement", .since = 15};

  static Kernel plan(Planner& planner) {
    if (planner.is_tensor(0)) return Identity::plan(planner);
    declare_dynamic_outputs(planner);
    return [](const Frame& frame) {
      require(!frame.value(0).is_none(), "the optional is empty, but input must contain an element");
      frame.set_output(0, frame.value(0));
    };
  }
};

}  // namespace onnxhl::ops
