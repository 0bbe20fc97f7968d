#pragma once

// Operators share packed constants through this interface, which the Model's constant store implements.

#include <cstdint>
#include <string_view>

#include "onnxhl/operator/planning/node_cache.hpp"
#include "onnxhl/operator/planning/planned_operand.hpp"

namespace onnxhl {

/// Identifies a packed form of constants. Two nodes with equal keys share the bytes, so a key must include every
/// value that those bytes depend on.
class PackingKey {
 public:
  /// `format` names the packing function. It must be a string literal.
  explicit PackingKey(std::string_view format) : format_(format) {}

  /// Adds `parameters` with their count, so that adjacent lists cannot be confused.
  [[gnu::noinline]] PackingKey& add(const Dims& parameters) {
    fields_.push_back(static_cast<Index>(parameters.size()));
    fields_.append(parameters);
    return *this;
  }

  /// Adds the dtype, shape and strides of `layout`. The stride of an axis of extent 1 is ignored.
  [[gnu::noinline]] PackingKey& add_layout(const Tensor& layout) {
    Strides strides = layout.strides();
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      if (layout.shape()[axis] == 1) strides[axis] = 0;
    }
    return add({static_cast<Index>(layout.dtype())}).add(layout.shape()).add(strides);
  }

  /// Adds the identity of the constant `input`, whose elements are converted to `compute_dtype` before packing.
  [[gnu::noinline]] PackingKey& add_constant(const PlannedInput& input, DType compute_dtype) {
    const auto id = static_cast<Index>(reinterpret_cast<std::intptr_t>(input.constant_id));
    return add({id, static_cast<Index>(compute_dtype)}).add_layout(input.value->tensor());
  }

  std::string_view format() const { return format_; }
  const Dims& fields() const { return fields_; }

 private:
  std::string_view format_;
  Dims fields_;
};

namespace detail {

class PackingCache {
 public:
  PackingCache() = default;
  PackingCache(const PackingCache&) = delete;
  PackingCache& operator=(const PackingCache&) = delete;
  PackingCache(PackingCache&&) = delete;
  PackingCache& operator=(PackingCache&&) = delete;
  virtual ~PackingCache() = default;

  /// Returns the item for `key`. The first call creates it with `pack`, which allocates `bytes`.
  virtual NodeCache::Item get_or_pack(const PackingKey& key, Index bytes, FunctionRef<NodeCache::Item()> pack) = 0;

  /// Returns the copy of the constant `input` that has the dtype and strides of `layout`. The first call creates it
  /// with `convert`. It is virtual so that typed functions, which have no constants, do not compile it.
  virtual Tensor get_or_convert(const PlannedInput& input, const Tensor& layout, FunctionRef<Tensor()> convert) = 0;
};

/// The caches in which a Planner stores what it derives from constants. All members are null outside a graph.
struct ConstantCaches {
  NodeCache* node = nullptr;
  PackingCache* model = nullptr;
  /// The remaining bytes that the plan may allocate for precomputed values. It is null during a run.
  Index* folding_budget = nullptr;
};

}  // namespace detail
}  // namespace onnxhl
