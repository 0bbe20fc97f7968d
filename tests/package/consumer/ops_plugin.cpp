#include <cmath>

#include <onnxhl/ops/resize.hpp>

/// Returns `level`, from a job that is large enough to use the process's thread pool. A `side` of 0 is an error.
extern "C" [[gnu::visibility("default")]] int run_plugin(const char* /*demo*/, int level, std::size_t side) {
  const xt::xarray<float> image(xt::xarray<float>::shape_type{side, side}, static_cast<float>(level));
  const auto large = onnxhl::ops::resize(image, {.sizes = {600, 600}, .mode = onnxhl::ops::ResizeMode::linear});
  return static_cast<int>(std::lround(large(599, 599)));
}
