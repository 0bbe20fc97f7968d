#include "image/image_input.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "image_decoder.hpp"
#include "onnxhl/graph.hpp"
#include "onnxhl/io/files.hpp"
#include "output/report.hpp"

namespace onnxhl::cli {
namespace {

constexpr DTypeSet sample_types = DTypeSet(DType::uint8) | DType::uint16;

struct ImageLayout {
  /// One letter per axis, such as "NCHW".
  std::string axes;
  std::vector<Dimension> declared;

  std::optional<Index> get_extent(char axis) const {
    const std::size_t axis_index = axes.find(axis);
    return axis_index == std::string::npos ? 1 : declared[axis_index].size;
  }
};

/// Infers the layout of `input` from an axis of extent 1 or 3. If there is none, a dynamic axis is assumed to have 3
/// channels.
ImageLayout infer_image_layout(const ValueInfo& input) {
  for (const bool allow_dynamic_channels : {false, true}) {
    for (const std::string_view axes : {"NCHW", "NHWC", "CHW", "HWC", "HW"}) {
      if (!input.shape || input.is_sequence() || input.shape->size() != axes.size()) continue;
      ImageLayout layout{std::string(axes), *input.shape};
      const std::optional<Index> channel_count = layout.get_extent('C');
      if (channel_count == 1 || channel_count == 3 || (allow_dynamic_channels && !channel_count)) return layout;
    }
  }
  fail(ErrorKind::invalid_input, "input '{}' is {}, which is not declared as an image of 1 or 3 channels", input.name,
       input);
}

/// Converts RGB `pixels` to grayscale with the ITU-R BT.601 weights, as JPEG, Pillow and OpenCV do.
Tensor convert_to_grayscale(const Tensor& pixels) {
  Tensor result(pixels.dtype(), {pixels.shape()[0], pixels.shape()[1], 1});
  dispatch<sample_types>(pixels.dtype(), [&]<class Sample>() {
    const Sample* rgb = pixels.data<Sample>();
    for (Sample& luma : result.elements<Sample>()) {
      luma = static_cast<Sample>((299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000);
      rgb += 3;
    }
  });
  return result;
}

Shape compute_target_shape(const Shape& source_shape, const ImageLayout& layout, const std::vector<int>& size) {
  if (size.empty())
    return {layout.get_extent('H').value_or(source_shape[0]), layout.get_extent('W').value_or(source_shape[1]),
            source_shape[2]};
  require(layout.get_extent('W').value_or(size[0]) == size[0] && layout.get_extent('H').value_or(size[1]) == size[1],
          "--image-size is {}x{}, but the input's shape requires {}x{}", size[0], size[1],
          layout.get_extent('W').value_or(size[0]), layout.get_extent('H').value_or(size[1]));
  return {size[1], size[0], source_shape[2]};
}

/// Resizes `pixels` to `shape` bilinearly, with antialiasing as in Pillow. It runs as a graph to reuse the Resize
/// operator that is already compiled in.
Tensor resize_pixels(const Tensor& pixels, const Shape& shape) {
  check_memory({}, count_elements(shape) * get_element_bytes(pixels.dtype()));
  const Node resize{
      "Resize", {"x", "", "", "sizes"}, {"y"}, {{"mode", "linear"}, {"antialias", 1}, {"exclude_outside", 1}}};
  const Graph graph{.inputs = {{"x"}},
                    .outputs = {{"y"}},
                    .nodes = {resize},
                    .initializers = {{"sizes", Tensor::copy_from_range(shape)}}};
  return Session(Model(graph), {.threads = 1}).run({{"x", pixels}})[0].tensor();
}

double get_channel_value(const std::vector<double>& values, Index channel, Index channel_count, const char* option) {
  require(values.size() == 1 || std::ssize(values) == channel_count,
          "{} has {} values, but must have 1 or one per channel ({})", option, values.size(), channel_count);
  return values[static_cast<std::size_t>(channel) % values.size()];
}

template <class T>
T saturate_cast_to(double number) {
  if constexpr (std::integral<T>) {
    constexpr auto max_value = static_cast<double>(std::min<Index>(std::numeric_limits<T>::max(), max_element_count));
    return static_cast<T>(std::clamp<double>(std::round(number), std::numeric_limits<T>::lowest(), max_value));
  } else {
    return static_cast<T>(number);
  }
}

/// Returns the maximum sample value before normalisation. The samples of a 16-bit file are scaled to [0, 255] without
/// rounding, unless `input_dtype` is uint16.
double get_max_sample(DType pixel_dtype, DType input_dtype) {
  return pixel_dtype == DType::uint16 && input_dtype == DType::uint16 ? 65535 : 255;
}

/// Throws if rounding or clamping the normalised range [`black_value`, `white_value`] to the integer type T would lose
/// most of the image's levels.
template <std::integral T>
void check_integer_range(double black_value, double white_value) {
  constexpr double min_level_count = 16;
  constexpr double max_clamped_fraction = 0.25;
  const double stored_range = std::abs(static_cast<double>(saturate_cast_to<T>(white_value)) -
                                       static_cast<double>(saturate_cast_to<T>(black_value)));
  require(stored_range + 1 >= min_level_count &&
              stored_range + 1 >= (1 - max_clamped_fraction) * std::abs(white_value - black_value),
          "the input is {}, which cannot represent the normalised samples, {} to {}: "
          "choose --image-scale, --image-mean and --image-std for its range, {} to {}",
          dtype_of<T>, format_significant(black_value, 6), format_significant(white_value, 6),
          +std::numeric_limits<T>::lowest(), +std::numeric_limits<T>::max());
}

Tensor convert_pixels(const Tensor& pixels, DType dtype, const ImageLayout& layout, const ImageOptions& options) {
  const Index channel_count = pixels.shape()[2];
  const Index pixel_count = multiply_dims(pixels.shape(), 0, 2);
  Shape shape;
  for (const char axis : layout.axes)
    shape.push_back(axis == 'N' ? 1 : pixels.shape()[std::string_view("HWC").find(axis)]);
  Tensor result(dtype, shape);
  const double max_sample = get_max_sample(pixels.dtype(), dtype);
  const bool is_planar = layout.axes.back() == 'W';
  for (Index channel = 0; channel < channel_count; ++channel) {
    const double mean = get_channel_value(options.mean, channel, channel_count, "--image-mean");
    const double standard_deviation =
        get_channel_value(options.standard_deviation, channel, channel_count, "--image-std");
    require(std::isfinite((options.scale - mean) / standard_deviation),
            "--image-scale ({}), --image-mean ({}) and --image-std ({}) must be finite, and --image-std must not be 0",
            options.scale, mean, standard_deviation);
    const auto normalize = [&](double sample) { return (sample * options.scale - mean) / standard_deviation; };
    const Index source_channel = options.channels == "bgr" ? channel_count - 1 - channel : channel;
    dispatch<types::floats | types::signed_integers | sample_types>(dtype, [&]<class T>() {
      if constexpr (std::integral<T>) check_integer_range<T>(normalize(0), normalize(max_sample));
      T* destination = result.data<T>() + (is_planar ? channel * pixel_count : channel);
      dispatch<sample_types>(pixels.dtype(), [&]<class Sample>() {
        const Sample* source = pixels.data<Sample>() + source_channel;
        const double divisor = std::numeric_limits<Sample>::max() / max_sample;
        for (Index i = 0; i < pixel_count; ++i)
          destination[is_planar ? i : i * channel_count] =
              saturate_cast_to<T>(normalize(source[i * channel_count] / divisor));
      });
    });
  }
  return result;
}

std::string format_list(const std::vector<double>& values) {
  return join_strings(values, ",", [](double number) { return text("{}", number); });
}

}  // namespace

bool is_image(const std::filesystem::path& path) { return image_format(io::read_bytes(path, 8).bytes).has_value(); }

Tensor read_image(const std::filesystem::path& path, const ValueInfo& input, const ImageOptions& options) {
  try {
    const ImageLayout layout = infer_image_layout(input);
    const Index channel_count = layout.get_extent('C').value_or(3);
    DecodedImage image = decode_image(io::read_bytes(path).bytes, true);
    if (image.pixels.dtype() == DType::uint16)
      image.notes.push_back(text("16-bit samples read as 0 to {}", get_max_sample(DType::uint16, input.dtype)));
    const Tensor pixels = channel_count == 1 ? convert_to_grayscale(image.pixels) : image.pixels;
    const Shape& source_shape = pixels.shape();
    const Shape target_shape = compute_target_shape(source_shape, layout, options.size);
    if (target_shape != source_shape) image.notes.push_back(text("resized to {}x{}", target_shape[1], target_shape[0]));
    Tensor result = convert_pixels(target_shape == source_shape ? pixels : resize_pixels(pixels, target_shape),
                                   input.dtype, layout, options);
    const std::string notes = join_strings(image.notes, "", [](const std::string& note) { return ", " + note; });
    print_error("{}: {}x{} pixels{}{} became '{}' {}: {}, {}, (sample * {} - {}) / {}", io::Source(path),
                source_shape[1], source_shape[0], notes, notes.empty() ? "" : ",", input.name, result, layout.axes,
                channel_count == 1 ? "grey" : options.channels, format_significant(options.scale, 6),
                format_list(options.mean), format_list(options.standard_deviation));
    return result;
  } catch (const Error& error) {
    fail(error.kind(), "cannot use the image {}: {}", io::Source(path), error);
  }
}

}  // namespace onnxhl::cli
