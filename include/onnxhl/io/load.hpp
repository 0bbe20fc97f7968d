#pragma once

#include <string>
#include <utility>
#include <vector>

#include "onnxhl/graph/model.hpp"
#include "onnxhl/io/read.hpp"

namespace onnxhl::io {

/// Reads a model from a path or from bytes and prepares it. Throws one Error that lists every unsupported feature.
/// A function of the model is inlined only where `options.operators` has no operator of its domain and name.
template <class Lazy = void>
Model load(const Source& source, ModelOptions options) {
  std::vector<std::string> skipped_features;
  Graph graph =
      read<Lazy>(source, {.limits = options.limits, .skipped_features = &skipped_features, .inline_functions = false});
  std::string message;
  for (const std::string& feature : skipped_features) message += (message.empty() ? "" : "\n") + feature;
  try {
    const Model model(std::move(graph), std::move(options));
    if (message.empty()) return model;
  } catch (const Error& error) {
    if (message.empty()) throw;
    message += text("\n{}", error);
  }
  throw Error(ErrorKind::unsupported, message);
}

template <class Lazy = void>
Model load(const Source& source) {
  return load<Lazy>(source, BasicModelOptions<Lazy>{});
}

}  // namespace onnxhl::io
