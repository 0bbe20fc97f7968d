// Tests the features that only the C++ interface has. The Python tests in this directory check the file formats.

#include <filesystem>

#include <onnx/defs/parser.h>

#include "onnxhl/io.hpp"
#include "onnxhl/io/files.hpp"
#include "support/graphs.hpp"
#include "support/temporary_directory.hpp"

namespace onnxhl::test {
namespace {

namespace fs = std::filesystem;

onnx::ModelProto parse_model(const std::string& source) {
  onnx::ModelProto model;
  const std::string model_text = "<ir_version: 10, opset_import: [\"\" : 21]>\n" + source;
  REQUIRE(onnx::OnnxParser::Parse(model, model_text.c_str()).IsOK());
  return model;
}

std::vector<char> serialize_model(const std::string& source) {
  const std::string bytes = parse_model(source).SerializeAsString();
  return {bytes.begin(), bytes.end()};
}

}  // namespace

TEST_CASE("a model outlives the bytes that it was loaded from") {
  std::vector<char> bytes =
      serialize_model("g (float[-1, n] x) => (y) <float[1,1] w = {7}> { y = Concat <axis = 1> (x, w) }");
  const Model model = io::load(bytes, {.optimize = false});
  std::fill(bytes.begin(), bytes.end(), '\0');
  CHECK_EQ(text("{}", model.inputs().at(0)), "float32[?,n]");
  CHECK_TENSOR_EQ(Session(model).run({{"x", make_iota<float>({1, 1})}}).at("y").tensor(),
                  make_array<float>({1, 2}, {0, 7}));
}

TEST_CASE("a model in a buffer reads external data only from external_folder or external_files") {
  const std::vector<char> bytes = serialize_model(R"(g () => (w) <uint8[2] w = ["location": "w.bin"]> {})");
  CHECK_ERROR_CONTAINS("external_folder", io::load(bytes));

  const TemporaryDirectory directory;
  io::write_file(directory.path / "w.bin", {"\3\4"});
  const Tensor weights = io::read(bytes, {.external_folder = directory.path}).initializers.at("w");
  CHECK_TENSOR_EQ(weights, make_array<std::uint8_t>({2}, {3, 4}));
  weights.data<std::uint8_t>()[0] = 9;
  CHECK_EQ(io::read_bytes(directory.path / "w.bin").bytes[0], '\3');

  std::byte contents[] = {std::byte{5}, std::byte{6}};
  const Graph graph = io::read(bytes, {.external_files = {{"w.bin", contents}}});
  contents[0] = {};
  CHECK_TENSOR_EQ(graph.initializers.at("w"), make_array<std::uint8_t>({2}, {5, 6}));
}

TEST_CASE("a string is a path") {
  const std::string contents = parse_model("g () => (w) <float w = {0}> {}").SerializeAsString();
  CHECK_ERROR_CONTAINS("{data, size}", io::read(contents));
  CHECK_EQ(io::read({contents.data(), contents.size()}).initializers.size(), 1);
}

TEST_CASE("every truncation of a model is refused") {
  const std::vector<char> bytes =
      serialize_model("g (x) => (y) <float[2] w = {1, 2}> { y = Concat <axis = 0> (x, w) }");
  for (std::size_t size = 0; size < bytes.size(); ++size)
    CHECK_ERROR_CONTAINS("not an ONNX model", io::read({bytes.data(), size}));
}

TEST_CASE("a graph with unknown operators can be read, summarised and cut") {
  const Graph graph = io::read(serialize_model(R"(g (float[2] x, bool c, float unused) => (z) <float[2] w = {1, 2}> {
      a = other.Mystery(x)
      b = If (c) <then_branch = t () => (r) { r = Concat <axis = 0> (a, w) }, else_branch = e () => (a) {}>
      z = other.Mystery(b, unused) })"));
  CHECK_ERROR_CONTAINS("other.Mystery", Model(graph));
  const io::Summary summary = io::summarize(graph);
  CHECK(summary.operators == NameMap<Index>{{"Concat", 1}, {"If", 1}, {"other.Mystery", 2}});
  CHECK_EQ(summary.parameter_bytes, 8);

  const Outputs outputs =
      run_graph(io::cut(graph, {"a"}, {"b"}), {{"a", make_iota<float>({1})}, {"c", Tensor::scalar(true)}});
  CHECK_TENSOR_EQ(outputs.at("b").tensor(), make_array<float>({3}, {0, 1, 2}));
  CHECK_ERROR_CONTAINS("no value 'typo'", io::cut(graph, {}, {"typo"}));
}

TEST_CASE("io::read inlines functions unless inline_functions is false") {
  const std::vector<char> bytes = serialize_model(R"(g (float[2] x) => (z) { y = local.F(x)  z = Neg(y) }
      <domain: "local", opset_import: ["" : 21]> F (a) => (b) { b = LeakyRelu <alpha = 0.5> (a) }
      <domain: "local", opset_import: ["" : 21]> Uncalled (a) => (b) { b = Abs(a) })");
  const Tensor x = make_array<float>({2}, {-4, 4});

  Graph inlined = io::read(bytes);
  CHECK(inlined.functions.empty());
  CHECK(io::summarize(inlined).operators == NameMap<Index>{{"LeakyRelu", 1}, {"Neg", 1}});
  inlined.nodes.at(0).attributes["alpha"] = 0.25F;
  CHECK_TENSOR_EQ(run_graph(io::cut(inlined, {}, {"y"}), {{"x", x}}).at("y").tensor(), make_array<float>({2}, {-1, 4}));

  const Graph graph = io::read(bytes, {.inline_functions = false});
  CHECK_EQ(graph.functions.size(), 1);
  CHECK(io::summarize(graph).operators == NameMap<Index>{{"LeakyRelu", 1}, {"Neg", 1}, {"local.F", 1}});
  CHECK_TENSOR_EQ(run_graph(io::cut(graph, {}, {"y"}), {{"x", x}}).at("y").tensor(), make_array<float>({2}, {-2, 4}));
}

TEST_CASE("io::load inlines a function only if the imported opset has no operator of its name") {
  const auto run_function = [](const char* name) {
    const std::string source = std::string("g (x) => (y) { y = ") + name +
                               R"((x) } <domain: "", opset_import: ["" : 21]> )" + name + " (a) => (b) { b = Neg(a) }";
    return Session(io::load(serialize_model(source))).run({{"x", Tensor::scalar(2.0F)}}).at("y").tensor();
  };
  CHECK_TENSOR_EQ(run_function("Abs"), Tensor::scalar(2.0F));
  // Swish exists since opset 24, and the model imports opset 21.
  CHECK_TENSOR_EQ(run_function("Swish"), Tensor::scalar(-2.0F));
}

TEST_CASE("io::read describes a map type, and Model refuses it") {
  const Graph graph = io::read(serialize_model("g (seq(map(int64, float[3])) x) => (x) {}"));
  CHECK_EQ(text("{}", graph.inputs.at(0)), "sequence of map from int64 to float32[3]");
  CHECK_ERROR_CONTAINS("input 'x': sequences of maps are not supported", Model(graph));
}

TEST_CASE("strided tensors are written row-major, and a failed write leaves no file") {
  const TemporaryDirectory directory;
  const Tensor transposed = Tensor(make_iota<int>({2, 2})).as_strided({2, 2}, {1, 2});
  fs::create_directory(directory.path / "taken.npy");
  CHECK_ERROR_CONTAINS("cannot write", io::write_value(directory.path / "taken.npy", transposed));
  CHECK_EQ(std::distance(fs::directory_iterator(directory.path), {}), 1);
  for (const char* name : {"t.npy", "t.pb"}) {
    io::write_value(directory.path / name, transposed);
    CHECK_TENSOR_EQ(io::read_tensor(directory.path / name), make_array<int>({2, 2}, {0, 2, 1, 3}));
  }
}

}  // namespace onnxhl::test
