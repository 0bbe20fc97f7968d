// Edits the demo model's graph before constructing a Model from it.
// Prints: uint8[1,2,2,3] gives uint8[1,36,64,3], whose centre is 103

#include <cstdint>
#include <cstdio>

#include <onnxhl/io.hpp>

int main(int argc, char** argv) try {
  onnxhl::Graph graph = onnxhl::io::read(argc > 1 ? argv[1] : "model.onnx");

  // Set an attribute.
  for (onnxhl::Node& node : graph.nodes) {
    if (node.op_type == "Resize") node.attributes["mode"] = "linear";
  }
  // Fix an input's dimensions. `{.name = "height"}` would make one dynamic.
  graph.inputs[0].shape = {{{.size = 1}, {.size = 2}, {.size = 2}, {.size = 3}}};
  // Extract the subgraph between the values "frame" and "small".
  graph = onnxhl::io::cut(graph, {"frame"}, {"small"});

  const xt::xarray<std::uint8_t> frame{{{{0, 0, 0}, {200, 200, 200}}, {{0, 0, 0}, {200, 200, 200}}}};
  const onnxhl::Model model(graph);
  const onnxhl::Value small = onnxhl::Session(model).run({{"frame", frame}}).at("small");
  std::puts(
      onnxhl::text("{} gives {}, whose centre is {}", model.inputs()[0], small, small.as<std::uint8_t>()(0, 18, 32, 0))
          .c_str());
} catch (const onnxhl::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
