// Runs the demo model on frames of several sizes. Shapes are inferred from the inputs of each run.
// Prints: uint8[1,720,1280,3] gives uint8[64,128,3], whose centre is 90

#include <cstdint>
#include <cstdio>

#include <onnxhl/io.hpp>

int main(int argc, char** argv) try {
  const onnxhl::Model model = onnxhl::io::load(argc > 1 ? argv[1] : "model.onnx");
  for (const onnxhl::ValueInfo& input : model.inputs())
    std::puts(onnxhl::text("feed {} as {}", input.name, input).c_str());

  onnxhl::Session session(model, {.threads = 2});
  onnxhl::Outputs outputs;
  for (const std::size_t height : {90U, 360U, 720U}) {
    const xt::xarray<std::uint8_t> frame(xt::xarray<std::uint8_t>::shape_type{1, height, height * 16 / 9, 3}, 90);
    session.run({{"frame", frame}}, outputs);  // This reads `frame` in place and reuses the output buffers.
    const auto picture = outputs.at("picture").as<std::uint8_t>();
    std::puts(
        onnxhl::text("{} gives {}, whose centre is {}", onnxhl::Tensor(frame), outputs[0], picture(32, 32, 0)).c_str());
  }
} catch (const onnxhl::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
