// usage: consumer DEMO_FOLDER

#include <algorithm>
#include <cstdint>
#include <filesystem>

#include <onnxhl/io.hpp>

bool operators_work(const xt::xarray<std::uint8_t>& frame);

int main(int /*argc*/, char** argv) {
  const std::filesystem::path demo = argv[1];
  const auto frame = onnxhl::io::read_tensor(demo / "test_data_set_0/input_0.pb").as<std::uint8_t>();
  const auto expected = onnxhl::io::read_tensor(demo / "test_data_set_0/output_0.pb").as<std::uint8_t>();
  const auto is_right = [&](const onnxhl::Outputs& outputs) {
    const auto picture = outputs.at("picture").as<std::uint8_t>();
    return std::equal(picture.begin(), picture.end(), expected.begin(), expected.end());
  };

  const onnxhl::Model model = onnxhl::io::load(demo / "model.onnx");
  onnxhl::Session session(model, {.threads = 2});
  auto outputs = session.run({{"frame", frame}});
  session.run({{"frame", frame}}, outputs);

  onnxhl::Graph graph = onnxhl::io::read(demo / "model.onnx");
  const onnxhl::Model plain(std::move(graph), {.optimize = false});

  const xt::xarray<std::uint8_t> grey(xt::xarray<std::uint8_t>::shape_type{1, 720, 1280, 3}, 200);
  return is_right(outputs) && is_right(onnxhl::Session(plain).run({{"frame", frame}})) && operators_work(grey) ? 0 : 1;
}
