// Runs the demo model with caller-owned input and output buffers.
// Prints: the bar is 114 and the frame 7

#include <cstdint>
#include <cstdio>
#include <vector>

#include <onnxhl/io.hpp>

int main(int argc, char** argv) try {
  onnxhl::Session session(onnxhl::io::load(argc > 1 ? argv[1] : "model.onnx"));
  const std::vector<std::uint8_t> input_buffer(std::size_t{360} * 640 * 3, 7);
  std::vector<std::uint8_t> output_buffer(std::size_t{64} * 128 * 3);

  onnxhl::Outputs outputs;
  outputs.bind("picture", onnxhl::view(output_buffer.data(), {64, 128, 3}));
  session.run({{"frame", onnxhl::view(input_buffer.data(), {1, 360, 640, 3})}}, outputs);

  std::printf("the bar is %d and the frame %d\n", output_buffer.front(), output_buffer[output_buffer.size() / 2]);
} catch (const onnxhl::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
