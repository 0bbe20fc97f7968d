#pragma once

#include <utility>

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/resample/resize_plan.hpp"

namespace onnxhl::ops {

struct Resize {
  /// The input positions.
  struct Input {
    static constexpr std::size_t x = 0;
    static constexpr std::size_t roi = 1;
    static constexpr std::size_t scales = 2;
    static constexpr std::size_t sizes = 3;
  };

  static constexpr Signature signature{
      .name = "Resize", .types = types::all - types::tiny_floats - types::tiny_integers, .inputs = {1, 4}, .since = 10};
  template <class T>
  using Compute = T;
  /// `options.sizes`, `options.scales` and `options.roi` apply if the corresponding inputs are omitted.
  ResizeOptions options = {};
  /// The input index of `scales`. It is 1 before opset 11, which has no `roi` input.
  std::size_t scales_input = Input::scales;

  void read(NodeReader& node) {
    options.mode = node.choice("mode", {"nearest", "linear", "cubic"}, options.mode);
    if (node.opset() < 11) {
      use_legacy_semantics();
      return;
    }
    options.coordinates = node.choice("coordinate_transformation_mode",
                                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"},
                                      options.coordinates);
    options.nearest =
        node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}, options.nearest);
    options.antialias = node.flag("antialias");
    options.exclude_outside = node.flag("exclude_outside");
    options.cubic_coefficient = node.real("cubic_coeff_a", options.cubic_coefficient);
    options.axes.append(node.integers("axes"));
    options.aspect = node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}, options.aspect);
    options.extrapolation_value = node.real("extrapolation_value", options.extrapolation_value);
  }

  template <class T>
  Kernel plan(Planner& planner) const {
    if constexpr (ElementOf<T, types::complexes>) {
      const T fill_value = options.extrapolation_value;
      return plan_with_traits(planner, kernels::make_resample_traits<typename T::value_type>(), &fill_value);
    } else if constexpr (ElementOf<T, types::numbers>) {
      const T fill_value = kernels::round_saturate<T>(options.extrapolation_value);
      return plan_with_traits(planner, kernels::make_resample_traits<T>(), &fill_value);
    } else {
      const bool fill_value = options.extrapolation_value != 0;
      return plan_with_traits(planner, {}, std::same_as<T, bool> ? &fill_value : nullptr);
    }
  }

  /// Selects the coordinate mode, nearest mode and input positions of Upsample and of Resize in opset 10.
  void use_legacy_semantics() {
    options.coordinates = CoordinateMode::asymmetric;
    options.nearest = NearestMode::by_direction;
    scales_input = 1;
  }

 private:
  /// `fill_value` points to the extrapolation value in the input's dtype. Null means that dtype's zero.
  [[gnu::noinline]] Kernel plan_with_traits(Planner& planner, const kernels::ResampleTraits& traits,
                                            const void* fill_value) const {
    const std::size_t rank = planner.rank(Input::x);
    detail::ResizeRequest request{
        .axes = options.axes.empty() ? make_all_axes(rank) : normalize_axes(options.axes, rank),
        .sizes = planner.has_input(Input::sizes) ? planner.integers(Input::sizes) : options.sizes.slice(0),
        .scales = planner.has_input(scales_input) ? planner.reals(scales_input)
                                                  : detail::DoubleVector(options.scales.begin(), options.scales.end()),
        .roi = {}};
    Tensor fill_tensor;
    if (options.coordinates == CoordinateMode::tf_crop_and_resize) {
      request.roi = planner.has_input(Input::roi) ? planner.reals(Input::roi)
                                                  : detail::DoubleVector(options.roi.begin(), options.roi.end());
      const DType dtype = planner.dtype(Input::x);
      fill_tensor =
          kernels::clone({dtype, {}, fill_value != nullptr ? fill_value : kernels::get_zero_element(dtype)}, {});
    }
    planner.skip(Input::roi);
    detail::ResizedAxes axes = detail::resolve_resized_axes(planner.shape(Input::x), request, options.aspect);
    return detail::ResizePlanner(planner, options, traits, axes).plan(fill_tensor);
  }
};

/// The deprecated predecessor of Resize.
struct Upsample : Resize {
  static constexpr Signature signature{.name = "Upsample", .types = Resize::signature.types, .inputs = {1, 2}};

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): operators are only called by their own type
  void read(NodeReader& node) {
    use_legacy_semantics();
    options.mode = node.choice("mode", {"nearest", node.opset() < 7 ? "bilinear" : "linear"}, options.mode);
    if (node.opset() < 7) {
      options.scales = {1, 1, node.real("height_scale"), node.real("width_scale")};
    } else if (node.opset() < 9) {
      options.scales = node.reals("scales");
    }
  }
};

/// Resamples `data` to `options.sizes`, or by `options.scales`. Integers round to nearest and saturate.
template <TensorOf<Resize::signature.types> Data>
Array<element_t<Data>> resize(const Data& data, ResizeOptions options, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>>(Resize{std::move(options)}, threads, data);
}

/// If `options` has neither sizes nor scales, `data` is resized to the shape of `out`.
template <TensorOf<Resize::signature.types> Data, WritableTensor<element_t<Data>> Out>
void resize_into(Out&& out, const Data& data, ResizeOptions options = {}, const ThreadPool& threads = {}) {
  if (options.sizes.empty() && options.scales.empty()) {
    const Shape shape(out.shape().begin(), out.shape().end());
    options.sizes.append(options.axes.empty() ? shape
                                              : permute_dims(shape, normalize_axes(options.axes, shape.size())));
  }
  evaluate_into<element_t<Data>>(out, Resize{std::move(options)}, threads, data);
}

}  // namespace onnxhl::ops
