#pragma once

// Reads a subgraph of Add, Mul, Div and Pow nodes with float32 constants as a polynomial in one value.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "onnxhl/graph/transforms/graph_editor.hpp"

namespace onnxhl::passes {

/// The coefficients of the powers 0 to 3.
using Polynomial = std::array<double, 4>;

/// The maximum number of nodes on a path from a polynomial's value to its variable.
inline constexpr std::size_t max_polynomial_depth = 6;

[[gnu::cold]] inline bool is_polynomial_op(const GraphEditor& editor, const Node* node) {
  return node != nullptr && is_listed(*node, "Add Mul Div Pow") && editor.is_builtin_op(node, node->op_type);
}

/// Returns the product of `a` and `b`, or std::nullopt if either is missing or the degree would exceed 3.
[[gnu::cold]] inline std::optional<Polynomial> multiply_polynomials(const std::optional<Polynomial>& a,
                                                                    const std::optional<Polynomial>& b) {
  if (!a || !b) return {};
  Polynomial result{};
  for (std::size_t i = 0; i < a->size(); ++i) {
    for (std::size_t j = 0; j < b->size(); ++j) {
      if ((*a)[i] == 0 || (*b)[j] == 0) continue;
      if (i + j >= result.size()) return {};
      result[i + j] += (*a)[i] * (*b)[j];
    }
  }
  return result;
}

/// Returns true if `actual` equals `expected`, apart from the rounding of constants that are written with six digits.
[[gnu::cold]] inline bool are_close(const std::optional<Polynomial>& actual, const Polynomial& expected) {
  bool is_same = actual.has_value();
  for (std::size_t i = 0; is_same && i < expected.size(); ++i)
    is_same = std::abs((*actual)[i] - expected[i]) <= 3e-6 * std::abs(expected[i]);
  return is_same;
}

/// Returns the values in which `value` may be a polynomial. Every path from `value` through producers that avoids
/// constants contains the variable, so one such path is enough.
[[gnu::cold]] inline std::vector<std::string> find_variable_candidates(GraphEditor& editor, const std::string& value) {
  std::vector<std::string> candidates;
  const Node* node = editor.get_producer(value);
  while (candidates.size() < max_polynomial_depth && is_polynomial_op(editor, node)) {
    candidates.push_back(node->inputs[editor.get_constant(*node, 0) != nullptr ? 1 : 0]);
    node = editor.get_producer(candidates.back());
  }
  return candidates;
}

class PolynomialReader {
 public:
  PolynomialReader(GraphEditor& editor, std::string variable) : editor_(&editor), variable_(std::move(variable)) {}

  /// The highest rank among the constants read so far. They broadcast the result to at least that rank.
  std::size_t max_rank() const { return max_rank_; }

  /// Returns `value` as a polynomial in the variable, or std::nullopt if it is not one within `max_depth` nodes.
  [[gnu::cold]] std::optional<Polynomial> read_value(const std::string& value,
                                                     std::size_t max_depth = max_polynomial_depth) {
    if (value == variable_) return Polynomial{0, 1};
    if (const Tensor* constant = editor_->get_constant(value)) {
      if (constant->dtype() != DType::float32 || constant->size() != 1) return {};
      max_rank_ = std::max(max_rank_, constant->rank());
      return Polynomial{*constant->data<float>()};
    }
    const Node* producer = editor_->get_producer(value);
    if (max_depth == 0 || !is_polynomial_op(*editor_, producer)) return {};
    std::optional<Polynomial> a = read_value(producer->inputs[0], max_depth - 1);
    const std::optional<Polynomial> b = a ? read_value(producer->inputs[1], max_depth - 1) : a;
    if (!a || !b) return {};
    if (producer->op_type == "Mul") return multiply_polynomials(a, b);
    if (producer->op_type == "Pow")
      return b == Polynomial{3} && a == Polynomial{0, 1} ? Polynomial{0, 0, 0, 1} : std::optional<Polynomial>();
    if (producer->op_type == "Div")
      return (*b)[0] != 0 && are_close(b, {(*b)[0]}) ? multiply_polynomials(a, Polynomial{1 / (*b)[0]}) : std::nullopt;
    for (std::size_t power = 0; power < a->size(); ++power) (*a)[power] += (*b)[power];
    return a;
  }

 private:
  GraphEditor* editor_;
  std::string variable_;
  std::size_t max_rank_ = 0;
};

}  // namespace onnxhl::passes
