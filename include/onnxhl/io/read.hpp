#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "onnxhl/core/limits.hpp"
#include "onnxhl/graph/graph.hpp"
#include "onnxhl/io/source.hpp"

namespace onnxhl::io {

struct ReadOptions {
  Limits limits = {};
  /// The directory of the external data files. The default is the model's directory. If it is empty, a model that is
  /// read from bytes opens no file.
  std::filesystem::path external_folder = {};
  /// The contents of external data files, keyed by the `location` in the model. They are copied.
  NameMap<std::span<const std::byte>> external_files = {};
  /// If this is not null, a feature that a Graph cannot represent, such as an opaque type, is omitted and described in
  /// this list instead of causing an error.
  std::vector<std::string>* skipped_features = nullptr;
  /// Maps external data files instead of reading them. They must then not be modified or truncated while the Graph,
  /// or a Model made from it, exists.
  bool map_external_data = false;
  /// If false, calls of the model's functions remain nodes, and Graph::functions holds the functions that are called.
  bool inline_functions = true;
};

/// Reads a model into a Graph, including the nodes of unknown operators. <onnxhl/io.hpp> defines this function.
template <class Lazy = void>
Graph read(const Source& source, const ReadOptions& options = {});

}  // namespace onnxhl::io
