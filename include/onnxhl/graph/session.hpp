#pragma once

#include <initializer_list>
#include <memory>
#include <span>

#include "onnxhl/graph/model.hpp"

namespace onnxhl {

struct SessionOptions {
  /// A thread count, or a pool to share. The default is the process-wide pool.
  ThreadPool threads = {};
};

/// The plans and working memory for running a Model. Use one for each calling thread.
class Session {
 public:
  explicit Session(const Model& model, const SessionOptions& options = {})
      : model_(model), runner_(model.engine_->make_runner(options.threads)) {}

  Outputs run(std::span<const Input> inputs, const RunOptions& options = {}) {
    Outputs outputs;
    run(inputs, outputs, options);
    return outputs;
  }
  Outputs run(std::initializer_list<Input> inputs, const RunOptions& options = {}) {
    return run(std::span(inputs.begin(), inputs.size()), options);
  }

  /// Replaces `outputs`, reusing each buffer that has no other owner. If a node fails, unbound outputs are left empty.
  void run(std::span<const Input> inputs, Outputs& outputs, const RunOptions& options = {}) {
    runner_->run(inputs, outputs, options);
  }
  void run(std::initializer_list<Input> inputs, Outputs& outputs, const RunOptions& options = {}) {
    run(std::span(inputs.begin(), inputs.size()), outputs, options);
  }

  const Model& model() const noexcept { return model_; }

 private:
  Model model_;
  std::unique_ptr<detail::Runner> runner_;
};

}  // namespace onnxhl
