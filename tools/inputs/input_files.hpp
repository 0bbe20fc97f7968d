#pragma once

// Reads model inputs from the files named on the command line.

#include <span>
#include <string>
#include <vector>

#include "commands.hpp"
#include "onnxhl/graph/model.hpp"
#include "onnxhl/io/values.hpp"

namespace onnxhl::cli {

/// Returns the declaration of input `name`, or null if `model` has no such input.
const ValueInfo* find_input(const Model& model, const std::string& name);
/// Returns the declaration of input `name`, or throws an Error that lists the inputs of `model`.
const ValueInfo& require_input(const Model& model, const std::string& name);

/// Reads the files that --input and --input-dir specify.
std::vector<io::NamedValue> read_inputs(const Model& model, const Options& options);

std::vector<Input> make_inputs(std::span<const io::NamedValue> values);

}  // namespace onnxhl::cli
