#include <cstdint>
#include <filesystem>

#include <onnxhl/io.hpp>

/// Returns `level`, by way of the demo model. A `side` of 0 is an error.
extern "C" [[gnu::visibility("default")]] int run_plugin(const char* demo, int level, std::size_t side) {
  const xt::xarray<std::uint8_t> frame(xt::xarray<std::uint8_t>::shape_type{1, side, side, 3},
                                       static_cast<std::uint8_t>(level));
  onnxhl::Session session(onnxhl::io::load(std::filesystem::path(demo) / "model.onnx"));
  return session.run({{"frame", frame}}).at("picture").as<std::uint8_t>()(32, 32, 0);
}
