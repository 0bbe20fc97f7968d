// Composes the six core operators on xtensor containers. Only onnxhl::ops is needed.
// Prints: [2,409600] sums to 133017882

#include <cstdint>
#include <cstdio>
#include <numeric>

#include <onnxhl/ops/concat.hpp>
#include <onnxhl/ops/gather.hpp>
#include <onnxhl/ops/pad.hpp>
#include <onnxhl/ops/reshape.hpp>
#include <onnxhl/ops/resize.hpp>
#include <onnxhl/ops/scatter_nd.hpp>

namespace ops = onnxhl::ops;

int main() {
  const xt::xarray<std::uint8_t> frame(xt::xarray<std::uint8_t>::shape_type{1, 720, 1280, 3}, 200);

  auto resized = ops::resize(frame, {.sizes = {1, 360, 640, 3}, .mode = ops::ResizeMode::linear});
  auto padded = ops::pad(resized, {0, 140, 0, 0, 0, 140, 0, 0}, {.value = 114});
  auto rgb = ops::gather(padded, xt::xarray<std::int64_t>{2, 1, 0}, 3);
  auto red = ops::gather(rgb, 0, 3);  // A scalar index drops the axis.
  auto stacked = ops::concat(0, red, red);
  auto flat = ops::reshape(std::move(stacked), {0, -1});  // This reuses the storage of `stacked`.
  auto scattered = ops::scatter_nd(flat, xt::xarray<std::int64_t>{{0, 5}, {1, 7}}, xt::xarray<std::uint8_t>{255, 255});

  std::printf("[%zu,%zu] sums to %d\n", scattered.shape(0), scattered.shape(1),
              std::accumulate(scattered.begin(), scattered.end(), 0));
}
