#pragma once

// The operator domains that onnxhl implements, and the versions of each.

#include <string>
#include <string_view>

#include "onnxhl/graph/graph.hpp"
#include "onnxhl/operator/signature.hpp"

namespace onnxhl::detail {

struct Domain {
  /// The name that Node::domain and Signature::domain use.
  std::string_view name;
  /// The name that messages use. A model may use either name.
  std::string_view full_name;
  int min_opset;
  int max_opset;
};

/// A domain that is not listed here, such as a user's own, may be imported at any version.
inline constexpr Domain known_domains[] = {
    {.name = "", .full_name = "ai.onnx", .min_opset = 1, .max_opset = latest_opset},
    {.name = "ai.onnx.preview", .full_name = "ai.onnx.preview", .min_opset = 1, .max_opset = 1},
};

/// Returns the entry of known_domains that has `name` as either of its names, or null.
inline const Domain* find_domain(std::string_view name) {
  for (const Domain& domain : known_domains) {
    if (name == domain.name || name == domain.full_name) return &domain;
  }
  return nullptr;
}

/// Returns the spelling of the domain `name` that Node::domain and Signature::domain use.
inline std::string canonicalize_domain(std::string_view name) {
  const Domain* domain = find_domain(name);
  return std::string(domain != nullptr ? domain->name : name);
}

/// Returns the version of `domain_name` in `opsets`, under either of its names, or 0 if it is not imported.
[[gnu::cold]] inline int find_imported_opset(const NameMap<int>& opsets, std::string_view domain_name) {
  const Domain* domain = find_domain(domain_name);
  auto entry = opsets.find(domain != nullptr ? domain->full_name : domain_name);
  if (entry == opsets.end() && domain != nullptr) entry = opsets.find(domain->name);
  return entry != opsets.end() ? entry->second : 0;
}

/// Returns the version of its domain that `node` uses: its own, or else the one in the main graph's `opsets`.
/// If neither is set, it is the newest version of a known domain, and 1 for any other domain.
[[gnu::cold]] inline int resolve_opset(const Node& node, const NameMap<int>& opsets) {
  if (node.opset != 0) return node.opset;
  if (const int opset = find_imported_opset(opsets, node.domain); opset != 0) return opset;
  const Domain* domain = find_domain(node.domain);
  return domain != nullptr ? domain->max_opset : 1;
}

/// Throws ErrorKind::unsupported if `domain_name` is a known domain and `opset` is outside its range.
[[gnu::cold]] inline void require_supported_opset(std::string_view domain_name, int opset) {
  const Domain* domain = find_domain(domain_name);
  if (domain == nullptr || (opset >= domain->min_opset && opset <= domain->max_opset)) return;
  fail(ErrorKind::unsupported,
       "the model uses opset {} of domain '{}', but onnxhl supports opsets {} to {}: export it for one of those", opset,
       domain->full_name, domain->min_opset, domain->max_opset);
}

}  // namespace onnxhl::detail
