#pragma once

// The random operators. A node's seed starts a sequence that continues for the lifetime of the Session.

#include <bit>

#include "onnxhl/ops/detail/common/generated_output.hpp"
#include "onnxhl/ops/detail/common/node_generator.hpp"

namespace onnxhl::ops {

using kernels::Seed;

struct NormalOptions {
  float mean = 0;
  float scale = 1;
  Seed seed = {};

  void read(NodeReader& node) { *this = {node.real("mean", mean), node.real("scale", scale)}; }
  double draw(kernels::RandomGenerator& source) const { return mean + scale * source.next_normal(); }
};

struct UniformOptions {
  float low = 0;
  float high = 1;
  Seed seed = {};

  void read(NodeReader& node) { *this = {node.real("low", low), node.real("high", high)}; }
  double draw(kernels::RandomGenerator& source) const { return low + (double{high} - low) * source.next_uniform(); }
};

namespace detail {

/// Reads `seed`, a float in ONNX. Its bits are used, so that distinct values give distinct sequences.
[[gnu::cold]] inline Seed read_seed(NodeReader& node) {
  return node.has("seed") ? Seed(std::bit_cast<std::uint32_t>(node.real("seed"))) : Seed();
}

[[gnu::cold]] inline DType read_dtype(NodeReader& node, DType fallback) {
  return node.has("dtype") ? decode_dtype(node.integer("dtype")) : fallback;
}

}  // namespace detail

/// Samples a tensor of the shape `shape`, or of its input's shape if the node has an input.
template <class Options>
struct RandomOperator {
  Options options = {};
  /// The default is the dtype of the input, or float32 if there is none.
  DType dtype = DType::undefined;
  Shape shape = {};
  detail::NodeGenerator generator = {};

  [[gnu::cold, gnu::noinline]] void read(NodeReader& node) {
    options.read(node);
    options.seed = detail::read_seed(node);
    generator.read(node);
    dtype = detail::read_dtype(node, dtype);
    if (node.input_count() > 0) return;
    require(node.has("shape"), "attribute 'shape' is required");
    shape = node.integers("shape");
  }

  [[gnu::cold, gnu::noinline]] Kernel plan(Planner& planner) const {
    const bool has_input = planner.has_input(0);
    const DType fallback = has_input ? planner.dtype(0) : DType::float32;
    planner.skip(0);
    return detail::plan_generated_output(
        planner, dtype == DType::undefined ? fallback : dtype, types::floats, has_input ? planner.shape(0) : shape,
        [distribution = options, source = generator.get_source<kernels::RandomGenerator>(planner, options.seed)](
            const Frame&, std::span<double> values) {
          for (double& value : values) value = distribution.draw(*source);
        });
  }
};

struct RandomNormal : RandomOperator<NormalOptions> {
  static constexpr Signature signature{.name = "RandomNormal", .inputs = {0}, .pure = false};
};

struct RandomUniform : RandomOperator<UniformOptions> {
  static constexpr Signature signature{.name = "RandomUniform", .inputs = {0}, .pure = false};
};

struct RandomNormalLike : RandomOperator<NormalOptions> {
  static constexpr Signature signature{.name = "RandomNormalLike", .types = types::all, .pure = false};
};

struct RandomUniformLike : RandomOperator<UniformOptions> {
  static constexpr Signature signature{.name = "RandomUniformLike", .types = types::all, .pure = false};
};

/// Returns a tensor of `shape` sampled from a normal distribution.
template <ElementOf<types::floats> T = float>
Array<T> random_normal(const Ints& shape, NormalOptions options = {}) {
  return evaluate<T>(RandomNormal{{options, dtype_of<T>, shape}}, {});
}

template <TensorOf<types::floats> Out>
void random_normal_into(Out&& out, NormalOptions options = {}) {
  evaluate_into<element_t<Out>>(out, RandomNormal{{options, dtype_of<element_t<Out>>, Ints(out.shape())}}, {});
}

/// Returns a tensor of `shape` sampled uniformly between `options.low` and `options.high`.
template <ElementOf<types::floats> T = float>
Array<T> random_uniform(const Ints& shape, UniformOptions options = {}) {
  return evaluate<T>(RandomUniform{{options, dtype_of<T>, shape}}, {});
}

template <TensorOf<types::floats> Out>
void random_uniform_into(Out&& out, UniformOptions options = {}) {
  evaluate_into<element_t<Out>>(out, RandomUniform{{options, dtype_of<element_t<Out>>, Ints(out.shape())}}, {});
}

/// Returns random_normal with the shape and dtype of `reference`.
template <TensorOf<types::floats> Reference>
Array<element_t<Reference>> random_normal_like(const Reference& reference, NormalOptions options = {}) {
  return evaluate<element_t<Reference>>(RandomNormalLike{{options}}, {}, reference);
}

/// Returns random_uniform with the shape and dtype of `reference`.
template <TensorOf<types::floats> Reference>
Array<element_t<Reference>> random_uniform_like(const Reference& reference, UniformOptions options = {}) {
  return evaluate<element_t<Reference>>(RandomUniformLike{{options}}, {}, reference);
}

}  // namespace onnxhl::ops
