#pragma once

#include <span>
#include <string>
#include <vector>

#include "arguments.hpp"
#include "commands.hpp"
#include "onnxhl/graph/model.hpp"

namespace onnxhl::cli {

/// Generates the inputs of successive runs, from the user's files or as synthetic values whose shapes follow --shape.
class InputGenerator {
 public:
  InputGenerator(const Model& model, const Options& options);

  /// Returns the inputs of the next run. An axis specified as a range changes length on each call, and axes with equal
  /// ranges get equal lengths.
  std::span<const Input> generate_inputs();
  /// Returns one description per input, such as "'x' float32[1,8..256] (made up)".
  std::vector<std::string> describe_inputs() const;
  /// Rethrows `error`, with a note appended if any input is synthetic.
  [[noreturn]] void rethrow_with_input_note(const Error& error) const;

 private:
  struct Source {
    std::string name;
    /// A synthetic value is allocated with the maximum length of each axis.
    Value value;
    bool is_synthetic = false;
    std::vector<LengthRange> axes = {};
  };

  std::vector<Source> sources_;
  std::vector<Input> inputs_;
  Index call_count_ = 0;
};

}  // namespace onnxhl::cli
