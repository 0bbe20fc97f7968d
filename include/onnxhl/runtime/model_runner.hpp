#pragma once

// Implements Session: matches names to the inputs and outputs of the program, validates them, and runs the program.

#include <algorithm>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "onnxhl/compiler/prepared_model.hpp"
#include "onnxhl/graph/analysis/input_validation.hpp"
#include "onnxhl/runtime/execution/executor.hpp"

namespace onnxhl::detail {

[[gnu::cold]] inline std::string format_declarations(const std::vector<ValueInfo>& values) {
  std::string list;
  for (const ValueInfo& value : values) list += text(list.empty() ? "'{}' {}" : ", '{}' {}", value.name, value);
  return list.empty() ? "none" : list;
}

template <class Indices>
[[gnu::cold]] Indices make_name_indices(const std::vector<ValueInfo>& values) {
  Indices indices;
  for (std::size_t i = 0; i < values.size(); ++i) indices.emplace(values[i].name, i);
  return indices;
}

class ModelRunner final : public Runner {
 public:
  [[gnu::cold]] ModelRunner(const PreparedModel& model, ThreadPool threads)
      : model_(&model),
        threads_(std::move(threads)),
        workspace_(Workspace::create(threads_, model.limits())),
        executor_(model.program(), workspace_),
        input_indices_(make_name_indices<NameIndex>(model.all_inputs())),
        output_indices_(
            std::make_shared<OutputIndices>(make_name_indices<OutputIndices>(model.program()->output_types))),
        shared_dimensions_(model.program()->input_types),
        input_values_(model.all_inputs().size()) {}

  void run(std::span<const Input> inputs, Outputs& outputs, const RunOptions& options) override {
    const bool overrides_initializer = match_inputs(inputs);
    const Program& program = *model_->program();
    shared_dimensions_.check(input_values_, program.input_types);
    // The replaced outputs stay alive until the run ends, since an input may be a view of one.
    const std::vector<Output> replaced = match_outputs(outputs, program.output_types);
    if (options.profile != nullptr) options.profile->clear();
    if (overrides_initializer && !overridable_executor_)
      overridable_executor_ = std::make_unique<Executor>(model_->get_overridable_program(), workspace_);
    Executor& executor = overrides_initializer ? *overridable_executor_ : executor_;
    try {
      executor.run(std::span(input_values_).first(executor.program().inputs.size()), outputs.items_, options);
      copy_sequences(outputs.items_);
    } catch (const std::bad_alloc&) {
      fail(ErrorKind::limit, "out of memory for the outputs");
    }
  }

 private:
  /// Copies the tensors of the sequences in `outputs`, which may share memory with the inputs and with each other.
  void copy_sequences(std::vector<Output>& outputs) const {
    Index bytes = 0;
    for (Output& output : outputs) {
      if (!output.value.is_sequence()) continue;
      Sequence copy = std::exchange(output.value, Value()).sequence();
      for (Tensor& tensor : copy.tensors) {
        check_memory(model_->limits(), bytes = check_size(bytes + tensor.bytes() + estimate_string_bytes(tensor)));
        tensor = kernels::clone(tensor, threads_);
      }
      output.value = std::move(copy);
    }
  }

  /// Returns whether an input overrides an initializer.
  bool match_inputs(std::span<const Input> inputs) {
    const std::vector<ValueInfo>& declared = model_->all_inputs();
    const std::vector<ValueInfo>& required = model_->program()->input_types;
    std::fill(input_values_.begin(), input_values_.end(), nullptr);
    bool overrides_initializer = false;
    for (const Input& input : inputs) {
      const auto entry = input_indices_.find(input.name());
      if (entry == input_indices_.end()) {
        fail(ErrorKind::invalid_input, "the model has no input '{}'; its inputs are: {}", input.name(),
             Verbatim{format_declarations(required)});
      }
      const std::size_t i = entry->second;
      if (input_values_[i] != nullptr) fail(ErrorKind::invalid_input, "input '{}' is given twice", input.name());
      check_input(input.value(), declared[i], model_->limits());
      input_values_[i] = &input.value();
      overrides_initializer = overrides_initializer || i >= required.size();
    }
    for (std::size_t i = 0; i < declared.size(); ++i) {
      if (input_values_[i] != nullptr) continue;
      if (i < required.size() && !declared[i].is_optional())
        fail(ErrorKind::invalid_input, "input '{}' {} is missing", declared[i].name, declared[i]);
      input_values_[i] = i < required.size() ? &none_ : &model_->defaults()[i - required.size()];
    }
    return overrides_initializer;
  }

  /// Rebuilds `outputs` with the names and the order of `declared`, keeping bound outputs. Returns the replaced
  /// entries.
  std::vector<Output> match_outputs(Outputs& outputs, const std::vector<ValueInfo>& declared) const {
    const auto has_same_name = [](const Output& output, const ValueInfo& info) { return output.name == info.name; };
    if (std::equal(outputs.begin(), outputs.end(), declared.begin(), declared.end(), has_same_name)) return {};
    std::vector<Output> matched(declared.size());
    for (std::size_t k = 0; k < declared.size(); ++k) matched[k].name = declared[k].name;
    for (const Output& output : outputs) {
      if (!output.is_bound) continue;
      const auto entry = output_indices_->find(output.name);
      if (entry == output_indices_->end()) {
        fail(ErrorKind::invalid_input, "the model has no output '{}'; its outputs are: {}", output.name,
             Verbatim{format_declarations(declared)});
      }
      matched[entry->second] = output;
    }
    outputs.items_.swap(matched);
    outputs.indices_ = output_indices_;
    return matched;
  }

  const PreparedModel* model_;
  ThreadPool threads_;
  std::shared_ptr<Workspace> workspace_;
  Executor executor_;
  NameIndex input_indices_;
  std::shared_ptr<OutputIndices> output_indices_;
  std::unique_ptr<Executor> overridable_executor_;
  DimensionConstraints shared_dimensions_;
  std::vector<const Value*> input_values_;
  Value none_;
};

}  // namespace onnxhl::detail
