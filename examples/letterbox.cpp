// Resizes a camera frame into a square canvas in one pass, without copying either.
// Prints: rows 139, 140, 499 and 500 hold 114, 30, 30 and 114

#include <cstdint>
#include <cstdio>
#include <vector>

#include <onnxhl/ops/resize.hpp>
#include <xtensor/views/xview.hpp>

int main() {
  constexpr int height = 1080;
  constexpr int width = 1920;
  constexpr int row_bytes = width * 3 + 64;  // Camera drivers often pad each row.
  const std::vector<std::uint8_t> pixels(std::size_t{height} * row_bytes, 30);
  const auto camera = onnxhl::view(pixels.data(), {height, width, 3}, {row_bytes, 3, 1});

  constexpr int side = 640;
  constexpr int row_count = side * height / width;
  constexpr int top = (side - row_count) / 2;
  xt::xarray<std::uint8_t> canvas(xt::xarray<std::uint8_t>::shape_type{side, side, 3}, 114);
  onnxhl::ops::resize_into(xt::view(canvas, xt::range(top, top + row_count)), camera,
                           {.mode = onnxhl::ops::ResizeMode::linear});

  std::printf("rows 139, 140, 499 and 500 hold %d, %d, %d and %d\n", canvas(139, 0, 0), canvas(140, 0, 0),
              canvas(499, 0, 0), canvas(500, 0, 0));
}
