#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "onnxhl/graph/engine.hpp"

namespace onnxhl {

/// An immutable handle to a validated, optimised graph. Copies are cheap, and any thread may use them.
class Model {
 public:
  /// Throws an Error that lists every node that cannot run. Include <onnxhl/graph.hpp> to call these constructors.
  template <class Lazy = void>
  explicit Model(Graph graph) : Model(std::move(graph), BasicModelOptions<Lazy>{}) {}
  template <class Lazy = void>
  Model(Graph graph, ModelOptions options) : engine_(detail::make_engine<Lazy>(std::move(graph), std::move(options))) {}

  // Model has no move operations, so that it is never empty.
  Model(const Model&) = default;
  Model& operator=(const Model&) = default;
  ~Model() = default;

  /// Returns the required inputs. An input that has an initializer may also be fed, but is not listed.
  const std::vector<ValueInfo>& inputs() const& { return engine_->inputs(); }
  std::vector<ValueInfo> inputs() && { return engine_->inputs(); }
  const std::vector<ValueInfo>& outputs() const& { return engine_->outputs(); }
  std::vector<ValueInfo> outputs() && { return engine_->outputs(); }

  /// Returns the fusions that matched a part of the graph or of a subgraph and were not applied, with the reasons.
  std::vector<DeclinedFusion> get_declined_fusions() const { return engine_->declined_fusions(); }

 private:
  friend class Session;
  std::shared_ptr<const detail::Engine> engine_;
};

}  // namespace onnxhl
