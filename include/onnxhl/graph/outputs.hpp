#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxhl/core/value.hpp"

namespace onnxhl {

struct Output {
  std::string name = {};
  Value value = {};
  /// If true, `value` is the caller's memory, which a run writes to instead of replacing it.
  bool is_bound = false;
};

namespace detail {

class ModelRunner;
/// The index of the first output of each name.
using OutputIndices = std::map<std::string, std::size_t, std::less<>>;

}  // namespace detail

/// The results of a run, in the graph's order. They share no memory with inputs, weights or each other.
class Outputs {
 public:
  const Value& at(std::string_view name) const& {
    if (const std::size_t index = find_index(name); index < size()) return items_[index].value;
    std::string names;
    for (const Output& output : items_) names += text(names.empty() ? "'{}'" : ", '{}'", output.name);
    fail(ErrorKind::invalid_argument, "there is no output '{}'; the outputs are: {}", name, Verbatim{names});
  }
  Value at(std::string_view name) && { return at(name); }

  const Value& operator[](std::size_t index) const& {
    require(index < size(), "there is no output {}: the index must be less than the output count, {}", index, size());
    return items_[index].value;
  }
  Value operator[](std::size_t index) && { return (*this)[index]; }

  std::size_t size() const noexcept { return items_.size(); }
  auto begin() const noexcept { return items_.begin(); }
  auto end() const noexcept { return items_.end(); }

  /// Makes runs write the output `name` to `memory`, which must have its dtype and shape and may be strided.
  template <Expression Memory>
    requires StridedExpression<Memory> && WritableTensor<Memory, element_t<Memory>>
  void bind(std::string_view name, Memory&& memory) {
    bind(name, Tensor(std::forward<Memory>(memory)));
  }

  void bind(std::string_view name, Tensor memory) {
    Output output{std::string(name), std::move(memory), true};
    if (const std::size_t index = find_index(name); index < size()) {
      items_[index] = std::move(output);
      return;
    }
    if (indices_.use_count() != 1) {
      indices_ = std::make_shared<detail::OutputIndices>(indices_ ? *indices_ : detail::OutputIndices());
    }
    indices_->insert_or_assign(output.name, size());
    items_.push_back(std::move(output));
  }

 private:
  friend class detail::ModelRunner;

  /// Returns size() if no output is named `name`.
  std::size_t find_index(std::string_view name) const {
    if (!indices_) return size();
    const auto entry = indices_->find(name);
    return entry == indices_->end() ? size() : entry->second;
  }

  std::vector<Output> items_;
  /// Maps names to indices of `items_`. It is copied before a change if a Session or other Outputs share it.
  std::shared_ptr<detail::OutputIndices> indices_;
};

}  // namespace onnxhl
