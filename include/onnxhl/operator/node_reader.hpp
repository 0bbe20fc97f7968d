#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "onnxhl/core/tensor.hpp"

namespace onnxhl {

struct Program;
struct ValueInfo;

/// The interface through which an operator reads its node at load time. An attribute that is never read is an error.
/// Getters without a `fallback` throw if the attribute is missing, and all getters throw if it has another type.
class NodeReader {
 public:
  NodeReader() = default;
  NodeReader(const NodeReader&) = delete;
  NodeReader& operator=(const NodeReader&) = delete;
  NodeReader(NodeReader&&) = delete;
  NodeReader& operator=(NodeReader&&) = delete;
  virtual ~NodeReader() = default;

  /// Returns the imported opset version of the node's domain.
  virtual int opset() const = 0;
  virtual std::size_t input_count() const = 0;
  virtual std::size_t output_count() const = 0;
  virtual bool has(std::string_view name) const = 0;
  /// Marks the attribute `name` as read. Use it for attributes that cannot affect the result.
  virtual void ignore(std::string_view name) = 0;

  virtual Index integer(std::string_view name) = 0;
  virtual float real(std::string_view name) = 0;
  virtual std::string string(std::string_view name) = 0;
  virtual Tensor tensor(std::string_view name) = 0;
  virtual const ValueInfo& type(std::string_view name) = 0;
  /// The list getters return an empty list if the attribute is missing.
  virtual Dims integers(std::string_view name) = 0;
  virtual std::vector<float> reals(std::string_view name) = 0;
  virtual std::vector<std::string> strings(std::string_view name) = 0;
  /// Returns the subgraph `name`. The values that the node's subgraphs capture are appended to the inputs of the node
  /// and of each subgraph.
  virtual std::shared_ptr<const Program> subgraph(std::string_view name) = 0;

  [[gnu::noinline]] Index integer(std::string_view name, Index fallback) {
    return has(name) ? integer(name) : fallback;
  }
  [[gnu::noinline]] float real(std::string_view name, float fallback) { return has(name) ? real(name) : fallback; }
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback ? 1 : 0) != 0; }

  /// Returns the string attribute `name` as an enumerator. `spellings` lists the strings in the enumeration's order.
  template <class Enum>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> spellings, Enum fallback) {
    return has(name) ? static_cast<Enum>(find_choice_index(name, spellings)) : fallback;
  }

 private:
  [[gnu::cold, gnu::noinline]] std::size_t find_choice_index(std::string_view name,
                                                             std::initializer_list<std::string_view> spellings) {
    const std::string actual = string(name);
    std::string permitted;
    std::size_t index = 0;
    for (const std::string_view spelling : spellings) {
      if (spelling == actual) return index;
      permitted.append(index++ == 0 ? "" : ", ").append(spelling);
    }
    fail(ErrorKind::unsupported, "attribute '{}' is '{}', but must be one of: {}", name, actual, permitted);
  }
};

}  // namespace onnxhl
