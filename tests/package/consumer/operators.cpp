#include <cstdint>

#include <onnxhl/io.hpp>  // in both files, so that a definition that is not inline fails to link
#include <onnxhl/ops.hpp>
#include <xtensor/core/xmath.hpp>
#include <xtensor/views/xview.hpp>

namespace ops = onnxhl::ops;

bool operators_work(const xt::xarray<std::uint8_t>& frame) {
  auto small = ops::resize(frame, {.sizes = {1, 360, 640, 3}, .mode = ops::ResizeMode::linear});
  auto boxed = ops::pad(small, {0, 140, 0, 0, 0, 140, 0, 0}, {.value = 114});
  auto rgb = ops::gather(boxed, xt::xarray<std::int64_t>{2, 1, 0}, 3);
  auto red = ops::gather(rgb, 0, 3);
  auto both = ops::concat(0, red, red);
  auto flat = ops::reshape(std::move(both), {0, -1});
  auto marked = ops::scatter_nd(flat, xt::xarray<std::int64_t>{{0, 5}, {1, 7}}, xt::xarray<std::uint8_t>{255, 255});

  xt::xarray<std::uint8_t> canvas(xt::xarray<std::uint8_t>::shape_type{1, 640, 640, 3}, 114);
  const auto camera = onnxhl::view(frame.data(), frame.shape(), frame.strides());
  ops::resize_into(xt::view(canvas, xt::all(), xt::range(140, 500)), camera, {.mode = ops::ResizeMode::linear});

  return canvas == boxed && xt::sum(marked)() == 2 * (640 * (360 * frame(0, 0, 0, 0) + 280 * 114) + 255 - 114);
}
