// Adds an operator in a custom domain, through the interface that the standard operators use.
// Prints: 0 0.5 1.5

#include <cmath>
#include <cstdio>

#include <onnxhl/graph.hpp>
#include <onnxhl/graph/adapter.hpp>

namespace {

/// Rounds to a multiple of `step`.
struct Snap {
  static constexpr onnxhl::Signature signature{.name = "Snap", .types = onnxhl::types::floats, .domain = "example"};
  float step = 1;

  void read(onnxhl::NodeReader& node) {
    step = node.real("step", step);
    onnxhl::require(step > 0, "step is {}, but must be positive", step);
  }

  /// Called once for each input shape. It declares the outputs, and returns the kernel that each run calls.
  template <class T>
  onnxhl::Kernel plan(onnxhl::Planner& planner) const {
    planner.output(0, planner.shape(0));
    return [unit = T{step}](const onnxhl::Frame& frame) {
      const T* x = frame.in<T>(0);
      T* y = frame.out<T>();
      for (onnxhl::Index i = 0; i < frame.input(0).size(); ++i) y[i] = std::round(x[i] / unit) * unit;
    };
  }
};

}  // namespace

int main() {
  const onnxhl::Node snap{"Snap", {"x"}, {"y"}, {{"step", 0.5F}}, "snap", "example"};
  const onnxhl::Graph graph{.inputs = {{"x"}}, .outputs = {{"y"}}, .nodes = {snap}};

  onnxhl::ModelOptions options;  // io::load also accepts these options.
  options.operators.add<Snap>();
  onnxhl::Session session(onnxhl::Model(graph, options));

  const auto y = session.run({{"x", xt::xarray<double>{0.1, 0.6, 1.4}}}).at("y").as<double>();
  std::printf("%g %g %g\n", y(0), y(1), y(2));
}
