// Tests that models and tensors are independent of their files, and that outputs are written safely.

#include "onnxhl/io/files.hpp"

#include <chrono>
#include <filesystem>

#include <fcntl.h>
#include <onnx/onnx_pb.h>
#include <sys/stat.h>
#include <unistd.h>

#include "onnxhl/io.hpp"
#include "onnxhl/io/onnx/external_data.hpp"
#include "support/graphs.hpp"
#include "support/temporary_directory.hpp"

namespace onnxhl::test {
namespace {

namespace fs = std::filesystem;

/// Initializer K is named "wK" and stored in `ranges[K]`. "w0" is the output.
std::string serialize_model(const std::vector<io::detail::ExternalRange>& ranges) {
  onnx::ModelProto model;
  model.add_opset_import()->set_version(21);
  model.mutable_graph()->add_output()->set_name("w0");
  for (Index index = 0; const io::detail::ExternalRange& range : ranges) {
    onnx::TensorProto& tensor = *model.mutable_graph()->add_initializer();
    tensor.set_name(text("w{}", index++));
    tensor.set_data_type(static_cast<int>(range.dtype));
    tensor.add_dims(range.byte_count * 8 / io::detail::get_storage_bits(range.dtype));
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] :
         NameMap<std::string>{{"location", range.location}, {"offset", text("{}", range.offset)}}) {
      onnx::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  }
  return model.SerializeAsString();
}

std::string read_text(const fs::path& path) { return std::string(io::read_bytes(path).bytes); }

}  // namespace

TEST_CASE("a Model and a tensor do not depend on their files") {
  const TemporaryDirectory directory;
  directory.write_file("w.bin", "\1\2");
  const Model model = io::load(directory.write_file("model.onnx", serialize_model({{"w.bin", 0, 2, DType::uint8}})));
  const Tensor expected = make_array<std::uint8_t>({2}, {1, 2});
  for (const char* contents : {"\3\4", ""}) {
    directory.write_file("w.bin", contents);
    CHECK_TENSOR_EQ(Session(model).run({}).at("w0").tensor(), expected);
  }
  for (const char* name : {"x.npy", "x.pb"}) {
    io::write_value(directory.path / name, expected);
    const Tensor actual = io::read_tensor(directory.path / name);
    directory.write_file(name, "");
    CHECK_TENSOR_EQ(actual, expected);
  }
}

TEST_CASE("a file that is modified while it is being read is refused") {
  const TemporaryDirectory directory;
  const io::Source model(directory.path / "model.onnx");
  const io::ReadOptions options;
  const io::detail::ExternalRange range{"w.bin", 0, 4, DType::uint8};
  for (const char* contents : {"", "12", "5678", "123456"}) {
    const fs::path path = directory.write_file("w.bin", "1234");
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
    io::detail::ExternalData data(model, options);
    data.declare(range);
    directory.write_file("w.bin", contents);
    Index allocated_bytes = 0;
    CHECK_ERROR_CONTAINS("modified while", data.read(range, {4}, allocated_bytes));
    CHECK_ERROR_CONTAINS("modified while", data.check_unchanged());
  }
}

TEST_CASE("overlapping external ranges of any dtype and offset are aligned and hold the file's bytes") {
  const TemporaryDirectory directory;
  Random random(1);
  std::string contents(400, '\0');
  for (char& byte : contents) byte = static_cast<char>(random.next_int(0, 255));
  directory.write_file("w.bin", contents);
  const DType dtypes[] = {DType::uint8, DType::int16, DType::float32, DType::int64,  DType::complex128,
                          DType::int4,  DType::uint4, DType::int2,    DType::boolean};
  for (int trial = 0; trial < 60; ++trial) {
    std::vector<io::detail::ExternalRange> ranges;
    for (int i = 0; i < 20; ++i) {
      const DType dtype = dtypes[random.next_int(0, std::ssize(dtypes) - 1)];
      ranges.push_back({"w.bin", random.next_int(0, 60), random.next_int(0, 20) * get_element_bytes(dtype), dtype});
    }
    io::ReadOptions options{.map_external_data = trial % 3 == 1};
    if (trial % 3 == 2) options.external_files["w.bin"] = std::as_bytes(std::span(contents));
    const Graph graph = io::read(directory.write_file("model.onnx", serialize_model(ranges)), options);
    for (Index index = 0; const io::detail::ExternalRange& range : ranges) {
      const Tensor& actual = graph.initializers.at(text("w{}", index++));
      const std::string_view stored(contents.data() + range.offset, static_cast<std::size_t>(range.byte_count));
      const Tensor expected = io::detail::unpack_tensor(range.dtype, actual.shape(), {stored});
      CHECK(std::equal(actual.raw_data(), actual.raw_data() + actual.bytes(), expected.raw_data()));
      CHECK_EQ(reinterpret_cast<std::intptr_t>(actual.raw_data()) % get_element_bytes(range.dtype), 0);
    }
  }
}

TEST_CASE("external bytes count once against Limits::memory, and not at all if they are mapped") {
  const TemporaryDirectory directory;
  directory.write_file("w.bin", std::string(10'000, '\1'));
  fs::create_symlink("w.bin", directory.path / "link.bin");
  const char* locations[] = {"w.bin", "./w.bin", "link.bin"};
  for (const auto& [dtype, expected_bytes] : {std::pair(DType::float32, 4396), std::pair(DType::int4, 2 * 4396)}) {
    std::vector<io::detail::ExternalRange> ranges;
    for (Index i = 0; i < 100; ++i) ranges.push_back({locations[i % 3], 4 * i, 4000, dtype});
    const fs::path model = directory.write_file("model.onnx", serialize_model(ranges));
    const Graph graph = io::read(model, {.limits = {.memory = expected_bytes}});
    CHECK(graph.initializers.at("w0").owner() == graph.initializers.at("w99").owner());
    CHECK_ERROR_CONTAINS("Limits::memory", io::read(model, {.limits = {.memory = expected_bytes - 1}}));
  }
  const fs::path model = directory.write_file(
      "model.onnx", serialize_model({{"w.bin", 4, 4000, DType::float32}, {"w.bin", 4004, 4000, DType::float32}}));
  const Graph graph = io::read(model);
  CHECK(graph.initializers.at("w0").owner() != graph.initializers.at("w1").owner());
  CHECK_EQ(reinterpret_cast<std::intptr_t>(graph.initializers.at("w1").raw_data()) % buffer_alignment, 0);
  const Graph mapped = io::read(model, {.limits = {.memory = 1}, .map_external_data = true});
  mapped.initializers.at("w0").raw_data()[0] = {};
  CHECK_EQ(read_text(directory.path / "w.bin"), std::string(10'000, '\1'));
}

TEST_CASE("a replaced file keeps its permissions, and its readers keep the old contents") {
  const TemporaryDirectory directory;
  const fs::path path = directory.write_file(std::string(250, 'n'), "old");
  const fs::perms permissions = fs::perms::owner_all | fs::perms::group_read;
  fs::permissions(path, permissions);
  std::ifstream reader(path);
  io::write_file(path, {"new"});
  CHECK_EQ(read_text(path), "new");
  CHECK_EQ(reader.get(), 'o');
  CHECK(fs::status(path).permissions() == permissions);
  CHECK_EQ(std::distance(fs::directory_iterator(directory.path), {}), 1);
}

TEST_CASE("writing through symbolic links keeps them") {
  const TemporaryDirectory directory;
  fs::create_directory(directory.path / "nested");
  fs::create_symlink("nested/link", directory.path / "link");
  fs::create_symlink("../target", directory.path / "nested/link");
  for (const char* contents : {"created", "replaced"}) {
    io::write_file(directory.path / "link", {contents});
    CHECK_EQ(read_text(directory.path / "target"), contents);
    CHECK((fs::is_symlink(directory.path / "link") && fs::is_symlink(directory.path / "nested/link")));
  }
  fs::create_symlink("cycle", directory.path / "cycle");
  CHECK_ERROR_CONTAINS("cannot write", io::write_file(directory.path / "cycle", {"x"}));
  CHECK(fs::is_symlink(directory.path / "cycle"));
}

TEST_CASE("a FIFO and an open file descriptor are written in place") {
  const TemporaryDirectory directory;
  const fs::path fifo = directory.path / "fifo";
  REQUIRE_EQ(mkfifo(fifo.c_str(), 0600), 0);
  const int reader = open(fifo.c_str(), O_RDONLY | O_NONBLOCK);
  io::write_file(fifo, {"ab", "c"});
  std::string received(3, '\0');
  CHECK_EQ(read(reader, received.data(), received.size()), 3);
  CHECK_EQ(received, "abc");
  CHECK(fs::is_fifo(fifo));
  close(reader);

  const fs::path log = directory.write_file("log", "first ");
  const int descriptor = open(log.c_str(), O_WRONLY | O_APPEND);
  io::write_file(text("/dev/fd/{}", descriptor), {"second"});
  CHECK_EQ(read_text(log), "first second");
  close(descriptor);
}

}  // namespace onnxhl::test
