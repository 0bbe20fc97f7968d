// Feeds a model's state output back as an input for each chunk, as speech and audio models require.
// Prints: after 4 chunks the state is 10 and 100

#include <cstdio>

#include <onnxhl/graph.hpp>

int main() {
  // A running sum substitutes for a model from io::load.
  const onnxhl::Graph graph{.inputs = {{"chunk"}, {"state"}},
                            .outputs = {{"next_state"}},
                            .nodes = {{"Add", {"state", "chunk"}, {"next_state"}}}};
  onnxhl::Session session{onnxhl::Model(graph)};

  onnxhl::Value state = xt::xarray<float>{0, 0};
  onnxhl::Outputs outputs;
  for (const float sample : {1.F, 2.F, 3.F, 4.F}) {
    // A run never overwrites a buffer that is still referenced, so the state needs no copy.
    session.run({{"chunk", xt::xarray<float>{sample, 10 * sample}}, {"state", state}}, outputs);
    state = outputs.at("next_state");
  }
  const auto sums = state.as<float>();
  std::printf("after 4 chunks the state is %g and %g\n", sums(0), sums(1));
}
