#pragma once

#include <cstdint>

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/indexing/strided_copy_planner.hpp"

namespace onnxhl::ops {

/// Selects how a channel index is decomposed: as (block row, block column, depth) or as (depth, block row, block
/// column).
enum class DepthMode : std::uint8_t { dcr, crd };

namespace detail {

[[gnu::noinline]] inline const Tensor& require_image_input(Planner& planner, Index block_size) {
  require(planner.rank(0) == 4, "input has the shape {}, but must have the axes N, C, H, W", planner.shape(0));
  require(block_size > 0, "blocksize is {}, but must be positive", block_size);
  return planner.strided(0);
}

}  // namespace detail

struct DepthToSpace {
  static constexpr Signature signature{.name = "DepthToSpace", .types = types::all};
  Index block = 1;
  DepthMode mode = DepthMode::dcr;

  void read(NodeReader& node) {
    block = node.integer("blocksize");
    mode = node.choice("mode", {"DCR", "CRD"}, mode);
  }

  Kernel plan(Planner& planner) const {
    const Tensor& input = detail::require_image_input(planner, block);
    const Shape& shape = input.shape();
    const Strides& strides = input.strides();
    const Index block_area = multiply_checked(block, block);
    require(shape[1] % block_area == 0,
            "the channel count of input ({}) must be divisible by the square of blocksize ({})", shape[1], block);
    const Index depth = shape[1] / block_area;
    const Index column_stride = mode == DepthMode::dcr ? depth * strides[1] : strides[1];
    detail::StridedCopyPlanner copy_planner;
    copy_planner.add_axis({{shape[0], strides[0]}});
    copy_planner.add_axis({{depth, mode == DepthMode::dcr ? strides[1] : multiply_checked(block_area, strides[1])}});
    copy_planner.add_axis({{shape[2], strides[2]}, {block, block * column_stride}});
    copy_planner.add_axis({{shape[3], strides[3]}, {block, column_stride}});
    return copy_planner.plan(planner);
  }
};

struct SpaceToDepth {
  static constexpr Signature signature{.name = "SpaceToDepth", .types = types::all};
  Index block = 1;

  void read(NodeReader& node) { block = node.integer("blocksize"); }

  Kernel plan(Planner& planner) const {
    const Tensor& input = detail::require_image_input(planner, block);
    const Shape& shape = input.shape();
    const Strides& strides = input.strides();
    require(shape[2] % block == 0 && shape[3] % block == 0,
            "the height and width of input (shape {}) must be divisible by blocksize ({})", shape, block);
    detail::StridedCopyPlanner copy_planner;
    copy_planner.add_axis({{shape[0], strides[0]}});
    copy_planner.add_axis({{block, strides[2]}, {block, strides[3]}, {shape[1], strides[1]}});
    for (const int axis : {2, 3})
      copy_planner.add_axis({{shape[axis] / block, multiply_checked(block, strides[axis])}});
    return copy_planner.plan(planner);
  }
};

/// Rearranges the channels of the NCHW tensor `data` into square blocks of `block_size` x `block_size` pixels.
template <TensorOf<DepthToSpace::signature.types> Data>
Array<element_t<Data>> depth_to_space(const Data& data, Index block_size, DepthMode mode = DepthMode::dcr,
                                      const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(DepthToSpace{block_size, mode}, threads, data);
}

template <TensorOf<DepthToSpace::signature.types> Data, WritableTensor<element_t<Data>> Out>
void depth_to_space_into(Out&& out, const Data& data, Index block_size, DepthMode mode = DepthMode::dcr,
                         const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, DepthToSpace{block_size, mode}, threads, data);
}

/// Rearranges square blocks of `block_size` x `block_size` pixels of the NCHW tensor `data` into channels.
template <TensorOf<SpaceToDepth::signature.types> Data>
Array<element_t<Data>> space_to_depth(const Data& data, Index block_size, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(SpaceToDepth{block_size}, threads, data);
}

template <TensorOf<SpaceToDepth::signature.types> Data, WritableTensor<element_t<Data>> Out>
void space_to_depth_into(Out&& out, const Data& data, Index block_size, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, SpaceToDepth{block_size}, threads, data);
}

}  // namespace onnxhl::ops
