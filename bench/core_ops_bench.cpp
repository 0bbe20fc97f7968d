// Benchmarks the six core operators' typed functions on one thread.
// Benchmark names have the form operator/dtype/layout/variant/input bytes.
//   onnxhl, memcpy, xtensor   return a new array: from the typed function, from a memcpy of as many bytes, and from
//                             xtensor's own function where it has one
//   into, graph               reuse their output: the `_into` form, and a Session that runs the one operator
// The shape_arithmetic cases time the calls that programs make on a tensor's shape.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>
#include <xtensor/generators/xbuilder.hpp>
#include <xtensor/misc/xpad.hpp>
#include <xtensor/views/xview.hpp>

#include "onnxhl/graph.hpp"
#include "onnxhl/ops/concat.hpp"
#include "onnxhl/ops/gather.hpp"
#include "onnxhl/ops/pad.hpp"
#include "onnxhl/ops/reshape.hpp"
#include "onnxhl/ops/resize.hpp"
#include "onnxhl/ops/scatter_nd.hpp"

namespace onnxhl {
namespace {

template <class T>
Array<T> make_cyclic_array(const Shape& shape, Index increment, Index modulus) {
  Array<T> result(ArrayShape(shape.begin(), shape.end()));
  const Index count = multiply_dims(shape);
  for (Index i = 0; i < count; ++i) {
    result.data()[i] = i < modulus ? static_cast<T>(i * increment % modulus) : result.data()[i - modulus];
  }
  return result;
}

/// A square RGB image of about `bytes` bytes, and the other operands of the benchmarks. If `is_strided` is true, the
/// image is a view of every second pixel of a wider image.
template <class T>
struct Operands {
  Operands(Index bytes, bool is_strided)
      : side_length(std::max<Index>(std::lround(std::sqrt(static_cast<double>(bytes) / (3 * sizeof(T)))), 2)),
        storage(make_cyclic_array<T>({side_length, is_strided ? 2 * side_length : side_length, 3}, 1, 251)),
        image(view(storage.data(), {side_length, side_length, 3}, {storage.shape()[1] * 3, is_strided ? 6 : 3, 1})),
        rows(make_cyclic_array<Index>({side_length / 2, 1}, 7, side_length)),
        new_rows(make_cyclic_array<T>({side_length / 2, side_length, 3}, 3, 251)) {}

  /// Returns true if concat must use its range overload, the only one that accepts a thread pool. Small inputs run on
  /// the calling thread anyway.
  bool needs_range() const { return side_length > 64; }

  Index side_length;
  Array<T> storage;
  View<T> image;
  Array<Index> rows;
  Array<T> new_rows;
  Array<Index> reversed_channels = {2, 1, 0};
  ThreadPool threads{1};
};

template <class T>
struct Case {
  using OperandsRef = const Operands<T>&;
  const char* name;
  /// The node's inputs must be among those that `time_graph` provides.
  Node node;
  Array<T> (*onnxhl)(OperandsRef);
  void (*into)(Array<T>&, OperandsRef);
  Array<T> (*xtensor)(OperandsRef) = nullptr;
};

template <ops::ResizeMode Mode, int ScaleInQuarters>
ops::ResizeOptions make_resize_options() {
  return {.scales = {ScaleInQuarters / 4.0F, ScaleInQuarters / 4.0F, 1}, .mode = Mode};
}

template <class T, ops::ResizeMode Mode, int ScaleInQuarters>
Case<T> make_resize_case(const char* name) {
  return {name,
          {"Resize",
           {"image", "", ScaleInQuarters > 4 ? "larger" : "smaller"},
           {"y"},
           {{"mode", Mode == ops::ResizeMode::linear ? "linear" : "nearest"}}},
          [](const Operands<T>& operands) {
            return ops::resize(operands.image, make_resize_options<Mode, ScaleInQuarters>(), operands.threads);
          },
          [](Array<T>& out, const Operands<T>& operands) {
            ops::resize_into(out, operands.image, make_resize_options<Mode, ScaleInQuarters>(), operands.threads);
          }};
}

template <class T>
std::vector<Case<T>> make_cases() {
  using OperandsRef = const Operands<T>&;
  using OutputRef = Array<T>&;
  return {
      {"concat",
       {"Concat", {"image", "image"}, {"y"}, {{"axis", Index{2}}}},
       [](OperandsRef operands) {
         return operands.needs_range() ? ops::concat(2, std::vector{operands.image, operands.image}, operands.threads)
                                       : ops::concat(2, operands.image, operands.image);
       },
       [](OutputRef out, OperandsRef operands) {
         operands.needs_range()
             ? ops::concat_into(out, 2, std::vector{operands.image, operands.image}, operands.threads)
             : ops::concat_into(out, 2, operands.image, operands.image);
       },
       [](OperandsRef operands) -> Array<T> {
         const Array<T> copy = operands.image;  // xt::concatenate takes quadratic time on a view.
         return xt::concatenate(xt::xtuple(copy, copy), 2);
       }},
      {"gather",
       {"Gather", {"image", "reversed_channels"}, {"y"}, {{"axis", Index{2}}}},
       [](OperandsRef operands) {
         return ops::gather(operands.image, operands.reversed_channels, 2, operands.threads);
       },
       [](OutputRef out, OperandsRef operands) {
         ops::gather_into(out, operands.image, operands.reversed_channels, 2, operands.threads);
       },
       [](OperandsRef operands) -> Array<T> {
         return xt::view(operands.image, xt::all(), xt::all(), xt::keep(2, 1, 0));
       }},
      {"pad",
       {"Pad", {"image", "pads"}, {"y"}},
       [](OperandsRef operands) { return ops::pad(operands.image, {1, 1, 0, 1, 1, 0}, {}, operands.threads); },
       [](OutputRef out, OperandsRef operands) {
         ops::pad_into(out, operands.image, {1, 1, 0, 1, 1, 0}, {}, operands.threads);
       },
       [](OperandsRef operands) -> Array<T> { return xt::pad(Array<T>(operands.image), {{1, 1}, {1, 1}, {0, 0}}); }},
      {"reshape",
       {"Reshape", {"image", "pixels"}, {"y"}},
       [](OperandsRef operands) { return ops::reshape(operands.image, {-1, 3}, {}, operands.threads); },
       [](OutputRef out, OperandsRef operands) {
         ops::reshape_into(out, operands.image, {-1, 3}, {}, operands.threads);
       },
       [](OperandsRef operands) -> Array<T> {
         Array<T> copy = operands.image;
         copy.reshape({operands.side_length * operands.side_length, Index{3}});
         return copy;
       }},
      make_resize_case<T, ops::ResizeMode::nearest, 6>("resize_nearest"),
      make_resize_case<T, ops::ResizeMode::linear, 6>("resize_linear"),
      make_resize_case<T, ops::ResizeMode::linear, 3>("resize_linear_down"),
      {"scatter_nd",
       {"ScatterND", {"image", "rows", "new_rows"}, {"y"}},
       [](OperandsRef operands) {
         return ops::scatter_nd(operands.image, operands.rows, operands.new_rows, {}, operands.threads);
       },
       [](OutputRef out, OperandsRef operands) {
         ops::scatter_nd_into(out, operands.image, operands.rows, operands.new_rows, {}, operands.threads);
       },
       [](OperandsRef operands) -> Array<T> {
         Array<T> copy = operands.image;
         xt::view(copy, xt::keep(std::vector(operands.rows.begin(), operands.rows.end()))) = operands.new_rows;
         return copy;
       }},
  };
}

void run_benchmark_loop(benchmark::State& state, FunctionRef<const void*()> call) {
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(call());
    benchmark::ClobberMemory();
  }
}

void time_graph(benchmark::State& state, const Node& node, const std::vector<Input>& inputs) {
  Graph graph{.outputs = {{"y"}},
              .nodes = {node},
              .initializers = {{"reversed_channels", Tensor::copy_from_range(Dims{2, 1, 0})},
                               {"pads", Tensor::copy_from_range(Dims{1, 1, 0, 1, 1, 0})},
                               {"pixels", Tensor::copy_from_range(Dims{-1, 3})},
                               {"larger", Tensor::copy_from_range(std::vector{1.5F, 1.5F, 1.0F})},
                               {"smaller", Tensor::copy_from_range(std::vector{0.75F, 0.75F, 1.0F})}},
              .opsets = {{"", latest_opset}}};
  for (const Input& input : inputs) graph.inputs.push_back({std::string(input.name())});
  Session session(Model(std::move(graph)), {.threads = 1});
  Outputs outputs;
  session.run(inputs, outputs);
  run_benchmark_loop(state, [&] {
    session.run(inputs, outputs);
    return &outputs;
  });
}

template <class T>
void run_benchmark_case(benchmark::State& state, const Case<T>& entry, bool is_strided, std::string_view variant) {
  const Operands<T> operands(state.range(0), is_strided);
  Array<T> result = entry.onnxhl(operands);
  const std::size_t bytes = result.size() * sizeof(T);
  if (variant == "graph") {
    std::vector<Input> inputs{{"image", operands.image}};
    if (entry.node.op_type == "ScatterND")
      inputs.insert(inputs.end(), {{"rows", operands.rows}, {"new_rows", operands.new_rows}});
    time_graph(state, entry.node, inputs);
  } else if (variant == "into") {
    run_benchmark_loop(state, [&] {
      entry.into(result, operands);
      return result.data();
    });
  } else if (variant == "memcpy") {
    run_benchmark_loop(state, [&] {
      Array<T> copy(result.shape());
      benchmark::DoNotOptimize(std::memcpy(copy.data(), result.data(), bytes));
      return nullptr;
    });
  } else {
    const auto call = variant == "onnxhl" ? entry.onnxhl : entry.xtensor;
    run_benchmark_loop(state, [&] {
      benchmark::DoNotOptimize(call(operands).data());
      return nullptr;
    });
  }
  state.SetBytesProcessed(state.iterations() * static_cast<Index>(bytes));
}

template <class T>
void register_cases() {
  for (const Case<T>& entry : make_cases<T>()) {
    for (const bool is_strided : {false, true}) {
      for (const std::string_view variant : {"onnxhl", "memcpy", "xtensor", "into", "graph"}) {
        if (variant == "xtensor" && entry.xtensor == nullptr) continue;
        const std::string name =
            text("{}/{}/{}/{}", entry.name, dtype_of<T>, is_strided ? "strided" : "contiguous", variant);
        benchmark::RegisterBenchmark(name, run_benchmark_case<T>, entry, is_strided, variant)
            ->RangeMultiplier(100)
            ->Range(100, 100'000'000);
      }
    }
  }
}

template <class Call>
void register_shape_case(const char* name, Call call) {
  benchmark::RegisterBenchmark(text("shape_arithmetic/{}", name), [call](benchmark::State& state) {
    const Array<Index> shape = {1, 3, 480, 640};
    const Array<Index> last_axis = {3};
    while (state.KeepRunning()) benchmark::DoNotOptimize(call(shape, last_axis).data());
  });
}

void register_shape_arithmetic() {
  using IndexArrayRef = const Array<Index>&;
  register_shape_case("copy", [](IndexArrayRef shape, IndexArrayRef) { return Array<Index>(shape); });
  register_shape_case("concat",
                      [](IndexArrayRef shape, IndexArrayRef last_axis) { return ops::concat(0, shape, last_axis); });
  register_shape_case("gather",
                      [](IndexArrayRef shape, IndexArrayRef last_axis) { return ops::gather(shape, last_axis); });
  register_shape_case("pad", [](IndexArrayRef shape, IndexArrayRef) { return ops::pad(shape, {1, 0}); });
  register_shape_case("reshape", [](IndexArrayRef shape, IndexArrayRef) { return ops::reshape(shape, {2, -1}); });
  register_shape_case("scatter_nd", [](IndexArrayRef shape, IndexArrayRef last_axis) {
    return ops::scatter_nd(shape, last_axis, Index{320});
  });
}

}  // namespace
}  // namespace onnxhl

int main(int argc, char** argv) {
  onnxhl::register_shape_arithmetic();
  onnxhl::register_cases<std::uint8_t>();
  onnxhl::register_cases<onnxhl::Float16>();
  onnxhl::register_cases<float>();
  onnxhl::register_cases<std::int64_t>();
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
