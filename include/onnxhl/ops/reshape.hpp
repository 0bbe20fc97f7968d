#pragma once

#include <cstring>
#include <optional>
#include <utility>

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/operator/views.hpp"

namespace onnxhl::ops {

struct ReshapeOptions {
  /// If true, a 0 in the shape is an extent of 0. Otherwise it copies the input's extent on that axis.
  bool allow_zero = false;
};

namespace detail {

/// Resolves the 0 and -1 entries of `requested`.
[[gnu::noinline]] inline Shape resolve_target_shape(const Shape& input, const Dims& requested, ReshapeOptions options) {
  Shape shape = requested;
  Index* inferred = nullptr;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1) {
      require(inferred == nullptr,
              "the target shape {} contains -1 more than once, but only one extent can be inferred", requested);
      inferred = &shape[axis];
      *inferred = 1;
    } else if (shape[axis] == 0 && !options.allow_zero) {
      require(axis < input.size(),
              "the target shape {} has a 0 that copies axis {}, but the data shape {} has no such axis", requested,
              axis, input);
      shape[axis] = input[axis];
    }
    require(shape[axis] >= 0, "the target shape {} has a negative extent, but only -1 is allowed", requested);
  }
  const Index element_count = multiply_dims(input);
  if (inferred != nullptr) {
    const Index known_element_count = count_elements(shape);
    require(known_element_count != 0, "the -1 in the target shape {} is ambiguous: the other extents must be nonzero",
            requested);
    *inferred = element_count / known_element_count;
  }
  require(count_elements(shape) == element_count,
          "data has {} elements, in the shape {}, but the target shape {} must have the same element count",
          element_count, input, requested);
  return shape;
}

}  // namespace detail

struct Reshape {
  static constexpr Signature signature{.name = "Reshape", .types = types::all, .inputs = {1, 2}};
  ReshapeOptions options = {};
  /// Before opset 5 the shape is an attribute.
  std::optional<Dims> shape = {};

  void read(NodeReader& node) {
    options.allow_zero = node.flag("allowzero");
    if (node.opset() < 5) shape = node.integers("shape");
  }

  Kernel plan(Planner& planner) const {
    if (!shape)
      require(planner.rank(1) <= 1, "the input 'shape' must have rank 0 or 1, but has the shape {}", planner.shape(1));
    return plan_reshape_view(
        planner, detail::resolve_target_shape(planner.shape(0), shape ? *shape : planner.integers(1), options));
  }

  bool run_small(SmallOperands in, SmallResult& out) const {
    if (shape || in.size() != 2 || !in[1].has_integer_dtype() || in[1].shape.size() > 1) return false;
    if (in[0].bytes() > SmallResult::capacity || in[1].size > Index{SmallOperand::max_rank}) return false;
    out.shape = detail::resolve_target_shape(in[0].shape, in[1].integers(), options);
    out.bytes = in[0].bytes();
    std::memcpy(out.data, in[0].data, static_cast<std::size_t>(out.bytes));
    return true;
  }
};

/// Returns the elements of `data`, in row-major order, with the new `shape`. One extent may be -1, and is then
/// inferred.
template <TensorOf<Reshape::signature.types> Data>
Array<element_t<Data>> reshape(const Data& data, const Ints& shape, ReshapeOptions options = {},
                               const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Reshape{options}, threads, data, shape);
}

/// This overload moves the storage of `data` into the result.
template <Element T>
Array<T> reshape(Array<T>&& data, const Ints& shape, ReshapeOptions options = {}, const ThreadPool& /*threads*/ = {}) {
  const Shape resolved = detail::resolve_target_shape(Shape(data.shape().begin(), data.shape().end()), shape, options);
  const ArrayShape extents(resolved.begin(), resolved.end());
  data.resize(extents);  // The storage is kept, because the element count is unchanged.
  return std::move(data);
}

template <TensorOf<Reshape::signature.types> Data, WritableTensor<element_t<Data>> Out>
void reshape_into(Out&& out, const Data& data, const Ints& shape, ReshapeOptions options = {},
                  const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, Reshape{options}, threads, data, shape);
}

}  // namespace onnxhl::ops
