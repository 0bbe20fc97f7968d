#pragma once

#include <cmath>

#include "onnxhl/kernels/reduce/normalization_loops.hpp"
#include "onnxhl/ops/detail/common/precision.hpp"
#include "onnxhl/ops/detail/reduce/normalization.hpp"

namespace onnxhl::ops {

struct GroupNormalizationOptions {
  float epsilon = 1e-5F;
};

/// Implements the kernel that InstanceNormalization and GroupNormalization share.
struct ChannelGroupNormalization {
  GroupNormalizationOptions options = {};

 protected:
  struct Input {
    enum : std::uint8_t { x, scale, bias };
  };

  struct GroupGeometry {
    Index group_count = 1;
    /// The number of channels in each group.
    Index group_size = 1;
    Index batch_size = 0;
    /// The number of elements in each channel.
    Index plane_size = 0;
    /// True if the scale and bias have one value for each group instead of each channel.
    bool has_group_parameters = false;
    float epsilon = 0;

    Index get_parameter_index(Index group, Index channel) const {
      return has_group_parameters ? group : group * group_size + channel;
    }
  };

  /// Validates the operand shapes for `group_count` groups. A `group_count` of 0 makes each channel its own group.
  [[gnu::noinline]] GroupGeometry resolve_geometry(const Planner& planner, Index group_count,
                                                   bool allows_group_parameters) const {
    const Shape& shape = planner.shape(Input::x);
    require(shape.size() >= 2, "X has the shape {}, but must have a batch axis and a channel axis", shape);
    if (group_count == 0) group_count = std::max<Index>(shape[1], 1);
    require(shape[1] % group_count == 0, "the channel count of X ({}) must be divisible by num_groups ({})", shape[1],
            group_count);
    const bool has_group_parameters = allows_group_parameters && planner.size(Input::scale) == group_count;
    const Index expected_count = has_group_parameters ? group_count : shape[1];
    for (const std::size_t i : {Input::scale, Input::bias}) {
      planner.require_same_dtype(i, Input::x);
      require(planner.size(i) == expected_count, "{} has the shape {}, but must have {} elements for {} channels",
              i == Input::scale ? "scale" : "bias", planner.shape(i), expected_count, shape[1]);
    }
    return {group_count,          shape[1] / group_count, shape[0], multiply_dims(shape, 2),
            has_group_parameters, options.epsilon};
  }

  template <class T>
  [[gnu::noinline]] static Kernel plan_groups(Planner& planner, const GroupGeometry& geometry) {
    if (declare_layouts(planner)) {
      return plan_channels_last(planner, geometry, detail::MeanVarianceKernel::make_loops<T>(),
                                kernels::choose_simd_loop<detail::Affine, T, 0, 1, 2>(), compute_factors<T>);
    }
    return [geometry, loops = kernels::choose_normalization_loops<T>()](const Frame& frame) {
      const T* input = frame.in<T>(Input::x);
      const T* scales = frame.in<T>(Input::scale);
      const T* biases = frame.in<T>(Input::bias);
      T* output = frame.out<T>();
      const Index length = geometry.group_size * geometry.plane_size;
      frame.threads().parallel_for(
          geometry.batch_size * geometry.group_count, length + 40, [&](Index begin, Index end, int) {
            for (Index row = begin; row < end; ++row) {
              kernels::RowStatistics<T> statistics;
              loops.compute_statistics(&statistics, input + row * length, 1, length, true, geometry.epsilon);
              const auto [mean, inverse_std_dev] = statistics;
              for (Index channel = 0, offset = row * length; channel < geometry.group_size;
                   ++channel, offset += geometry.plane_size) {
                const Index k = geometry.get_parameter_index(row % geometry.group_count, channel);
                loops.apply_uniform(output + offset, input + offset, geometry.plane_size, mean,
                                    inverse_std_dev * scales[k], biases[k]);
              }
            }
          });
    };
  }

 private:
  using FactorFunction = void (*)(const Frame&, const GroupGeometry&, const detail::MeanVarianceKernel&, void* factors);

  /// Declares the output with the layout of the input. Returns true if that is channels-last, and false if it is
  /// row-major.
  [[gnu::noinline]] static bool declare_layouts(Planner& planner) {
    const Shape& shape = planner.shape(0);
    const Strides channels_last_strides = make_contiguous_strides(shape, make_channels_last_order(shape.size()));
    const Tensor& input = planner.require_input_layout(0, make_all_axes(shape.size()), [&](const Strides& strides) {
      return is_contiguous(shape, strides) || has_same_strides(shape, strides, channels_last_strides);
    });
    detail::declare_output_like(planner, 0, input);
    planner.allow_in_place(0, 0);
    return !input.is_contiguous();
  }

  template <class T>
  static void compute_factors(const Frame& frame, const GroupGeometry& geometry,
                              const detail::MeanVarianceKernel& mean_variance, void* factors) {
    const T* scales = frame.in<T>(Input::scale);
    auto* factor = static_cast<T*>(factors);
    for (Index row = 0; row < mean_variance.count(); ++row) {
      const T inverse_std_dev = 1 / std::sqrt(mean_variance.variances<T>(frame)[row] + geometry.epsilon);
      for (Index channel = 0; channel < geometry.group_size; ++channel) {
        *factor++ = inverse_std_dev * scales[geometry.get_parameter_index(row % geometry.group_count, channel)];
      }
    }
  }

  [[gnu::noinline]] static Kernel plan_channels_last(Planner& planner, const GroupGeometry& geometry,
                                                     const detail::MeanVarianceKernel::Loops& loops,
                                                     kernels::ElementwiseLoop affine, FactorFunction fill_factors) {
    const auto make_layout = [&](const Shape& shape) { return Tensor(planner.dtype(0), shape, nullptr); };
    const Tensor input =
        make_layout({geometry.batch_size, geometry.plane_size, geometry.group_count, geometry.group_size});
    const Tensor factors = make_layout({geometry.batch_size, 1, geometry.group_count, geometry.group_size});
    const Tensor biases = make_layout({geometry.group_count, geometry.has_group_parameters ? 1 : geometry.group_size});
    return
        [mean_variance = detail::MeanVarianceKernel(planner, input, detail::make_reduced_layout(input, {1, 3}), loops),
         geometry, fill_factors, affine_kernel = detail::make_affine_kernel(input, input, factors, biases, affine),
         table = planner.scratch(factors.bytes())](const Frame& frame) {
          mean_variance(frame);
          fill_factors(frame, geometry, mean_variance, frame.scratch<std::byte>(table));
          detail::run_affine(affine_kernel, frame, frame.output(0).raw_data(), frame.scratch<std::byte>(table),
                             frame.input(Input::bias).raw_data());
        };
  }
};

struct InstanceNormalization : ChannelGroupNormalization {
  static constexpr Signature signature{.name = "InstanceNormalization", .types = types::floats, .inputs = {3}};

  void read(NodeReader& node) { options.epsilon = node.real("epsilon", options.epsilon); }

  template <class T>
  Kernel plan(Planner& planner) const {
    return plan_groups<T>(planner, resolve_geometry(planner, 0, false));
  }
};

struct GroupNormalization : ChannelGroupNormalization {
  static constexpr Signature signature{
      .name = "GroupNormalization", .types = types::floats, .inputs = {3}, .since = 18};
  Index groups = 1;
  /// True before opset 21, where the scale and bias have one value for each group.
  bool parameters_per_group = false;
  DType stash_type = DType::float32;

  void read(NodeReader& node) {
    options.epsilon = node.real("epsilon", options.epsilon);
    groups = node.integer("num_groups");
    parameters_per_group = node.opset() < 21;
    stash_type = detail::read_precision(node, "stash_type", stash_type);
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    require(groups > 0, "num_groups is {}, but must be positive", groups);
    return plan_groups<T>(planner, resolve_geometry(planner, groups, parameters_per_group));
  }
};

template <DTypeSet Types>
Kernel plan_family(const GroupNormalization& op, Planner& planner) {
  return detail::plan_with_precision<Types>(op, planner, op.stash_type);
}

/// Standardises each channel of each batch item of `x` [N, C, ...], and then applies the channel's `scale` and `bias`.
template <TensorOf<types::floats> X, TensorLike<X> Scale, TensorLike<X> Bias>
Array<element_t<X>> instance_normalization(const X& x, const Scale& scale, const Bias& bias,
                                           GroupNormalizationOptions options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<X>>(InstanceNormalization{{options}}, threads, x, scale, bias);
}

template <TensorOf<types::floats> X, WritableTensor<element_t<X>> Out, TensorLike<X> Scale, TensorLike<X> Bias>
void instance_normalization_into(Out&& out, const X& x, const Scale& scale, const Bias& bias,
                                 GroupNormalizationOptions options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, InstanceNormalization{{options}}, threads, x, scale, bias);
}

/// Works like `instance_normalization`, but standardises `groups` groups of consecutive channels.
template <TensorOf<types::floats> X, TensorLike<X> Scale, TensorLike<X> Bias>
Array<element_t<X>> group_normalization(const X& x, const Scale& scale, const Bias& bias, Index groups,
                                        GroupNormalizationOptions options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<X>>(GroupNormalization{{options}, groups}, threads, x, scale, bias);
}

template <TensorOf<types::floats> X, WritableTensor<element_t<X>> Out, TensorLike<X> Scale, TensorLike<X> Bias>
void group_normalization_into(Out&& out, const X& x, const Scale& scale, const Bias& bias, Index groups,
                              GroupNormalizationOptions options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, GroupNormalization{{options}, groups}, threads, x, scale, bias);
}

}  // namespace onnxhl::ops
