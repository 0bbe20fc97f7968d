#pragma once

#include "onnxhl/ops/detail/indexing/element_indices.hpp"
#include "onnxhl/ops/detail/indexing/scatter_kernel.hpp"

namespace onnxhl::ops {

struct ScatterElementsOptions {
  Index axis = 0;
  /// With `none`, the last of several updates to the same index takes effect.
  ScatterReduction reduction = ScatterReduction::none;
};

struct ScatterElements {
  static constexpr Signature signature{
      .name = "ScatterElements", .types = detail::scatter_types, .inputs = {3}, .since = 11};
  template <class T>
  using Compute = T;
  ScatterElementsOptions options = {};

  void read(NodeReader& node) { options = {node.integer("axis", options.axis), detail::read_reduction(node)}; }

  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_with_loop(planner, kernels::choose_block_scatter_loop<T>(options.reduction));
  }

  [[gnu::noinline]] Kernel plan_with_loop(Planner& planner, kernels::BlockCopyLoop combine) const {
    require(planner.shape(detail::ScatterInput::indices) == planner.shape(detail::ScatterInput::updates),
            "indices has the shape {} and updates {}, but the shapes must be equal",
            planner.shape(detail::ScatterInput::indices), planner.shape(detail::ScatterInput::updates));
    const Tensor& output = detail::declare_scatter_output(planner);
    return detail::make_scatter_kernel(
        planner, output,
        detail::make_element_index_map(output, planner.shape(detail::ScatterInput::indices), options.axis), 1,
        options.reduction, combine);
  }
};

/// The deprecated predecessor of ScatterElements.
struct Scatter {
  static constexpr Signature signature{.name = "Scatter", .types = detail::scatter_types, .inputs = {3}, .since = 9};
  Index axis = 0;

  void read(NodeReader& node) { axis = node.integer("axis", axis); }
  Kernel plan(Planner& planner) const { return ScatterElements{{axis}}.plan_with_loop(planner, nullptr); }
};

/// Returns `data` with each element of `updates` written at its own multi-index, except that the coordinate on
/// `options.axis` comes from `indices`.
template <TensorOf<ScatterElements::signature.types> Data, TensorOf<types::indices> Indices, TensorLike<Data> Updates>
Array<element_t<Data>> scatter_elements(const Data& data, const Indices& indices, const Updates& updates,
                                        ScatterElementsOptions options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(ScatterElements{options}, threads, data, indices, updates);
}

template <TensorOf<ScatterElements::signature.types> Data, TensorOf<types::indices> Indices, TensorLike<Data> Updates,
          WritableTensor<element_t<Data>> Out>
void scatter_elements_into(Out&& out, const Data& data, const Indices& indices, const Updates& updates,
                           ScatterElementsOptions options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, ScatterElements{options}, threads, data, indices, updates);
}

}  // namespace onnxhl::ops
