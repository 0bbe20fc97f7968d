#pragma once

#include "onnxhl/ops/pad.hpp"

namespace onnxhl::ops {

struct CenterCropPad {
  static constexpr Signature signature{.name = "CenterCropPad", .types = types::all, .inputs = {2}, .since = 18};
  /// An empty list selects all axes.
  Dims axes = {};

  void read(NodeReader& node) { axes = node.integers("axes"); }

  Kernel plan(Planner& planner) const {
    const Dims resolved_axes = axes.empty() ? make_all_axes(planner.rank(0)) : normalize_axes(axes, planner.rank(0));
    const Dims extents = planner.integers(1);
    require(extents.size() == resolved_axes.size(), "shape is {}, but must have one entry for each of the {} axes",
            extents, resolved_axes.size());
    Dims pads(2 * resolved_axes.size());
    for (std::size_t i = 0; i < resolved_axes.size(); ++i) {
      require(extents[i] >= 0, "shape is {}, but must have no negative extent", extents);
      const Index extent_change = extents[i] - planner.shape(0)[resolved_axes[i]];
      pads[i] = extent_change / 2;
      pads[resolved_axes.size() + i] = extent_change - extent_change / 2;
    }
    return [pad_kernel = detail::plan_padding(planner, pads, resolved_axes, PadMode::constant)](const Frame& frame) {
      const Tensor& output = frame.output(0);
      pad_kernel(output.raw_data(), frame.input(0).raw_data(), kernels::get_zero_element(output.dtype()),
                 frame.threads());
    };
  }
};

/// Crops or zero-pads `data` around its centre to the extents `shape` on `axes`. An empty `axes` selects all axes.
template <TensorOf<CenterCropPad::signature.types> Data>
Array<element_t<Data>> center_crop_pad(const Data& data, const Ints& shape, const Ints& axes = {},
                                       const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(CenterCropPad{axes}, threads, data, shape);
}

template <TensorOf<CenterCropPad::signature.types> Data, WritableTensor<element_t<Data>> Out>
void center_crop_pad_into(Out&& out, const Data& data, const Ints& shape, const Ints& axes = {},
                          const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, CenterCropPad{axes}, threads, data, shape);
}

}  // namespace onnxhl::ops
