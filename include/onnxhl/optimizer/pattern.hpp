#pragma once

// Pattern expressions, which describe the subgraph that a fusion replaces. They are plain data, not templates, so a
// new pattern costs little compile time. The builders are nouns, so that an expression reads like a formula.

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxhl::passes {

/// A pattern that matches a value. Its strings must outlive it.
struct Pattern {
  enum class Kind : std::uint8_t { any, constant, scalar, op, one_of };

  Kind kind = Kind::any;
  /// The name under which the value is captured. All patterns with one name must match the same value.
  std::string_view capture_name = {};
  /// For Kind::op, the permitted operators, separated by spaces.
  std::string_view op_types = {};
  std::string_view domain = {};
  /// The operands of Kind::op, or the alternatives of Kind::one_of.
  std::vector<Pattern> children = {};
  float scalar_value = 0;
  bool allows_outside_uses = false;

  /// Returns a copy that captures its value as `name`.
  [[gnu::cold]] Pattern capture(std::string_view name) const {
    Pattern copy = *this;
    copy.capture_name = name;
    return copy;
  }

  /// Returns a copy whose value may also be a graph output or have consumers outside the match. The fusion must then
  /// leave its producer in the graph.
  [[gnu::cold]] Pattern allow_outside_uses() const {
    Pattern copy = *this;
    copy.allows_outside_uses = true;
    return copy;
  }
};

namespace pattern {

/// Matches any value, and captures it as `name`.
inline Pattern any(std::string_view name) { return {.kind = Pattern::Kind::any, .capture_name = name}; }

/// Matches an initializer, and captures it as `name` unless that is empty.
inline Pattern constant(std::string_view name = {}) { return {.kind = Pattern::Kind::constant, .capture_name = name}; }

/// Matches a float32 initializer of rank 0 that equals `value`.
inline Pattern scalar(float value) { return {.kind = Pattern::Kind::scalar, .scalar_value = value}; }

/// Matches output 0 of a built-in operator in `op_types` whose leading inputs match `operands`. The two inputs of an
/// Add, a Mul or a Sum match in either order; the input with the earlier producer is tried first as `operands[0]`.
[[gnu::cold]] inline Pattern op(std::string_view op_types, std::initializer_list<Pattern> operands = {},
                                std::string_view domain = {}) {
  return {.kind = Pattern::Kind::op, .op_types = op_types, .domain = domain, .children = operands};
}

/// Matches any of `alternatives`, which are tried in order.
[[gnu::cold]] inline Pattern one_of(std::initializer_list<Pattern> alternatives) {
  return {.kind = Pattern::Kind::one_of, .children = alternatives};
}

/// Matches the op() pattern `node`, or else its first operand alone.
[[gnu::cold]] inline Pattern optional(const Pattern& node) { return one_of({node, node.children.front()}); }

}  // namespace pattern
}  // namespace onnxhl::passes
