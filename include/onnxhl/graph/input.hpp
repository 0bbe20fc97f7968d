#pragma once

#include <string_view>
#include <utility>

#include "onnxhl/core/value.hpp"

namespace onnxhl {

/// A named input value for a Session. An xtensor lvalue is referenced until the run ends, and an rvalue is owned.
class Input {
 public:
  Input(std::string_view name, Value value) : name_(name.begin(), name.end()), value_(std::move(value)) {}

  std::string_view name() const noexcept { return {name_.data(), name_.size()}; }
  const Value& value() const noexcept { return value_; }

 private:
  /// A std::string would allocate in each run for names of typical length.
  SmallVector<char, 64> name_;
  Value value_;
};

}  // namespace onnxhl
