// Draws boxes on the faces in a photo, with a RetinaFace model that takes uint8[batch,1080,1920,3] in BGR order.
// usage: detect_faces MODEL PHOTO PICTURE.png    PHOTO is a PNG or JPEG, or a frame for the model in .npy or .pb.
// Prints: faces: 2

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>

#include <onnxhl/io.hpp>
#include <onnxhl/io/files.hpp>
#include <onnxhl/ops/gather.hpp>
#include <onnxhl/ops/non_max_suppression.hpp>
#include <onnxhl/ops/pad.hpp>
#include <onnxhl/ops/resize.hpp>
#include <png.h>

#include "image_decoder.hpp"

namespace {

namespace ops = onnxhl::ops;
using onnxhl::Index;
using Image = onnxhl::Array<std::uint8_t>;

constexpr Index height = 1080;
constexpr Index width = 1920;

template <class Pixels>
Image swap_red_and_blue(const Pixels& pixels) {
  return ops::gather(pixels, xt::xarray<Index>{2, 1, 0}, 3);
}

/// Reads the file at `path` as an RGB frame. A photo is resized to fit, and is padded at the bottom and right.
Image read_frame(const char* path) {
  const onnxhl::io::Payload file = onnxhl::io::read_bytes(path);
  if (!onnxhl::cli::image_format(file.bytes))
    return swap_red_and_blue(onnxhl::io::read_tensor(path).as<std::uint8_t>());
  const onnxhl::Tensor photo = onnxhl::cli::decode_image(file.bytes).pixels;
  const Image resized = ops::resize(photo.reshaped({1, photo.shape()[0], photo.shape()[1], 3}).as<std::uint8_t>(),
                                    {.sizes = {height, width},
                                     .mode = ops::ResizeMode::linear,
                                     .antialias = true,
                                     .axes = {1, 2},
                                     .aspect = ops::AspectPolicy::not_larger});
  return ops::pad(resized, {0, 0, height - resized.shape(1), width - resized.shape(2)}, {.axes = {1, 2}});
}

/// Converts each box in place from anchor offsets to centre x, centre y, width and height. There are two square anchors
/// in each cell of three grids.
void decode_boxes(float* box) {
  for (const Index cell_size : {8, 16, 32}) {
    const Index column_count = onnxhl::divide_up(width, cell_size);
    for (Index i = 0; i < 2 * column_count * onnxhl::divide_up(height, cell_size); ++i, box += 4) {
      const auto anchor_size = static_cast<float>(cell_size * cell_size * (1 + i % 2)) / 4;
      const Index cell_origin[] = {i / 2 % column_count * cell_size, i / 2 / column_count * cell_size};
      for (const int axis : {0, 1}) {
        box[axis] = static_cast<float>(2 * cell_origin[axis] + cell_size) / 2 + 0.1F * box[axis] * anchor_size;
        box[axis + 2] = std::exp(0.2F * box[axis + 2]) * anchor_size;
      }
    }
  }
}

void draw_box(Image& frame, const float* box) {
  const auto get_edge = [&](int axis, float direction) {
    const auto limit = static_cast<float>(axis == 0 ? width : height);
    return std::lround(std::clamp(box[axis] + direction * box[axis + 2] / 2, 0.F, limit));
  };
  constexpr Index line_width = 4;
  for (Index y = get_edge(1, -1), top = y, bottom = get_edge(1, 1); y < bottom; ++y) {
    for (Index x = get_edge(0, -1), left = x, right = get_edge(0, 1); x < right; ++x) {
      if (std::min({y - top, bottom - 1 - y, x - left, right - 1 - x}) >= line_width) continue;
      for (const int channel : {0, 1, 2}) frame(0, y, x, channel) = channel == 1 ? 255 : 0;
    }
  }
}

void write_png(const char* path, const Image& frame) {
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  png.width = width;
  png.height = height;
  png.format = PNG_FORMAT_RGB;
  onnxhl::require(png_image_write_to_file(&png, path, 0, frame.data(), 0, nullptr) != 0, "cannot write '{}'", path);
}

}  // namespace

int main(int argc, char** argv) try {
  onnxhl::require(argc == 4, "usage: detect_faces MODEL PHOTO PICTURE.png");
  onnxhl::Session session(onnxhl::io::load(argv[1]));
  Image frame = read_frame(argv[2]);
  const onnxhl::Outputs outputs = session.run({{"images", swap_red_and_blue(frame)}});

  auto boxes = outputs[0].as<float>();
  onnxhl::require(outputs[0].shape() == onnxhl::Shape{1, 85200, 4}, "this is not RetinaFace: its boxes are {}",
                  outputs[0]);
  decode_boxes(boxes.data());
  const auto scores = ops::gather(outputs[1].as<float>(), 1, 2);
  const auto selected =
      ops::non_max_suppression(boxes, onnxhl::view(scores.data(), {1, 1, scores.size()}),
                               {.iou_threshold = 0.4F, .score_threshold = 0.6F, .center_point_box = true});

  for (std::size_t face = 0; face < selected.shape(0); ++face) draw_box(frame, &boxes(0, selected(face, 2), 0));
  write_png(argv[3], frame);
  std::printf("faces: %zu\n", selected.shape(0));
} catch (const onnxhl::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
