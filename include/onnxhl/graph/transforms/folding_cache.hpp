#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "onnxhl/core/value.hpp"
#include "onnxhl/graph/graph.hpp"

namespace onnxhl::detail {

/// Identifies a computation on constants: an operator, its attributes and the addresses of its inputs.
class FoldingKey {
 public:
  /// Each of `inputs` is a row-major tensor, or none if `node` omits that input.
  [[gnu::cold]] FoldingKey(const Node& node, const std::vector<Value>& inputs) {
    append(node.domain);
    append(node.op_type);
    append(node.opset);
    append(node.outputs.size());
    for (const std::string& output : node.outputs) append(output.empty());
    append(inputs.size());
    for (const Value& input : inputs) {
      append(input.dtype());
      if (!input.is_tensor()) continue;
      append(input.shape());
      append(input.tensor().raw_data());
      input_owners_.emplace_back(input.tensor().owner());
    }
    for (const auto& [name, attribute] : node.attributes) {
      append(name);
      append(attribute.index());
      std::visit([&](const auto& value) { this->append(value); }, attribute);
    }
  }

  const std::string& bytes() const { return bytes_; }

  /// Returns false if an attribute cannot be compared, or if an input was freed, so that its address may be reused.
  [[gnu::cold]] bool is_valid() const {
    const auto is_expired = [](const std::weak_ptr<void>& owner) { return owner.expired(); };
    return is_comparable_ && std::none_of(input_owners_.begin(), input_owners_.end(), is_expired);
  }

 private:
  template <class T>
  [[gnu::cold]] void append(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
    } else if constexpr (requires { value.begin(); }) {
      append(value.size());
      for (const auto& element : value) append(element);
    } else {
      is_comparable_ = false;
    }
  }

  std::string bytes_;
  std::vector<std::weak_ptr<void>> input_owners_;
  bool is_comparable_ = true;
};

/// The results of folded nodes, so that a repeated Transpose or Cast of a weight is computed, and charged to the
/// folding budget, once for the Model. It keeps no tensor alive.
class FoldingCache {
 public:
  /// Returns the outputs that were inserted for `key`, or nothing if there are none or one was freed.
  [[gnu::cold]] std::vector<Value> find(const FoldingKey& key) const {
    const auto entry = entries_.find(key.bytes());
    if (entry == entries_.end() || !key.is_valid() || !entry->second.key.is_valid()) return {};
    std::vector<Value> outputs;
    for (const WeakOutput& output : entry->second.outputs) {
      Value& value = outputs.emplace_back(output.view);
      if (!value.is_tensor()) continue;
      value.tensor().set_data(value.tensor().raw_data(), output.owner.lock());
      if (!value.tensor().owner()) return {};
    }
    return outputs;
  }

  [[gnu::cold]] void insert(const FoldingKey& key, const std::vector<Value>& outputs) {
    Entry entry{key, {}};
    for (const Value& value : outputs) {
      WeakOutput& output = entry.outputs.emplace_back();
      if (!value.is_tensor()) continue;
      output = {value, value.tensor().owner()};
      output.view.tensor().set_data(value.tensor().raw_data(), {});
    }
    entries_.insert_or_assign(key.bytes(), std::move(entry));
  }

 private:
  struct WeakOutput {
    /// The output without its owner.
    Value view;
    std::weak_ptr<void> owner;
  };
  struct Entry {
    FoldingKey key;
    std::vector<WeakOutput> outputs;
  };

  NameMap<Entry> entries_;
};

}  // namespace onnxhl::detail
