#pragma once

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/common/integer_operand.hpp"
#include "onnxhl/ops/detail/indexing/strided_copy_planner.hpp"

namespace onnxhl::ops {

struct Tile {
  /// The input positions.
  struct Input {
    static constexpr std::size_t input = 0;
    static constexpr std::size_t repeats = 1;
    static constexpr std::size_t axis = 2;
  };

  static constexpr Signature signature{.name = "Tile", .types = types::all, .inputs = {2, 3}};

  static Kernel plan(Planner& planner) {
    const Tensor& input = planner.strided(Input::input);
    const Dims repeats =
        planner.has_input(Input::axis) ? read_legacy_repeats(planner) : planner.integers(Input::repeats);
    require(repeats.size() == input.rank(),
            "repeats is {}, but must have one count for each axis of the input shape {}", repeats, input.shape());
    detail::StridedCopyPlanner copy_planner;
    for (std::size_t axis = 0; axis < input.rank(); ++axis) {
      require(repeats[axis] >= 0, "repeats is {}, but must not contain a negative count", repeats);
      copy_planner.add_axis({{repeats[axis], 0}, {input.shape()[axis], input.strides()[axis]}});
    }
    return copy_planner.plan(planner);
  }

 private:
  /// Reads the inputs `tiles` and `axis` of opset 1, and returns the repeat count of every axis.
  static Dims read_legacy_repeats(Planner& planner) {
    require(planner.size(Input::repeats) == 1 && planner.size(Input::axis) == 1,
            "tiles and axis must be single values, but have the shapes {} and {}", planner.shape(Input::repeats),
            planner.shape(Input::axis));
    Dims repeats(planner.rank(Input::input), 1);
    repeats[normalize_axis(detail::read_integer_operand(planner, Input::axis)[0], repeats.size())] =
        detail::read_integer_operand(planner, Input::repeats)[0];
    return repeats;
  }
};

/// Repeats the entire tensor `data`, `repeats[i]` times along axis `i`.
template <TensorOf<Tile::signature.types> Data>
Array<element_t<Data>> tile(const Data& data, const Ints& repeats, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Tile{}, threads, data, repeats);
}

template <TensorOf<Tile::signature.types> Data, WritableTensor<element_t<Data>> Out>
void tile_into(Out&& out, const Data& data, const Ints& repeats, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Tile{}, threads, data, repeats);
}

}  // namespace onnxhl::ops
