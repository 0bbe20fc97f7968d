#pragma once

#include <new>
#include <optional>

#include "onnxhl/graph/transforms/function_inliner.hpp"
#include "onnxhl/io/onnx/graph_reader.hpp"
#include "onnxhl/io/onnx/parse.hpp"
#include "onnxhl/io/read.hpp"

namespace onnxhl::io {

template <class Lazy>
Graph read(const Source& source, const ReadOptions& options) {
  constexpr const char* expected_format = "an ONNX model";
  try {
    std::optional<detail::InputFile> file;
    if (source.path()) file.emplace(*source.path());
    onnx::ModelProto model;
    if (!detail::parse_message(source, model, options.limits.depth)) {
      detail::throw_format_error(
          source, expected_format,
          text("damaged, of another format, or has subgraphs nested deeper than Limits::depth, {}",
               options.limits.depth));
    }
    if (!model.has_graph())
      detail::throw_format_error(source, expected_format, "without a graph: it may be a tensor, or truncated");
    // Opset imports came with IR version 3, and are stored after the graph.
    if (model.opset_import().empty() && model.ir_version() >= 3) {
      detail::throw_format_error(source, expected_format, "without an opset import: it may be truncated");
    }
    Graph graph = detail::GraphReader(source, options).read_model(model);
    // An export may have replaced the model and its external data after the model was parsed.
    if (file) file->check_unchanged();
    // An empty operator set has no kernels, so every call is inlined.
    if (options.inline_functions)
      onnxhl::detail::FunctionInliner(OperatorSet(), options.limits).inline_functions(graph);
    return graph;
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::limit, "out of memory while reading {}", source);
  }
}

}  // namespace onnxhl::io
