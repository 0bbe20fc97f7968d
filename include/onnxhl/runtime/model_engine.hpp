#pragma once

#include <memory>
#include <new>

#include "onnxhl/runtime/model_runner.hpp"

namespace onnxhl::detail {

class ModelEngine final : public Engine {
 public:
  ModelEngine(Graph graph, ModelOptions options) : model_(std::move(graph), std::move(options)) {}

  const std::vector<ValueInfo>& inputs() const override { return model_.program()->input_types; }
  const std::vector<ValueInfo>& outputs() const override { return model_.program()->output_types; }
  const std::vector<DeclinedFusion>& declined_fusions() const override { return model_.program()->declined_fusions; }
  std::unique_ptr<Runner> make_runner(const ThreadPool& threads) const override {
    return std::make_unique<ModelRunner>(model_, threads);
  }

 private:
  PreparedModel model_;
};

template <class Lazy>
std::shared_ptr<const Engine> make_engine(Graph graph, ModelOptions options) {
  try {
    return std::make_shared<const ModelEngine>(std::move(graph), std::move(options));
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::limit, "out of memory while preparing the model");
  }
}

}  // namespace onnxhl::detail
